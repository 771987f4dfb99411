"""The one loop that ComfyUI, `Guide` and the benchmarks drive."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from .laws import Decision, Evidence, Moment, Setup
from .laws.constant import Constant
from .measure import Floats, Streams
from .noise import Level, NoiseLevels
from .plan import Context, Held, Plan, Push, Source, plus
from .recorder import Recorder
from .reuse import Reuse
from .settings import Guidance, require_cfg
from .steps import Memory, Outcome, Steps, same_time
from .trace import Row, Trace

# A sampler of no more steps than this is too short to lead, and so many make a run's opening.
FEW_STEPS = 2
_LEAST_KEPT = 0.25  # of a push. RescaleCFG at its default keeps 0.3 or more


class Handover(NamedTuple):
    """A finished run, with what a second sampler needs to go on from it."""

    trace: Trace
    steps: list[Level]  # of the samplers that have gone on from each other; the trace may hold more
    level: Level
    memory: Memory


class Run:
    """For each model call `plan`, then `guide`; for each step `commit`; at the end `finish`."""

    def __init__(
        self, guidance: Guidance, cfg: float, times: Sequence[float], levels: NoiseLevels, batch: int, *,
        streams: tuple[int, ...] = (), shared: bool = False, on_schedule: bool = True, earlier: Handover | None = None,
        adds_noise: bool = True, name: str = "Guidance",
    ) -> None:  # fmt: skip
        require_cfg(cfg)
        self._guidance, self._levels, self.streams = guidance, levels, Streams(streams)
        self.recorder = Recorder(name, guidance, cfg, batch, earlier.trace if earlier else None)
        carried = earlier.memory if earlier else Memory()
        self.steps = Steps([levels.at(time) for time in times], on_schedule, carried._replace(state=None))
        before, gaps = (earlier.steps, earlier.trace.gaps) if earlier and earlier.steps else ([], np.empty((0, batch)))
        setup = Setup(cfg, levels, self.steps.schedule, batch, len(self.streams), shared, before, gaps, carried.state)
        self.law = guidance.feedback.law(setup) if guidance.feedback else Constant(setup)
        self._reuse = Reuse(self.law, self.streams)
        self._has_opening = adds_noise or any(level.is_start for level in before)

    def plan(self, x: Tensor, time: float, cfg: float, context: Context) -> Plan:
        """For a call at the sampler's `x` and sigma: which latent the model sees, and which passes run."""
        steps, weak = self.steps, self._guidance.weak
        if steps.arrive(time):
            self.recorder.begin_stage(len(steps.rows))
        level, memory, ahead = self._levels.at(time), steps.memory, self.ahead(x, time, context.mask)
        on_time = steps.on_schedule and same_time(time, steps.time())
        source, ceiling = Source.NEGATIVE, cfg
        if weak and weak.contains(level):
            source, ceiling = Source.WEAK, weak.weak_cfg or cfg
        elif self.law.has_feedback and not context.has_negative:
            self.recorder.remark("guides only while the negative prompt is active, and leaves other steps at 1.")
            context = context._replace(may_guide=False)
        moment = self._moment(level, ceiling, context)
        if (last := steps.last) and self.law.needs_exact_steps and (context.trial or not on_time):
            steps.propose(last._replace(on_time=False, guided=False, repeats=True))
            return Plan(ahead, last.row.source, x, moment, context, last.row.scale[:, None] - 1, repeats=True)
        (state, most), step, held = self.law.expect(memory.state, moment, x), steps.past_slivers(), memory.held
        may_reuse = self.law.estimates and steps.on_schedule and context.prompts is not None and cfg > 1 and time > 0
        kind = (context.prompts, source, x.shape) if may_reuse else None
        may_estimate = kind and context.may_estimate and not moment.opening_only
        estimate = held if may_estimate and held and held.kind == kind else None
        if not most.any():
            source = Source.NONE
        elif estimate and step < estimate.due.min():
            source = Source.ESTIMATE
        fresher = steps.own.memory.held if steps.own else None
        # Stands unless `guide` follows, which it does not where the guider runs no negative.
        row = Row.unguided(level, moment.in_interval, self.law.log_posterior(state)[:, 0])
        steps.propose(Outcome(row, Memory(state), on_time, False))
        return Plan(ahead, source, x, moment, context, most, False, state, step, on_time, kind, estimate, fresher)

    def ahead(self, x: Tensor, time: float, mask: Tensor | None) -> Tensor:
        """The latent, moved by the last step's lead."""
        (_, lead, held), level = self.steps.memory, self._levels.at(time)
        if not (held and held.difference.shape == x.shape and lead.any()) or self.steps.is_lost(level):
            return x
        direction, factor = held.difference.to(x.device), level.signal * time / held.time
        return plus(x, direction if mask is None else direction * mask, self.streams.spread(lead, x), factor)

    def guide(
        self, plan: Plan, positive: Tensor, other: Tensor | None, covered: Tensor | None = None, measurable: bool = True
    ) -> Push:
        """From the predictions at `plan.input`. `other` is None if it did not run; `covered` is where both reach."""
        if plan.repeats:
            return Push(self.streams.spread(plan.most, positive))
        evidence, held, is_real = self._evidence(plan, positive, other if measurable else None, covered)
        decision = state, push, lead = self.law.step(plan.state, plan.moment, evidence)
        if held and (is_dropped := is_real & (push + lead == 0)).any():  # by skip_below
            held = self._reuse.postponed(held, is_dropped)
        memory = Memory(state, lead, held if self.law.leads and plan.time > 0 else None)
        if self.law.leads and plan.step > self.steps.index:  # a sliver leaves all as it was
            memory = self.steps.memory
        skipped = other is None and plan.moment.cfg != 1 and plan.context.has_negative
        row = self._row(plan, decision, np.where(is_real, evidence.gap, np.nan), skipped)
        self.steps.propose(Outcome(row, memory, plan.on_time, True, pushed=push * evidence.gap))
        amount = self.streams.spread(push, positive)
        return Push(amount, held.difference, plan.time / held.time) if held and not is_real.all() else Push(amount)

    def settle(self, plan: Plan, added: Tensor) -> None:
        """`added` is what the guider's result has beyond the positive.

        Where a patch took most of the push back, the graph wants less guidance than its cfg, so it gets no lead.
        """
        own = self.steps.own
        if not (own and own.row.level is plan.moment.level and own.pushed is not None):
            return
        (kept,) = (self.streams if self.law.leads else Streams()).rms([added], plan.context.mask)
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.sqrt(self.law.pooled(kept**2) / self.law.pooled(own.pushed**2))
        if (is_cut := share < _LEAST_KEPT).any():
            row, first = own.row, is_cut[:, 0]
            scale = np.where(first, 1 + (row.scale - 1 - row.lead) * share[:, 0], row.scale)
            self.steps.own = own._replace(
                row=row._replace(scale=scale, lead=row.lead * ~first),
                memory=own.memory._replace(lead=own.memory.lead * ~is_cut),
            )
            self.recorder.remark("leads no step at which another patch or the guider takes most of the guidance away.")

    def commit(self) -> Outcome | None:
        return self.steps.commit()

    def finish(self, x: Tensor) -> Handover:
        """`x` is the sampler's state at the schedule's last sigma."""
        steps, level = self.steps, self.steps.schedule[-1]
        state, lead, held = steps.memory
        # The next sampler may have another model, so the difference serves for its first lead alone.
        held = held if level.time and lead.any() else None
        held = held and held._replace(difference=held.difference.cpu(), kind=None)
        memory = Memory(self.law.hand_over(state, self._step, x), lead, held)
        steps.forget()
        trace = self.recorder.finish(steps.rows, self.law, reached_end=level.percent > 0.99)
        return Handover(trace, self.law.setup.before + [row.level for row in steps.rows], level, memory)

    @property
    def _step(self) -> int:
        return len(self.law.setup.before) + len(self.steps.rows)

    def _moment(self, level: Level, cfg: float, context: Context) -> Moment:
        steps, interval, before = self.steps, self._guidance.interval, self.law.setup.before
        count = len(steps.schedule) - 1
        may_lead = context.may_lead and count > FEW_STEPS and steps.on_schedule and not steps.is_lost(level)
        is_opening = self._step < FEW_STEPS and self._has_opening
        return Moment(
            self._step, level, steps.after(level), cfg, interval is None or interval.contains(level), context.may_guide,
            may_lead, is_opening and (context.opening_only or len(before) + count <= FEW_STEPS),
        )  # fmt: skip

    def _evidence(
        self, plan: Plan, positive: Tensor, other: Tensor | None, covered: Tensor | None
    ) -> tuple[Evidence, Held | None, NDArray[np.bool_]]:
        """Also the difference that it rests on, and for which images that is this call's own."""
        unknown, nowhere = self.law.filled(np.nan), self.law.filled(0) > 0
        if plan.estimate and plan.source is Source.ESTIMATE:
            return self._reuse.estimated(plan, plan.estimate, positive), plan.estimate, nowhere
        if other is None or plan.source is Source.NONE:
            return Evidence(unknown, unknown), None, nowhere
        evidence, held = self._reuse.measured(plan, positive, other, covered)
        self.recorder.broken |= ~np.isfinite(evidence.gap).all(axis=1)
        if held.turned.any():
            self.recorder.remark("found that the negative had turned against its estimate, so it measured sooner.")
        # An image at scale 1 would have run alone without a negative, so its neighbours must not give it one.
        gap = np.where(np.isfinite(evidence.gap) & (plan.most != 0), evidence.gap, np.nan)
        return evidence._replace(gap=gap), held, held.since == plan.step

    def _row(self, plan: Plan, decision: Decision, gap: Floats, skipped: bool) -> Row:
        (state, push, lead), moment = decision, plan.moment
        return Row(
            moment.level, moment.cfg, moment.in_interval, plan.source, skipped, (1 + push + lead)[:, 0], lead[:, 0],
            self.law.log_posterior(state)[:, 0], moment.level.in_noise(gap[:, 0]),
        )  # fmt: skip
