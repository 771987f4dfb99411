"""Lets the Tracer find a run by its denoised_output, which the sampler node makes from the last step's report."""

from contextlib import suppress
from typing import Any

from torch import Tensor

from ...fbg import Trace
from . import quirks, store


class LastDenoised:
    def __init__(self) -> None:
        self._key: bytes | None = None

    def sample(
        self, executor: Any, guider: Any, sigmas: Any, extra: Any, callback: Any, *args: Any, **kwargs: Any
    ) -> Any:
        def pass_on_report(step: int, denoised: Tensor, x: Tensor, steps: int) -> Any:
            if step >= steps - 1 or not on_schedule:
                with suppress(Exception):  # a sampler may report anything, and only the Tracer depends on this
                    self._key = store.fingerprint(guider.inner_model.process_latent_out(denoised.cpu()))
            return callback(step, denoised, x, steps) if callback else None

        on_schedule = quirks.follows_schedule(executor.class_obj)
        return executor(guider, sigmas, extra, pass_on_report, *args, **kwargs)

    def remember(self, trace: Trace) -> None:
        if self._key:
            store.remember(self._key, trace)
