"""Where and when predictions are evidence. Outside a conditioning's reach, ComfyUI leaves them at zero."""

import math
from collections.abc import Hashable, Iterator
from itertools import pairwise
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
        self._spans = [(low, high) for low, high, _ in self._parts]
        self._spans += [span for part in conds for span in _control_spans(part)]
        self.always = not conds or (-math.inf, math.inf, True) in self._parts
        self.is_timed = any(part[:2] != (-math.inf, math.inf) for part in self._parts)
        self.is_whole = self.always or all(whole for *_, whole in self._parts)

    def runs(self, time: float) -> bool:
        return self.always or any(low <= time <= high for low, high, _ in self._parts)

    def active_at(self, time: float) -> tuple[bool, ...]:
        """For each prompt and each ControlNet."""
        return tuple(low <= time <= high for low, high in self._spans)

    def fills_image(self, time: float) -> bool:
        return self.always or any(whole and low <= time <= high for low, high, whole in self._parts)


class Coverage:
    def __init__(self, guider: Any, sigmas: Tensor, mask: Tensor | None, options: Options) -> None:
        sides: dict[bool, list[Any]] = {True: [], False: []}
        for name, parts in guider.conds.items():
            sides[name.endswith(POSITIVE)] += parts
        self.positive, self.negative = Reach(sides[True]), Reach(sides[False])
        # The same positive at every step, and both sides over the whole image wherever they run.
        self.is_steady = self.positive.is_whole and self.negative.is_whole and not self.positive.is_timed
        self._mask, self._reshape = mask, options.get("denoise_mask_function")
        self._extra = {"model": guider, "sigmas": sigmas}

    def prompts(self, time: float) -> Hashable:
        """Which prompts and ControlNets are in play. None where one side leaves part of the image out."""
        if self.positive.fills_image(time) and self.negative.fills_image(time):
            return self.positive.active_at(time), self.negative.active_at(time)
        return None

    def mask(self, x: Tensor, timestep: Tensor) -> Tensor | None:
        mask = self._mask if self._mask is not None and self._mask.shape[2:] == x.shape[2:] else None
        if mask is not None and self._reshape:  # Differential Diffusion opens its mask as the run goes on
            return self._reshape(timestep, mask, extra_options=self._extra)
        return mask

    def covered(self, positive: Tensor, other: Tensor | None, away: Reach, time: float) -> Tensor | None:
        """1 where both prompts reach. None where that is everywhere."""
        if other is None or (self.positive.fills_image(time) and away.fills_image(time)):
            return None
        return ((positive != 0) & (other != 0)).float()


def prompts_at(conds: list[dict[str, Any]], time: float) -> int:
    """How many of them ComfyUI runs, each as a pass of its own."""
    return sum(_bound(part, "end", -math.inf) <= time <= _bound(part, "start", math.inf) for part in conds)


def controls(part: dict[str, Any]) -> Iterator[Any]:
    control = part.get("control")
    while control is not None:
        yield control
        control = getattr(control, "previous_controlnet", None)


def _control_spans(part: dict[str, Any]) -> Iterator[tuple[float, float]]:
    for control in controls(part):
        if span := getattr(control, "timestep_range", None):
            yield _float32(span[1]), _float32(span[0])
        keyframes = getattr(getattr(control, "timestep_keyframes", None), "keyframes", ())  # Advanced-ControlNet's
        for before, keyframe in pairwise(keyframes):
            if bool(before.strength) != bool(keyframe.strength):
                yield -math.inf, _float32(keyframe.start_t)


def _bound(part: dict[str, Any], side: str, default: float) -> float:
    return _float32(part.get(f"timestep_{side}", default))


def _float32(time: Any) -> float:
    """Rounded as in ComfyUI's own comparisons."""
    return float(np.float32(float(time)))
