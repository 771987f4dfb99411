"""Runs the passes that a plan wants, and counts those that stock ComfyUI would have run as well."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from ...fbg.plan import Source
from ...fbg.recorder import Recorder
from .caches import Cache
from .coverage import prompts_at
from .errors import is_fatal
from .guiders import NEGATIVE
from .quirks import KEY, Options
from .request import Request
from .situation import Situation

Conds = list[list[dict[str, Any]] | None]


@dataclass
class Call:
    """One call of calc_cond_batch within a request."""

    calculate: Callable[..., list[Tensor]]
    conds: Conds
    x: Tensor
    timestep: Tensor
    options: Options
    others: dict[int, str]  # the slot and role of each prediction to steer away from
    now: Request
    situation: Situation
    recorder: Recorder

    def predictions(self) -> list[Tensor]:
        """If leaving a pass out fails, it is left in from then on."""
        now, cache = self.now, self.situation.cache if self.situation.parts_passes else None
        outputs = None
        try:
            outputs = self._beside(cache) if cache else self._without(self.unwanted())
        except Exception as error:
            if is_fatal(error) or not (self.unwanted() or (cache and self.others)):
                raise
            self.situation.run_every_pass(f"the model or a patch failed on one pass alone ({type(error).__name__})")
        if outputs is None:  # outside the handler, whose traceback holds the failed pass's memory
            now.plan = replace(now.plan, source=Source.NEGATIVE) if now.plan.source is Source.ESTIMATE else now.plan
            outputs = self._without(())
        spared = round((now.prompt_passes or 0) * self._prompts(self.unwanted()))
        now.spared += spared
        self.recorder.saved_passes += spared
        return outputs

    def unwanted(self) -> list[int]:
        source = self.now.plan.source
        is_replaced = source is Source.WEAK or (source is Source.ESTIMATE and not self.now.push)
        others = self.others if self.situation.may_skip and self.now.cfg != 1 else {}
        return [slot for slot, role in others.items() if source is Source.NONE or (is_replaced and role == NEGATIVE)]

    def _beside(self, cache: Cache) -> list[Tensor]:
        now, bypassed = self.now, cache.bypassed(self.options)
        if now.prompt_passes is not None:
            if now.is_parted:  # EasyCache would take a second positive, such as PAG's, for the next step
                self.conds = [cond and [part | {"uuid": (KEY, part["uuid"])} for part in cond] for cond in self.conds]
            return self._without(self.unwanted(), bypassed if self.others else None)
        outputs, now.is_parted = self._without(self.others), bool(self.others)
        now.plan = replace(now.plan, moment=now.plan.moment._replace(is_cached=not now.prompt_passes))
        if cache.puts_off_negative(now.plan, has_answered=not now.prompt_passes):
            now.plan = now.plan.put_off()
        if wanted := self.others.keys() - self.unwanted():
            rest = self._without(set(range(len(outputs))) - wanted, bypassed)
            outputs = [rest[slot] if slot in wanted else output for slot, output in enumerate(outputs)]
        return outputs

    def _without(self, slots: Container[int], options: Options | None = None) -> list[Tensor]:
        """The first one shows what a prompt costs, in windows, tiles and what a cache answers."""
        conds, before = (
            [None if at in slots else cond for at, cond in enumerate(self.conds)],
            self.recorder.model_passes,
        )
        outputs = list(self.calculate(conds, self.x, self.timestep, options or self.options))
        if self.now.prompt_passes is None:
            prompts = self._prompts([at for at, cond in enumerate(conds) if cond])
            self.now.prompt_passes = (self.recorder.model_passes - before) / prompts if prompts else len(self.x)
        return outputs

    def _prompts(self, slots: list[int]) -> int:
        return sum(prompts_at(self.conds[slot] or [], self.now.plan.time) for slot in slots)
