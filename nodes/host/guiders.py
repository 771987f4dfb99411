"""Reads a guider: its cfg, and which of its conditionings is which. Nothing here changes it.

A guider is known by its attributes, so that a copy or a subclass of it is known too.
"""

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


def ceiling(guider: Any, sigma: Tensor | float | None = None) -> float:
    """The cfg that it shows: at this sigma, or else its highest."""
    if _is_dual(guider):
        return max(guider.cfg1 * (guider.cfg2 if getattr(guider, "nested", False) else 1), guider.cfg2)
    if modalities := _modalities(guider):
        return max(1.0 if each is None else float(each.cfg_scale) for each in modalities)
    if _has_cfg_by_sigma(guider):
        return highest(guider.cfg_list if sigma is None else guider.sigma_to_params_mapping(sigma)[0])
    return highest(guider.cfg_scale if _is_apg(guider) else getattr(guider, "cfg", None))


def shows_true_cfg(guider: Any) -> bool:
    """Lightricks' guiders, which give a post-CFG function no cfg, and of which one can fail if there is any."""
    return bool(_modalities(guider)) or _has_cfg_by_sigma(guider) or _is_apg(guider)


def guided_steps(guider: Any, sigmas: list[float]) -> int:
    """Up to which step it guides, where it says so: by a cfg for each step or sigma, or by an end_percent."""
    cfgs, end, steps = getattr(guider, "cfg", None), getattr(guider, "end_percent", 1), len(sigmas)
    if _has_cfg_by_sigma(guider):
        cfgs = [ceiling(guider, torch.tensor(sigma)) for sigma in sigmas]
    if not (isinstance(cfgs, list | tuple) and len(cfgs) == steps):
        cfgs = [math.inf] * steps
    end = end if isinstance(end, float) else 1
    return max((step + 1 for step, cfg in enumerate(cfgs) if highest(cfg) > 1 and step / steps <= end), default=0)


def has_negative(guider: Any) -> bool:
    return list(guider.original_conds) != [POSITIVE]


def has_many_positives(guider: Any) -> bool:
    """As FlowEdit's, which guides a source and a target."""
    return sum(name.endswith(POSITIVE) and bool(parts) for name, parts in guider.original_conds.items()) > 1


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
    return others.get("empty_negative_prompt", next(iter(others.values())))


def mixes_one_pair(guider: Any) -> bool:
    return guider.original_conds.keys() <= {POSITIVE, NEGATIVE}


def stream_cfgs(guider: Any) -> list[float] | None:
    """The video's cfg and the audio's, where they differ."""
    cfgs = [1.0 if each is None else each.cfg_scale for each in _modalities(guider)]
    cfgs = [guider.video_cfg, guider.audio_cfg] if getattr(guider, "_v_numel", None) else cfgs
    return cfgs if cfgs and not math.isclose(*cfgs) else None


def rests_a_stream(guider: Any) -> bool:
    """Whether it leaves the video or the audio out of some steps."""
    return any(getattr(each, "skip_step", 0) for each in _modalities(guider))


def _is_dual(guider: Any) -> bool:
    return hasattr(guider, "cfg1") and hasattr(guider, "cfg2")


def _modalities(guider: Any) -> list[Any]:
    """MultimodalGuider's settings for video and for audio, either of which may be None."""
    given = getattr(guider, "parameters", None)
    found = [given.get("VIDEO"), given.get("AUDIO")] if isinstance(given, dict) else []
    return found if any(hasattr(each, "cfg_scale") for each in found) else []


def _has_cfg_by_sigma(guider: Any) -> bool:
    """STGGuiderAdvanced, unless it guides a second time with APG."""
    has_lists = hasattr(guider, "cfg_list") and hasattr(guider, "sigma_to_params_mapping")
    return has_lists and not getattr(guider, "apply_apg", False)


def _is_apg(guider: Any) -> bool:
    return hasattr(guider, "cfg_scale") and hasattr(guider, "norm_threshold")
