"""The automatic law: the graph's own cfg, unless that would push the picture further than a limit.

Its state is the load, a running mean of (push / limit)^2, and an image gets 1 / sqrt(load) of the graph's guidance.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from .. import measure
from ..call import Call
from ..measure import Floats
from ..noise import PERCENT_TOLERANCE, guided_part
from . import Law, Setup
from .constant import Constant
from .posterior import CAP, feedback, require_feedback, require_shape, why_idle

# The largest lasting push at strength 1, as a share of the picture's own size.
LIMIT = 0.5
_Load = TypeVar("_Load", Floats, Tensor)


@dataclass(frozen=True)
class Automatic:
    """Feedback with no constant for each model. `end_percent` counts from where the run begins."""

    strength: float = 1.0
    base_cfg: float = 1.0
    ramp_percent: float = 0.2
    pi: float = 0.9
    skip_below: float = 1.0
    share_across_batch: bool = False
    end_percent: float = 0.7
    save_passes: bool = True

    def __post_init__(self) -> None:
        require_feedback(self.pi, self.base_cfg)
        require_shape(self.strength, self.ramp_percent, self.skip_below, self.end_percent)

    def law(self, setup: Setup) -> Law:
        if self.strength == 0:
            return Constant(setup, self.base_cfg, _end(self, setup))
        return _AutomaticLaw(self, setup._replace(shared=setup.shared or self.share_across_batch))


class _Step(NamedTuple):
    clock: float  # the percent up to which the load will have been counted
    fresh: float  # the weight of this call's push in the load
    part: float  # of the step that is guided


class _AutomaticLaw(Law):
    plans_final_scale = False

    def __init__(self, settings: Automatic, setup: Setup) -> None:
        super().__init__(setup)
        self._settings = settings
        self._first_load, self._most_load = self._load(np.array([0.0, CAP])).tolist()
        # With no push, the load falls to 1, and the share rises to the whole cfg, in ramp_percent.
        self._rate = math.log(self._first_load) / settings.ramp_percent

    def plan(self, last: Call | None, call: Call, x: Tensor) -> None:
        """As if there were no push, which gives the highest scale possible. `observe` adds the push."""
        percents, percent = self._percents, call.level.percent
        # The step's end. A call within a step adds no progress to that step's own call.
        index = min(max(bisect_right(percents, percent + PERCENT_TOLERANCE), 1), len(percents) - 1)
        clock = percents[index]
        load, since = (last.state, last.detail.clock) if last else self._start
        decay = math.exp(-self._rate * max(clock - since, 0))
        # The step in which guidance ends gets its part of it, so that the step count does not matter.
        part = guided_part(percents[index - 1], clock, self._end) * call.in_interval
        kept = load * decay
        call.detail = _Step(max(clock, since), 1 - decay, part)
        call.memory = measure.broadcastable(kept.tolist(), x) if part else None
        call.state = np.maximum(kept, 1.0)
        self._set_scale(call)

    def observe(self, call: Call, x: Tensor, positive: Tensor, difference: Tensor, weight: Tensor | None) -> None:
        """On the device, since this very call is guided by the result and nothing may be read back yet."""
        settings, step, whole = self._settings, call.detail, call.ceiling - 1
        if whole <= 0:
            return
        gap, size = call.readings["norm"], measure.norm(positive.float(), weight)
        ratio = (gap.nanmean() / size.nanmean()).expand_as(gap) if self.setup.shared else gap / size
        weighted = step.fresh * (whole / (LIMIT * settings.strength)) ** 2
        load = torch.add(call.memory, ratio.nan_to_num(0, 1e9).square_(), alpha=weighted).clamp_(1, self._most_load)
        call.readings["load"], call.excess = load, self._excess(call, load)

    def settle(self, call: Call) -> None:
        if "load" in call.read:
            call.state = call.read["load"]
            self._set_scale(call)

    def log_posterior(self, state: Floats) -> Floats:
        """Eq. 8 inverted, with its reference value, 3, as the whole cfg."""
        return np.log((1 - self._settings.pi) * (1 + np.sqrt(state) / 2))

    def hand_over(self, last: Call | None, step: int) -> Floats:
        return self.log_posterior(last.state) if last else self.setup.inherited

    def reuse_span(self) -> tuple[float, float] | None:
        return (self.setup.origin, self._end) if self._settings.save_passes else None

    def remarks(self) -> list[str]:
        return why_idle(self.setup.cfg, self._settings.base_cfg, self._settings.skip_below)

    def _set_scale(self, call: Call) -> None:
        if call.ceiling > 1 and call.detail.part:
            call.scale = 1.0 + self._excess(call, call.state)
        else:
            call.scale = np.full_like(call.state, min(call.ceiling, 1.0))

    def _excess(self, call: Call, load: _Load) -> _Load:
        """scale - 1, on the CPU or on the device."""
        settings, whole, part = self._settings, call.ceiling - 1, call.detail.part
        excess: Any = load**-0.5 * whole
        if settings.base_cfg > 1:
            excess = excess.clip(min=min(settings.base_cfg - 1, whole))
        if settings.skip_below > 1:
            excess *= excess >= settings.skip_below - 1
        return excess if part == 1 else excess * part

    def _load(self, log_posterior: Floats) -> Floats:
        return (2 / (feedback(log_posterior, self._settings.pi) - 1)) ** 2

    @cached_property
    def _start(self) -> tuple[Floats, float]:
        """A run that begins late counts its first push for all that it missed, so it starts without a spike."""
        inherited = self.setup.inherited
        if np.isnan(inherited).any():
            return np.full_like(inherited, self._first_load), 0.0
        lowest = float(self.log_posterior(np.array(1.0)))
        return self._load(self.pooled(inherited).clip(lowest, CAP)), self.setup.schedule[0].percent

    @cached_property
    def _percents(self) -> list[float]:
        return sorted(level.percent for level in self.setup.schedule)

    @cached_property
    def _end(self) -> float:
        return _end(self._settings, self.setup)


def _end(settings: Automatic, setup: Setup) -> float:
    return setup.origin + settings.end_percent * (1 - setup.origin)
