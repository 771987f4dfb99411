"""No feedback: plain CFG, at the ceiling or at a scale under it."""

import math

import numpy as np
from torch import Tensor

from ..call import Call
from . import Law, Setup


class Constant(Law):
    has_feedback = False

    def __init__(self, setup: Setup, scale: float = math.inf, end_percent: float = 1.0) -> None:
        super().__init__(setup)
        self._scale, self._end = scale, end_percent

    def plan(self, last: Call | None, call: Call, x: Tensor) -> None:
        guides = call.in_interval and not call.level.has_reached(self._end)
        call.scale = np.full_like(call.state, min(self._scale if guides else 1.0, call.ceiling))
