"""The one loop that ComfyUI, `Guide` and the benchmarks drive: it plans the passes, measures, mixes and records."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from torch import Tensor

from . import measure
from .call import Call, Source
from .laws import Setup
from .laws.constant import Constant
from .measure import Floats
from .noise import Level, NoiseLevels
from .recorder import Recorder
from .reuse import REPAID, Reuse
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
        repaid: float = REPAID,
    ) -> None:  # fmt: skip
        require_cfg(cfg)
        self._guidance, self._levels, self._unknown = guidance, levels, np.full(batch, np.nan)
        self._repaid = repaid
        self.recorder = Recorder(name, guidance, cfg, batch, earlier.trace if earlier else None)
        self.steps = Steps([levels.at(time) for time in times], on_schedule)
        before = [levels.at(time) for time in earlier.trace.sigmas.tolist()] if earlier else []
        inherited = earlier.log_posterior if earlier else self._unknown
        setup = Setup(cfg, levels, self.steps.schedule, before, inherited, shared)
        self.law = guidance.feedback.law(setup) if guidance.feedback else Constant(setup)
        self._first_gap, self._elements = self.law.pooled(earlier.gap) if earlier else np.zeros(batch), 1

    def plan(
        self, x: Tensor, time: Tensor | float, cfg: float, *, trial: bool = False, may_guide: bool = True,
        has_negative: Callable[[float], bool] = lambda _: True, kind: Callable[[float], Hashable] = lambda _: True,
    ) -> Call:  # fmt: skip
        """For a call at the sampler's `x` and sigma. `trial` marks Heun's look at the next sigma.

        A negative may be estimated from one of the same `kind`, and never where that is None.
        """
        steps, interval, weak = self.steps, self._guidance.interval, self._guidance.weak
        if not steps.on_schedule:
            steps.accept()  # such a sampler's steps are long, so learn from the calls within them
        level = self._read(x, time)
        if steps.seek(level.time):
            self.recorder.begin_stage(len(steps.rows))
        last, on_time = steps.last, steps.on_schedule and same_time(level.time, steps.time())
        if last and self.law.needs_exact_steps and (trial or not on_time):
            call = replace(last, on_time=False, held=True, applied=False, readings={}, memory=None)
        else:
            uses_weak = weak is not None and weak.contains(level)
            call = Call(
                self._step, level, on_time, (weak.weak_cfg or cfg) if weak and uses_weak else cfg,
                interval is None or interval.contains(level), Source.WEAK if uses_weak else Source.NEGATIVE,
                self._unknown, self._unknown, self._unknown, last.known_gap if last else self._first_gap,
            )  # fmt: skip
            self.law.plan(last, call, x)
            if self.law.has_feedback and not (uses_weak or has_negative(level.time)):
                self.recorder.remark("guides only while the negative prompt is active, and leaves other steps at 1.")
                may_guide = False
            call.scale = call.scale if may_guide else np.ones_like(call.scale)
            call.excess = measure.broadcastable([scale - 1 for scale in call.scale.tolist()], x)
            if isinstance(call.excess, float) and call.excess == 0:
                call.source = Source.NONE
            if self._reuse:
                self._reuse.plan(call, x, kind(level.time) if call.source is not Source.NONE and cfg > 1 else None)
        steps.propose(call)
        return call

    def resolve(
        self, call: Call, x: Tensor, positive: Tensor, other: Tensor | None, cfg: float, weight: Tensor | None = None,
        spend: bool = False,
    ) -> Tensor:  # fmt: skip
        """Measures the two predictions under the mask `weight`, then does as `pull`. An estimate has no `other`.

        With `spend`, the result may take the memory of `other`.
        """
        reuse = self._reuse
        if reuse and call.source is Source.ESTIMATE:
            difference, rescale = reuse.estimate(call)
            self.law.observe(call, x, positive.detach(), difference, weight)
            self._note_applied(call, None)
            return _moved(call, positive, difference, rescale / (1 - cfg))
        if other is None or call.source is Source.NONE or call.held:
            return self.pull(call, positive, other, cfg)
        untouched = self.law.plans_final_scale and not reuse and _is_whole(call, cfg)
        room = other if spend and not (reuse or untouched) else None
        kept = bool(reuse) or self.law.keeps_difference  # then the difference needs memory of its own
        difference = measure.plus(positive.float(), other.float(), 1.0, -1, None if kept else room)
        measured, self._elements = difference.detach(), difference.numel() // difference.shape[0]
        call.readings["norm"] = measure.norm(measured, weight)
        self.law.observe(call, x, positive.detach(), measured, weight)
        self._note_applied(call, other)
        if untouched:
            return other
        pulled = _moved(call, positive, difference, 1 / (1 - cfg), room if kept else difference)
        if reuse and (owed := reuse.measured(call, measured, weight)):
            pulled = measure.plus(pulled, *owed, 1 / (1 - cfg), pulled)
        return pulled

    def pull(self, call: Call, positive: Tensor, other: Tensor | None, cfg: float) -> Tensor:
        """The other prediction, moved toward the positive so that mixing the two at `cfg` gives the call's scale.

        At cfg 0 a mix is the other prediction alone, so the result is then the guided prediction itself.
        """
        self._note_applied(call, other)
        if other is None or call.source is Source.NONE:
            return positive.clone()  # other patches edit these in place
        if _is_whole(call, cfg):
            return other
        difference = positive.float() - other.float()
        return _moved(call, positive, difference, 1 / (1 - cfg), difference)

    def retract(self, call: Call) -> None:
        """For a call that is about to be planned again, since its cfg turned out to be another."""
        self.recorder.saved_passes -= call.skipped * len(self._unknown)
        call.on_time = call.applied = False

    def finish(self, x: Tensor) -> Handover:
        """`x` is the sampler's state at the schedule's last sigma."""
        level, last = self._read(x, self.steps.schedule[-1].time), self.steps.last
        log_posterior = self.law.hand_over(last, self._step)
        self.release()
        if self._reuse and (extra := self._reuse.extra_steps):
            self.recorder.remark(
                f"found an estimate of the negative worse than none, so it measured more often: {len(extra)} more "
                f"time{'s' * (len(extra) > 1)}, from step {len(self.law.setup.before) + extra[0] + 1}."
            )
        trace = self.recorder.finish(self.steps.rows, self.law, reached_end=level.percent > 0.99)
        return Handover(trace, level, log_posterior, last.known_gap if last else self._first_gap)

    def release(self) -> None:
        """Lets go of every tensor."""
        self.steps.release()
        if self._reuse:
            self._reuse.release()

    @cached_property
    def _reuse(self) -> Reuse | None:
        """Made at the first call, which shows where in its schedule the sampler begins."""
        span = self.law.reuse_span()
        return Reuse(self.steps, *span, self._repaid) if span else None

    @property
    def _step(self) -> int:
        return len(self.law.setup.before) + len(self.steps.rows)

    def _read(self, x: Tensor, time: Tensor | float) -> Level:
        """This call's level, and what the last step's call left on the device, in one transfer."""
        last = self.steps.last
        time, read = measure.fetch(time, last.readings | self.law.probe(last, x, time) if last else {})
        if last:
            last.readings, last.read = {}, read
            self.law.settle(last)
            if "norm" in read and last.source is not Source.ESTIMATE:
                self._keep_gap(last, read["norm"])
            if self._reuse:
                self._reuse.check(last)
        return self._levels.at(time)

    def _note_applied(self, call: Call, other: Tensor | None) -> None:
        if not call.applied:
            call.applied, call.skipped = True, other is None and call.ceiling != 1
            self.recorder.saved_passes += call.skipped * len(self._unknown)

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


def _is_whole(call: Call, cfg: float) -> bool:
    """Whether the call's scale is the cfg itself, so that the result can be stock's to the last bit."""
    return isinstance(call.excess, float) and call.excess == cfg - 1


def _moved(call: Call, positive: Tensor, difference: Tensor, factor: float, out: Tensor | None = None) -> Tensor:
    return measure.plus(positive, difference, call.excess, factor, out).to(positive.dtype)
