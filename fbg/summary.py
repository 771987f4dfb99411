"""What happened in a run, and which knob to turn, in words."""

import numpy as np

from .posterior import Floats
from .settings import Portable, Published
from .trace import Trace

# A scale within this share of its range counts as sitting at that end.
_NEAR = 0.1
_MOSTLY = 0.65


def summarise(trace: Trace) -> str:
    if not len(trace.sigmas):
        return " ".join(trace.notes) or "The sampler took no steps."
    return " ".join(filter(None, [_facts(trace), _advice(trace), *trace.notes]))


def _facts(trace: Trace) -> str:
    saved = f"{trace.saved_passes:,}" if trace.saved_passes else "none"
    return (
        f"Mean scale {trace.scales.mean():.2f}, peak {trace.scales.max():.2f}; "
        f"{trace.model_passes:,} model passes, {saved} saved."
    )


def _advice(trace: Trace) -> str:
    settings = trace.stages[-1].guidance.feedback
    if trace.ceilings.max() <= 1:
        return "At cfg 1 there is no guidance to control: raise the sampler's cfg, if the model allows it."
    if settings is None:
        return ""
    if isinstance(settings, Portable) and settings.strength == 0:
        return "Feedback is off, since strength is 0."
    if trace.ceilings.max() <= settings.base_cfg:
        return "Feedback has no room: set base_cfg below the sampler's cfg."
    position = _position(trace, settings)
    if not position.size:
        return ""
    at_floor, at_ceiling = (position < _NEAR).mean() >= _MOSTLY, (position > 1 - _NEAR).mean() >= _MOSTLY
    if not (at_floor or at_ceiling):
        return ""
    place, turn = ("floor", "raise") if at_floor else ("ceiling", "lower")
    if isinstance(settings, Published):
        knobs = "raise t0 or lower t1" if at_floor else "lower t0 or raise t1"
        return f"The scale sat at the {place}: {knobs}, or use Apply FBG, which suits any latent size."
    gap, ratio = f"{trace.gap:.4f}", trace.gap / settings.typical_gap
    if trace.gap < 0.00005:
        return f"The scale sat at the {place} with no gap measured: check that positive and negative differ."
    if ratio > 1.2 if at_floor else ratio < 0.8:
        return f"The scale sat at the {place}: if this is an ordinary prompt, set typical_gap to {gap}."
    return f"The scale sat at the {place}: {turn} strength to move it. This prompt's typical_gap is {gap}."


def _position(trace: Trace, settings: Portable | Published) -> Floats:
    """From 0 at the base scale to 1 at the ceiling, for the steps after the ramp."""
    ramp, end = (
        (settings.ramp_percent, settings.end_percent) if isinstance(settings, Portable) else (1 - settings.t0, 1)
    )
    base = np.where(trace.in_interval, settings.base_cfg, 1.0)
    steps = (trace.percents >= ramp) & (trace.percents < end) & (trace.ceilings > base)
    return (trace.scales[steps] - base[steps, None]) / (trace.ceilings - base)[steps, None]
