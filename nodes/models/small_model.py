"""Offers one of the playground's flow networks as an ordinary MODEL."""

from collections.abc import Callable
from typing import Any

import torch
from comfy import model_management
from comfy.latent_formats import LatentFormat
from comfy.model_base import BaseModel, ModelType
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import CallbacksMP, WrapperExecutor, WrappersMP, get_all_wrappers
from comfy.supported_models_base import BASE
from torch import Tensor, nn

Check = Callable[[Tensor, Tensor], None]


class _Adapter(nn.Module):
    dtype = torch.float32

    def __init__(self, network: nn.Module, check: Check) -> None:
        super().__init__()
        self.network, self._check = network, check

    def forward(self, x: Tensor, t: Tensor, context: Tensor, transformer_options: Any, **_: Any) -> Tensor:
        self._check(x, context)
        wrappers = get_all_wrappers(WrappersMP.DIFFUSION_MODEL, transformer_options)
        # EasyCache writes into its input. A model in half precision gives it a copy, and so must this one.
        return WrapperExecutor.new_class_executor(self._velocity, self, wrappers).execute(
            x.clone(), t, context, transformer_options
        )

    def _velocity(self, x: Tensor, t: Tensor, context: Tensor, _: Any) -> Tensor:
        return self.network(x, t, context)


class SmallModel(BaseModel):
    def process_timestep(self, timestep: Tensor, **_: Any) -> Tensor:
        # The ModelSampling nodes choose their own multiplier.
        return timestep / getattr(self.model_sampling, "multiplier", 1)


def as_model(network: nn.Module, latent_format: LatentFormat, shift: float, check: Check) -> ModelPatcher:
    """`network(x, t, context)` gives the velocity; `check(x, context)` refuses inputs that it cannot take."""
    config = BASE({"disable_unet_model_creation": True})
    config.latent_format, config.memory_usage_factor = latent_format, 0.05
    config.sampling_settings = {"shift": shift, "multiplier": 1.0}
    model = SmallModel(config, ModelType.FLOW)
    model.diffusion_model = _Adapter(network, check)
    patcher = ModelPatcher(model, model_management.get_torch_device(), model_management.unet_offload_device())
    # Short of memory, ComfyUI moves only its own kinds of layer as they are needed. These few megabytes always fit.
    patcher.add_callback(CallbacksMP.ON_PRE_RUN, lambda running: running.model.to(running.load_device))
    return patcher
