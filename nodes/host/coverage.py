"""Where and when a conditioning runs. Elsewhere ComfyUI leaves its prediction at zero, which is not evidence."""

import math
from typing import Any

import numpy as np


class Coverage:
    def __init__(self, conds: list[dict[str, Any]] | None) -> None:
        self._parts = [
            (_bound(part, "end", -math.inf), _bound(part, "start", math.inf), "area" not in part and "mask" not in part)
            for part in conds or []
        ]
        self._always = (-math.inf, math.inf, True) in self._parts

    def runs(self, time: float) -> bool:
        return self._always or any(low <= time <= high for low, high, _ in self._parts)

    def fills_image(self, time: float) -> bool:
        return self._always or any(whole and low <= time <= high for low, high, whole in self._parts)


def _bound(part: dict[str, Any], side: str, default: float) -> float:
    # Rounded to float32, as in ComfyUI's own comparison.
    return float(np.float32(float(part.get(f"timestep_{side}", default))))
