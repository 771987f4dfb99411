"""What scores a set of pictures: DINOv2's features, and a classifier that reads the prompt back."""

import contextlib
import io
from collections.abc import Callable
from pathlib import Path

import torch
from prdc import compute_prdc
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.image.fid import FrechetInceptionDistance
from transformers import AutoModel

from fbg.playground.fashion import data, prompts

# 6 x 6 patches. At its usual 224 px, DINOv2 alone would take longer than the whole benchmark may.
DINO_PIXELS = 84
# Real backgrounds are perfectly flat, and DINOv2 scores an invisible ripple in them above any visible fault.
# The same grain on real and drawn pictures hides that.
GRAIN = 0.1
_SIZES = [len(words) for words in prompts.SLOTS[: prompts.NAME]]
_IMAGENET_MEAN, _IMAGENET_STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def load_dino() -> Callable[[Tensor], Tensor]:
    network = AutoModel.from_pretrained("facebook/dinov2-small", dtype=torch.bfloat16).eval()

    def features(pictures: Tensor) -> Tensor:
        enlarged = functional.interpolate(pictures / 2 + 0.5, size=DINO_PIXELS, mode="bicubic").clamp(0, 1)
        return network(((enlarged - _IMAGENET_MEAN) / _IMAGENET_STD).bfloat16()).pooler_output.float()

    return lambda pictures: torch.cat([features(chunk) for chunk in pictures.split(32)])


class Classifier(nn.Sequential):
    def __init__(self) -> None:
        layers = [nn.Conv2d(3, 24, 4, 2, 1), nn.Conv2d(24, 48, 3, 2, 1), nn.Conv2d(48, 96, 3, 2, 1)]
        blocks = [nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU()) for layer in layers]
        super().__init__(*blocks, nn.Flatten(), nn.Linear(96 * 16, 128), nn.ReLU(), nn.Linear(128, sum(_SIZES)))

    def follows(self, pictures: Tensor, labels: Tensor) -> Tensor:
        """[B]: whether the item, its colour and the background are all as asked."""
        read = torch.stack([scores.argmax(1) for scores in self(pictures).split(_SIZES, dim=1)], dim=1)
        return (read == labels[:, : prompts.NAME]).all(dim=1)

    @classmethod
    def load(cls, path: Path) -> "Classifier":
        classifier = cls()
        classifier.load_state_dict(load_file(path))
        return classifier.eval()


def train_classifier(folder: Path, steps: int, path: Path) -> None:
    """On every combination alike, so that it can judge the ones that the demo model never saw."""
    generator = torch.manual_seed(0)
    classifier, (greys, items) = Classifier(), data.load(folder, "train")
    optimiser = torch.optim.AdamW(classifier.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for chosen in torch.randint(len(greys), (steps, 128), generator=generator):
        labels = data.draw_labels(items[chosen], torch.ones(_SIZES), generator)
        scores = classifier(data.paint(greys[chosen], labels, generator)).split(_SIZES, dim=1)
        torch.stack([functional.cross_entropy(*pair) for pair in zip(scores, labels.T, strict=False)]).sum().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    save_file(classifier.state_dict(), path)


def with_grain(pictures: Tensor, seed: int) -> Tensor:
    return pictures + GRAIN * torch.randn(pictures.shape, generator=torch.Generator().manual_seed(seed))


def frechet_distance(real: Tensor, fake: Tensor) -> float:
    given = nn.Identity()
    given.num_features = real.shape[1]  # type: ignore[assignment]
    metric = FrechetInceptionDistance(feature=given)
    metric.update(real, real=True)
    metric.update(fake, real=False)
    return metric.compute().item()


def precision_and_recall(real: Tensor, fake: Tensor) -> tuple[float, float]:
    with contextlib.redirect_stdout(io.StringIO()):
        scores = compute_prdc(real.numpy(), fake.numpy(), nearest_k=5)
    return float(scores["precision"]), float(scores["recall"])
