"""The automatic law: the graph's own cfg, as a push while that is safe, and as a lead beyond it.

A push adds to the model's answer, as CFG does, and a large one burns. A lead moves the latent that the model sees
next, so the model takes it up where the picture is undecided and ignores it elsewhere.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..measure import Floats
from . import Decision, Evidence, Law, Moment, Setup
from .constant import Constant
from .posterior import CAP, require_feedback, require_shape, why_idle

OF_PICTURE = 0.2  # the largest lasting push, as a share of the picture
OF_NOISE = 0.05  # the largest push, as a share of the noise that is left
LEAD = 2.4  # the largest lead, as a multiple of the largest push
RISE = 0.2  # the part of a run over which the load rises
SMALLEST_PICTURE = 0.25


def push_and_lead(
    load: Floats, gap: Floats, size: Floats, noise: float, elapsed: float, whole: float, strength: float
) -> tuple[Floats, Floats, Floats]:
    """The whole default law, giving the next load, the push and the lead.

    `gap`, `size` and `noise` are the RMS of positive - negative, of the positive, and of the noise beside them.
    `elapsed` is the part of the run since the load was last counted, and `whole` is cfg - 1.
    """
    square = (gap / np.maximum(size, SMALLEST_PICTURE)) ** 2
    load = np.minimum(square + (load - square) * math.exp(-elapsed / RISE), square)  # rises slowly, falls at once
    with np.errstate(divide="ignore"):
        limit = strength * np.minimum(OF_PICTURE / np.sqrt(load), OF_NOISE * noise / gap)
    push = np.minimum(whole, limit)
    lead = np.minimum(whole - push, LEAD * limit)
    return load, push, lead


@dataclass(frozen=True)
class Automatic:
    """Feedback with no constant for each model. `end_percent` counts from where the run begins."""

    strength: float = 1.0
    base_cfg: float = 1.0
    ramp_percent: float = 0.2
    pi: float = 0.9
    skip_below: float = 1.0
    share_across_batch: bool = False
    end_percent: float = 1.0
    save_passes: bool = True

    def __post_init__(self) -> None:
        require_feedback(self.pi, self.base_cfg)
        require_shape(self.strength, self.ramp_percent, self.skip_below, self.end_percent)

    def law(self, setup: Setup) -> Law:
        if self.strength == 0:
            return Constant(setup, self.base_cfg, self.end_of(setup))
        return _AutomaticLaw(self, setup._replace(shared=setup.shared or self.share_across_batch))

    def end_of(self, setup: Setup) -> float:
        origin = (setup.before or setup.schedule)[0].percent
        return 1 - (1 - self.end_percent) * (1 - origin)

    def opening(self, percent: float) -> float:
        """What `pi` and `ramp_percent` make of the first steps' guidance. At their defaults it is 1."""
        odds = (1 / self.pi - 1) / (1 / Automatic.pi - 1)
        return (odds * Automatic.ramp_percent / self.ramp_percent) ** max(1 - percent / self.ramp_percent, 0)


class _State(NamedTuple):
    load: Floats  # a running mean of (gap / size)^2
    clock: float  # the percent up to which it has been counted
    share: Floats  # of the cfg's guidance that the limits allowed


class _AutomaticLaw(Law):
    """`push_and_lead`, under Apply FBG's knobs and what the sampler allows."""

    leads = True

    def __init__(self, settings: Automatic, setup: Setup) -> None:
        super().__init__(setup)
        self._settings, self.estimates = settings, settings.save_passes
        # Counted from 0, the first gap of a run that begins late stands for all that it missed.
        self._fresh = _State(self.filled(0), 0.0, self.filled(1))
        self._first = setup.inherited if isinstance(setup.inherited, _State) else self._fresh

    def expect(self, state: _State | None, moment: Moment, x: Tensor) -> tuple[_State, Floats]:
        state = state or self._first
        went_back = moment.after.percent < state.clock  # as restart sampling does
        return self._fresh if went_back else state, self.filled(self._whole(moment))

    def step(self, state: _State, moment: Moment, evidence: Evidence) -> Decision:
        settings, after, whole = self._settings, moment.after, self._whole(moment)
        if whole <= 0:
            return Decision(state, self.filled(whole), self.filled(0))
        gap, size = (np.fmax(self.pooled(values), 0) for values in (evidence.gap, evidence.size))  # unknown is 0
        noise = max(moment.level.time * self.setup.levels.noise_scale, 1e-9) / max(after.signal, 1e-9)
        opening = settings.opening(moment.level.percent)
        load, push, lead = push_and_lead(
            state.load, gap, size, noise, after.percent - state.clock, whole * min(opening, 1),
            settings.strength * opening,
        )  # fmt: skip
        if moment.opening_only:  # no later step could make up for holding these back
            push, lead = np.maximum(push + lead, whole * min(settings.strength * opening, 1)), 0 * lead
        if moment.is_cached:  # no model has taken the last lead up, so that much is pushed as well
            push, lead = push + lead, np.minimum(lead, np.maximum(whole - push - lead, 0))
        state = _State(load, after.percent, (push + lead) / whole)
        if not after.time:  # there is no step left to lead
            lead = 0 * lead
        elif not moment.may_lead:
            push, lead = push + lead, 0 * lead
        push = np.maximum(push, min(settings.base_cfg - 1, whole) - lead)
        is_kept = push + lead >= settings.skip_below - 1
        return Decision(state, push * is_kept, lead * is_kept)

    def log_posterior(self, state: _State) -> Floats:
        """Eq. 8 inverted, with its reference value, 3, as the whole cfg."""
        return np.minimum(np.log((1 - self._settings.pi) * (1 + 0.5 / np.maximum(state.share, 1e-30))), CAP)

    def hand_over(self, state: _State | None, step: int, x: Tensor) -> _State:
        return state or self._first

    def remarks(self) -> list[str]:
        return why_idle(self.setup.cfg, self._settings.base_cfg, self._settings.skip_below)

    def _whole(self, moment: Moment) -> float:
        settings = self._settings
        has_ended = moment.level.has_reached(settings.end_of(self.setup))
        guides = moment.in_interval and not has_ended and moment.cfg >= settings.skip_below
        return (moment.cfg - 1 if guides else min(moment.cfg - 1, 0.0)) * moment.may_guide
