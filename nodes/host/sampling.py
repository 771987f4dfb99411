"""One sampler node's work: sets up a run, tells it of each step, and keeps its result."""

import logging
import math
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...fbg import Guidance
from ...fbg.run import FEW_STEPS, Handover, Run
from ...fbg.summary import headline
from . import guiders, handover, quirks, recent, store
from .coverage import Coverage
from .levels import noise_levels
from .mix import Mix
from .passes import count_passes
from .seam import KEY, Seam
from .situation import Situation
from .weak import WeakModel

Callback = Callable[..., Any] | None


class Patch(NamedTuple):
    """What this pack's nodes have put on a model."""

    guidance: Guidance = Guidance()
    nodes: tuple[tuple[str, str], ...] = ()  # each part of the guidance, and the node that set it
    notes: tuple[str, ...] = ()


def outer_sample(executor: Any, noise: Tensor, latent: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    options = executor.class_obj.model_options  # a fresh copy for each run
    earlier = handover.carried_by(latent)
    sampling = Sampling(options[KEY], earlier, handover.of_same_node(earlier, noise), kwargs.get("latent_shapes"))
    quirks.wrappers(options).setdefault(WrappersMP.SAMPLER_SAMPLE, {})[KEY] = [sampling.sample]
    output = executor(noise, latent, *args, **kwargs)
    if not sampling.finished:
        return output
    if sampling.denoised_key:
        store.remember(sampling.denoised_key, sampling.finished.trace)
    return handover.attach(output, noise, sampling.finished)


class Sampling:
    def __init__(self, patch: Patch, earlier: Handover | None, same_node: Handover | None, shapes: Any) -> None:
        self.finished: Handover | None = None
        self.denoised_key: bytes | None = None
        self._patch, self._earlier, self._same_node, self._shapes = patch, earlier, same_node, shapes

    def sample(
        self, executor: Any, guider: Any, sigmas: Tensor, extra_args: dict[str, Any], callback: Callback,
        noise: Tensor, latent: Tensor, mask: Tensor | None, *args: Any, **kwargs: Any,
    ) -> Tensor:  # fmt: skip
        sampler, options = executor.class_obj, extra_args["model_options"]
        run = self._start(guider, sampler, sigmas, noise, options)
        recorder, first, last = run.recorder, run.steps.schedule[0], run.steps.schedule[-1]
        # ComfyUI keeps a failed run's traceback, so nothing that holds a latent may stay within its reach.
        with ExitStack() as cleanup:
            cleanup.push(lambda _, __, frames: traceback.clear_frames(frames))
            cleanup.callback(run.steps.forget)
            if is_idle := quirks.has_no_noise(guider.inner_model.model_sampling):
                recorder.remark("did nothing, since this model turns one image into another without noise.")
            else:
                weak, weak_guide = None, self._patch.guidance.weak
                if weak_guide and guiders.has_negative(guider):
                    weak = WeakModel(guider, options, noise, latent, mask, extra_args["seed"], self._shapes)
                    cleanup.callback(weak.close)
                    count_passes(weak.options, recorder)
                only_weak = bool(weak_guide and weak_guide.contains(first))
                coverage = Coverage(guider, sigmas, mask, options)
                seam = Seam(run, Situation(run, guider, sampler, options, coverage, noise.shape, only_weak), weak)
                seam.install(options)
                Mix(seam).install(options)
                cleanup.callback(seam.close_step)
                callback = partial(self._on_step, run, seam, guider, sampler, callback)
            count_passes(options, recorder)
            samples = executor(guider, sigmas, extra_args, callback, noise, latent, mask, *args, **kwargs)
            if recorder.model_passes and not (run.steps.index or is_idle):
                recorder.remark("could not follow this sampler, which reports no steps. Use another.")
            if not quirks.may_answer_whole_steps(options):
                run.steps.drop_closing_report()
            # ComfyUI has divided a flow's leftover latent by 1 - t.
            self.finished = self._earlier = run.finish(samples if last.signal == 1 else samples * last.signal)
        if len((trace := self.finished.trace).sigmas):
            logging.getLogger("fbg").info("%s, %d steps: %s", recorder.name, len(trace.sigmas), headline(trace))
            recent.record(trace)
        return samples

    def _start(self, guider: Any, sampler: Any, sigmas: Tensor, noise: Tensor, options: quirks.Options) -> Run:
        levels, times, nodes = noise_levels(guider.inner_model.model_sampling), sigmas.tolist(), dict(self._patch.nodes)
        first, name = levels.at(times[0]), nodes.get("feedback") or " with ".join(nodes.values())
        earlier = handover.continued_at(self._earlier, first, noise) or self._same_node
        guidance = self._patch.guidance if guiders.has_negative(guider) else Guidance()
        adds_noise = first.is_start or bool(noise.any())
        run = Run(
            guidance, guiders.ceiling(guider), times, levels, len(noise), earlier=earlier, adds_noise=adds_noise,
            name=name,
            streams=tuple(math.prod(shape[1:]) for shape in self._shapes) if len(self._shapes or ()) > 1 else (),
            shared=quirks.batch_is_frames(guider, options), on_schedule=quirks.follows_schedule(sampler),
        )  # fmt: skip
        if run.law.needs_exact_steps and not run.steps.on_schedule:
            raise _cannot_follow(run, sampler)
        for note in self._patch.notes:
            run.recorder.warn(note)
        if not guiders.has_negative(guider):
            run.recorder.remark("did nothing, since this guider, like BasicGuider, has no negative and no cfg.")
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
        self, run: Run, seam: Seam, guider: Any, sampler: Any, callback: Callback,
        step: int, denoised: Tensor, x: Tensor, steps: int,
    ) -> Any:  # fmt: skip
        if not seam.close_step():
            run.steps.forget()
        own = run.commit()
        if not run.steps.last:
            run.recorder.remark(
                f"did nothing, since the guider {type(guider).__name__} or the sampler "
                f"{quirks.sampler_name(sampler)} mixes predictions where it cannot see the cfg. Try KSampler."
            )
        if own and own.repeats and run.steps.index == 2 and not quirks.may_answer_whole_steps(guider.model_options):
            raise _cannot_follow(run, sampler)
        seam.next_is_trial = quirks.tries_next_sigma(sampler)
        if step >= steps - 1 or not run.steps.on_schedule:
            self.denoised_key = store.fingerprint(guider.inner_model.process_latent_out(denoised.cpu()))
        return callback(step, denoised, x, steps) if callback else None


def _cannot_follow(run: Run, sampler: Any) -> ValueError:
    return ValueError(
        f"{run.recorder.name}: the sampler {quirks.sampler_name(sampler)} leaves the schedule, so the published form "
        "cannot follow it. Use Apply FBG, or a sampler such as euler_ancestral."
    )
