"""Counts the images that really go through a model, other patches' extra passes included."""

from functools import partial
from typing import Any

from comfy.patcher_extension import WrappersMP

from ...fbg.recorder import Recorder
from .quirks import Options, network_caches, wrappers


def count_passes(options: Options, recorder: Recorder) -> None:
    """`options` must be this run's own copy."""

    def count(sign: int, executor: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        recorder.model_passes += sign * (x[0] if isinstance(x, list) else x).shape[0]  # a list is video and audio
        return executor(x, *args, **kwargs)

    around = wrappers(options)
    if network_caches(options):  # what goes in before them and does not come out after them, they answered
        caches = around[WrappersMP.DIFFUSION_MODEL]
        around[WrappersMP.DIFFUSION_MODEL] = {"fbg_in": [partial(count, -1)], **caches, "fbg_out": [partial(count, 1)]}
    around.setdefault(WrappersMP.APPLY_MODEL, {})["fbg"] = [partial(count, 1)]
