"""The one place where guidance enters ComfyUI.

On the way in, the latent is moved by the lead. On the way out, every other prediction is pulled toward the positive
one. A guider mixes with weights that sum to 1, so that lowers its scale, whatever it and other patches do next.
"""

from functools import partial
from typing import Any

import numpy as np
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...fbg.plan import Push, Source, time_of
from ...fbg.run import Run
from . import guiders
from .calls import Call, Conds
from .guiders import NEGATIVE, POSITIVE, UNKNOWN
from .quirks import KEY, Options, wrappers
from .request import Request
from .situation import Situation
from .weak import WeakModel

Others = list[tuple[Any, Any]]  # each one's role, and its prediction, which is None if that did not run


class Seam:
    def __init__(self, run: Run, situation: Situation, weak: WeakModel | None) -> None:
        self.run, self.situation, self._weak = run, situation, weak
        self._roles = guiders.roles(situation.guider)
        self.now: Request | None = None
        self.true_cfg: dict[float, float] = {}  # where a guider mixes at another cfg than it shows
        self.next_is_trial = self.has_acted = self.is_in_doubt = self._inside = False

    def install(self, options: Options) -> None:
        """`options` must be this run's own copy. Coming first, the hook sees whole latents, not a pack's windows."""
        around = wrappers(options)
        around[WrappersMP.CALC_COND_BATCH] = {KEY: [self.predictions], **around.get(WrappersMP.CALC_COND_BATCH, {})}
        if options.get("context_handler"):
            options["context_handler"] = _WholeLatent(options["context_handler"], self)

    def close_request(self) -> Request | None:
        now, self.now = self.now, None
        return now

    def predictions(
        self, executor: Any, model: Any, conds: Conds, x: Tensor, timestep: Tensor, options: Options
    ) -> list[Tensor]:
        if self._inside or x.shape[0] != self.situation.shape[0]:
            return executor(model, conds, x, timestep, options)
        roles = [self.role(cond) for cond in conds]
        now = self.now if self.now and self.now.timestep is timestep else None
        if not now and POSITIVE in roles:
            shown = guiders.ceiling(self.situation.guider, timestep)
            now = self.request(x, timestep, self.true_cfg.get(shown, shown), options)
        # A negative that comes alone belongs to the positive before it, unless it is for another latent, as SAG's is.
        ours = now and (POSITIVE in roles or now.plan.x is x)
        slots = {slot: role for slot, role in enumerate(roles) if role not in (None, POSITIVE)}
        calculate, ahead, self._inside = partial(executor, model), self._ahead(now, x, timestep), True
        try:
            if not now or not ours:
                return list(calculate(conds, ahead, timestep, options))
            call = Call(calculate, conds, ahead, timestep, options, slots, now, self.situation, self.run.recorder)
            outputs, unwanted = call.predictions(), call.unwanted()
        finally:
            self._inside = False
        positive = outputs[roles.index(POSITIVE)] if POSITIVE in roles else now.positive
        others = [(role, None if slot in unwanted else outputs[slot]) for slot, role in slots.items()]
        if self.is_in_doubt and now.positive is not None and not others:
            now.given += outputs[:1]
        elif not now.push and (others or now.positive is None):
            now.positive, now.others = positive, tuple(other for _, other in others)
        if now.cfg != 1 and others:
            for slot, pulled in zip(slots, self.pulled(now, x, positive, others, now.cfg), strict=True):
                outputs[slot] = pulled
        elif now.cfg == 1 and now.plan.source is Source.WEAK and not now.push:
            # At cfg 1 a guider ignores the negative, so weak_cfg has to come through the positive.
            (guided,) = self.pulled(now, x, positive, [(NEGATIVE, None)], 0)
            return [guided.clone() for _ in outputs]
        if self.is_in_doubt and slots:
            now.given.insert(0, outputs[min(slots)])
        return outputs

    def role(self, cond: Any) -> Any:
        return self._roles.get(cond[0].get("uuid"), UNKNOWN) if cond else None

    def request(self, x: Tensor, timestep: Tensor, cfg: float, options: Options, **known: Any) -> Request:
        """Plans a call. What is `known` replaces what the situation says."""
        self.now = None  # frees the last predictions
        time, trial, self.next_is_trial = time_of(timestep), self.next_is_trial, False
        context = self.situation.context(x, timestep, time, options)._replace(trial=trial, **known)
        self.now = Request(timestep, cfg, self.run.plan(x, time, cfg, context))
        return self.now

    def pulled(self, now: Request, x: Tensor, positive: Any, others: Others, cfg: float) -> list[Tensor]:
        plan, coverage, self.has_acted = now.plan, self.situation.coverage, True
        away, time, push = coverage.negative, plan.time, now.push
        if self._weak and plan.source is Source.WEAK:
            if push or now.weak is None:
                now.weak = self._weak_prediction(self._weak, now, x)
            away, others = coverage.positive, [(role, now.weak if role == NEGATIVE else one) for role, one in others]
        if not push:
            other, measurable = others[0][1], coverage.positive.runs(time) and away.runs(time)
            shares = self._shares(positive) if cfg else None
            if cfg and other is not None:
                other = guiders.steered_from(self.situation.guider, positive, dict(others))
                other = other if shares is None else positive.lerp(other, shares.to(positive))
            push = self.run.guide(plan, positive, other, coverage.covered(positive, other, away, time), measurable)
            now.push = Push(push.amount)  # a patch that asks again gets the model's own answer, pulled as far
            if shares is not None and push.difference is not None:  # the guider applies the shares itself
                push = push._replace(difference=push.difference / shares.where(shares != 0, 1))
        return [push.pull(positive, other, cfg) for _, other in others]

    def _weak_prediction(self, weak: WeakModel, now: Request, x: Tensor) -> Tensor:
        """A pass that takes the negative's place is no saving."""
        recorder, before = self.run.recorder, self.run.recorder.model_passes
        prediction = weak(self._ahead(now, x, now.timestep), now.timestep)
        spent = min(now.spared, recorder.model_passes - before)
        now.spared -= spent
        recorder.saved_passes -= spent
        return prediction

    def _shares(self, like: Tensor) -> Tensor | None:
        """Where video and audio have a cfg each: how much of the higher one's guidance each element gets."""
        cfgs, streams = guiders.stream_cfgs(self.situation.guider), self.run.streams
        if not cfgs or len(streams) < 2 or max(cfgs) == 1:
            return None
        shares = streams.spread((np.array([cfgs[:1] + cfgs[1:] * (len(streams) - 1)]) - 1) / (max(cfgs) - 1), like)
        return shares if isinstance(shares, Tensor) else None

    def _ahead(self, now: Request | None, x: Tensor, timestep: Tensor) -> Tensor:
        """Every pass of a step sees the same move, whoever asks for it."""
        if now and now.plan.x is x:
            return now.plan.input
        return self.run.ahead(x, time_of(timestep), self.situation.coverage.mask(x, timestep))


class _WholeLatent:
    """Stands in for ComfyUI's context handler, which would call the hook once for each window."""

    def __init__(self, handler: Any, seam: Seam) -> None:
        self.handler, self._seam = handler, seam

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("handler"), name)

    def execute(self, calculate: Any, *arguments: Any) -> list[Tensor]:
        return self._seam.predictions(partial(self.handler.execute, calculate), *arguments)
