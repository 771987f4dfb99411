"""Reads a prompt back from one of the demo model's pictures. `python -m benchmarks.quality.classifier` trains it."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from fbg.playground.fashion import data, prompts
from fbg.playground.fashion.train import fit

_SIZES = [len(words) for words in prompts.SLOTS[: prompts.NAME]]


class Classifier(nn.Sequential):
    WEIGHTS = Path(__file__).with_name("classifier.safetensors")

    def __init__(self) -> None:
        layers = [nn.Conv2d(3, 24, 4, 2, 1), nn.Conv2d(24, 48, 3, 2, 1), nn.Conv2d(48, 96, 3, 2, 1)]
        blocks = [nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU()) for layer in layers]
        super().__init__(*blocks, nn.Flatten(), nn.Linear(96 * 16, 128), nn.ReLU(), nn.Linear(128, sum(_SIZES)))

    def follows(self, pictures: Tensor, labels: Tensor) -> Tensor:
        """[B]: whether the item, its colour and the background are as asked, where they are named."""
        read = torch.stack([scores.argmax(1) for scores in self(pictures).split(_SIZES, dim=1)], dim=1)
        asked = labels[:, : prompts.NAME]
        return ((read == asked) | (asked == prompts.UNSAID)).all(dim=1)


def losses(classifier: Classifier, generator: Generator) -> Iterator[Tensor]:
    """On every combination alike, so that it can judge the ones that the demo model hardly saw."""
    greys, items = data.load(data.DEBIAN_FOLDER, "train")
    while True:
        chosen = torch.randint(len(greys), (128,), generator=generator)
        labels = data.draw_labels(items[chosen], torch.ones(_SIZES), generator)
        scores = classifier(data.paint(greys[chosen], labels, generator)).split(_SIZES, dim=1)
        yield torch.stack([functional.cross_entropy(*pair) for pair in zip(scores, labels.T, strict=False)]).sum()


if __name__ == "__main__":
    seeded, network = torch.manual_seed(0), Classifier()
    fit(network, losses(network, seeded), 2_500, Classifier.WEIGHTS, rate=4e-3)
