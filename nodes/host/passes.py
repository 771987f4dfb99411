"""Counts the images that really go through a model, other patches' extra passes included."""

from collections.abc import Callable
from functools import partial
from typing import Any

from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor

from .compatibility import Options, has_easycache


class PassCounter:
    def __init__(self) -> None:
        self.count = 0
        self._reached_network: bool | None = None

    def watch(self, options: Options) -> None:
        """`options` must be this run's own copy."""
        options["model_function_wrapper"] = partial(self._apply_model, options.get("model_function_wrapper"))
        if has_easycache(options):
            wrappers = options["transformer_options"]["wrappers"]
            wrappers[WrappersMP.DIFFUSION_MODEL] = {
                "fbg_before": [self._before],
                **wrappers[WrappersMP.DIFFUSION_MODEL],
            }
            add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, "fbg_after", self._after, options, is_model_options=True)

    def _apply_model(self, other: Callable[..., Tensor] | None, apply_model: Any, call: dict[str, Any]) -> Tensor:
        self._reached_network = None
        output = other(apply_model, call) if other else apply_model(call["input"], call["timestep"], **call["c"])
        if self._reached_network is not False:
            self.count += len(call["input"])
        return output

    # EasyCache sits between these two, and answers some calls by itself.
    def _before(self, executor: Any, *args: Any, **kwargs: Any) -> Any:
        self._reached_network = False
        return executor(*args, **kwargs)

    def _after(self, executor: Any, *args: Any, **kwargs: Any) -> Any:
        self._reached_network = True
        return executor(*args, **kwargs)
