"""Each call's evidence: from a real negative, or from the last one's difference, which saves a pass.

The difference is held in the network's own units, so it shrinks in step with time.
"""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .laws import Evidence, Law, Predictions
from .measure import Floats, Streams
from .noise import Level
from .plan import Held, Plan

# Where in a whole run the real negative is due. The difference changes fastest early on.
MARKS = (0.0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)
STEPS_A_NEGATIVE = 5  # at most, on average
_TURNED = -0.9  # a cosine. The lead itself swings the difference, as far as -0.8 on the demo model


class Reuse:
    """It keeps nothing: what is held comes in the plan, and goes back with the evidence."""

    def __init__(self, law: Law, streams: Streams) -> None:
        self._law, self._streams = law, streams if law.leads else Streams()

    def estimated(self, plan: Plan, held: Held, positive: Tensor) -> Evidence:
        gap, size = self._streams.rms([held.difference, positive], plan.context.mask)
        return Evidence(gap * (plan.time / held.time), size)

    def measured(self, plan: Plan, positive: Tensor, other: Tensor, covered: Tensor | None) -> tuple[Evidence, Held]:
        positive, weight, old = positive.detach(), plan.context.mask, plan.estimate
        difference, step = positive.float() - other.detach().float(), self._law.filled(plan.step)
        if covered is not None:
            difference, weight = difference * covered, covered if weight is None else weight * covered
        held = Held(difference, plan.time, plan.kind, step, self._following(step), np.zeros_like(step, bool))
        if old:
            gap, size, held = self._checked(old, held, positive, weight)
        else:
            gap, size = self._streams.rms([difference, positive], weight)
        return Evidence(gap, size, Predictions(plan.x, positive, held.difference, weight)), held

    def postponed(self, held: Held, images: NDArray[np.bool_]) -> Held:
        """These images let their next negative pass by."""
        return held._replace(due=np.where(images, self._following(held.due), held.due))

    def _checked(self, old: Held, new: Held, positive: Tensor, weight: Tensor | None) -> tuple[Floats, Floats, Held]:
        """Halves an image's wait where its real difference has turned right round from the estimate."""
        estimate = old.difference * (new.time / old.time)
        size, *lengths = self._streams.rms([positive, new.difference, estimate, new.difference - estimate], weight)
        real, estimated, missed = map(self._law.pooled, lengths)
        is_due = old.due <= new.since
        turned = is_due & (real**2 + estimated**2 - missed**2 < 2 * _TURNED * real * estimated)
        sooner = np.minimum(new.due, new.since + np.maximum((new.since - old.since) // 2, 1))
        new = new._replace(due=np.where(turned, sooner, new.due), turned=turned)
        if is_due.all():
            return lengths[0], size, new
        # The negative ran for the whole batch, but an image that was not due goes on as it would alone.
        is_taken = torch.as_tensor(self._streams.spread(is_due.astype(float), estimate)) > 0
        since, due = np.where(is_due, new.since, old.since), np.where(is_due, new.due, old.due)
        new = new._replace(difference=new.difference.where(is_taken, estimate), since=since, due=due)
        return np.where(is_due, lengths[0], lengths[1]), size, new

    def _following(self, steps: Floats) -> Floats:
        return np.append(self._due_steps, math.inf)[np.searchsorted(self._due_steps, steps, "right")]

    @cached_property
    def _due_steps(self) -> Floats:
        """Spread over each falling stretch of the schedule. A step that rises is always due."""
        schedule = self._law.setup.schedule
        rises = [step + 1 for step, (before, after) in enumerate(pairwise(schedule)) if after.time > before.time]
        stretches = [start + _spread(schedule[start:stop]) for start, stop in pairwise([0, *rises, len(schedule)])]
        return np.unique(np.concatenate([*stretches, np.subtract(rises, 1)]))


def _spread(stretch: list[Level]) -> Floats:
    """Half by percent and half by count, since some schedules spend half of their steps on a few percent."""
    percents, steps = np.array([level.percent for level in stretch]), len(stretch) - 1
    progress = (percents + np.linspace(percents[0], percents[-1], steps + 1)) / 2
    marks = np.interp(progress, (*MARKS, 1), range(len(MARKS) + 1))
    # A half is rounded down, so that the two parts of a split run take no more than the whole.
    count = max(math.floor(marks[-1] - marks[0] + 0.45), math.ceil(steps / STEPS_A_NEGATIVE))
    return np.interp(np.linspace(marks[0], marks[-1], count, endpoint=False), marks, range(steps + 1)).round()
