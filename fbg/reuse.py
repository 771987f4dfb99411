"""Saves passes by holding the last difference of the predictions, and pays back what that missed.

The difference is held in the network's own units, as (positive - negative) / time. The next real negative shows how
far the estimates in between were off, and its step makes up for them.
"""

import math
from collections.abc import Hashable
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from torch import Tensor

from . import measure
from .call import Call, Source
from .measure import Floats
from .noise import Level, guided_part
from .steps import Steps

MEASUREMENTS = 7  # in the guided part of a run
MOST_STEPS_APART = 5
# Of what an evenly growing miss would come to. A miss grows late, so the whole of that overshoots.
REPAID = 0.8
_RATES = np.geomspace(0.1, 1000, 128)


class _Held(NamedTuple):
    difference: Tensor
    norm: Tensor
    level: Level
    step: int
    kind: Hashable


class Reuse:
    """A step either runs the real negative at all of its calls, or at none."""

    def __init__(self, steps: Steps, origin: float, end: float, repaid: float) -> None:
        self._repaid = repaid
        self.extra_steps: list[int] = []  # measured only because an estimate had failed
        self._steps, self._due = steps, due_steps(steps.schedule, origin, end)
        self._held: _Held | None = None
        self._owing: dict[int, list[Level]] = {}  # by step, the calls that were estimated
        self._kind: Hashable = None
        self._step, self._calls, self._calls_a_step = -1, 0, 0
        self._estimating, self._sound = False, steps.on_schedule and bool(self._due)
        self._furthest, self._apart = math.inf, 0
        self._repayment: float | Tensor = 0.0

    def plan(self, call: Call, x: Tensor, kind: Hashable) -> None:
        """Turns the call's source into an estimate where it may. Calls of one `kind` can stand in for each other."""
        index, self._kind = self._steps.index, kind and (kind, call.source, x.shape)
        if (
            not self._sound
            or not self._kind
            or index - self._step not in (0, 1)
            or (self._held and self._held.kind != self._kind)
        ):
            self.release()
        if call.on_time and index != self._step:
            self._begin_step(index)
        self._calls, self._repayment = self._calls + 1, 0.0
        if self._held and self._estimating:
            call.source = Source.ESTIMATE
            self._owing.setdefault(self._step, []).append(call.level)
        elif self._held and self._owing:
            self._repayment = measure.broadcastable(self._owed(self._held.level, call.level), x)

    def estimate(self, call: Call) -> tuple[Tensor, float]:
        """The held difference, and what to multiply it by."""
        assert self._held
        rescale = call.level.time / self._held.level.time
        call.readings["norm"] = self._held.norm * rescale
        return self._held.difference, rescale

    def measured(self, call: Call, difference: Tensor, weight: Tensor | None) -> tuple[Tensor, float | Tensor] | None:
        """Takes a real difference, and gives what the estimate missed, with how much of that this call should add."""
        held, repayment = self._held, None
        if held:
            rescale, self._apart = call.level.time / held.level.time, self._step - held.step
            missed = difference.sub(held.difference, alpha=rescale)
            call.readings |= {"estimated": held.norm * rescale, "missed": measure.norm(missed, weight)}
            repayment = (missed, self._repayment) if self._owing else None
        # Each call of a step repays, so the old difference must last until the step's last call.
        if self._sound and self._kind and self._calls >= self._calls_a_step and call.level.time > 0:
            self._held, self._owing = _Held(difference, call.readings["norm"], call.level, self._step, self._kind), {}
        return repayment

    def check(self, call: Call) -> None:
        """Halves the distance between measurements where the estimate was worse than none, and doubles it again."""
        if "missed" in call.read:
            failed = _worse_than_none(call.read["estimated"], call.read["norm"], call.read["missed"])
            self._furthest = max(self._apart // 2, 1) if failed else 2 * self._furthest

    def release(self) -> None:
        self._held, self._owing, self._estimating = None, {}, False

    def _begin_step(self, index: int) -> None:
        if not self._estimating:
            self._owing = {}
        self._step, self._calls_a_step, self._calls = index, self._calls, 0
        self._estimating = self._held is not None and self._due.isdisjoint(range(self._held.step + 1, index + 1))
        if self._held and self._estimating and index - self._held.step >= self._furthest:
            self._estimating = False
            self.extra_steps.append(index)

    def _owed(self, then: Level, now: Level) -> list[float]:
        """For each image, as a multiple of what the estimate misses now. The miss is taken to have grown evenly."""
        weight_now, span = self._weight(self._step) * now.time, max(now.percent - then.percent, 1e-9)
        owed = sum(
            (self._steps.rows[step - self._steps.index].call.scale - 1)
            * (self._weight(step) * fmean(at.time * min(max(at.percent - then.percent, 0) / span, 1) for at in levels))
            for step, levels in self._owing.items()
        )
        return np.multiply(owed, self._repaid / weight_now).tolist()

    def _weight(self, step: int) -> float:
        """How much a step's prediction adds to x / time. The last step is all prediction, so it repays nothing."""
        before, after = self._steps.schedule[step : step + 2]
        return 1 / after.time - 1 / before.time if after.time else math.inf


def _worse_than_none(estimated: Floats, real: Floats, missed: Floats) -> bool:
    """From three lengths. Midway, where it was used, an estimate does harm once it points away from the real one.

    It also does if the real one has all but vanished. One image of many must be far off to cost them all a pass.
    """
    known = estimated * real > 0
    estimated, real, missed = estimated[known], real[known], missed[known]
    cosine = (estimated**2 + real**2 - missed**2) / (2 * estimated * real)
    return len(cosine) > 0 and (cosine.mean() < 0.05 or cosine.min() < -0.5 or missed.sum() > 8 * real.sum())


def due_steps(schedule: list[Level], origin: float, end: float) -> set[int]:
    """Spread evenly by percent, but never many steps apart: some schedules take half their steps over a few percent."""
    parts = np.array([guided_part(start.percent, stop.percent, end) for start, stop in pairwise(schedule)])
    if not parts.any() or any(after.time >= before.time for before, after in pairwise(schedule)):
        return set()
    lengths = (parts * np.diff([level.percent for level in schedule]))[parts > 0] / (end - origin)
    count = max(math.ceil(min(lengths.sum(), 1) * MEASUREMENTS - 0.1), math.ceil(len(lengths) / MOST_STEPS_APART))
    # Each step earns part of a measurement by its length, at the rate that spends them all.
    earned = np.clip(_RATES[:, None] * lengths, 1 / MOST_STEPS_APART, 1)
    rate = np.interp(count, earned.sum(axis=1), _RATES)
    spent = np.ceil(np.clip(rate * lengths, 1 / MOST_STEPS_APART, 1).cumsum() - 0.1).clip(1, count)
    return set(np.flatnonzero(np.diff(spent, prepend=0)).tolist())
