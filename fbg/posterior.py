"""From a log-posterior to a guidance scale, which both forms share."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CAP = 3.0


def feedback(log_posterior: Floats, pi: float) -> Floats:
    """Eq. 8."""
    return 1 / (1 - (1 - pi) * np.exp(-log_posterior))


def depth(pi: float) -> float:
    """How far the log-posterior falls from 0 before feedback reaches 3."""
    return -math.log(1.5 * (1 - pi))


def clamp(log_posterior: Floats, pi: float, base_cfg: float, cfg: float) -> Floats:
    """Keeps the log-posterior between the cap and the value at which the scale reaches cfg."""
    # At cfg 1 nothing is guided, so it falls freely, ready for a later sampler that does guide.
    headroom = cfg - base_cfg if cfg > 1 else 100.0
    lowest = math.log((1 - pi) * (1 + 1 / headroom)) if headroom > 0 else CAP
    return np.minimum(np.maximum(log_posterior, lowest), CAP)
