"""A law turns evidence into a scale. Each has its own file, and nothing outside it asks which one it is."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from ..call import Call
from ..measure import Floats
from ..noise import Level, NoiseLevels


class Setup(NamedTuple):
    """What is known of a run before its first call."""

    cfg: float
    levels: NoiseLevels
    schedule: list[Level]
    before: list[Level]  # the steps of the samplers that this one continues
    inherited: Floats  # their log-posterior, or NaN
    shared: bool  # whether the batch is one clip's frames

    @property
    def origin(self) -> float:
        """The percent at which the first sampler began."""
        return (self.before or self.schedule)[0].percent


class Law(ABC):
    """It keeps no state: all that it has learnt is in `last`, the call that the latest step was built on."""

    has_feedback = True
    needs_exact_steps = False
    plans_final_scale = True  # or else `observe` lowers it
    keeps_difference = False  # beyond `observe`

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def plan(self, last: Call | None, call: Call, x: Tensor) -> None:
        """Sets the call's state and scale."""

    def observe(self, call: Call, x: Tensor, positive: Tensor, difference: Tensor, weight: Tensor | None) -> None:
        """Sees a call's predictions before they are mixed."""
        return

    def probe(self, last: Call, x: Tensor, time: Tensor | float) -> dict[str, Tensor]:
        """Readings of where the sampler went after `last`."""
        return {}

    def settle(self, call: Call) -> None:
        """Sees a call's readings once they have reached the CPU."""
        return

    def log_posterior(self, state: Floats) -> Floats:
        return state

    def hand_over(self, last: Call | None, step: int) -> Floats:
        """The log-posterior for a sampler that continues this one."""
        return np.full_like(self.setup.inherited, np.nan)

    def reuse_span(self) -> tuple[float, float] | None:
        """The percents between which it guides, if it may do so with an estimated negative."""
        return None

    def remarks(self) -> list[str]:
        """Why these settings cannot act in this run, if so."""
        return []

    def pooled(self, values: Floats) -> Floats:
        if not self.setup.shared or np.isnan(values).all():
            return values
        return np.full_like(values, np.nanmean(values))


class Feedback(Protocol):
    """A law's settings."""

    def law(self, setup: Setup) -> Law: ...
