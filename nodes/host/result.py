"""Looks at what a guider made of the predictions: whether it mixed at the cfg that it shows, and kept the push."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import comfy.samplers
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from . import guiders, origin, quirks
from .quirks import KEY, Options
from .request import Request
from .seam import Seam

_CFG_PATCHES = ("sampler_calc_cond_batch_function", "sampler_pre_cfg_function", "sampler_cfg_function", quirks.POST_CFG)
_ENOUGH_VALUES = 4096  # of each image
_TOLERANCE = 0.15  # of the guidance


def is_stock_guider(guider: Any, options: Options) -> bool:
    around = (code for code, _ in quirks.other_wrappers(options, WrappersMP.PREDICT_NOISE))
    return all(map(origin.is_stock, (guider.predict_noise, guider.__call__, *around)))


def is_plain_mix(guider: Any, sampler: Any, options: Options) -> bool:
    """Whether ComfyUI alone mixes one pair, with no patch, so that there is nothing to check."""
    code = (comfy.samplers.sampling_function, getattr(sampler, "sampler_function", sampler))
    is_stock = is_stock_guider(guider, options) and all(map(origin.is_stock, code))
    return is_stock and guiders.mixes_one_pair(guider) and not any(map(options.get, _CFG_PATCHES))


class Result:
    def __init__(self, seam: Seam) -> None:
        self._seam = seam

    @contextmanager
    def installed(self, guider: Any) -> Iterator[None]:
        """The guider reads this hook from its own options, which must be this run's copy."""
        self._seam.is_in_doubt = not (guiders.shows_true_cfg(guider) or is_stock_guider(guider, guider.model_options))
        hooks = quirks.wrappers(guider.model_options).setdefault(WrappersMP.PREDICT_NOISE, {})
        hooks[KEY] = [self._predict]
        try:
            yield
        finally:
            del hooks[KEY]

    def verify(self, denoised: Tensor) -> None:
        """For a mix that came without its cfg."""
        if (now := self._seam.now) and not now.mixed:
            now.mixed = not self._seam.is_in_doubt or _is_mixed_as_shown(now, denoised)

    def _predict(self, executor: Any, *args: Any, **kwargs: Any) -> Tensor:
        self._seam.close_request()  # so that a guider which calls no model is not judged by the last request
        denoised = executor(*args, **kwargs)
        if (now := self._seam.now) and now.positive is not None:
            self.verify(denoised)
            if now.push and now.positive.shape == denoised.shape:
                self._seam.run.settle(now.plan, denoised - now.positive)
        return denoised


def _is_mixed_as_shown(now: Request, denoised: Tensor) -> bool:
    """Whether each image is that mix, but for a rescaling and for pushes away from further positives, as STG's."""
    if now.positive is None or not now.others or (now.cfg == 1 and now.push):
        return True
    if len(now.others) > 1 or denoised.shape != now.positive.shape:
        return False
    stride = denoised[0].numel() // _ENOUGH_VALUES | 1
    values = torch.stack([each.flatten(1)[:, ::stride] for each in (denoised, now.positive, *now.given)], dim=-1)
    result, positive, away = values.cpu().double().nan_to_num(0, 0, 0).tensor_split([1, 2], dim=-1)
    differences = positive - away
    differences, gap = differences[..., 1:], differences[..., :1]
    terms = torch.cat([positive + (now.cfg - 1) * gap, differences], dim=-1)
    missed = result - terms @ torch.linalg.lstsq(terms, result, driver="gelsd").solution
    return bool(missed.norm() <= _TOLERANCE * max(abs(now.cfg - 1), 1) * gap.norm() + 1e-5 * positive.norm())
