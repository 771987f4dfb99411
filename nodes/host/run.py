"""One sampling call: feeds ComfyUI's model calls and steps to a controller, and stores the trace."""

from collections.abc import Callable
from functools import partial
from typing import Any

from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor

from ...fbg import Guidance, Published
from ...fbg.controller import Call, Controller
from ...fbg.measure import broadcastable
from . import compatibility, store
from .compatibility import Options
from .coverage import Coverage
from .hooks import Mixer
from .levels import noise_levels
from .passes import PassCounter
from .progress import show_scale
from .weak import WeakModel

KEY = "fbg"
Callback = Callable[..., Any] | None


def outer_sample(executor: Any, noise: Tensor, latent: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    guider = executor.class_obj
    options = guider.model_options  # a fresh copy for each run
    guidance = options[KEY]
    compatibility.check_guider(guider, guidance)
    compatibility.check_model(guider.model_patcher.get_model_object("model_sampling"), options, guidance)
    adds_noise = bool(noise.flatten()[0]) or bool(noise.any())
    run = Run(guider, guidance, None if adds_noise else store.recall(latent), kwargs.get("latent_shapes"))
    add_wrapper_with_key(WrappersMP.SAMPLER_SAMPLE, KEY, run.sample, options, is_model_options=True)
    add_wrapper_with_key(WrappersMP.PREDICT_NOISE, KEY, run.predict, options, is_model_options=True)
    run.passes.watch(options)
    output = executor(noise, latent, *args, **kwargs)
    run.remember(output)
    return output


class Run:
    _controller: Controller
    _positive: Coverage
    _negative: Coverage

    def __init__(self, guider: Any, guidance: Guidance, before: store.Record | None, shapes: Any) -> None:
        self.passes = PassCounter()
        self._guider, self._guidance, self._before, self._shapes = guider, guidance, before, shapes
        self._is_published = isinstance(guidance.feedback, Published)
        self._needs_negative = compatibility.needs_negative(guider.model_options)
        self._weak: WeakModel | None = None
        self._mask: Tensor | None = None
        self._call: Call | None = None
        self._next_is_trial = self._reported_steps = False
        self._denoised_key: bytes | None = None
        self._finished: store.Record | None = None

    def sample(
        self, executor: Any, guider: Any, sigmas: Tensor, extra_args: dict[str, Any], callback: Callback,
        noise: Tensor, latent: Tensor, mask: Tensor | None, *args: Any, **kwargs: Any,
    ) -> Tensor:  # fmt: skip
        sampler, model = executor.class_obj, guider.inner_model
        on_schedule = compatibility.follows_schedule(sampler)
        if self._is_published and not on_schedule:
            raise compatibility.cannot_follow(sampler)
        self._controller, self._mask = self._start(model, sigmas.tolist(), len(noise), on_schedule), mask
        self._positive, self._negative = Coverage(guider.conds["positive"]), Coverage(guider.conds["negative"])
        try:
            if self._guidance.weak:
                self._weak = WeakModel(guider, noise, latent, mask, extra_args["seed"], self._shapes)
                self.passes.watch(self._weak.options)
            on_step = partial(self._on_step, sampler, callback)
            samples = executor(guider, sigmas, extra_args, on_step, noise, latent, mask, *args, **kwargs)
            if self.passes.count and not self._reported_steps:
                self._controller.recorder.warn("This sampler reports no steps, so feedback never moved. Use another.")
            first, last = self._controller.schedule[0], self._controller.schedule[-1]
            self._controller.recorder.model_passes += self.passes.count
            # ComfyUI has divided a flow's leftover latent by 1 - t.
            finished = self._controller.finish(samples if last.signal == 1 else samples * last.signal)
            self._finished = store.Record(finished, can_continue=0 < last.sigma <= first.sigma)
            return samples
        finally:
            if self._weak:
                self._weak.close()
            # ComfyUI keeps a failed run's traceback, and with it this object.
            self._controller.release()
            self._weak = self._mask = self._call = None

    def predict(
        self, executor: Any, x: Tensor, timestep: Tensor, options: Options, *args: Any, **kwargs: Any
    ) -> Tensor:
        guider, ceiling = self._guider, self._guider.cfg
        trial, self._next_is_trial = self._next_is_trial, False
        call = self._call = self._controller.propose(
            x, timestep, ceiling, trial=trial, has_negative=self._negative.runs
        )
        scale = broadcastable(call.scale, x)
        options = Mixer(scale, self._observe).added_to(options)
        if call.ceiling != 1 and self._needs_negative:
            options["disable_cfg1_optimization"] = True
        if self._weak and call.uses_weak:
            displaced = options.get("sampler_calc_cond_batch_function")
            options["sampler_calc_cond_batch_function"] = partial(self._weak.predictions, displaced)
        guider.cfg = scale if isinstance(scale, float) else float(call.scale.max())
        try:
            return executor(x, timestep, options, *args, **kwargs)
        finally:
            guider.cfg = ceiling

    def remember(self, output: Tensor) -> None:
        if self._finished:
            if self._denoised_key:
                store.remember(self._denoised_key, self._finished._replace(can_continue=False))
            store.remember(store.fingerprint(output), self._finished)

    def _start(self, model: Any, times: list[float], batch: int, on_schedule: bool) -> Controller:
        levels = noise_levels(model.model_sampling)
        first = levels.at(times[0])
        earlier = self._before.continued_at(first) if self._before else None
        shared = compatibility.batch_is_frames(model, self._guider.model_options)
        setup = (self._guidance, self._guider.cfg, times, levels, batch)
        controller = Controller(*setup, shared=shared, on_schedule=on_schedule, earlier=earlier)
        if earlier is None and first.percent >= 0.005:
            controller.recorder.notes.append(
                f"This run began at {first.percent:.0%} with nothing to continue, so it started afresh. To continue "
                "a first sampler, give it FBG too, leave its noise, and add none here."
            )
        return controller

    def _observe(self, args: dict[str, Any], difference: Tensor) -> None:
        predictions, call = args["conds_out"], self._call
        if args["conds"][1] is None:
            self._controller.skip()
        elif call:
            time, away = call.level.time, self._positive if call.uses_weak else self._negative
            if self._positive.runs(time) and away.runs(time):
                weight = self._mask
                if not (self._positive.fills_image(time) and away.fills_image(time)):
                    covered = (predictions[0] != 0) & (predictions[1] != 0)
                    weight = covered.float() if weight is None else weight * covered
                self._controller.observe(args["input"], predictions[0], difference, weight)

    def _on_step(self, sampler: Any, callback: Callback, step: int, denoised: Tensor, x: Tensor, steps: int) -> Any:
        call, self._call, self._reported_steps = self._call, None, True
        if call and call.held and not compatibility.has_lazycache(self._guider.model_options):
            raise compatibility.cannot_follow(sampler)
        show_scale(self._controller.commit())
        self._next_is_trial = compatibility.tries_next_sigma(sampler)
        if step >= steps - 1 or not compatibility.follows_schedule(sampler):
            self._denoised_key = store.fingerprint(self._guider.inner_model.process_latent_out(denoised.cpu()))
        return callback(step, denoised, x, steps) if callback else None
