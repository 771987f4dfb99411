"""Makes ComfyUI's CFG, and every patch on it, use our scale for one model call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .compatibility import Options

Hook = Callable[[dict[str, Any]], Any]


def with_scale(options: Options, scale: float | Tensor, observe: Hook) -> Options:
    """A copy of the call's options. `guider.cfg` carries a float by itself; a scale for each image needs hooks."""
    options = dict(options)
    before, after = options.get("sampler_pre_cfg_function", []), options.get("sampler_post_cfg_function", [])
    if isinstance(scale, Tensor):
        before, after = ([partial(_seeing, scale, hook) for hook in hooks] for hooks in (before, after))
        if "sampler_cfg_function" in options:
            options["sampler_cfg_function"] = partial(_seeing, scale, options["sampler_cfg_function"])
        else:
            after = [partial(_mix, scale), *after]
    options["sampler_pre_cfg_function"], options["sampler_post_cfg_function"] = [observe, *before], after
    return options


def active(conds: list[dict[str, Any]] | None, time: float) -> list[dict[str, Any]]:
    """The parts of a conditioning that run at this sigma. Where there are none, its prediction is zeros."""
    return [part for part in conds or [] if _bound(part, "end", time) <= time <= _bound(part, "start", time)]


def covers_image(parts: list[dict[str, Any]]) -> bool:
    return any("area" not in part and "mask" not in part for part in parts)


def _bound(part: dict[str, Any], side: str, time: float) -> float:
    bound = part.get(f"timestep_{side}")
    return time if bound is None else float(np.float32(float(bound)))  # rounded as ComfyUI's comparison does


def _seeing(scale: Tensor, hook: Hook, args: dict[str, Any]) -> Any:
    return hook({**args, "cond_scale": scale})


def _mix(scale: Tensor, args: dict[str, Any]) -> Tensor:
    positive, negative = args["cond_denoised"], args["uncond_denoised"]
    return torch.lerp(negative.float(), positive.float(), scale, out=args["denoised"].float()).to(positive.dtype)
