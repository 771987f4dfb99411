"""A law turns evidence into guidance. Each has its own file, and nothing outside it asks which one it is.

Every array here is [images, streams]. Only a law that leads sees more than one stream.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from ..measure import Floats, pooled
from ..noise import Level, NoiseLevels


class Setup(NamedTuple):
    """What is known of a run before its first call."""

    cfg: float
    levels: NoiseLevels
    schedule: list[Level]  # after the first call, from where the sampler entered it
    images: int
    streams: int
    shared: bool  # whether the batch is one clip's frames
    before: list[Level]  # the steps of the samplers that this one continues
    gaps_before: Floats  # [steps, images]
    inherited: Any  # what their law handed over


class Moment(NamedTuple):
    """Where in the run a model call is, and what the graph allows there."""

    step: int
    level: Level
    after: Level  # where its step ends
    cfg: float
    in_interval: bool
    may_guide: bool
    may_lead: bool
    opening_only: bool
    is_cached: bool = False  # a cache answered for the model


class Predictions(NamedTuple):
    x: Tensor
    positive: Tensor
    difference: Tensor
    weight: Tensor | None


class Evidence(NamedTuple):
    """NaN where it is not known."""

    gap: Floats  # rms(positive - negative)
    size: Floats  # rms(positive)
    predictions: Predictions | None = None


class Decision(NamedTuple):
    """Both amounts are multiples of positive - negative, so the scale is 1 + push + lead."""

    state: Any
    push: Floats  # added to this call's prediction
    lead: Floats  # added to the latent that the model sees in the next step


class Law(ABC):
    """Its methods are pure: all that it has learnt is in the state that it is given, which is None at first."""

    has_feedback = True
    needs_exact_steps = False
    leads = False
    estimates = False

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def expect(self, state: Any, moment: Moment, x: Tensor) -> tuple[Any, Floats]:
        """Before the model runs: the state if this call goes unguided, and the most guidance that it can get."""

    @abstractmethod
    def step(self, state: Any, moment: Moment, evidence: Evidence) -> Decision:
        """After the model has run, from the state that `expect` gave."""

    def log_posterior(self, state: Any) -> Floats:
        return self.filled(np.nan)

    def hand_over(self, state: Any, step: int, x: Tensor) -> Any:
        """For a sampler that goes on from `x`."""
        return None

    def remarks(self) -> list[str]:
        """Why these settings cannot act in this run, if so."""
        return []

    def filled(self, value: float) -> Floats:
        return np.full((self.setup.images, self.setup.streams if self.leads else 1), value, float)

    def pooled(self, values: Floats) -> Floats:
        return pooled(values) if self.setup.shared else values


class Feedback(Protocol):
    """A law's settings."""

    def law(self, setup: Setup) -> Law: ...
