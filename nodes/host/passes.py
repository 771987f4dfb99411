"""Counts the images that really go through a model, other patches' extra passes included."""

from functools import partial
from typing import Any

from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...fbg.recorder import Recorder
from .caches import Cache
from .quirks import KEY, Options, other_wrappers, wrappers


def count_passes(options: Options, recorder: Recorder, cache: Cache | None = None) -> None:
    """`options` must be this run's own copy."""

    def count(executor: Any, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        has_answered = cache.watch() if cache else lambda: False
        output = executor(x, *args, **kwargs)
        recorder.model_passes += 0 if has_answered() else len(x)
        return output

    def correct(sign: int, executor: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        recorder.model_passes += sign * len(x if isinstance(x, Tensor) else x[0])  # or else video and audio
        return executor(x, *args, **kwargs)

    around = wrappers(options)
    if other_wrappers(options, WrappersMP.DIFFUSION_MODEL):  # what goes in and does not come out, they answered
        first, last = {f"{KEY}_in": [partial(correct, -1)]}, {f"{KEY}_out": [partial(correct, 1)]}
        around[WrappersMP.DIFFUSION_MODEL] = first | around[WrappersMP.DIFFUSION_MODEL] | first | last
    around.setdefault(WrappersMP.APPLY_MODEL, {})[KEY] = [count]
