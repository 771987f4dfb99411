"""The one loop that ComfyUI, `Guide` and the benchmarks drive: it plans the passes, measures, mixes and records."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import measure
from .call import Call, Source
from .laws import Setup
from .laws.constant import Constant
from .measure import Floats
from .noise import Level, NoiseLevels
from .recorder import Recorder
from .settings import Guidance, require_cfg
from .steps import Steps, same_time
from .trace import Trace


class Handover(NamedTuple):
    """A finished run, with what a second sampler needs to go on from it."""

    trace: Trace
    level: Level
    log_posterior: Floats
    gap: Floats


class Run:
    """For each model call `plan`, then `resolve`; for each step `steps.commit`; at the end `finish`."""

    def __init__(
        self, guidance: Guidance, cfg: float, times: Sequence[float], levels: NoiseLevels, batch: int, *,
        shared: bool = False, on_schedule: bool = True, earlier: Handover | None = None, name: str = "Guidance",
    ) -> None:  # fmt: skip
        require_cfg(cfg)
        self._guidance, self._levels, self._unknown = guidance, levels, np.full(batch, np.nan)
        self.recorder = Recorder(name, guidance, cfg, batch, earlier.trace if earlier else None)
        self.steps = Steps([levels.at(time) for time in times], on_schedule)
        before = [levels.at(time) for time in earlier.trace.sigmas.tolist()] if earlier else []
        inherited = earlier.log_posterior if earlier else self._unknown
        setup = Setup(cfg, levels, self.steps.schedule, before, inherited, shared)
        self.law = guidance.feedback.law(setup) if guidance.feedback else Constant(setup)
        self._first_gap, self._elements = self.law.pooled(earlier.gap) if earlier else np.zeros(batch), 1

    def plan(
        self, x: Tensor, time: Tensor | float, cfg: float, *, trial: bool = False, may_guide: bool = True,
        has_negative: Callable[[float], bool] = lambda time: True,
    ) -> Call:  # fmt: skip
        """For a call at the sampler's `x` and sigma. `trial` marks Heun's look at the next sigma."""
        steps, interval, weak = self.steps, self._guidance.interval, self._guidance.weak
        if not steps.on_schedule:
            steps.accept()  # such a sampler's steps are long, so learn from the calls within them
        level = self._read(x, time)
        if steps.seek(level.time):
            self.recorder.begin_stage(len(steps.rows))
        last, on_time = steps.last, steps.on_schedule and not trial and same_time(level.time, steps.time())
        if last and self.law.needs_exact_steps and not on_time:
            call = replace(last, on_time=False, held=True, applied=False, readings={}, memory=None)
        else:
            uses_weak = weak is not None and weak.contains(level)
            ceiling = (weak.weak_cfg or cfg) if weak and uses_weak else cfg
            inside = interval is None or interval.contains(level)
            log_posterior = self.law.advance(last, self._step, level, ceiling)
            scale = self.law.scale(log_posterior, level, ceiling, inside)
            if not may_guide:
                scale = np.ones_like(scale)
            elif self.law.has_feedback and not (uses_weak or has_negative(level.time)):
                scale = np.ones_like(scale)
                self.recorder.remark("guides only while the negative prompt is active, and leaves other steps at 1.")
            excess = measure.broadcastable((scale - 1).tolist(), x)
            guides = isinstance(excess, Tensor) or excess != 0
            source = Source.NONE if not guides else Source.WEAK if uses_weak else Source.NEGATIVE
            call = Call(
                self._step, level, on_time, ceiling, inside, source, log_posterior, scale,
                self._unknown, last.known_gap if last else self._first_gap, excess,
            )  # fmt: skip
        steps.propose(call)
        return call

    def resolve(
        self, call: Call, x: Tensor, positive: Tensor, other: Tensor | None, cfg: float, weight: Tensor | None = None
    ) -> Tensor:
        """Measures the two predictions under the mask `weight`, then does as `pull`."""
        if other is None or call.source is Source.NONE or call.held:
            return self.pull(call, positive, other, cfg)
        difference = positive.float() - other.float()
        measured, self._elements = difference.detach(), math.prod(difference.shape[1:])
        call.readings["norm"] = measure.norm(measured, weight)
        self.law.observe(call, x.detach(), positive.detach(), measured, weight)
        return self.pull(call, positive, other, cfg, difference)

    def pull(
        self, call: Call, positive: Tensor, other: Tensor | None, cfg: float, difference: Tensor | None = None
    ) -> Tensor:
        """The other prediction, moved toward the positive so that mixing the two at `cfg` gives the call's scale.

        At cfg 0 a mix is the other prediction alone, so the result is then the guided prediction itself.
        """
        if not call.applied:
            call.applied, call.skipped = True, other is None and call.ceiling != 1
            self.recorder.saved_passes += call.skipped * len(self._unknown)
        if other is None or call.source is Source.NONE:
            return positive.clone()  # other patches edit these in place
        if not isinstance(call.excess, Tensor) and call.excess == cfg - 1:
            return other
        difference = positive.float() - other.float() if difference is None else difference
        out = None if difference.requires_grad else difference
        if isinstance(call.excess, Tensor):
            return torch.addcmul(positive, difference, call.excess, value=1 / (1 - cfg), out=out).to(positive.dtype)
        return torch.add(positive, difference, alpha=call.excess / (1 - cfg), out=out).to(positive.dtype)

    def retract(self, call: Call) -> None:
        """For a call that is about to be planned again, since its cfg turned out to be another."""
        self.recorder.saved_passes -= call.skipped * len(self._unknown)
        call.on_time = call.applied = False

    def finish(self, x: Tensor) -> Handover:
        """`x` is the sampler's state at the schedule's last sigma."""
        level, last = self._read(x, self.steps.schedule[-1].time), self.steps.last
        log_posterior = self.law.hand_over(last, self._step)
        self.steps.release()
        trace = self.recorder.finish(self.steps.rows, self.law.remarks(), reached_end=level.percent > 0.99)
        return Handover(trace, level, log_posterior, last.known_gap if last else self._first_gap)

    @property
    def _step(self) -> int:
        return len(self.law.setup.before) + len(self.steps.rows)

    def _read(self, x: Tensor, time: Tensor | float) -> Level:
        """This call's level, and what the last step's call left on the device, in one transfer."""
        last = self.steps.last
        time, read = measure.fetch(time, last.readings | self.law.probe(last, x.detach()) if last else {})
        if last:
            last.readings, last.read = {}, read
            if "norm" in read:
                self._keep_gap(last, read["norm"])
        return self._levels.at(time)

    def _keep_gap(self, call: Call, norm: Floats) -> None:
        call.gap = norm * (self._elements**-0.5 / call.level.sigma if call.level.sigma > 0 else 0.0)
        if math.isfinite(sum(call.gap.tolist())) and 1 not in call.scale.tolist():
            call.known_gap = self.law.pooled(call.gap)
            return
        self.recorder.broken |= ~np.isfinite(call.gap)
        # An image at scale 1 would have run alone without a negative, so its neighbours must not give it one.
        call.gap = np.where(np.isfinite(call.gap) & (call.scale != 1), call.gap, np.nan)
        pooled = self.law.pooled(call.gap)
        call.known_gap = np.where(np.isnan(pooled), call.known_gap, pooled)
