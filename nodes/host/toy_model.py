"""The playground's 2-D models as ComfyUI sees them: each point is one image of the batch, 2 x 1 x 1."""

import copy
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


class _OnPoints(nn.Module):
    def __init__(self, velocity: nn.Module) -> None:
        super().__init__()
        self.velocity = velocity

    def forward(self, x: Tensor, t: Tensor, context: Tensor) -> Tensor:
        return self.velocity(x.flatten(1), t, context[:, 0, 0].long() - 1).view_as(x)


def conditioning(labels: Tensor) -> list[list[Any]]:
    """Stored plus one, so that a zeroed conditioning is the null class."""
    return [[(labels + 1.0).view(-1, 1, 1), {}]]


def exact_model(mixture: Mixture) -> Any:
    return _as_model(copy.deepcopy(mixture), mixture.classes)  # a copy, since ComfyUI moves it to the GPU


def trained_models(mixture: Mixture, sizes: list[tuple[int, int]], seed: int, loss: str) -> list[Any]:
    """A model for each (iterations, width), under one progress bar."""
    progress, models = ProgressBar(sum(iterations for iterations, _ in sizes)), []
    with torch.inference_mode(False), torch.enable_grad():
        for iterations, width in sizes:
            network = ToyNet(mixture.classes, width, seed)
            for done, _ in enumerate(training.train(network, mixture, iterations, seed, loss), 1):
                model_management.throw_exception_if_processing_interrupted()
                if done % 32 == 0 or done == iterations:
                    progress.update(done % 32 or 32)
            network.zero_grad()
            models.append(_as_model(network.requires_grad_(False), mixture.classes))
    return models


def _as_model(velocity: nn.Module, classes: int) -> Any:
    def check(x: Tensor, context: Tensor) -> None:
        if x.shape[1:] != (2, 1, 1) or context.shape[-1] != 1 or context.max() > classes:
            raise ValueError(
                "A toy model needs its positive, negative and latent_image from Toy Points, "
                "connected to the same Toy Distribution as the model."
            )

    return as_model(_OnPoints(velocity), ToyPoints(), SHIFT, check)
