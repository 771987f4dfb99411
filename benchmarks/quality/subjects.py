"""The three models as the benchmark sees them: prompts, real pictures, a judge, and a MODEL for KSampler."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Generator, Tensor, nn
from torch.nn import functional

from fbg.playground.fashion import data as fashion
from fbg.playground.fashion import network as fashion_network
from fbg.playground.fashion import prompts

from ..photos import network as photo_network
from ..scenes import data as scenes
from ..scenes import network as scene_network
from . import judges
from .classifier import Classifier

REFERENCE_SEED = 2


class Subject(ABC):
    """A prompt is a row of labels, and a row of -1 is the empty one."""

    shape: tuple[int, ...]

    def __init__(self, fashion_folder: Path) -> None:
        self.folder = fashion_folder

    @abstractmethod
    def prompts(self, count: int, generator: Generator, hard: bool) -> Tensor:
        """As frequent as in training, or else only hard ones."""

    def opposed(self, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """Positive prompts, and negative ones that name what those would sometimes draw."""
        negatives = self.prompts(count, generator, False)
        negatives[:, 1:] = -1
        return torch.full_like(negatives, -1), negatives

    @abstractmethod
    def shows(self, pictures: Tensor, labels: Tensor) -> Tensor:
        """[B]: whether the judge finds all that each prompt names."""

    @abstractmethod
    def reference(self, count: int) -> Tensor:
        """The features that drawn pictures are held against."""

    @abstractmethod
    def context(self, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def model(self) -> Any: ...

    def decode(self, latents: Tensor) -> Tensor:
        return latents.clamp(-1, 1)


class Painted(Subject):
    """Its real pictures are made by rule. It has hard prompts, and knows a few pictures by heart."""

    judge_kind: Any

    @abstractmethod
    def real(self, count: int, generator: Generator, hard: bool) -> tuple[Tensor, Tensor]:
        """Pictures and their prompts."""

    @abstractmethod
    def famous(self) -> tuple[Tensor, Tensor]: ...

    def shows(self, pictures: Tensor, labels: Tensor) -> Tensor:
        return self._judge.follows(pictures, labels)

    def reference(self, count: int) -> Tensor:
        return judges.features(self.real(count, Generator().manual_seed(REFERENCE_SEED), False)[0], REFERENCE_SEED)

    @cached_property
    def _judge(self) -> Any:
        judge = self.judge_kind()
        judge.load_state_dict(load_file(judge.WEIGHTS))
        return judge.eval()


class Demo(Painted):
    """A hard prompt is one that was 25 or 625 times rarer in training."""

    shape, judge_kind = fashion_network.SHAPE, Classifier

    def prompts(self, count: int, generator: Generator, hard: bool) -> Tensor:
        return self._labels(torch.randint(len(prompts.ITEMS), (count,), generator=generator), generator, hard)

    def opposed(self, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """An item, against one of its usual colours."""
        labels = self.prompts(count, generator, False)
        slots = torch.arange(labels.shape[1])
        return labels.where(slots == prompts.ITEM, -1), labels.where(slots == prompts.COLOUR, -1)

    def real(self, count: int, generator: Generator, hard: bool) -> tuple[Tensor, Tensor]:
        greys, items = fashion.load(self.folder, "train")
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


class Scenes(Painted):
    """A hard prompt asks for three objects."""

    shape, judge_kind = scenes.LATENT, scene_network.Judge

    def prompts(self, count: int, generator: Generator, hard: bool) -> Tensor:
        return scenes.draw_labels(count, generator, (0.0, 0.0, 1.0) if hard else scenes.SHARE_OF_COUNTS)

    def real(self, count: int, generator: Generator, hard: bool) -> tuple[Tensor, Tensor]:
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

        return around(_AtSigma(scene_network.load_network()), "eps")

    @cached_property
    def _network(self) -> scene_network.SceneNet:
        return scene_network.load_network()


class Photos(Subject):
    """A prompt is a class, and none is harder than another."""

    shape = photo_network.SHAPE

    def prompts(self, count: int, generator: Generator, hard: bool) -> Tensor:
        return (torch.randperm(count, generator=generator) % photo_network.CLASSES)[:, None]

    def shows(self, pictures: Tensor, labels: Tensor) -> Tensor:
        return self.probe(judges.features(pictures, REFERENCE_SEED), labels)

    def probe(self, features: Tensor, labels: Tensor) -> Tensor:
        return functional.linear(features, self._judge["weight"], self._judge["bias"]).argmax(1) == labels[:, 0]

    def reference(self, count: int) -> Tensor:
        return judges.with_moments(self._judge["mean"], self._judge["spread"])

    def context(self, labels: Tensor) -> Tensor:
        return labels.where(labels >= 0, photo_network.EMPTY)[..., None].float()

    def model(self) -> Any:
        from devtools.tiny_models import around

        model = around(_ByClass(photo_network.load_network()), "flow")
        model.model.latent_format.latent_channels = self.shape[0]
        return model

    @cached_property
    def _judge(self) -> dict[str, Tensor]:
        return load_file(photo_network.JUDGE)


class _AtSigma(nn.Module):
    """Gives a network the sampler's own sigma, in place of ComfyUI's timestep."""

    dtype = torch.float32

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, _: Tensor, context: Tensor, transformer_options: Any, **__: Any) -> Tensor:
        from comfy.patcher_extension import WrapperExecutor, WrappersMP, get_all_wrappers

        # EasyCache writes into its input, which only a cast to half precision would otherwise copy.
        caches = get_all_wrappers(WrappersMP.DIFFUSION_MODEL, transformer_options)
        return WrapperExecutor.new_executor(self._output, caches).execute(x.clone(), context, transformer_options)

    def _output(self, x: Tensor, context: Tensor, transformer_options: Any) -> Tensor:
        return self.network(x, transformer_options["sigmas"][:1].expand(len(x)), self.prompt(context))

    def prompt(self, context: Tensor) -> Tensor:
        return context


class _ByClass(_AtSigma):
    def prompt(self, context: Tensor) -> Tensor:
        return context[:, 0, 0].long()


SUBJECTS: dict[str, type[Subject]] = {"demo": Demo, "scenes": Scenes, "photos": Photos}
