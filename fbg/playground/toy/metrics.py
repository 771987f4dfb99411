"""How close labelled points are to their classes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from .mixture import Mixture

# Distance and coverage change with the number of points, so they are taken over groups of this many of a class.
GROUP = 80
_DIRECTIONS, _NEIGHBOURS, _TRUE_POINTS, _AT_ONCE = 32, 5, 25 * GROUP, 1_000
_SURELY_ANOTHERS = math.log(0.01)


class Scores(NamedTuple):
    sliced_wasserstein: float
    class_accuracy: float  # the share whose most probable class is the one asked for
    coverage: float  # the share of true points with a sample as near as their fifth true neighbour
    outliers: float  # the share less dense than 99% of their class
    wrong_class: float  # the share under 1% likely to be of their class, which leaves out where classes overlap


def sliced_wasserstein(points: Tensor, truth: Tensor) -> float:
    """The mean 1-D distance over even directions. `truth` holds a multiple of as many points."""
    angles = torch.arange(_DIRECTIONS) * torch.pi / _DIRECTIONS
    directions = torch.stack([angles.cos(), angles.sin()], dim=1)
    ours, theirs = (np.sort((directions @ each.T).numpy()) for each in (points, truth))
    return float(np.abs(ours.repeat(len(truth) // len(points), axis=1) - theirs).mean())


def coverage(points: Tensor, truth: Tensor) -> float:
    """Naeem et al., arXiv 2002.09797."""
    radii = KDTree(truth).query(truth, [_NEIGHBOURS + 1])[0][:, 0]
    return float((KDTree(points).query(truth)[0] < radii).mean())


def score(mixture: Mixture, points: Tensor, labels: Tensor, progress: Callable[[int], object] = int) -> Scores:
    """NaN unless each class asked for has a whole GROUP. `progress` is told of each lot of points that is done."""
    classes, counts = labels.unique(return_counts=True)
    if counts.min() < GROUP:
        return Scores(*[math.nan] * len(Scores._fields))
    parts = []
    for part in points.split(_AT_ONCE):
        parts.append(mixture.class_log_densities(part))
        progress(len(part))
    densities = torch.cat(parts)
    generator, by_class = torch.Generator().manual_seed(250_606_085), []
    for label in classes.tolist():
        true_labels, ours = torch.full((_TRUE_POINTS,), label), points[labels == label]
        truth = mixture.sample(true_labels, generator)
        outliers = densities[labels == label, label] < mixture.log_density(truth, true_labels).quantile(0.01)
        groups, true_groups = ours[: len(ours) // GROUP * GROUP].split(GROUP), truth.split(GROUP)
        distance = np.mean([sliced_wasserstein(group, truth) for group in groups])
        covered = np.mean([coverage(group, true_groups[at % len(true_groups)]) for at, group in enumerate(groups)])
        by_class.append((float(distance), float(covered), outliers.float().mean().item()))
    distance, covered, outlying = np.mean(by_class, axis=0).tolist()
    accuracy = (densities.argmax(1) == labels).float().mean().item()
    wrong = densities.log_softmax(1).gather(1, labels[:, None]) < _SURELY_ANOTHERS
    return Scores(distance, accuracy, covered, outlying, wrong.float().mean().item())
