"""The state of one sampling run.

Samplers call a model at, between and beyond their steps. So each call gets a scale proposed from the last
committed call, and only the call that a step is built on is committed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from . import measure, portable, posterior, published
from .noise import Level, NoiseLevels
from .posterior import Floats
from .recorder import Recorder
from .settings import Guidance, Portable, Published, require_cfg
from .trace import Row, Trace


@dataclass(frozen=True)
class Handover:
    """A finished run, with what a second sampler needs to go on from it."""

    trace: Trace
    level: Level
    log_posterior: Floats
    gap: Floats


@dataclass
class Call:
    """One call of the model."""

    step: int  # its row in the trace
    level: Level
    ceiling: float
    in_interval: bool
    uses_weak: bool
    log_posterior: Floats
    scale: Floats
    held: bool = False  # the published form's calls within a step keep that step's scale
    skipped: bool = False
    norm: Tensor | None = None  # left on the device until the next call's sigma is read
    transition: published.Transition | None = None


class Controller:
    """For each model call `propose`, then `observe` or `skip`; for each step `commit`; at the end `finish`."""

    def __init__(
        self,
        guidance: Guidance,
        cfg: float,
        times: Sequence[float],
        levels: NoiseLevels,
        batch: int,
        *,
        shared: bool = False,
        on_schedule: bool = True,
        earlier: Handover | None = None,
    ) -> None:
        require_cfg(cfg)
        settings = guidance.feedback
        self.feedback = None if isinstance(settings, Portable) and settings.strength == 0 else settings
        self.schedule = [levels.at(time) for time in times]
        self.recorder = Recorder(guidance, cfg, batch, earlier.trace if earlier else None)
        self._guidance, self._cfg, self._levels, self._on_schedule = guidance, cfg, levels, on_schedule
        self._shared = shared or (isinstance(settings, Portable) and settings.share_across_batch)
        self._first_step = len(self.recorder.rows)
        self._unknown = np.full(batch, np.nan)
        self._gap = self._pooled(earlier.gap) if earlier else np.zeros(batch)  # the last one measured
        self._start = self._first_log_posterior(earlier)
        self._elements = 1
        self._proposed: Call | None = None
        self._committed: Call | None = None
        if isinstance(settings, Published):
            whole = published.complete([levels.at(row.sigma) for row in self.recorder.rows] + self.schedule, levels)
            self._offset, self._temperature = published.constants(settings, whole)

    def propose(
        self,
        x: Tensor,
        time: Tensor | float,
        ceiling: float,
        *,
        trial: bool = False,
        has_negative: Callable[[float], bool] = lambda time: True,
    ) -> Call:
        """The scale for a call at the sampler's `x` and sigma. `trial` marks Heun's look at the next sigma."""
        if not self._on_schedule:
            self._accept()  # such a sampler's steps are long, so learn from the calls within them
        level, projections = self._read(x, time)
        step, last = len(self.recorder.rows), self._committed
        if last and isinstance(self.feedback, Published) and (trial or not self._starts_step(level)):
            self._proposed = replace(last, held=True, norm=None, transition=None)
            return self._proposed
        interval, weak = self._guidance.interval, self._guidance.weak
        uses_weak = weak is not None and weak.contains(level)
        if weak and uses_weak:
            ceiling = weak.weak_cfg or ceiling
        inside = interval is None or interval.contains(level)
        log_posterior = self._log_posterior_at(level, projections, ceiling)
        scale = self._scale(log_posterior, level, ceiling, inside)
        self._proposed = Call(step, level, ceiling, inside, uses_weak, log_posterior, scale)
        if self.feedback and not (uses_weak or has_negative(level.time)):
            self._proposed.scale = np.ones_like(scale)
        return self._proposed

    def observe(self, x: Tensor, positive: Tensor, difference: Tensor, weight: Tensor | None = None) -> None:
        """For the proposed call. `difference` is positive - negative in float32; `weight` is a mask on it."""
        call = self._proposed
        if call is None or call.held:
            return
        call.norm, self._elements = measure.norm(difference, weight), math.prod(difference.shape[1:])
        if isinstance(self.feedback, Published):
            call.transition = published.Transition(x, call.level, positive, difference, weight)

    def skip(self) -> None:
        """Notes that the proposed call ran without its negative."""
        if self._proposed and self._proposed.ceiling != 1:
            self._proposed.skipped = True
            self.recorder.saved_passes += len(self._unknown)

    def commit(self) -> Row:
        """Ends a step. Where a cache answered for the model, the last scale holds."""
        call = self._accept()
        shown = self._committed or self._idle()
        level = self._scheduled() if self._on_schedule else shown.level
        skipped = call is not None and call.skipped
        row = Row(
            level.time, level.percent, shown.ceiling, shown.in_interval, skipped,
            shown.scale, shown.log_posterior, self._unknown,
        )  # fmt: skip
        self.recorder.rows.append(row)
        return row

    def finish(self, x: Tensor) -> Handover:
        """`x` is the sampler's state at the schedule's last sigma."""
        level, projections = self._read(x, self.schedule[-1].time)
        log_posterior = self._log_posterior_at(level, projections, self._cfg)
        self.release()
        return Handover(self.recorder.finish(reached_end=level.percent > 0.99), level, log_posterior, self._gap)

    def release(self) -> None:
        """Lets go of every tensor, even if a traceback still refers to a call."""
        for call in filter(None, (self._proposed, self._committed)):
            call.norm = call.transition = None

    def _accept(self) -> Call | None:
        call, last, self._proposed = self._proposed, self._committed, None
        # An adaptive sampler tries a rejected step again, which must not count twice.
        if call and not call.held and (self._on_schedule or not last or call.level.sigma < last.level.sigma):
            self._committed = call
        return call

    def _first_log_posterior(self, earlier: Handover | None) -> Floats:
        if earlier and not np.isnan(earlier.log_posterior).any():
            return self._pooled(earlier.log_posterior)
        start = portable.start(self.feedback, self.schedule[0]) if isinstance(self.feedback, Portable) else 0.0
        return np.full_like(self._unknown, start)

    def _idle(self) -> Call:
        return Call(0, self.schedule[0], self._cfg, True, False, self._unknown, np.ones_like(self._unknown))

    def _scheduled(self) -> Level:
        return self.schedule[min(len(self.recorder.rows) - self._first_step, len(self.schedule) - 1)]

    def _starts_step(self, level: Level) -> bool:
        return math.isclose(level.time, self._scheduled().time, rel_tol=2e-4)

    def _read(self, x: Tensor, time: Tensor | float) -> tuple[Level, Floats]:
        """This call's level and what the committed call left on the device, in one transfer."""
        last, readings = self._committed, []
        if last and last.norm is not None:
            readings.append(last.norm)
        if last and last.transition:
            readings.append(last.transition.projections(x))
        time, values = measure.fetch(time, readings)
        if last and last.norm is not None:
            batch, last.norm = len(self._unknown), None
            self._keep_gap(last, values[:batch])
            values = values[batch:]
        return self._levels.at(time), values

    def _keep_gap(self, call: Call, norm: Floats) -> None:
        gap = norm * (self._elements**-0.5 / call.level.sigma if call.level.sigma > 0 else 0.0)
        if math.isfinite(sum(gap.tolist())) and 1 not in call.scale.tolist():
            self._gap = self._pooled(gap)
        else:
            finite = np.isfinite(gap)
            self.recorder.add_broken(~finite)
            # An image at scale 1 would have run alone without a negative, so its neighbours must not give it one.
            gap = np.where(finite & (call.scale != 1), gap, np.nan)
            pooled = self._pooled(gap)
            self._gap = np.where(np.isnan(pooled), self._gap, pooled)
        self.recorder.gaps[call.step] = gap

    def _pooled(self, values: Floats) -> Floats:
        if not self._shared or np.isnan(values).all():
            return values
        return np.full_like(values, np.nanmean(values))

    def _log_posterior_at(self, level: Level, projections: Floats, ceiling: float) -> Floats:
        settings, last = self.feedback, self._committed
        if settings is None:
            return self._unknown
        if last is None:
            moved = self._start
        elif isinstance(settings, Portable):
            moved = last.log_posterior + portable.change(
                settings, last.level, level, last.scale, self._gap, last.ceiling
            )
        else:
            moved = last.log_posterior - self._offset * (len(self.recorder.rows) - last.step)
            if len(projections):
                evidence = published.evidence(projections, last.level, level)
                evidence = self._pooled(np.where(np.isfinite(evidence), evidence, np.nan))
                moved = moved + self._temperature * np.nan_to_num(evidence)
        # A ceiling lowered for a few steps caps the scale, but must not erase the posterior.
        return posterior.clamp(moved, settings.pi, settings.base_cfg, max(ceiling, self._cfg))

    def _scale(self, log_posterior: Floats, level: Level, ceiling: float, inside: bool) -> Floats:
        settings = self._guidance.feedback
        if isinstance(settings, Portable) and level.has_reached(settings.end_percent):
            ceiling = min(ceiling, 1.0)
        base = (settings.base_cfg if settings else ceiling) if inside else 1.0
        if self.feedback is None or ceiling <= 1:
            return np.full_like(log_posterior, min(base, ceiling))
        scale = np.minimum(posterior.feedback(log_posterior, self.feedback.pi) + (base - 1), ceiling)
        if isinstance(settings, Portable):
            scale[scale < settings.skip_below] = 1.0
        return scale
