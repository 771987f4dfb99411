"""What a user chooses. Frozen, and validated when it is made. A law's settings are in its own file."""

import math
from dataclasses import dataclass

from .laws import Feedback
from .noise import Level


class SettingError(ValueError):
    """A setting is impossible. The message names it and says what it may be."""


def require(name: str, value: float, possible: bool, remedy: str) -> None:
    if not (math.isfinite(value) and possible):
        raise SettingError(f"{name} is {value}. Set it to {remedy}.")


def require_cfg(cfg: float) -> None:
    require("cfg", cfg, cfg >= 0, "0 or more; guidance starts above 1")


@dataclass(frozen=True)
class Interval:
    """Where constant guidance applies (Kynkaanniemi et al., arXiv 2404.07724)."""

    unit: str = "percent"
    start: float = 0.15
    end: float = 0.8

    def __post_init__(self) -> None:
        if self.unit == "percent":
            for name, value in (("start", self.start), ("end", self.end)):
                if 2 <= value <= 100:
                    raise SettingError(
                        f"{name} is {value:g}. Write {value:g}% as {value / 100:g}, or set unit to sigma."
                    )
            require("start", self.start, 0 <= self.start < 1, "a percent from 0 to below 1, or set unit to sigma")
            require("end", self.end, self.start < self.end <= 1, f"a percent above start ({self.start}), up to 1")
        elif self.unit == "sigma":
            require("end", self.end, self.end >= 0, "a sigma of 0 or more")
            require("start", self.start, self.start > self.end, f"a sigma above end ({self.end}): sigma falls")
        else:
            raise SettingError(f"unit is {self.unit!r}. Set it to 'percent' or 'sigma'.")

    def contains(self, level: Level) -> bool:
        if self.unit == "sigma":
            return self.end < level.sigma < self.start
        return level.has_reached(self.start) and not level.has_reached(self.end)


@dataclass(frozen=True)
class WeakGuide:
    """When a weak model replaces the negative, and the ceiling from then on (0 keeps cfg)."""

    start_percent: float = 0.0
    weak_cfg: float = 0.0

    def __post_init__(self) -> None:
        require("start_percent", self.start_percent, 0 <= self.start_percent <= 1, "a number from 0 to 1")
        require("weak_cfg", self.weak_cfg, self.weak_cfg == 0 or self.weak_cfg >= 1, "0 (use cfg), or 1 or more")

    def contains(self, level: Level) -> bool:
        return level.has_reached(self.start_percent)


@dataclass(frozen=True)
class Guidance:
    """Any combination of the parts. With none, it is plain CFG."""

    feedback: Feedback | None = None
    interval: Interval | None = None
    weak: WeakGuide | None = None
