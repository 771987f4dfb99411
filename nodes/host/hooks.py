"""Makes ComfyUI's CFG, and every patch on it, use our scale for one model call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .compatibility import Options

Args = dict[str, Any]
Hook = Callable[[Args], Any]
_PRE, _CFG, _POST = "sampler_pre_cfg_function", "sampler_cfg_function", "sampler_post_cfg_function"


class Mixer:
    """`observe(args, positive - negative)` sees the raw predictions, before any other patch."""

    def __init__(self, scale: float | Tensor, observe: Callable[[Args, Tensor], None]) -> None:
        self._scale, self._observe = scale, observe
        self._mixed: Tensor | None = None

    def added_to(self, options: Options) -> Options:
        """A copy. `guider.cfg` carries a float to the other patches by itself, but not a scale for each image."""
        options = dict(options)
        before, after = options.get(_PRE, []), options.get(_POST, [])
        if isinstance(self._scale, Tensor):
            before, after = ([partial(self._with_scale, hook) for hook in hooks] for hooks in (before, after))
            if _CFG in options:
                options[_CFG] = partial(self._with_scale, options[_CFG])
        options[_PRE], options[_POST] = [self._before, *before], [self._after, *after]
        return options

    def _with_scale(self, hook: Hook, args: Args) -> Any:
        return hook({**args, "cond_scale": self._scale})

    def _before(self, args: Args) -> list[Any]:
        (positive, negative), options = args["conds_out"], args["model_options"]
        difference = positive.float() - negative
        self._observe(args, difference)
        if len(options[_PRE]) > 1 or len(options[_POST]) > 1 or _CFG in options:
            return args["conds_out"]
        # No other patch reads the predictions, so finish here, in place, and leave ComfyUI two zeros to mix.
        self._mixed = difference.mul_(self._scale).add_(negative).to(positive.dtype)
        return [0.0, 0.0]

    def _after(self, args: Args) -> Tensor:
        mixed, self._mixed = self._mixed, None
        if mixed is not None:
            return mixed
        if isinstance(self._scale, float) or _CFG in args["model_options"]:
            return args["denoised"]
        positive, negative = args["cond_denoised"], args["uncond_denoised"]
        return torch.lerp(negative.float(), positive.float(), self._scale).to(positive.dtype)
