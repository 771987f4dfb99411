"""What happened in a run, in words."""

import numpy as np

from .trace import Trace


def summarise(trace: Trace) -> str:
    if not len(trace.sigmas):
        return " ".join(trace.notes) or "The sampler took no steps."
    saved = f"{trace.saved_passes:,}" if trace.saved_passes else "none"
    facts = (
        f"Mean scale {trace.scales.mean():.2f}, peak {trace.scales.max():.2f}; "
        f"{trace.model_passes:,} model passes, {saved} saved."
    )
    gap = [] if np.isnan(trace.gaps).all() else [f"Measured gap {trace.gap:.4f}."]
    return " ".join([facts, *gap, *trace.notes])
