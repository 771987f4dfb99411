"""One call of the model: what was planned for it, and what it showed."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from torch import Tensor

from .measure import Floats
from .noise import Level


class Source(Enum):
    """Where the prediction to steer away from comes from. The values are the trace's words."""

    NONE = "left out"
    NEGATIVE = "measured"
    WEAK = "weak model"
    ESTIMATE = "estimated"


@dataclass
class Call:
    step: int
    level: Level
    on_time: bool  # at its step's own sigma
    ceiling: float
    in_interval: bool
    source: Source
    state: Floats  # the law's measure of each image
    scale: Floats
    gap: Floats  # NaN unless it was measured here
    known_gap: Floats  # the last one measured
    excess: float | Tensor = 0.0  # scale - 1, ready to multiply a latent by
    held: bool = False  # it keeps its step's scale, and is no evidence
    applied: bool = False
    skipped: bool = False
    readings: dict[str, Tensor] = field(
        default_factory=dict
    )  # a number for each image, on the device until the next call
    read: dict[str, Floats] = field(default_factory=dict)
    detail: Any = None  # the law's own
    memory: Any = None  # the same, but on the device

    def release(self) -> None:
        """Lets go of every tensor, even if a traceback or the trace still refers to this call."""
        self.excess, self.readings, self.memory = 0.0, {}, None
