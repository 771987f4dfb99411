"""One sampler node's work: sets up a run, tells it of each step, and keeps its result."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...fbg import Guidance
from ...fbg.run import Handover, Run
from ...fbg.summary import headline
from . import guiders, handover, quirks, recent, store
from .coverage import Coverage
from .levels import noise_levels
from .passes import count_passes
from .seam import KEY, Seam
from .weak import WeakModel

Callback = Callable[..., Any] | None


class Patch(NamedTuple):
    """What this pack's nodes have put on a model."""

    guidance: Guidance = Guidance()
    nodes: tuple[tuple[str, str], ...] = ()  # each part of the guidance, and the node that set it
    notes: tuple[str, ...] = ()


def outer_sample(executor: Any, noise: Tensor, latent: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    options = executor.class_obj.model_options  # a fresh copy for each run
    sampling = Sampling(options[KEY], handover.carried_by(latent), kwargs.get("latent_shapes"))
    quirks.wrappers(options).setdefault(WrappersMP.SAMPLER_SAMPLE, {})[KEY] = [sampling.sample]
    output = executor(noise, latent, *args, **kwargs)
    if not sampling.finished:
        return output
    if sampling.denoised_key:
        store.remember(sampling.denoised_key, sampling.finished.trace)
    return handover.attach(output, sampling.finished)


class Sampling:
    def __init__(self, patch: Patch, earlier: Handover | None, shapes: Any) -> None:
        self.finished: Handover | None = None
        self.denoised_key: bytes | None = None
        self._patch, self._earlier, self._shapes = patch, earlier, shapes

    def sample(
        self, executor: Any, guider: Any, sigmas: Tensor, extra_args: dict[str, Any], callback: Callback,
        noise: Tensor, latent: Tensor, mask: Tensor | None, *args: Any, **kwargs: Any,
    ) -> Tensor:  # fmt: skip
        sampler, options = executor.class_obj, extra_args["model_options"]
        run = self._start(guider, sampler, sigmas, noise, options)
        recorder, last = run.recorder, run.steps.schedule[-1]
        # ComfyUI keeps a failed run's traceback, so nothing that holds a latent may stay within its reach.
        with ExitStack() as cleanup:
            cleanup.callback(run.release)
            if is_idle := quirks.has_no_noise(guider.inner_model.model_sampling):
                recorder.remark("did nothing, since this model turns one image into another without noise.")
            else:
                weak = None
                if self._patch.guidance.weak and guiders.has_negative(guider):
                    weak = WeakModel(guider, options, noise, latent, mask, extra_args["seed"], self._shapes)
                    cleanup.callback(weak.close)
                    count_passes(weak.options, recorder)
                may_skip, may_estimate = self._savings(run, guider, sampler, options)
                coverage = Coverage(guider, sigmas, mask, options)
                seam = Seam(run, guider, coverage, weak, noise.shape, may_skip, may_estimate)
                seam.install(options)
                cleanup.callback(seam.close_step)
                callback = partial(self._on_step, run, seam, guider, sampler, callback)
            count_passes(options, recorder)
            samples = executor(guider, sigmas, extra_args, callback, noise, latent, mask, *args, **kwargs)
            if recorder.model_passes and not (run.steps.index or is_idle):
                recorder.remark("could not follow this sampler, which reports no steps. Use another.")
            if run.steps.rows and not (run.steps.rows[-1].fresh or quirks.may_answer_whole_steps(options)):
                run.steps.rows.pop()  # RES4LYF's samplers report once more as they close
            # ComfyUI has divided a flow's leftover latent by 1 - t.
            self.finished = self._earlier = run.finish(samples if last.signal == 1 else samples * last.signal)
        if len((trace := self.finished.trace).sigmas):
            logging.getLogger("fbg").info("%s, %d steps: %s", recorder.name, len(trace.sigmas), headline(trace))
            recent.record(trace)
        return samples

    def _start(self, guider: Any, sampler: Any, sigmas: Tensor, noise: Tensor, options: quirks.Options) -> Run:
        levels, times, nodes = noise_levels(guider.inner_model.model_sampling), sigmas.tolist(), dict(self._patch.nodes)
        first, name = levels.at(times[0]), nodes.get("feedback") or " with ".join(nodes.values())
        earlier = handover.continued_at(self._earlier, first, noise)
        guidance = self._patch.guidance if guiders.has_negative(guider) else Guidance()
        run = Run(
            guidance, guiders.ceiling(guider), times, levels, len(noise), earlier=earlier, name=name,
            shared=quirks.batch_is_frames(guider, options), on_schedule=quirks.follows_schedule(sampler),
            repaid=quirks.share_repaid(sampler),
        )  # fmt: skip
        if run.law.needs_exact_steps and not run.steps.on_schedule:
            raise _cannot_follow(run, sampler)
        for note in self._patch.notes:
            run.recorder.warn(note)
        if not guiders.has_negative(guider):
            run.recorder.remark("did nothing, since this guider, like BasicGuider, has no negative and no cfg.")
        if run.law.has_feedback and not earlier and first.percent >= 0.005 and not noise.any():
            run.recorder.remark(
                "had nothing to continue, so it started afresh. To continue a first sampler, give it this node too, "
                "and wire its latent straight here."
            )
        return run

    def _savings(self, run: Run, guider: Any, sampler: Any, options: quirks.Options) -> tuple[bool, bool]:
        """Whether a negative may be left out, and whether it may be estimated."""
        weak = self._patch.guidance.weak
        if reason := quirks.why_every_pass_runs(options, sampler, bool(weak and weak.contains(run.steps.schedule[0]))):
            run.recorder.remark(f"skips no pass here, since {reason}.")
            return False, False
        if reason := quirks.why_no_estimates(guider, options, sampler) if run.law.reuse_span() else None:
            run.recorder.remark(f"runs a real negative at every guided step here, since {reason}.")
        return True, not reason

    def _on_step(
        self, run: Run, seam: Seam, guider: Any, sampler: Any, callback: Callback,
        step: int, denoised: Tensor, x: Tensor, steps: int,
    ) -> Any:  # fmt: skip
        if not seam.close_step():
            run.steps.forget()
        call = run.steps.commit()
        if not run.steps.last:
            run.recorder.remark(
                f"did nothing, since the guider {type(guider).__name__} or the sampler "
                f"{quirks.sampler_name(sampler)} mixes predictions where it cannot see the cfg. Try KSampler."
            )
        if call and call.held and run.steps.index == 2 and not quirks.may_answer_whole_steps(guider.model_options):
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
