"""The calibrated law: the paper's evidence in expectation, per element and per unit of progress."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from torch import Tensor

from ..measure import Floats
from ..noise import Level
from ..settings import require
from . import Evidence, Law, Moment, Setup
from .constant import Constant
from .posterior import Posterior, PosteriorLaw, depth, require_feedback, require_shape, why_idle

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
        require_shape(self.strength, self.ramp_percent, self.skip_below, self.end_percent)
        require("typical_gap", self.typical_gap, self.typical_gap > 0, "a number above 0, such as 0.016")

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

    def learn(self, state: Posterior | None, evidence: Evidence | None) -> Floats:
        """Each image's last known gap, in units of the noise."""
        if not state:
            return reduce(self._latest, self.setup.gaps_before[..., None], self.filled(0))
        return self._latest(state.learnt, state.moment.level.in_noise(evidence.gap)) if evidence else state.learnt

    def change(self, last: Posterior, step: int, level: Level, x: Tensor) -> Floats | float:
        """Eq. 14 without its noise term, less a steady drift: an integral controller."""
        before, settings = last.moment.level, self._settings
        if level.sigma >= before.sigma:
            return 0.0
        drift = self._rate * (level.percent - before.percent)
        if math.isinf(before.sigma) or level.sigma <= 0:
            return -drift
        budget = (
            _LOG_SIGMA_PER_PERCENT * settings.strength * (2 * max(last.moment.cfg, 1) - 1) * settings.typical_gap**2
        )
        work = (2 * last.scale - 1) * last.learnt**2
        return work * (self._rate * math.log(before.sigma / level.sigma) / budget) - drift

    def scale(self, log_posterior: Floats, moment: Moment) -> Floats:
        if moment.cfg <= 1 or moment.level.has_reached(self._settings.end_percent):
            return self.filled(min(moment.cfg, 1.0))
        scale = super().scale(log_posterior, moment)
        return np.where(scale < self._settings.skip_below, 1.0, scale)

    def remarks(self) -> list[str]:
        settings, first = self._settings, (self.setup.before or self.setup.schedule)[0]
        if first.has_reached(settings.end_percent):
            return [f"guides no step, since this run begins at {first.percent:.2f}. Raise end_percent above that."]
        return why_idle(self.setup.cfg, settings.base_cfg, settings.skip_below)

    def _latest(self, known: Floats, gap: Floats) -> Floats:
        gap = self.pooled(gap)
        return np.where(np.isnan(gap), known, gap)
