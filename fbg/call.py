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


@dataclass
class Call:
    step: int
    level: Level
    on_time: bool  # at its step's own sigma
    ceiling: float
    in_interval: bool
    source: Source
    log_posterior: Floats
    scale: Floats
    gap: Floats  # NaN unless it was measured here
    known_gap: Floats  # the last one measured
    excess: float | Tensor = 0.0  # scale - 1, ready to multiply a latent by
    held: bool = False  # it keeps its step's scale, and is no evidence
    applied: bool = False
    skipped: bool = False
    readings: dict[str, Tensor] = field(default_factory=dict)  # each [B], on the device until the next call
    read: dict[str, Floats] = field(default_factory=dict)
    memory: Any = None  # the law's own

    def release(self) -> None:
        """Lets go of every tensor, even if a traceback or the trace still refers to this call."""
        self.excess, self.readings, self.memory = 0.0, {}, None
