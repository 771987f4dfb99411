"""The law as published: which prediction better explains the step that the sampler took."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..measure import Floats
from ..noise import Level, NoiseLevels
from ..settings import require
from . import Evidence, Law, Setup
from .posterior import Posterior, PosteriorLaw, depth, require_feedback

_MOST_STEPS = 10_000


@dataclass(frozen=True)
class Published:
    """Feedback as in the paper. An `offset` or `temperature` of None is derived from `t0` and `t1`."""

    pi: float = 0.85
    t0: float = 0.75
    t1: float = 0.5
    base_cfg: float = 1.5
    offset: float | None = None
    temperature: float | None = None

    def __post_init__(self) -> None:
        require_feedback(self.pi, self.base_cfg)
        require("t0", self.t0, 0 <= self.t0 < 1, "a number from 0 to below 1")
        require("t1", self.t1, 0 < self.t1 <= 1, "a number above 0, up to 1")
        for name, value in (("offset", self.offset), ("temperature", self.temperature)):
            if value is not None:
                require(name, value, value >= 0, "0 or more")

    def law(self, setup: Setup) -> Law:
        return _PublishedLaw(self, setup)


class _Trail(NamedTuple):
    """A call's predictions, kept until the sampler shows where its step went."""

    middle: Tensor
    direction: Tensor
    noise_before: Floats


class _PublishedLaw(PosteriorLaw):
    needs_exact_steps = True

    def __init__(self, settings: Published, setup: Setup) -> None:
        """Offset is Eq. 18 and temperature Eq. 19, unless they are given."""
        super().__init__(setup, settings.pi, settings.base_cfg)
        whole = _completed(setup.before + setup.schedule, setup.levels)
        variances = [_variance(*step) for step in pairwise(whole)][::-1] or [0.0]
        steps = len(variances)
        self._offset = depth(settings.pi) / ((1 - settings.t0) * steps) if settings.offset is None else settings.offset
        derived = 2 * float(np.interp(settings.t1 * steps, range(steps), variances)) * self._offset / 10
        self._temperature = derived if settings.temperature is None else settings.temperature

    def drifted(self, step: int, level: Level) -> float:
        return -self._offset * step

    def learn(self, state: Posterior | None, evidence: Evidence | None) -> _Trail | None:
        if not (state and evidence and evidence.predictions):
            return None
        x, positive, difference, weight = evidence.predictions
        middle, direction = positive.sub(difference, alpha=0.5), difference if weight is None else difference * weight
        return _Trail(middle, direction, _noise_along(direction, middle, x, state.moment.level))

    def change(self, last: Posterior, step: int, level: Level, x: Tensor) -> Floats | float:
        """Eq. 11, from the noise along the difference before and after the step, so that no large sums cancel."""
        before, trail, drift = last.moment.level, last.learnt, self._offset * (step - last.moment.step)
        # A step that resizes the latent explains nothing.
        if not trail or trail.middle.shape != x.shape or _variance(before, level) == 0:
            return -drift
        kept = (level.sigma / before.sigma) ** 2 / before.signal if before.signal else 0.0
        along = _noise_along(trail.direction, trail.middle, x, level) / level.signal - kept * trail.noise_before
        along = self.pooled(np.where(np.isfinite(along), along, np.nan))
        return np.nan_to_num(along) * (self._temperature / level.sigma**2) - drift


def _noise_along(direction: Tensor, picture: Tensor, x: Tensor, level: Level) -> Floats:
    return np.array(x.detach().sub(picture, alpha=level.signal).mul_(direction).flatten(1).sum(1, True).tolist())


def _variance(before: Level, after: Level) -> float:
    """Of the reverse step's Gaussian."""
    return after.sigma**2 * (1 - (after.sigma / before.sigma) ** 2) if after.sigma < before.sigma else 0.0


def _completed(schedule: Sequence[Level], levels: NoiseLevels) -> list[Level]:
    """A sampler that stops early cannot see the rest of the schedule; assume that its pace holds."""
    last = schedule[-1]
    pace = (last.percent - schedule[0].percent) / max(len(schedule) - 1, 1)
    remaining = min(round((1 - last.percent) / pace), _MOST_STEPS) if pace > 0 else 0
    return [*schedule, *map(levels.at_percent, np.linspace(last.percent, 1, remaining + 1)[1:])]
