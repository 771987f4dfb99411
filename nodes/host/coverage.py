"""Where and when predictions are evidence. Outside a conditioning's reach, ComfyUI leaves them at zero."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from torch import Tensor

from .guiders import POSITIVE
from .quirks import Options


class Reach:
    def __init__(self, conds: list[dict[str, Any]]) -> None:
        self._parts = [
            (_bound(part, "end", -math.inf), _bound(part, "start", math.inf), "area" not in part and "mask" not in part)
            for part in conds
        ]
        self.always = not conds or (-math.inf, math.inf, True) in self._parts

    def runs(self, time: float) -> bool:
        return self.always or any(low <= time <= high for low, high, _ in self._parts)

    def parts_at(self, time: float) -> tuple[bool, ...]:
        return tuple(low <= time <= high for low, high, _ in self._parts)

    def fills_image(self, time: float) -> bool:
        return self.always or any(whole and low <= time <= high for low, high, whole in self._parts)


class Coverage:
    def __init__(self, guider: Any, sigmas: Tensor, mask: Tensor | None, options: Options) -> None:
        sides: dict[bool, list[Any]] = {True: [], False: []}
        for name, parts in guider.conds.items():
            sides[name.endswith(POSITIVE)] += parts
        self.positive, self.negative = Reach(sides[True]), Reach(sides[False])
        self._mask, self._reshape = mask, options.get("denoise_mask_function")
        self._extra = {"model": guider, "sigmas": sigmas}

    def kind(self, time: float) -> Hashable:
        """Which prompts are in play. None where one side leaves part of the image out."""
        if self.positive.fills_image(time) and self.negative.fills_image(time):
            return self.positive.parts_at(time), self.negative.parts_at(time)
        return None

    def weight(
        self, positive: Tensor, other: Tensor | None, away: Reach, time: float, timestep: Tensor
    ) -> Tensor | None:
        """None where every element counts alike."""
        weight = self._mask if self._mask is not None and self._mask.shape[2:] == positive.shape[2:] else None
        if weight is not None and self._reshape:  # Differential Diffusion opens its mask as the run goes on
            weight = self._reshape(timestep, weight, extra_options=self._extra)
        if other is None or (self.positive.fills_image(time) and away.fills_image(time)):
            return weight
        covered = (positive != 0) & (other != 0)
        return covered.float() if weight is None else weight * covered


def _bound(part: dict[str, Any], side: str, default: float) -> float:
    # Rounded to float32, as in ComfyUI's own comparison.
    return float(np.float32(float(part.get(f"timestep_{side}", default))))
