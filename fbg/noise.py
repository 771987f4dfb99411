"""A model's own noise scale, translated to one convention: `x = x0 + sigma * noise`."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .measure import Floats

# Closer than this, two percents are the same point of a schedule.
_PERCENT_TOLERANCE = 1e-4


class Level(NamedTuple):
    time: float  # what the sampler calls sigma: a flow model's t
    sigma: float  # infinite where a flow starts
    signal: float  # the weight of x0 in the sampler's x
    percent: float

    @property
    def is_start(self) -> bool:
        """Whether this is pure noise, as near as a scheduler comes."""
        return self.percent < 0.005

    def has_reached(self, percent: float) -> bool:
        """No model call is at 1, which stands for the end of the run."""
        return percent < 1 and self.percent + _PERCENT_TOLERANCE >= percent

    def in_noise(self, rms: Floats) -> Floats:
        return rms * (1 / self.sigma if self.sigma > 0 else 0.0)


class NoiseLevels:
    """Built from the model's map from percent (0 is pure noise, 1 is clean) to the sampler's sigma."""

    def __init__(self, percent_to_time: Callable[[float], float], flow: bool = False, noise_scale: float = 1.0) -> None:
        self.is_flow, self.noise_scale = flow, noise_scale if flow else 1.0
        # The ends are left out, since ComfyUI answers there with stand-ins for infinity and zero.
        self._percents = np.linspace(1, 0, 1001).clip(1e-7, 1 - 1e-7)
        self._times = np.array([float(percent_to_time(float(percent))) for percent in self._percents])
        self.at = lru_cache(4096)(self._at)  # the same sigmas come back in every run

    @classmethod
    def flow(cls, shift: float = 1.0) -> "NoiseLevels":
        """For `x = (1 - t) * x0 + t * noise`."""
        return cls(lambda percent: shift * (1 - percent) / (1 + (shift - 1) * (1 - percent)), flow=True)

    @classmethod
    def edm(cls, sigma_min: float = 0.002, sigma_max: float = 80.0) -> "NoiseLevels":
        """For `x = x0 + sigma * noise`, with percent even in log sigma."""
        return cls(lambda percent: sigma_max * (sigma_min / sigma_max) ** percent)

    def _at(self, time: float) -> Level:
        percent = round(float(np.interp(time, self._times, self._percents)), 6)
        if not self.is_flow:
            return Level(time, time, 1.0, percent)
        sigma = self.noise_scale * time / (1 - time) if time < 1 else math.inf
        return Level(time, sigma, max(1 - time, 0.0), percent)

    def at_percent(self, percent: float) -> Level:
        return self.at(float(np.interp(-percent, -self._percents, self._times)) if percent < 1 else 0.0)
