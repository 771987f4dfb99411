"""Reads a guider: its cfg, and which of its conditionings is which. Nothing here changes it."""

import math
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

POSITIVE, NEGATIVE, UNKNOWN = "positive", "negative", "unknown"


def highest(cfg: Any) -> float:
    """Other packs keep a cfg for each step, frame or pixel. What is no number at all counts as 1 until the mix."""
    if isinstance(cfg, (float, Real)):  # the first is quicker to test
        return float(cfg)
    return float(torch.as_tensor(cfg).max()) if isinstance(cfg, list | tuple | Tensor | np.ndarray) else 1.0


def ceiling(guider: Any) -> float:
    if _is_dual(guider):
        return max(guider.cfg1 * (guider.cfg2 if getattr(guider, "nested", False) else 1), guider.cfg2)
    return highest(guider.cfg)


def guided_steps(guider: Any, steps: int) -> int:
    """Up to which step it guides, where it says so: by a cfg for each step, or by an end_percent of the steps."""
    cfgs, end = guider.cfg, getattr(guider, "end_percent", 1)
    if not (isinstance(cfgs, list | tuple) and len(cfgs) == steps):
        cfgs = [math.inf] * steps
    end = end if isinstance(end, float) else 1
    return max((step + 1 for step, cfg in enumerate(cfgs) if highest(cfg) > 1 and step / steps <= end), default=0)


def has_negative(guider: Any) -> bool:
    return list(guider.original_conds) != [POSITIVE]


def roles(guider: Any) -> dict[Any, str]:
    """By uuid, since guiders order their conditionings as they like, and context windows copy them."""
    return {
        part["uuid"]: next((role for role in (POSITIVE, NEGATIVE) if name.endswith(role)), name)
        for name, parts in guider.original_conds.items()
        for part in parts
    }


def steered_from(guider: Any, positive: Tensor, others: dict[str, Tensor]) -> Tensor:
    """The one prediction that plain CFG at the ceiling would have to steer from, to push as this guider does."""
    if _is_dual(guider) and "middle" in others:
        middle, excess = others["middle"], ceiling(guider) - 1
        from_middle = guider.cfg1 * (guider.cfg2 if getattr(guider, "nested", False) else 1) - 1
        push = from_middle * (positive - middle) + (guider.cfg2 - 1) * (middle - others.get(NEGATIVE, middle))
        return positive - push / excess
    other = others.get("empty_negative_prompt", next(iter(others.values())))
    if splits_audio(guider):
        shares = torch.full_like(positive[:1], (guider.audio_cfg - 1) / (guider.cfg - 1))
        shares[..., : guider._v_numel] = (guider.video_cfg - 1) / (guider.cfg - 1)
        return positive.lerp(other, shares)
    return other


def mixes_one_pair(guider: Any) -> bool:
    return guider.original_conds.keys() <= {POSITIVE, NEGATIVE} and not splits_audio(guider)


def splits_audio(guider: Any) -> bool:
    return bool(getattr(guider, "_v_numel", None)) and not math.isclose(guider.video_cfg, guider.audio_cfg)


def _is_dual(guider: Any) -> bool:
    return hasattr(guider, "cfg1") and hasattr(guider, "cfg2")
