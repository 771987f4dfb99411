"""No feedback: plain CFG, at the ceiling or at a scale under it."""

import math

import numpy as np

from ..call import Call
from ..measure import Floats
from ..noise import Level
from . import Law, Setup


class Constant(Law):
    has_feedback = False

    def __init__(self, setup: Setup, scale: float = math.inf, end_percent: float = 1.0) -> None:
        super().__init__(setup)
        self._scale, self._end = scale, end_percent

    def advance(self, last: Call | None, step: int, level: Level, ceiling: float) -> Floats:
        return np.full_like(self.setup.inherited, np.nan)

    def scale(self, log_posterior: Floats, level: Level, ceiling: float, in_interval: bool) -> Floats:
        guides = in_interval and not level.has_reached(self._end)
        return np.full_like(log_posterior, min(self._scale if guides else 1.0, ceiling))
