"""The one place where guidance enters ComfyUI: every other prediction is pulled toward the positive one.

A guider mixes with weights that sum to 1, so that lowers its scale, whatever it and other patches do next.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from comfy.patcher_extension import WrappersMP
from comfy.samplers import CFGGuider
from torch import Tensor

from ...fbg.call import Call, Source
from ...fbg.run import Run
from . import guiders
from .coverage import Coverage
from .guiders import NEGATIVE, POSITIVE, UNKNOWN
from .quirks import Options, wrappers
from .weak import WeakModel

KEY = "fbg"
_POST = "sampler_post_cfg_function"
Conds = list[list[dict[str, Any]] | None]


@dataclass
class _Asking:
    """One request of the sampler's. Guiders and patches may call the model several times for it."""

    x: Tensor
    timestep: Tensor
    cfg: float
    call: Call
    positive: Tensor | None = None
    others: tuple[Tensor | None, ...] = ()  # the tensors that the model gave
    mixed: bool = False


class Seam:
    def __init__(
        self, run: Run, guider: Any, coverage: Coverage, weak: WeakModel | None, shape: torch.Size,
        may_skip: bool, may_estimate: bool,
    ) -> None:  # fmt: skip
        self.next_is_trial, self._may_estimate = False, may_estimate
        self._run, self._guider, self._coverage, self._weak, self._may_skip = run, guider, coverage, weak, may_skip
        self._roles, self._shape = guiders.roles(guider), shape
        self._true_cfg: dict[float, float] = {}  # where a guider mixes at another cfg than it shows
        self._now: _Asking | None = None
        self._inside = self._shares_predictions = self._owns_predictions = False

    def install(self, options: Options) -> None:
        """`options` must be this run's own copy. Coming first, the hook sees whole latents, not a pack's windows."""
        around = wrappers(options)
        inner = around.get(WrappersMP.CALC_COND_BATCH, {})
        around[WrappersMP.CALC_COND_BATCH] = {KEY: [self.predictions], **inner}
        if options.get("context_handler"):
            options["context_handler"] = _WholeLatent(options["context_handler"], self)
        later = options.get(_POST, [])
        patched = later or options.get("sampler_pre_cfg_function") or "sampler_cfg_function" in options
        self._shares_predictions = bool(patched) or type(self._guider).predict_noise is not CFGGuider.predict_noise
        self._owns_predictions = not (self._shares_predictions or any(inner.values()) or options.get("context_handler"))
        options[_POST] = [self._check_mix, *later, self._mend] if later else [self._check_mix]

    def close_step(self) -> bool:
        """False where a guider took both predictions at a cfg that it never showed."""
        now, self._now = self._now, None
        return not now or now.call.applied or now.mixed or not now.others

    def predictions(
        self, executor: Any, model: Any, conds: Conds, x: Tensor, timestep: Tensor, options: Options
    ) -> list[Tensor]:
        if self._inside or x.shape[0] != self._shape[0]:
            return executor(model, conds, x, timestep, options)
        roles = [self._role(cond) for cond in conds]
        now = self._now if self._now and self._now.timestep is timestep else None
        if not now and POSITIVE in roles:
            shown = guiders.ceiling(self._guider)
            now = self._plan(x, timestep, timestep, self._true_cfg.get(shown, shown))
        # A negative that comes alone belongs to the positive before it, unless it is for another latent, as SAG's is.
        ours = now and (POSITIVE in roles or now.x is x)
        slots = [slot for slot, role in enumerate(roles) if ours and role not in (None, POSITIVE)]
        unwanted = [slot for slot in slots if now and self._is_unwanted(now, roles[slot])]
        wanted = [None if slot in unwanted else cond for slot, cond in enumerate(conds)]
        if self._owns_predictions and unwanted == [1] and len(conds) == 2:
            wanted.pop()  # ComfyUI would fill three latents for the empty place
        self._inside = True
        try:
            outputs = list(executor(model, wanted, x, timestep, options))
        finally:
            self._inside = False
        if not now or not ours:
            return outputs
        positive = outputs[roles.index(POSITIVE)] if POSITIVE in roles else now.positive
        others = [(roles[slot], None if slot in unwanted else outputs[slot]) for slot in slots]
        if not now.call.applied:
            now.positive, now.others = positive, tuple(other for _, other in others)
        if now.cfg != 1 and others:
            for slot, pulled in zip(slots, self._pulled(now, x, positive, others, now.cfg), strict=True):
                outputs[slot : slot + 1] = [pulled]  # a slice also fills the place that was popped
        elif now.cfg == 1 and now.call.source is Source.WEAK and not now.call.applied:
            # At cfg 1 a guider ignores the negative, so weak_cfg has to come through the positive.
            (guided,) = self._pulled(now, x, positive, [(NEGATIVE, None)], 0)
            return [guided.clone() for _ in outputs]
        return outputs

    def _role(self, cond: Any) -> Any:
        return self._roles.get(cond[0].get("uuid"), UNKNOWN) if cond else None

    def _plan(self, x: Tensor, timestep: Tensor, time: Tensor | float, cfg: float, may_guide: bool = True) -> _Asking:
        self._now = None  # frees the last predictions
        trial, self.next_is_trial = self.next_is_trial, False
        # A part of the latent, such as a tile, cannot stand in for the next part.
        kind = self._coverage.kind if self._may_estimate and x.shape == self._shape else lambda _: None
        has_negative = self._coverage.negative.runs
        call = self._run.plan(x, time, cfg, trial=trial, may_guide=may_guide, has_negative=has_negative, kind=kind)
        self._now = _Asking(x, timestep, cfg, call)
        return self._now

    def _is_unwanted(self, now: _Asking, role: str) -> bool:
        source = now.call.source
        is_replaced = role == NEGATIVE and (
            source is Source.WEAK or (source is Source.ESTIMATE and not now.call.applied)
        )
        return self._may_skip and now.cfg != 1 and (source is Source.NONE or is_replaced)

    def _pulled(self, now: _Asking, x: Tensor, positive: Any, others: list[Any], cfg: float) -> list[Tensor]:
        call, run, coverage = now.call, self._run, self._coverage
        away, time = coverage.negative, call.level.time
        if self._weak and call.source is Source.WEAK:
            others = [(role, self._weak(x, now.timestep) if role == NEGATIVE else other) for role, other in others]
            away = coverage.positive
        if not call.applied and call.source is not Source.NONE and coverage.positive.runs(time) and away.runs(time):
            other = others[0][1]
            if cfg and other is not None:
                other = guiders.steered_from(self._guider, positive, dict(others))
            weight = coverage.weight(positive, other, away, time, now.timestep)
            spend = self._owns_predictions and len(others) == 1 and call.source is Source.NEGATIVE and not now.mixed
            pulled = run.resolve(call, x, positive, other, cfg, weight, spend)
            if len(others) == 1 and other is others[0][1]:
                return [pulled]
        return [run.pull(call, positive, other, cfg) for _, other in others]

    def _check_mix(self, args: dict[str, Any]) -> Tensor:
        """Only here does a guider show the cfg that it really used."""
        now = self._now if self._now and (self._now.timestep is args["sigma"] or not self._now.mixed) else None
        cfg, pulled = guiders.highest(args["cond_scale"]), bool(now and now.call.applied)
        if now and (now.mixed or (pulled and cfg == now.cfg)):
            now.mixed = True
            return self._mend(args)
        is_pair = self._role(args.get("cond")) in (POSITIVE, UNKNOWN, None) and (not now or len(now.others) < 2)
        if now:
            now.mixed = is_pair or pulled or cfg == now.cfg
        missed = pulled or (bool(args.get("uncond")) and not (now and cfg == 1))
        if is_pair and missed and args["input"].shape[0] == self._shape[0]:
            return self._made_up(now, args, cfg)
        return self._mend(args)

    def _made_up(self, now: _Asking | None, args: dict[str, Any], cfg: float) -> Tensor:
        """The mix as it would have been, had the hook seen these predictions and known this cfg."""
        x, positive, used = args["input"], args["cond_denoised"], args["uncond_denoised"]
        other = now.others[0] if now and now.others else used
        self._may_estimate = False
        if now:
            if now.others and other is used and now.call.applied:  # it was pulled in its own memory
                other = positive + ((used - positive) * (now.cfg - 1) / now.call.excess).nan_to_num()
            self._run.retract(now.call)
            self._true_cfg = {guiders.ceiling(self._guider): cfg} if cfg != 1 else self._true_cfg
        now = self._plan(x, args["sigma"], now.call.level.time if now else args["sigma"], cfg, other is not None)
        now.mixed = True
        if cfg == 1:
            return args["denoised"]
        (wanted,) = self._pulled(now, x, positive, [(NEGATIVE, other)], cfg)
        return args["denoised"] + (args["cond_scale"] - 1) * (used - wanted)

    def _mend(self, args: dict[str, Any]) -> Tensor:
        """At scale 1 the predictions are equal, so a patch that divides by their difference, as Perp-Neg, fails."""
        now, denoised = self._now, args["denoised"]
        if not (self._shares_predictions and now and now.x is args["input"] and now.positive is not None):
            return denoised
        return torch.where(denoised.isfinite(), denoised, now.positive) if 1 in now.call.scale.tolist() else denoised


class _WholeLatent:
    """Stands in for ComfyUI's context handler, which would call the hook once for each window."""

    def __init__(self, handler: Any, seam: Seam) -> None:
        self.handler, self._seam = handler, seam

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("handler"), name)

    def execute(self, calculate: Any, *arguments: Any) -> list[Tensor]:
        return self._seam.predictions(partial(self.handler.execute, calculate), *arguments)
