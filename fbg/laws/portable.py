"""The calibrated law: the paper's evidence in expectation, per element and per unit of progress."""

import math
from dataclasses import dataclass

import numpy as np

from ..call import Call
from ..measure import Floats
from ..noise import Level
from ..settings import require
from . import Law, Setup
from .constant import Constant
from .posterior import PosteriorLaw, depth, require_feedback

# The usual fall of log sigma per unit of percent, in mid-run.
_LOG_SIGMA_PER_PERCENT = 4.0


@dataclass(frozen=True)
class Portable:
    """Feedback that means the same at any latent size and step count."""

    strength: float = 1.0
    base_cfg: float = 1.5
    ramp_percent: float = 0.25
    pi: float = 0.85
    typical_gap: float = 0.016
    skip_below: float = 1.1
    share_across_batch: bool = False
    end_percent: float = 1.0

    def __post_init__(self) -> None:
        require_feedback(self.pi, self.base_cfg)
        require("strength", self.strength, self.strength >= 0, "0 or more")
        require("ramp_percent", self.ramp_percent, 0 < self.ramp_percent <= 1, "a number above 0, up to 1")
        require("typical_gap", self.typical_gap, self.typical_gap > 0, "a number above 0, such as 0.016")
        require("skip_below", self.skip_below, self.skip_below >= 1, "1 (never skip) or more")
        require("end_percent", self.end_percent, 0 < self.end_percent <= 1, "a number above 0, up to 1")

    def law(self, setup: Setup) -> Law:
        if self.strength == 0:
            return Constant(setup, self.base_cfg, self.end_percent)
        return _PortableLaw(self, setup._replace(shared=setup.shared or self.share_across_batch))


class _PortableLaw(PosteriorLaw):
    def __init__(self, settings: Portable, setup: Setup) -> None:
        super().__init__(setup, settings.pi, settings.base_cfg)
        self._settings, self._rate = settings, depth(settings.pi) / settings.ramp_percent

    def drifted(self, step: int, level: Level) -> float:
        return -self._rate * level.percent

    def change(self, last: Call, step: int, level: Level) -> Floats | float:
        """Eq. 14 without its noise term, less a steady drift: an integral controller."""
        before, settings = last.level, self._settings
        if level.sigma >= before.sigma:
            return 0.0
        drift = self._rate * (level.percent - before.percent)
        if math.isinf(before.sigma) or level.sigma <= 0:
            return -drift
        budget = _LOG_SIGMA_PER_PERCENT * settings.strength * (2 * max(last.ceiling, 1) - 1) * settings.typical_gap**2
        work = (2 * last.scale - 1) * last.known_gap**2
        return work * (self._rate * math.log(before.sigma / level.sigma) / budget) - drift

    def scale(self, log_posterior: Floats, level: Level, ceiling: float, in_interval: bool) -> Floats:
        if ceiling <= 1 or level.has_reached(self._settings.end_percent):
            return np.full_like(log_posterior, min(ceiling, 1.0))
        scale = super().scale(log_posterior, level, ceiling, in_interval)
        scale[scale < self._settings.skip_below] = 1.0
        return scale

    def remarks(self) -> list[str]:
        first = (self.setup.before or self.setup.schedule)[0]
        if first.has_reached(self._settings.end_percent):
            return [f"guides no step, since this run begins at {first.percent:.2f}. Raise end_percent above that."]
        if 1 < self.setup.cfg < self._settings.skip_below:
            return ["guides no step, since skip_below is above the sampler's cfg. Lower skip_below."]
        return super().remarks()
