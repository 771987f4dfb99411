"""What happened in a run, in words."""

import re

import numpy as np
from numpy.typing import NDArray

from .plan import Source
from .trace import Trace

_NEARLY_ALL = 0.95  # of the cfg's guidance
_NEARLY_OFF = 0.5  # as scale - 1, and as a share of the cfg's
_LITTLE = 0.2  # of the cfg's push
_MOST_SPANS = 3
# Notes that say why a node had no effect. In a split run, one sampler's cfg of 1 is not such a reason.
_REASON = re.compile("did nothing,|guides no step|covers none|has no room|never ran|could not follow|gave NaN")


def summarise(trace: Trace) -> str:
    """What an artist should do comes first, and the figures last."""
    if not len(trace.sigmas):
        return " ".join(trace.notes) or "The sampler took no steps."
    has_cfg = (trace.ceilings > 1).any()
    reasons = [note for note in trace.notes if _REASON.search(note) or not has_cfg]
    is_unguided = bool((trace.scales <= 1).all())
    is_explained = not has_cfg or (reasons and is_unguided)
    opening = [] if is_explained else [_why_unguided(trace) if is_unguided else _opening(trace)]
    gap = "No gap was measured." if np.isnan(trace.gaps).all() else f"Measured gap {trace.gap:.4f}."
    notes = [note for note in trace.notes if note not in reasons]
    return " ".join([*reasons, *opening, _passes(trace), *_where_guided(trace), *notes, _mean_scale(trace), gap])


def headline(trace: Trace) -> str:
    """For the log, of a run with steps."""
    return f"{_mean_scale(trace)} {_passes(trace)}"


def _mean_scale(trace: Trace) -> str:
    return f"Mean scale {trace.scales.mean():.2f}."


def _passes(trace: Trace) -> str:
    whole = trace.model_passes + trace.saved_passes
    if not trace.saved_passes:
        return f"Saved none of {whole:,} model passes."
    estimated = trace.negatives.count(Source.ESTIMATE.value)
    by_estimate = f", with the negative estimated in {estimated} step{'s' * (estimated > 1)}" * bool(estimated)
    return f"Saved {trace.saved_passes:,} of {whole:,} model passes ({trace.saved_passes / whole:.0%}){by_estimate}."


def _opening(trace: Trace) -> str:
    guided = trace.ceilings > 1
    whole, given = trace.ceilings[guided].mean() - 1, trace.scales[guided].mean() - 1
    held_back, (more, less) = 1 - (given - trace.leads[guided].mean()) / whole, _knob(trace)
    if given < _NEARLY_OFF * min(whole, 1):
        return f"Guidance is nearly off, so the prompt may be missed: {more}."
    if held_back < _LITTLE:
        amount, hard = ("Nothing", "as hard") if held_back < 0.005 else ("Almost nothing", "nearly as hard")
        cfg = f"cfg {trace.ceilings.max():g}"
        return f"{amount} was held back, so this pushed {hard} as plain CFG at {cfg}: if the picture burns, {less}."
    how = "held back or given more gently" if trace.leads.any() else "held back"
    advice = f"{more} to follow the prompt more closely, or {less} for softer colour"
    return f"{min(held_back, 0.99):.0%} of the cfg's push was {how}: {advice}."


def _knob(trace: Trace) -> tuple[str, str]:
    """How to get more guidance, and how to get less."""
    guidance = trace.stages[0].guidance
    settings, is_often_unguided = vars(guidance.feedback) if guidance.feedback else {}, (trace.scales == 1).mean() > 0.5
    if guidance.interval and (not settings or (trace.in_interval == 0).mean() > 0.5):
        return "widen LIG Interval", "narrow LIG Interval"
    if settings.get("strength") and settings["end_percent"] < 0.5 and is_often_unguided:
        return "raise end_percent", "lower strength"
    name = next((name for name in ("strength", "base_cfg") if name in settings), "the cfg")
    return f"raise {name}", f"lower {name}"


def _why_unguided(trace: Trace) -> str:
    guidance = trace.stages[0].guidance
    settings = vars(guidance.feedback) if guidance.feedback else {}
    if guidance.interval and not trace.in_interval.any():
        return "No step was guided, since LIG Interval covers none of them: widen it, or check its unit."
    if settings.get("strength") == 0 and settings["base_cfg"] == 1:
        return "Guidance is off, since strength is 0, so the prompt may be missed: raise strength."
    if guidance.interval:
        remedy = "raise end_percent, or widen the interval" if settings.get("end_percent", 1) < 1 else "widen it"
        return f"No step was guided, since none within LIG Interval could be: {remedy}."
    remedy = "lower skip_below" if settings.get("skip_below", 1) > 1 else _knob(trace)[0]
    return f"Guidance is off, so the prompt may be missed: {remedy}."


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
