"""Real ComfyUI MODELs that need no download: closed-form denoisers, and tiny random networks."""

from . import in_process  # noqa: F401  # isort: skip

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from comfy import latent_formats, model_management, ops
from comfy.ldm.wan.model import WanModel
from comfy.model_base import BaseModel, ModelType
from comfy.model_patcher import ModelPatcher
from comfy.supported_models_base import BASE
from safetensors.torch import save_file
from torch import Tensor

# (x, sigma, prompt) in the convention x = x0 + sigma * noise, with sigma and prompt as [B, 1, ...].
Denoiser = Callable[[Tensor, Tensor, Tensor], Tensor]
KINDS = {"eps": ModelType.EPS, "v": ModelType.V_PREDICTION, "flow": ModelType.FLOW}
UNET = {
    "image_size": 32, "in_channels": 4, "out_channels": 4, "model_channels": 32, "num_res_blocks": [1, 1],
    "channel_mult": [1, 1], "transformer_depth": [0, 1], "transformer_depth_middle": 1,
    "transformer_depth_output": [0, 0, 1, 1], "use_spatial_transformer": True, "context_dim": 16, "legacy": False,
    "dtype": torch.float32,
}  # fmt: skip


class ClosedForm(torch.nn.Module):
    """Turns a denoiser into the output that ComfyUI expects of a network of that kind."""

    dtype = torch.float32

    def __init__(self, denoise: Denoiser, kind: str) -> None:
        super().__init__()
        self.denoise, self.kind, self.passes = denoise, kind, 0

    def forward(self, scaled: Tensor, _: Tensor, context: Tensor, transformer_options: Any, **__: Any) -> Tensor:
        self.passes += len(scaled)
        shape = (-1,) + (1,) * (scaled.ndim - 1)
        time, prompt = transformer_options["sigmas"][:1].view(shape), context[:, 0, 0].view(shape)
        if self.kind == "flow":
            signal = (1 - time).clamp(min=1e-4)
            return (scaled - self.denoise(scaled / signal, time / signal, prompt)) / time
        norm = (time**2 + 1).sqrt()
        denoised = self.denoise(scaled * norm, time, prompt)
        return (scaled * norm - denoised) / time if self.kind == "eps" else (scaled - denoised * norm) / time


def around(network: torch.nn.Module, kind: str, shift: float = 3.0, base: Any = BaseModel) -> ModelPatcher:
    config = BASE({"disable_unet_model_creation": True})
    config.sampling_settings = {"shift": shift}
    model = base(config, KINDS[kind])
    model.diffusion_model = network
    return patcher(model)


def closed_form(denoise: Denoiser, kind: str = "eps", **options: Any) -> ModelPatcher:
    return around(ClosedForm(denoise, kind), kind, **options)


def prompt(value: float, width: int = 1) -> list[list[Any]]:
    """A conditioning: the number itself for a closed form, or noise seeded by it for a network."""
    if width == 1:
        return [[torch.full((1, 1, 1), float(value)), {}]]
    return [[torch.randn(1, 4, width, generator=torch.Generator().manual_seed(int(value))), {}]]


def unet(channels: int = 32) -> ModelPatcher:
    """Stable Diffusion's architecture, for conditioning 16 wide."""
    config = BASE(UNET | {"model_channels": channels})
    config.unet_config["num_head_channels"], config.latent_format = 16, latent_formats.SD15()
    model = BaseModel(config)
    randomise(model.diffusion_model, 0)
    return patcher(model)


def save_wan(path: Path, seed: int = 0) -> Path:
    """A checkpoint for the stock Load Diffusion Model, for conditioning 4,096 wide."""
    network = WanModel(dim=128, ffn_dim=64, num_heads=1, num_layers=1, operations=ops.disable_weight_init)
    randomise(network, seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(network.state_dict(), path)
    return path


def randomise(network: torch.nn.Module, seed: int) -> None:
    generator = torch.Generator().manual_seed(seed)
    for name, weight in network.named_parameters():
        noise = torch.randn(weight.shape, generator=generator)
        is_gain = name.endswith(("weight", ".scale"))
        weight.data = noise / weight[0].numel() ** 0.5 if weight.ndim > 1 else 0.05 * noise + is_gain


def patcher(model: BaseModel) -> ModelPatcher:
    return ModelPatcher(model, model_management.get_torch_device(), torch.device("cpu"))
