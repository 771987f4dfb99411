"""The distributions. Their ideas come from the articles named in docs/playground.md; the constants are ours."""

import cmath
import math
import random
from collections.abc import Iterator
from typing import NamedTuple

import torch

from ...settings import require
from .mixture import Mixture

MOST_CLASSES, MOST_DEPTH = 48, 5
_BLOBS_PER_BRANCH = 4


class Branch(NamedTuple):
    start: complex
    reach: complex
    thickness: float


def two_gaussians() -> Mixture:
    means = torch.tensor([[[-2.0, 0.0]], [[2.0, 0.0]]])
    return Mixture("Two Gaussians", torch.ones(2, 1), means, 0.5**2 * torch.eye(2).repeat(2, 1, 1, 1))


def tree() -> Mixture:
    """Two classes, each a crooked tree whose twigs hold little of its mass."""
    wobble = random.Random(3)
    trunks = [Branch(side * 0.12 - 1.7j, cmath.rect(1.15, math.pi / 2 - side * 0.5), 0.04) for side in (-1, 1)]
    return _along("Tree", [list(_grow(trunk, 4, 0.5, wobble)) for trunk in trunks])


def leaves(num_classes: int, max_depth: int) -> Mixture:
    """Classes fan out from a shared trunk, and each forks `max_depth` times within its own wedge."""
    require("num_classes", num_classes, 2 <= num_classes <= MOST_CLASSES, f"a number from 2 to {MOST_CLASSES}")
    require("max_depth", max_depth, 1 <= max_depth <= MOST_DEPTH, f"a number from 1 to {MOST_DEPTH}")
    wedge, stem = 1.6 * math.pi / num_classes, 2.3 / sum(0.7**level for level in range(max_depth + 1))
    trunk = Branch(-0.6j, 0.4j, 0.005)
    classes = []
    for label in range(num_classes):
        angle = math.pi / 2 + wedge * ((num_classes - 1) / 2 - label)
        first = Branch(-0.2j, cmath.rect(stem, angle), 0.009)
        classes.append([trunk, *_grow(first, max_depth, min(0.65 * wedge, 0.48), None)])
    return _along(f"Leaves-style {num_classes}/{max_depth}", classes)


def _grow(branch: Branch, depth: int, fork: float, wobble: random.Random | None) -> Iterator[Branch]:
    yield branch
    for side in (-1, 1) if depth else ():
        turn, shrink = (wobble.uniform(0.5, 1.4), wobble.uniform(0.6, 0.8)) if wobble else (1.0, 0.7)
        child = Branch(
            branch.start + branch.reach, branch.reach * cmath.rect(shrink, side * turn * fork), 0.75 * branch.thickness
        )
        yield from _grow(child, depth - 1, fork * (1 if wobble else 0.75), wobble)


def _along(name: str, classes: list[list[Branch]]) -> Mixture:
    """Lays elongated Gaussians along each branch, with mass in proportion to its area."""
    fields = torch.tensor(classes, dtype=torch.complex64).repeat_interleave(_BLOBS_PER_BRANCH, dim=1)
    start, reach, thickness = fields[..., 0], fields[..., 1], fields[..., 2].real
    position = (torch.arange(fields.shape[1]) % _BLOBS_PER_BRANCH + 0.5) / _BLOBS_PER_BRANCH
    axes = torch.view_as_real(torch.stack([0.5 * reach / _BLOBS_PER_BRANCH, 1j * reach.sgn() * thickness], dim=2))
    return Mixture(name, reach.abs() * thickness, torch.view_as_real(start + position * reach), axes.mT @ axes)
