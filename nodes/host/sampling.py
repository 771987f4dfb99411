"""One sampler node's work: sets up a run, tells it of each step, and keeps its result."""

import logging
import math
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from ...fbg import Guidance
from ...fbg.plan import Context
from ...fbg.run import FEW_STEPS, Handover, Run
from ...fbg.settings import SettingError
from ...fbg.summary import headline
from . import guiders, handover, quirks, recent
from .coverage import Coverage
from .errors import NotUnderstoodError
from .levels import noise_levels
from .mix import Mix
from .passes import count_passes
from .result import Result, is_plain_mix
from .seam import Seam
from .situation import Situation
from .weak import WeakModel


class Patch(NamedTuple):
    """What this pack's nodes have put on a model."""

    guidance: Guidance = Guidance()
    nodes: tuple[tuple[str, str], ...] = ()  # each part of the guidance, and the node that set it
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        nodes = dict(self.nodes)
        return nodes.get("feedback") or " with ".join(nodes.values()) or "Feedback Guidance"


class Sampling:
    def __init__(self, patch: Patch, earlier: Handover | None, same_node: Handover | None, shapes: Any) -> None:
        self.finished: Handover | None = None
        self._patch, self._earlier, self._same_node, self._shapes = patch, earlier, same_node, shapes
        self._reported: tuple[int, float] | None = None  # the last step's number, and its call's sigma
        self._checks_mix = False

    def sample(
        self, executor: Any, guider: Any, sigmas: Tensor, extra_args: dict[str, Any], callback: Callable[..., Any],
        noise: Tensor, latent: Tensor, mask: Tensor | None, *args: Any, **kwargs: Any,
    ) -> Tensor:  # fmt: skip
        sampler, options = executor.class_obj, extra_args["model_options"]
        if guiders.has_many_positives(guider):
            raise NotUnderstoodError(f"the guider {type(guider).__name__} has more than one positive prompt")
        if quirks.has_automatic_cfg(options):
            raise NotUnderstoodError("Automatic CFG picks a scale of its own. Use one of the two")
        run = self._start(guider, sampler, sigmas, noise, options)
        recorder, first, last = run.recorder, run.steps.schedule[0], run.steps.schedule[-1]
        # ComfyUI keeps a failed run's traceback, so nothing that holds a latent may stay within its reach.
        with ExitStack() as cleanup:
            cleanup.push(lambda _, __, frames: traceback.clear_frames(frames))
            cleanup.callback(run.steps.forget)
            if is_idle := quirks.has_no_noise(guider.inner_model.model_sampling):
                recorder.remark("did nothing, since this model turns one image into another without noise. Bypass it.")
                count_passes(options, recorder)
            else:
                weak, weak_guide = None, self._patch.guidance.weak
                if weak_guide and guiders.has_negative(guider):
                    weak = WeakModel(guider, options, noise, latent, mask, extra_args["seed"], self._shapes)
                    cleanup.callback(weak.close)
                    count_passes(weak.options, recorder)
                only_weak = bool(weak_guide and weak_guide.contains(first))
                coverage = Coverage(guider, sigmas, mask, options)
                seam = Seam(run, Situation(run, guider, sampler, options, coverage, noise.shape, only_weak), weak)
                cleanup.callback(seam.close_request)
                self._add_hooks(seam, guider, sampler, options, cleanup)
                callback = partial(self._on_step, seam, sampler, callback)
            samples = executor(guider, sigmas, extra_args, callback, noise, latent, mask, *args, **kwargs)
            if recorder.model_passes and not (run.steps.index or is_idle):
                recorder.remark("could not follow this sampler, which reports no steps. Use another.")
            if not quirks.may_answer_whole_steps(options):
                run.steps.drop_closing_report()
            # ComfyUI has divided a flow's leftover latent by 1 - t.
            self.finished = self._earlier = run.finish(samples if last.signal == 1 else samples * last.signal)
        if len((trace := self.finished.trace).sigmas):
            logging.getLogger("fbg").info("%s, %d steps: %s", recorder.name, len(trace.sigmas), headline(trace))
        if len(trace.sigmas) or trace.notes:
            recent.record(trace)
        return samples

    def _add_hooks(self, seam: Seam, guider: Any, sampler: Any, options: quirks.Options, cleanup: ExitStack) -> None:
        """Only those that this run needs, since some packs fail at the sight of one."""
        self._checks_mix = guiders.has_negative(guider) and not is_plain_mix(guider, sampler, options)
        seam.install(options)
        count_passes(options, seam.run.recorder, seam.situation.cache)
        if self._checks_mix:
            result = Result(seam)
            cleanup.enter_context(result.installed(guider))
            if not guiders.shows_true_cfg(guider):
                Mix(seam, result).install(options)

    def _start(self, guider: Any, sampler: Any, sigmas: Tensor, noise: Tensor, options: quirks.Options) -> Run:
        levels, times = noise_levels(guider.inner_model.model_sampling), sigmas.tolist()
        first = levels.at(times[0])
        earlier = handover.continued_at(self._earlier, first, noise) or self._same_node
        guidance = self._patch.guidance if guiders.has_negative(guider) else Guidance()
        adds_noise = first.is_start or bool(noise.any())
        run = Run(
            guidance, guiders.ceiling(guider), times, levels, len(noise), earlier=earlier, adds_noise=adds_noise,
            name=self._patch.name,
            streams=tuple(math.prod(shape[1:]) for shape in self._shapes) if len(self._shapes or ()) > 1 else (),
            shared=quirks.batch_is_frames(guider, options), on_schedule=quirks.follows_schedule(sampler),
        )  # fmt: skip
        if run.law.needs_exact_steps and not run.steps.on_schedule:
            raise _cannot_follow(run, sampler)
        for note in self._patch.notes:
            run.recorder.warn(note)
        if not guiders.has_negative(guider):
            remedy = "Use CFGGuider, or bypass the node."
            run.recorder.remark(f"did nothing, since this guider, like BasicGuider, has no cfg. {remedy}")
        if run.law.has_feedback and not earlier and not adds_noise:
            self._say_why_afresh(run)
        return run

    def _say_why_afresh(self, run: Run) -> None:
        """A law that leads loses nothing by it. And a node that samples a step at a time has no wire to mend."""
        if run.law.leads or len(run.steps.schedule) <= FEW_STEPS + 1:
            run.recorder.warn("This sampler began part way through a run, so the trace leaves out the steps before.")
        else:
            run.recorder.remark(
                "had nothing to continue, so it started afresh. To continue a first sampler, give it this node too, "
                "and wire its latent straight here."
            )

    def _on_step(
        self, seam: Seam, sampler: Any, callback: Any, step: int, denoised: Tensor, x: Tensor, steps: int
    ) -> Any:
        self._end_step(seam, sampler, step, x)
        return callback(step, denoised, x, steps)

    def _end_step(self, seam: Seam, sampler: Any, step: int, x: Tensor) -> None:
        run, guider, now, last = seam.run, seam.situation.guider, seam.close_request(), self._reported
        self._reported = (step, now.plan.time) if now else None
        if now and self._reported == last and run.steps.index and run.steps.on_schedule:
            run.steps.withdraw()  # euler_dy reports a step again, for a smaller latent
            return
        if self._checks_mix and now and now.others and not now.mixed:
            if seam.has_acted:
                raise NotUnderstoodError(f"{_hidden_mix(guider, sampler)}. Try KSampler")
            run.steps.forget()
        elif not (now or run.steps.last or run.recorder.model_passes):  # a guider may rest through its first steps
            run.plan(x, run.steps.time(), 1.0, Context())
        own = run.commit()
        if not run.steps.last:
            run.recorder.remark(f"did nothing, since {_hidden_mix(guider, sampler)}. Try KSampler.")
        if own and own.repeats and run.steps.index == 2 and not quirks.may_answer_whole_steps(guider.model_options):
            raise _cannot_follow(run, sampler)
        seam.next_is_trial = quirks.tries_next_sigma(sampler)


def _hidden_mix(guider: Any, sampler: Any) -> str:
    names = f"the guider {type(guider).__name__} or the sampler {quirks.sampler_name(sampler)}"
    return f"{names} mixes predictions where it cannot see the cfg"


def _cannot_follow(run: Run, sampler: Any) -> SettingError:
    return SettingError(
        f"{run.recorder.name}: the sampler {quirks.sampler_name(sampler)} leaves the schedule, so the published form "
        "cannot follow it. Use Apply FBG, or a sampler such as euler_ancestral."
    )
