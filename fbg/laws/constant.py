"""No feedback: plain CFG, at the ceiling or at a scale under it."""

import math

from torch import Tensor

from ..measure import Floats
from . import Decision, Evidence, Law, Moment, Setup


class Constant(Law):
    has_feedback = False

    def __init__(self, setup: Setup, scale: float = math.inf, end_percent: float = 1.0) -> None:
        super().__init__(setup)
        self._scale, self._end = scale, end_percent

    def expect(self, state: None, moment: Moment, x: Tensor) -> tuple[None, Floats]:
        return None, self._push(moment)

    def step(self, state: None, moment: Moment, evidence: Evidence) -> Decision:
        return Decision(None, self._push(moment), self.filled(0))

    def _push(self, moment: Moment) -> Floats:
        guides = moment.in_interval and not moment.level.has_reached(self._end)
        return self.filled((min(self._scale if guides else 1.0, moment.cfg) - 1) * moment.may_guide)
