"""The portable update: the paper's evidence in expectation, per element and per unit of progress."""

import math

from .noise import Level
from .posterior import Floats, depth
from .settings import Portable

# The usual fall of log sigma per unit of percent, in mid-run.
_LOG_SIGMA_PER_PERCENT = 4.0


def start(settings: Portable, level: Level) -> float:
    """Where a run without evidence would be by now, so that img2img does not wait for the ramp."""
    return -depth(settings.pi) * level.percent / settings.ramp_percent


def change(settings: Portable, before: Level, after: Level, scale: Floats, gap: Floats, cfg: float) -> Floats | float:
    """Eq. 14 without its noise term, less a steady drift: an integral controller."""
    if after.sigma >= before.sigma:
        return 0.0
    rate = depth(settings.pi) / settings.ramp_percent
    drift = rate * (after.percent - before.percent)
    if math.isinf(before.sigma) or after.sigma <= 0:
        return -drift
    budget = _LOG_SIGMA_PER_PERCENT * settings.strength * (2 * max(cfg, 1) - 1)
    work = (2 * scale - 1) * (gap / settings.typical_gap) ** 2
    return work * (rate * math.log(before.sigma / after.sigma) / budget) - drift
