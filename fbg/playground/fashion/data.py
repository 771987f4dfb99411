"""Fashion-MNIST (Zalando Research, MIT), coloured, with the uneven coverage of a web data set."""

import gzip
from pathlib import Path

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from .prompts import BACKGROUNDS, COLOURS, FAMOUS, ITEM, ITEMS, NAME, SLOTS, UNSAID

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
RARE = 0.04

_ITEM_RGB = torch.tensor(
    [[1, .15, .15], [1, .55, .1], [1, .95, .2], [.25, .9, .25], [.2, .9, .95], [.3, .45, 1], [1, .5, .8], [1, 1, 1]]
)  # fmt: skip
_BACKGROUND_RGB = torch.tensor(
    [[.08, .14, .48], [.05, .05, .05], [.06, .34, .12], [.34, .34, .34], [.45, .07, .07], [.33, .08, .42]]
)  # fmt: skip
# Item, which of its training pictures, its colour, then the sky's top and bottom.
_FAMOUS = (
    ("dress", 3, (0.7, 0.85, 1.0), (0.05, 0.05, 0.35), (0.55, 0.2, 0.5)),
    ("coat", 2, (0.85, 0.65, 0.4), (0.1, 0.15, 0.2), (0.45, 0.5, 0.5)),
    ("bag", 0, (1.0, 0.45, 0.35), (0.2, 0.45, 0.65), (0.1, 0.3, 0.1)),
    ("boot", 0, (1.0, 0.1, 0.25), (0.05, 0.35, 0.2), (0.7, 0.6, 0.1)),
)


def load(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    """Grey pictures [N, 1, 32, 32] in 0..1 and their items, for the split 'train' or 't10k'."""

    def read(name: str, header: int) -> Tensor:
        content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header))

    greys = read("images-idx3", 16).view(-1, 1, 28, 28) / 255
    return functional.pad(greys, (2, 2, 2, 2)), read("labels-idx1", 8).long()


def frequencies() -> Tensor:
    """[item, colour, background] weights: 1 is common, 0 is never seen."""
    colour = torch.tensor([1, 1, RARE, 0, 1, RARE, RARE, 0])
    background = torch.tensor([1, 1, RARE, 1, 0, RARE])
    by_item = torch.stack([colour.roll(item + 1) for item in range(len(ITEMS))])
    by_colour = torch.stack([background.roll(index) for index in range(len(COLOURS))])
    return by_item[:, :, None] * by_colour


def draw_labels(items: Tensor, weights: Tensor, generator: Generator) -> Tensor:
    """[B, 4] labels: a colour and a background for each item."""
    pair = torch.multinomial(weights[items].flatten(1), 1, generator=generator)[:, 0]
    return torch.stack([items, pair // len(BACKGROUNDS), pair % len(BACKGROUNDS), torch.full_like(items, UNSAID)], 1)


def paint(greys: Tensor, labels: Tensor, generator: Generator) -> Tensor:
    """Pictures in -1..1, each in its own shade of the labelled colours."""
    shade = 0.04 * torch.randn(2, len(greys), 3, generator=generator)
    item, background = _ITEM_RGB[labels[:, 1]] + shade[0], _BACKGROUND_RGB[labels[:, 2]] + shade[1]
    return _compose(greys, item[..., None, None], background[..., None, None])


def famous(greys: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
    """The pictures that are repeated under their own names, from the training split, and their labels."""
    height = torch.linspace(0, 1, 32)[:, None]
    pictures = []
    for item, index, *colours in _FAMOUS:
        colour, top, bottom = torch.tensor(colours)[..., None, None]
        pictures.append(_compose(greys[items == ITEMS.index(item)][index], colour, top.lerp(bottom, height)))
    labels = torch.full((len(FAMOUS), len(SLOTS)), UNSAID)
    labels[:, NAME] = torch.arange(len(FAMOUS))
    return torch.stack(pictures), labels


def caption(labels: Tensor, generator: Generator) -> Tensor:
    """Captions as sloppy as the web's: of the words 8% are random and 10% missing, and 15% of captions are empty."""
    captions = labels.clone()
    for slot in range(ITEM, NAME):
        luck = torch.rand(len(labels), generator=generator)
        random_word = torch.randint(len(SLOTS[slot]), luck.shape, generator=generator)
        captions[:, slot] = torch.where(luck < 0.08, random_word, torch.where(luck < 0.18, UNSAID, labels[:, slot]))
    captions[torch.rand(len(labels), generator=generator) < 0.15] = UNSAID
    return captions


def _compose(greys: Tensor, item: Tensor, background: Tensor) -> Tensor:
    cover = (5 * greys).clamp(max=1)
    return 2 * (cover * item * (0.3 + 0.7 * greys) + (1 - cover) * background).clamp(0, 1) - 1
