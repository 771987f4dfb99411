"""A post-CFG function, which makes up for a guider that hid its cfg or went round the seam."""

from typing import Any

import torch
from torch import Tensor

from ...fbg.plan import Source
from . import guiders
from .guiders import NEGATIVE, POSITIVE, UNKNOWN
from .quirks import POST_CFG, Options
from .request import Request
from .result import Result
from .seam import Seam

_KEYS = {"cond_scale", "sigma", "input", "cond_denoised", "uncond_denoised"}


class Mix:
    def __init__(self, seam: Seam, result: Result) -> None:
        self._seam, self._result = seam, result

    def install(self, options: Options) -> None:
        later = options.get(POST_CFG, [])
        options[POST_CFG] = [self._check, *later, self._mend] if later else [self._check]

    def _check(self, args: dict[str, Any]) -> Tensor:
        """Only here does a guider show the cfg that it really used. Other packs' guiders give what keys they like."""
        if not (args.keys() >= _KEYS and isinstance(args["uncond_denoised"], Tensor)):
            self._result.verify(args["denoised"])
            return self._mend(args)
        seam = self._seam
        now = seam.now if seam.now and (seam.now.timestep is args["sigma"] or not seam.now.mixed) else None
        cfg, pulled = guiders.highest(args["cond_scale"]), bool(now and now.push)
        if now and (now.mixed or (pulled and cfg == now.cfg)):
            now.mixed = True
            return self._mend(args)
        is_pair = seam.role(args.get("cond")) in (POSITIVE, UNKNOWN, None) and (not now or len(now.others) < 2)
        if now:
            now.mixed = is_pair or pulled or cfg == now.cfg
        missed = pulled or (bool(args.get("uncond")) and not (now and cfg == 1))
        if now and missed and not now.others and not pulled and not args["uncond_denoised"].any():
            seam.run.recorder.remark("left alone the steps at which another patch took the negative out.")
        elif is_pair and missed and args["input"].shape[0] == seam.situation.shape[0]:
            return self._made_up(now, args, cfg)
        return self._mend(args)

    def _made_up(self, now: Request | None, args: dict[str, Any], cfg: float) -> Tensor:
        """The mix as it would have been, had the seam seen these predictions and known this cfg."""
        seam, x, positive, used = self._seam, args["input"], args["cond_denoised"], args["uncond_denoised"]
        other = now.others[0] if now and now.others else used
        known, weak = {"may_estimate": other is None}, now.weak if now else None
        if now:
            seam.run.steps.withdraw()
            seam.true_cfg = {guiders.ceiling(seam.situation.guider): cfg} if cfg != 1 else seam.true_cfg
            known["may_guide"] = other is not None or now.plan.source is not Source.NONE
        else:
            known["may_lead"] = False  # only the seam can move a latent
        now = seam.request(x, args["sigma"], cfg, args.get("model_options", {}), **known)
        now.mixed, now.weak, now.positive = True, weak, positive
        now.plan = now.plan.put_off() if other is None else now.plan
        if cfg == 1:
            return args["denoised"]
        (wanted,) = seam.pulled(now, x, positive, [(NEGATIVE, other)], cfg)
        return args["denoised"] + (args["cond_scale"] - 1) * (used - wanted)

    def _mend(self, args: dict[str, Any]) -> Tensor:
        """With no push the predictions are equal, so a patch that divides by their difference, as Perp-Neg, fails."""
        now, denoised = self._seam.now, args["denoised"]
        if not (now and now.push and now.plan.x is args.get("input") and now.positive is not None):
            return denoised
        if isinstance(now.push.amount, float) and now.push.amount != 0:
            return denoised
        return torch.where(denoised.isfinite(), denoised, now.positive)
