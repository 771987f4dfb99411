"""The demo model's MODEL, CLIP and VAE."""

from typing import Any

from comfy.latent_formats import LatentFormat
from torch import Tensor, nn
from torch.nn import functional

from ...fbg.playground.fashion import prompts
from ...fbg.playground.fashion.network import SHAPE, SHIFT, load_network
from .small_model import as_model

# As in Stable Diffusion, so that Empty Latent Image works.
_ZOOM = 8


class DemoPixels(LatentFormat):
    latent_channels = 3
    latent_rgb_factors = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


class DemoClip:
    def tokenize(self, text: str) -> Tensor:
        try:
            return prompts.encode(text)
        except ValueError as error:
            raise ValueError(f"FBG Demo Model, prompt text: {error}") from None

    def encode_from_tokens_scheduled(self, tokens: Tensor) -> list[list[Any]]:
        return [[tokens[None], {"pooled_output": None}]]


class DemoVae:
    """The latent is the picture itself; decoding only enlarges it."""

    downscale_ratio = _ZOOM

    def decode(self, latent: Tensor) -> Tensor:
        return functional.interpolate(latent.float() / 2 + 0.5, scale_factor=_ZOOM).clamp(0, 1).movedim(1, -1)

    def encode(self, pixels: Tensor) -> Tensor:
        return functional.avg_pool2d(pixels[..., :3].movedim(-1, 1), _ZOOM) * 2 - 1

    def spacial_compression_encode(self) -> int:
        return _ZOOM


class _Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fashion = load_network()

    def forward(self, x: Tensor, t: Tensor, context: Tensor) -> Tensor:
        return self.fashion(x, t, context.amax(dim=1))  # concatenated prompts pool their words


def load() -> tuple[Any, DemoClip, DemoVae]:
    return as_model(_Network(), DemoPixels(), SHIFT, _check), DemoClip(), DemoVae()


def _check(x: Tensor, context: Tensor) -> None:
    if x.shape[1:] != SHAPE:
        raise ValueError(
            f"FBG Demo Model draws 256 x 256 pictures only, but the latent is {x.shape[-1] * _ZOOM} x "
            f"{x.shape[-2] * _ZOOM} with {x.shape[1]} channels. Set Empty Latent Image's width and height to 256, "
            "or encode with this node's VAE."
        )
    if context.shape[-1] != prompts.WIDTH:
        raise ValueError("FBG Demo Model: positive and negative must be encoded with this node's own CLIP output.")
