"""The update as published: which prediction better explains the step that the sampler took."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from .noise import Level, NoiseLevels
from .posterior import Floats, depth
from .settings import Published

_MOST_STEPS = 10_000


def variance(before: Level, after: Level) -> float:
    """Of the reverse step's Gaussian."""
    return after.sigma**2 * (1 - (after.sigma / before.sigma) ** 2) if after.sigma < before.sigma else 0.0


def constants(settings: Published, schedule: Sequence[Level]) -> tuple[float, float]:
    """Offset (Eq. 18) and temperature (Eq. 19), unless they are given."""
    variances = [variance(*step) for step in pairwise(schedule)][::-1] or [0.0]
    steps = len(variances)
    offset = depth(settings.pi) / ((1 - settings.t0) * steps) if settings.offset is None else settings.offset
    derived = 2 * float(np.interp(settings.t1 * steps, range(steps), variances)) * offset / 10
    return offset, derived if settings.temperature is None else settings.temperature


def complete(schedule: Sequence[Level], levels: NoiseLevels) -> list[Level]:
    """A sampler that stops early cannot see the rest of the schedule; assume that its pace holds."""
    last = schedule[-1]
    pace = (last.percent - schedule[0].percent) / max(len(schedule) - 1, 1)
    remaining = min(round((1 - last.percent) / pace), _MOST_STEPS) if pace > 0 else 0
    return [*schedule, *map(levels.at_percent, np.linspace(last.percent, 1, remaining + 1)[1:])]


class Transition:
    """What Eq. 11 needs of a step's start, as two latents, until the step's end is known."""

    def __init__(self, x: Tensor, level: Level, positive: Tensor, difference: Tensor, weight: Tensor | None) -> None:
        self._x = x.to(torch.float32, copy=True)
        self._direction = difference.clone() if weight is None else difference * weight
        middle = positive.sub(difference, alpha=0.5)
        self._known = torch.cat([self._along(self._x.sub(middle, alpha=level.signal)), self._along(middle)])

    def projections(self, x_after: Tensor) -> Tensor:
        """[3 * B]: the move, the noise and the mean prediction, each along positive - negative."""
        return torch.cat([self._along(x_after - self._x), self._known])

    def _along(self, vector: Tensor) -> Tensor:
        return (vector * self._direction).flatten(1).sum(1)


def evidence(projections: Floats, before: Level, after: Level) -> Floats:
    """Eq. 11's difference of squared norms over twice the variance, factored so that no large sums cancel."""
    move, noise, middle = projections.reshape(3, -1)
    if variance(before, after) == 0:
        return np.zeros_like(move)
    kept = (after.sigma / before.sigma) ** 2 / before.signal if before.signal else 0.0
    along = move / after.signal + (1 / after.signal - kept) * noise + (before.signal / after.signal - 1) * middle
    return along / after.sigma**2
