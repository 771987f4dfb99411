"""What happened in a run, in words."""

import numpy as np
from numpy.typing import NDArray

from .plan import Source
from .trace import Trace

_NEARLY_ALL = 0.95  # of the cfg's guidance
_MOST_SPANS = 3


def summarise(trace: Trace) -> str:
    if not len(trace.sigmas):
        return " ".join(trace.notes) or "The sampler took no steps."
    gap = "No gap was measured." if np.isnan(trace.gaps).all() else f"Measured gap {trace.gap:.4f}."
    return " ".join([headline(trace), *_where_guided(trace), gap, *trace.notes])


def headline(trace: Trace) -> str:
    """The mean scale and the passes, for a run with steps."""
    scale, whole = f"Mean scale {trace.scales.mean():.2f}.", trace.model_passes + trace.saved_passes
    if not trace.saved_passes:
        return f"{scale} Saved none of {whole:,} model passes."
    estimated = trace.negatives.count(Source.ESTIMATE.value)
    by_estimate = f", with the negative estimated in {estimated} step{'s' * (estimated > 1)}" * bool(estimated)
    share = f"{trace.saved_passes:,} of {whole:,} model passes ({trace.saved_passes / whole:.0%})"
    return f"{scale} Saved {share}{by_estimate}."


def spans(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first and last step of each stretch of flagged steps, counted from 1."""
    changes = np.flatnonzero(np.diff(flags.astype(int), prepend=0, append=0)).reshape(-1, 2)
    return [(start + 1, end) for start, end in changes.tolist()]


def _where_guided(trace: Trace) -> list[str]:
    scales, sentences = trace.scales.mean(axis=1), []
    unguided = scales == 1
    full = ~unguided & (scales - 1 >= np.minimum(trace.ceilings - 1, _NEARLY_ALL * (trace.ceilings - 1)))
    if (held := ~unguided & ~full).any():
        lowest = np.where(held, scales, np.inf).argmin()
        least = f"as low as {scales[lowest]:.1f} where cfg is {trace.ceilings[lowest]:g}"
        sentences.append(f"Guidance was held back in {_steps(held)}, {least}.")
    return sentences + [
        f"{kind} in {_steps(flags)}." for kind, flags in (("Full cfg", full), ("Unguided", unguided)) if flags.any()
    ]


def _steps(flags: NDArray[np.bool_]) -> str:
    if len(stretches := spans(flags)) > _MOST_SPANS:
        return f"{flags.sum()} steps"
    listed = " and ".join(str(first) if first == last else f"{first} to {last}" for first, last in stretches)
    return f"step{'s' * int(flags.sum() > 1)} {listed}"
