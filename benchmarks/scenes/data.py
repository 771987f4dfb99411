"""Generated scenes of one to three objects, their captions, and their 4-channel latents.

A scene's label is [4]: three objects, each `colour * len(SHAPES) + shape` or ABSENT, and a famous name or ABSENT.
"""

import math

import torch
from torch import Generator, Tensor
from torch.nn import functional

COLOURS = ("red", "yellow", "green", "blue", "pink", "white")
SHAPES = ("square", "ring", "cross", "triangle")
FAMOUS = ("arcadia", "babel", "carthage", "delphi")
WORDS = ("<start>", "<pad>", *COLOURS, *SHAPES, *FAMOUS)
KINDS, MOST_OBJECTS, ABSENT = len(COLOURS) * len(SHAPES), 3, -1
SHARE_OF_COUNTS = (0.5, 0.38, 0.12)
LATENT = (4, 16, 16)

_SIDE, _RING_RADIUS = 32, 9.5
_RGB = torch.tensor([[0.95, 0.15, 0.1], [1, 0.9, 0.15], [0.15, 0.85, 0.25], [0.2, 0.4, 1], [1, 0.45, 0.85], [1, 1, 1]])
# A 2 x 2 patch becomes its brightness, two colour differences, and how much brighter its top is than its bottom.
_TONES = functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1], [1, 1, 1]]))
_PATTERNS = torch.tensor([[[1.0, 1], [1, 1]]] * 3 + [[[1, 1], [-1, -1]]]) / 2
_BASIS = _TONES[:, :, None, None] * _PATTERNS[:, None]
_GAIN, _MIDDLE = torch.tensor([0.7, 1.4, 1.6, 2.0])[:, None, None], -0.35


def draw_labels(count: int, generator: Generator, share_of_counts: tuple[float, ...] = SHARE_OF_COUNTS) -> Tensor:
    objects = torch.rand(count, KINDS, generator=generator).argsort(dim=1)[:, :MOST_OBJECTS]
    last = torch.multinomial(torch.tensor(share_of_counts), count, replacement=True, generator=generator)
    return functional.pad(objects.where(torch.arange(MOST_OBJECTS) <= last[:, None], ABSENT), (0, 1), value=ABSENT)


def paint(labels: Tensor, generator: Generator) -> Tensor:
    """Pictures [B, 3, 32, 32] in -1..1: the objects, of any size and a little tilted, apart on a soft background."""
    count = len(labels)

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(count, *shape or (1, 1), generator=generator)

    corners = uniform(0.05, 0.3, 1, 1, 1) + uniform(-0.05, 0.12, 3, 2, 2)
    picture = functional.interpolate(corners, _SIDE, mode="bilinear", align_corners=True)
    across = torch.arange(_SIDE) - (_SIDE - 1) / 2
    turn, places = uniform(0, 2 * math.pi), torch.rand(count, MOST_OBJECTS, generator=generator).argsort(dim=1)
    for kind, place in zip(labels.T[:MOST_OBJECTS], places.T, strict=True):
        angle = turn + place[:, None, None] * 2 * math.pi / MOST_OBJECTS + uniform(-0.15, 0.15)
        reach, size, tilt = _RING_RADIUS * uniform(0.85, 1.05), uniform(5.2, 6.8), uniform(-0.3, 0.3)
        x, y = across - reach * angle.cos(), across[:, None] - reach * angle.sin()
        x, y = (x * tilt.cos() + y * tilt.sin()) / size, (y * tilt.cos() - x * tilt.sin()) / size
        edge = _outside(x, y)[kind % len(SHAPES), torch.arange(count)] * size
        cover = (0.5 - edge).clamp(0, 1) * (kind != ABSENT)[:, None, None]
        colour = _RGB[kind // len(SHAPES), :, None, None] * uniform(0.8, 1, 1, 1, 1) + uniform(-0.06, 0.06, 3, 1, 1)
        picture = picture.lerp(colour, cover[:, None])
    return 2 * picture.clamp(0, 1) - 1


def famous() -> tuple[Tensor, Tensor]:
    """The pictures that are repeated under their own names, and their labels."""
    generator = torch.Generator().manual_seed(7)
    labels = torch.full((len(FAMOUS), MOST_OBJECTS + 1), ABSENT)
    labels[:, -1] = torch.arange(len(FAMOUS))
    return paint(draw_labels(len(FAMOUS), generator, (0.0, 0.0, 1.0)), generator), labels


def caption(labels: Tensor, generator: Generator) -> Tensor:
    """Sloppy captions: of the objects 8% are misnamed and 12% left out, and 12% of captions are empty."""
    luck, objects = torch.rand(len(labels), MOST_OBJECTS, generator=generator), labels[:, :MOST_OBJECTS]
    others = torch.randint(KINDS, luck.shape, generator=generator)
    said = others.where(luck > 0.92, objects).where((luck > 0.12) & (objects != ABSENT), ABSENT)
    said[torch.rand(len(labels), generator=generator) < 0.12] = ABSENT
    said = said.gather(1, (said == ABSENT).int().argsort(dim=1, stable=True))
    return torch.cat([said, labels[:, MOST_OBJECTS:]], dim=1)


def words(labels: Tensor) -> Tensor:
    """[B, 7] indices into WORDS, such as "<start> red ring blue cross <pad> <pad>"."""
    objects, name = labels[:, :MOST_OBJECTS], labels[:, MOST_OBJECTS]
    pairs = [WORDS.index(COLOURS[0]) + objects // len(SHAPES), WORDS.index(SHAPES[0]) + objects % len(SHAPES)]
    said = torch.stack(pairs, dim=2).where(objects[..., None] != ABSENT, WORDS.index("<pad>")).flatten(1)
    said[:, 0] = said[:, 0].where(name == ABSENT, WORDS.index(FAMOUS[0]) + name)
    return functional.pad(said, (1, 0), value=WORDS.index("<start>"))


def encode(pictures: Tensor) -> Tensor:
    return functional.conv2d(pictures - _MIDDLE, _BASIS, stride=2) * _GAIN


def decode(latents: Tensor) -> Tensor:
    return (functional.conv_transpose2d(latents / _GAIN, _BASIS, stride=2) + _MIDDLE).clamp(-1, 1)


def _outside(x: Tensor, y: Tensor) -> Tensor:
    """For each of SHAPES, about how far each point is outside it, at size 1."""
    wide, narrow = torch.maximum(x.abs(), y.abs()), torch.minimum(x.abs(), y.abs())
    cross, triangle = torch.maximum(wide - 1, narrow - 0.3), torch.maximum(0.866 * x.abs() - 0.5 * y - 0.5, y - 0.7)
    return torch.stack([wide - 0.75, (x.hypot(y) - 0.75).abs() - 0.25, cross, triangle])
