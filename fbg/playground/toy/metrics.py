"""How close labelled points are to their classes."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from .mixture import Mixture

_DIRECTIONS, _NEIGHBOURS, _FEWEST_TRUE_POINTS = 32, 5, 1_000


class Scores(NamedTuple):
    sliced_wasserstein: float
    class_accuracy: float  # the share whose most probable class is the one asked for
    coverage: float  # the share of true points with a sample as near as their fifth true neighbour
    outliers: float  # the share less dense than 99% of their class


def sliced_wasserstein(points: Tensor, truth: Tensor) -> float:
    """The mean 1-D distance over even directions. `truth` holds a multiple of as many points."""
    angles = torch.arange(_DIRECTIONS) * torch.pi / _DIRECTIONS
    directions = torch.stack([angles.cos(), angles.sin()], dim=1)
    ours, theirs = (np.sort((directions @ each.T).numpy()) for each in (points, truth))
    return float(np.abs(ours.repeat(len(truth) // len(points), axis=1) - theirs).mean())


def score(mixture: Mixture, points: Tensor, labels: Tensor) -> Scores:
    """Each class is compared with itself alone, so that points in the wrong class count against every score."""
    generator, by_class = torch.Generator().manual_seed(250_606_085), []
    for label in labels.unique().tolist():
        ours = points[labels == label]
        copies = max(4, -(-_FEWEST_TRUE_POINTS // len(ours)))
        true_labels = torch.full((copies * len(ours),), label)
        truth = mixture.sample(true_labels, generator)
        lowest = mixture.log_density(truth, true_labels).quantile(0.01)
        outliers = (mixture.log_density(ours, true_labels[: len(ours)]) < lowest).float().mean().item()
        by_class.append((sliced_wasserstein(ours, truth), coverage(ours, truth), outliers))
    distance, covered, outliers = np.mean(by_class, axis=0).tolist()
    accuracy = (mixture.class_log_posterior(points).argmax(1) == labels).float().mean().item()
    return Scores(distance, accuracy, covered, outliers)


def coverage(points: Tensor, truth: Tensor) -> float:
    """Naeem et al., arXiv 2002.09797."""
    truth = truth[: max(len(points), _NEIGHBOURS + 1)]
    radii = KDTree(truth).query(truth, [_NEIGHBOURS + 1])[0][:, 0]
    return float((KDTree(points).query(truth)[0] < radii).mean())
