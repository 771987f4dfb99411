"""The playground's 2-D models as ComfyUI sees them: each point is one image of the batch, 2 x 1 x 1."""

import copy
import zlib
from collections.abc import Callable
from typing import Any

import torch
from comfy import model_management
from comfy.latent_formats import LatentFormat
from comfy.patcher_extension import WrappersMP
from comfy.utils import ProgressBar
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from ...fbg.playground.toy import training
from ...fbg.playground.toy.mixture import Mixture
from ...fbg.playground.toy.network import SHIFT, ToyNet
from ...fbg.settings import SettingError
from .small_model import as_model

# For each empty latent of Toy Points, its positive. A sampler sees only the tensor.
_positives: WeakIdKeyDictionary = WeakIdKeyDictionary()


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


def empty_points(positive: list[list[Any]]) -> Tensor:
    samples = torch.zeros(len(positive[0][0]), 2, 1, 1)
    _positives[samples] = positive[0][0]
    return samples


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

    def check_latent(executor: Any, noise: Tensor, latent: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        parts = executor.class_obj.original_conds.get("positive", [])
        own, given = _positives.get(latent), parts[0].get("cross_attn") if len(parts) == 1 else None
        names_classes = given is not None and given[..., 0].all() and (given[..., -1] == _mark(mixture)).all()
        if own is not None and names_classes and not own.equal(given):
            raise SettingError(
                "This sampler's latent_image comes from another Toy Points than its positive, so each point would be "
                "scored against the wrong class. Take latent_image from the Toy Points that gives positive."
            )
        return executor(noise, latent, *args, **kwargs)

    model = as_model(_OnPoints(velocity), ToyPoints(mixture.name), SHIFT, check)
    model.add_wrapper(WrappersMP.OUTER_SAMPLE, check_latent)
    return model
