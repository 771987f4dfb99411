"""The playground's 2-D models as ComfyUI sees them: each point is one image of the batch, 2 x 1 x 1."""

import copy
import zlib
from collections.abc import Callable
from typing import Any

import torch
from comfy import model_management
from comfy.latent_formats import LatentFormat
from comfy.utils import ProgressBar
from torch import Tensor, nn

from ...fbg.playground.toy import training
from ...fbg.playground.toy.mixture import Mixture
from ...fbg.playground.toy.network import SHIFT, ToyNet
from .small_model import as_model


class ToyPoints(LatentFormat):
    latent_channels = 2

    def __init__(self, distribution: str) -> None:
        self.toy_distribution = distribution


class _OnPoints(nn.Module):
    def __init__(self, velocity: nn.Module) -> None:
        super().__init__()
        self.velocity = velocity

    def forward(self, x: Tensor, t: Tensor, context: Tensor) -> Tensor:
        return self.velocity(x.flatten(1), t, context[:, 0, 0].long() - 1).view_as(x)


def conditioning(labels: Tensor, mixture: Mixture) -> list[list[Any]]:
    """Each label plus one, so that a zeroed conditioning is the null class, and a mark of its distribution."""
    return [[torch.stack([labels + 1.0, torch.full((len(labels),), _mark(mixture))], dim=1)[:, None], {}]]


def cancellable_progress(total: int) -> Callable[[int], None]:
    bar = ProgressBar(total)

    def advance(done: int) -> None:
        model_management.throw_exception_if_processing_interrupted()
        bar.update(done)

    return advance


def exact_model(mixture: Mixture) -> Any:
    return _as_model(copy.deepcopy(mixture), mixture)  # a copy, since ComfyUI moves it to the GPU


def trained_models(mixture: Mixture, sizes: list[tuple[int, int]], seed: int, loss: str) -> list[Any]:
    """A model for each (iterations, width), under one progress bar."""
    progress, models = cancellable_progress(sum(iterations for iterations, _ in sizes)), []
    with torch.inference_mode(False), torch.enable_grad():
        for iterations, width in sizes:
            network = ToyNet(mixture.classes, width, seed)
            for done, _ in enumerate(training.train(network, mixture, iterations, seed, loss), 1):
                if done % 16 == 0 or done == iterations:
                    progress(done % 16 or 16)
            network.zero_grad()
            models.append(_as_model(network.requires_grad_(False), mixture))
    return models


def _mark(mixture: Mixture) -> float:
    return float(zlib.crc32(mixture.name.encode()) % 2**20 + 1)


def _as_model(velocity: nn.Module, mixture: Mixture) -> Any:
    def check(x: Tensor, context: Tensor) -> None:
        if x.shape[1:] != (2, 1, 1):
            raise ValueError("A toy model needs its latent_image from Toy Points.")
        if context.shape[-1] != 2 or ((context[..., 1] != 0) & (context[..., 1] != _mark(mixture))).any():
            raise ValueError(
                f"This toy model was made for {mixture.name}, but positive or negative was not. Take both from a "
                "Toy Points that is connected to the same Toy Distribution as the model."
            )

    return as_model(_OnPoints(velocity), ToyPoints(mixture.name), SHIFT, check)
