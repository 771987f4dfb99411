"""From a log-posterior to a guidance scale, as in the paper."""

import math
from abc import abstractmethod

import numpy as np

from ..call import Call
from ..measure import Floats
from ..noise import Level
from ..settings import require
from . import Law, Setup

CAP = 3.0


def require_feedback(pi: float, base_cfg: float) -> None:
    require("pi", pi, 1 / 3 < pi < 1, "a number above 1/3 and below 1, such as 0.85")
    require("base_cfg", base_cfg, base_cfg >= 1, "1 or more")


def feedback(log_posterior: Floats, pi: float) -> Floats:
    """Eq. 8."""
    return 1 / (1 - (1 - pi) * np.exp(-log_posterior))


def depth(pi: float) -> float:
    """How far the log-posterior falls from 0 before feedback reaches 3."""
    return -math.log(1.5 * (1 - pi))


class PosteriorLaw(Law):
    """Feedback on top of `base_cfg`, with the log-posterior held above the value at which that reaches cfg."""

    def __init__(self, setup: Setup, pi: float, base_cfg: float) -> None:
        super().__init__(setup)
        self._pi, self._base = pi, base_cfg

    @abstractmethod
    def drifted(self, step: int, level: Level) -> float:
        """Where a run without evidence would be by now."""

    @abstractmethod
    def change(self, last: Call, step: int, level: Level) -> Floats | float: ...

    def advance(self, last: Call | None, step: int, level: Level, ceiling: float) -> Floats:
        if last:
            moved = last.log_posterior + self.change(last, step, level)
        else:
            start = self.drifted(0, self.setup.schedule[0])
            moved = self.pooled(np.nan_to_num(self.setup.inherited, nan=start))
        # A ceiling lowered for a few steps caps the scale, but must not erase the posterior.
        return np.minimum(np.maximum(moved, self._lowest(max(ceiling, self.setup.cfg))), CAP)

    def scale(self, log_posterior: Floats, level: Level, ceiling: float, in_interval: bool) -> Floats:
        return np.minimum(feedback(log_posterior, self._pi) + (self._base - 1) * in_interval, ceiling)

    def hand_over(self, last: Call | None, step: int) -> Floats:
        if self._lowest(self.setup.cfg) < 0:
            return super().hand_over(last, step)
        # A cfg this close to base_cfg pinned the posterior above its start, so it says nothing about the image.
        return np.full_like(self.setup.inherited, self.drifted(step, self.setup.schedule[-1]))

    def remarks(self) -> list[str]:
        return ["has no room for feedback. Set base_cfg below the sampler's cfg."] * (1 < self.setup.cfg <= self._base)

    def _lowest(self, cfg: float) -> float:
        # At cfg 1 nothing is guided, so it falls freely, ready for a later sampler that does guide.
        headroom = cfg - self._base if cfg > 1 else 100.0
        return math.log((1 - self._pi) * (1 + 1 / headroom)) if headroom > 0 else CAP
