"""The law as published: which prediction better explains the step that the sampler took."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from torch import Tensor

from .. import measure
from ..call import Call
from ..measure import Floats
from ..noise import Level, NoiseLevels
from ..settings import require
from . import Law, Setup
from .posterior import PosteriorLaw, depth, require_feedback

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


class _PublishedLaw(PosteriorLaw):
    needs_exact_steps = keeps_difference = True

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

    def observe(self, call: Call, x: Tensor, positive: Tensor, difference: Tensor, weight: Tensor | None) -> None:
        direction, middle = difference if weight is None else difference * weight, positive.sub(difference, alpha=0.5)
        before = _along(x.detach().sub(middle, alpha=call.level.signal), direction)
        call.memory = (middle, direction, before)  # for when the step's end is known

    def probe(self, last: Call, x: Tensor, time: Tensor | float) -> dict[str, Tensor]:
        if not last.memory or last.memory[0].shape != x.shape:  # a step that resizes the latent explains nothing
            return {}
        middle, direction, before = last.memory
        signal: Tensor | float = 1.0
        if self.setup.levels.is_flow:
            signal = 1 - (time.flatten()[0].to(middle) if isinstance(time, Tensor) else float(time))
        return {"before": before, "after": _along(measure.plus(x.detach(), middle, signal, -1), direction)}

    def change(self, last: Call, step: int, level: Level) -> Floats | float:
        """Eq. 11, from the noise along the difference before and after the step, so that no large sums cancel."""
        before, drift = last.level, self._offset * (step - last.step)
        if "after" not in last.read or _variance(before, level) == 0:
            return -drift
        kept = (level.sigma / before.sigma) ** 2 / before.signal if before.signal else 0.0
        along = last.read["after"] / level.signal - kept * last.read["before"]
        along = self.pooled(np.where(np.isfinite(along), along, np.nan))
        return np.where(np.isnan(along), 0, along) * (self._temperature / level.sigma**2) - drift


def _along(spent: Tensor, direction: Tensor) -> Tensor:
    return spent.mul_(direction).sum(tuple(range(1, spent.ndim)), keepdim=True)


def _variance(before: Level, after: Level) -> float:
    """Of the reverse step's Gaussian."""
    return after.sigma**2 * (1 - (after.sigma / before.sigma) ** 2) if after.sigma < before.sigma else 0.0


def _completed(schedule: Sequence[Level], levels: NoiseLevels) -> list[Level]:
    """A sampler that stops early cannot see the rest of the schedule; assume that its pace holds."""
    last = schedule[-1]
    pace = (last.percent - schedule[0].percent) / max(len(schedule) - 1, 1)
    remaining = min(round((1 - last.percent) / pace), _MOST_STEPS) if pace > 0 else 0
    return [*schedule, *map(levels.at_percent, np.linspace(last.percent, 1, remaining + 1)[1:])]
