"""The two models as the benchmark sees them: prompts, real pictures, a judge, and a MODEL for KSampler."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Generator, Tensor, nn

from fbg.playground.fashion import data as fashion
from fbg.playground.fashion import network as fashion_network
from fbg.playground.fashion import prompts

from ..scenes import data as scenes
from ..scenes import network as scene_network
from .classifier import Classifier


class Subject(ABC):
    """A prompt is a row of labels, and a row of -1 is the empty one."""

    shape: tuple[int, ...]
    predicts_noise: bool
    judge_kind: Any

    def __init__(self, fashion_folder: Path) -> None:
        self.folder = fashion_folder

    @abstractmethod
    def prompts(self, count: int, generator: Generator, hard: bool) -> Tensor:
        """As frequent as in training, or else only hard ones."""

    @abstractmethod
    def is_common(self, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def real(self, count: int, generator: Generator, hard: bool, split: str) -> tuple[Tensor, Tensor]:
        """Pictures and their prompts."""

    @abstractmethod
    def famous(self) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def context(self, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def model(self) -> Any: ...

    def decode(self, latents: Tensor) -> Tensor:
        return latents.clamp(-1, 1)

    @cached_property
    def judge(self) -> Any:
        judge = self.judge_kind()
        judge.load_state_dict(load_file(judge.WEIGHTS))
        return judge.eval()


class Demo(Subject):
    """A hard prompt is one that was 25 or 625 times rarer in training."""

    shape, predicts_noise, judge_kind = fashion_network.SHAPE, False, Classifier

    def prompts(self, count: int, generator: Generator, hard: bool) -> Tensor:
        return self._labels(torch.randint(len(prompts.ITEMS), (count,), generator=generator), generator, hard)

    def is_common(self, labels: Tensor) -> Tensor:
        return fashion.frequencies()[tuple(labels.T[: prompts.NAME])] == 1

    def real(self, count: int, generator: Generator, hard: bool, split: str) -> tuple[Tensor, Tensor]:
        greys, items = fashion.load(self.folder, split)
        chosen = torch.randperm(len(items), generator=generator)[:count]
        labels = self._labels(items[chosen], generator, hard)
        return fashion.paint(greys[chosen], labels, generator), labels

    def famous(self) -> tuple[Tensor, Tensor]:
        return self._famous

    def context(self, labels: Tensor) -> Tensor:
        return prompts.embed(labels)[:, None]

    def model(self) -> Any:
        from devtools.in_process import node

        return node("FBGDemoLoader")

    @cached_property
    def _famous(self) -> tuple[Tensor, Tensor]:
        return fashion.famous(*fashion.load(self.folder, "train"))

    def _labels(self, items: Tensor, generator: Generator, hard: bool) -> Tensor:
        seen = fashion.frequencies()
        return fashion.draw_labels(items, ((seen > 0) & (seen < 1)).float() if hard else seen, generator)


class Scenes(Subject):
    """A hard prompt asks for three objects."""

    shape, predicts_noise, judge_kind = scenes.LATENT, True, scene_network.Judge

    def prompts(self, count: int, generator: Generator, hard: bool) -> Tensor:
        return scenes.draw_labels(count, generator, (0.0, 0.0, 1.0) if hard else scenes.SHARE_OF_COUNTS)

    def is_common(self, labels: Tensor) -> Tensor:
        return labels[:, scenes.MOST_OBJECTS - 1] == scenes.ABSENT

    def real(self, count: int, generator: Generator, hard: bool, split: str) -> tuple[Tensor, Tensor]:
        labels = self.prompts(count, generator, hard)
        return self.decode(scenes.encode(scenes.paint(labels, generator))), labels

    def famous(self) -> tuple[Tensor, Tensor]:
        pictures, labels = scenes.famous()
        return self.decode(scenes.encode(pictures)), labels

    def context(self, labels: Tensor) -> Tensor:
        return self._network.encode(scenes.words(labels))

    def decode(self, latents: Tensor) -> Tensor:
        return scenes.decode(latents)

    def model(self) -> Any:
        from devtools.tiny_models import around

        return around(_NoisePredictor(scene_network.load_network()), "eps")

    @cached_property
    def _network(self) -> scene_network.SceneNet:
        return scene_network.load_network()


class _NoisePredictor(nn.Module):
    dtype = torch.float32

    def __init__(self, network: scene_network.SceneNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, scaled: Tensor, _: Tensor, context: Tensor, transformer_options: Any, **__: Any) -> Tensor:
        return self.network(scaled, transformer_options["sigmas"][:1].expand(len(scaled)), context)


SUBJECTS: dict[str, type[Subject]] = {"demo": Demo, "scenes": Scenes}
