"""Trains, tunes and scores on the Leaves-style distributions. The functions here run in worker processes."""

import logging
from collections import deque
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fbg import Automatic, Guidance, Guide, Interval, NoiseLevels, WeakGuide
from fbg.playground.samplers import euler, flow_times
from fbg.playground.toy import shapes
from fbg.playground.toy.metrics import Scores, score
from fbg.playground.toy.mixture import NULL, Mixture
from fbg.playground.toy.network import SHIFT, ToyNet
from fbg.playground.toy.training import train

from ..tuning import Values, converge

# Classes, depth, iterations. The last is trained so briefly that its classes leak into each other.
SETTINGS = ((4, 3, 2048), (12, 2, 2048), (24, 1, 128))
TUNING_SEED = 0
TRUE_POINTS, UNGUIDED = "true points", "unguided"

_SCALES = (1.0, 1.1, 1.2, 1.3, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 6.0)
_TENTHS = tuple(tenth / 10 for tenth in range(10))
_FEEDBACK = {
    "cfg": (_SCALES, 2.0),
    "strength": ((0.12, 0.2, 0.35, 0.6, 1.0, 2.0, 4.0, 8.0, 16.0), 1.0),
    "ramp_percent": ((0.2, 0.4, 0.7, 1.0), 0.4),
}
# Each knob's values, and where the search starts.
FOR_EACH_SETTING: dict[str, dict[str, tuple[tuple[float, ...], float]]] = {
    UNGUIDED: {},
    "CFG": {"cfg": (_SCALES, 1.3)},
    "autoguidance": {"cfg": (_SCALES, 1.3)},
    "LIG": {"cfg": (_SCALES, 1.5), "start": (_TENTHS, 0.5)},
    "SGG": {"cfg": (_SCALES, 1.2), "start_percent": (_TENTHS[1:], 0.5), "weak_cfg": (_SCALES, 1.5)},
}
FOR_ALL_SETTINGS: dict[str, dict[str, tuple[tuple[float, ...], float]]] = {
    "SGG, one setting": FOR_EACH_SETTING["SGG"],
    "FBG": _FEEDBACK,
    "FBG, weak model": _FEEDBACK | {"start_percent": (_TENTHS, 0.5)},
}
_LEVELS = NoiseLevels.flow(SHIFT)


class Plan(NamedTuple):
    seeds: tuple[int, ...] = (1, 2, 3)
    points: int = 9_600
    tuning_points: int = 3_840
    steps: int = 32
    shortening: int = 1  # divides every count of iterations


class Trained(NamedTuple):
    mixture: Mixture
    model: ToyNet
    weak: ToyNet


class Outcome(NamedTuple):
    points: np.ndarray
    scores: Scores


def errors(scores: Scores) -> float:
    """What tuning lowers: detail that is missing, points off their branches, and points in another class."""
    return 1 - scores.coverage + scores.outliers + scores.wrong_class


def trained(plan: Plan, setting: tuple[int, int, int], seed: int) -> Trained:
    """The weak model is the same network, with a quarter of the training."""
    classes, depth, iterations = setting
    mixture, networks = shapes.leaves(classes, depth), [ToyNet(classes, 64, seed) for _ in range(2)]
    for network, share in zip(networks, (1, 4), strict=True):
        deque(train(network, mixture, max(iterations // share // plan.shortening, 1), seed), 0)
    return Trained(mixture, *networks)


def guidance_of(method: str, values: Values) -> Guidance:
    weak = WeakGuide(values.get("start_percent", 0), values.get("weak_cfg", 0))
    feedback = None
    if "strength" in values:
        feedback = Automatic(values["strength"], ramp_percent=values["ramp_percent"], save_passes=False)
    interval = Interval("percent", values["start"], 1) if method == "LIG" else None
    return Guidance(feedback, interval, weak if method == "autoguidance" or "start_percent" in values else None)


@torch.inference_mode()
def outcome(plan: Plan, pair: Trained, method: str, values: Values, count: int, seed: int) -> Outcome:
    def denoiser(network: ToyNet, labels: Tensor) -> Callable[[Tensor, float], Tensor]:
        return lambda x, t: x - t * network(x, torch.full((len(x),), t), labels)

    logging.disable(logging.WARNING)  # tuning tries cfg 1, and that is reported
    labels, generator = torch.arange(count) % pair.mixture.classes, torch.Generator().manual_seed(1_000 + seed)
    if method == TRUE_POINTS:
        x = pair.mixture.sample(labels, generator)
    else:
        guidance, times = guidance_of(method, values), flow_times(plan.steps, SHIFT)
        sides = denoiser(pair.model, labels), denoiser(pair.model, torch.full_like(labels, NULL))
        weak = denoiser(pair.weak, labels) if guidance.weak else None
        guide = Guide(*sides, times, _LEVELS, values.get("cfg", 1.0), guidance, weak)
        *_, x = euler(guide, torch.randn(count, 2, generator=generator), times)
    return Outcome(x.numpy(), score(pair.mixture, x, labels))


def tuned(plan: Plan, pairs: list[Trained], method: str) -> Values:
    """The one setting with the fewest errors over all of `pairs`."""

    def cost(values: Values) -> float:
        return fmean(
            errors(outcome(plan, pair, method, values, plan.tuning_points, TUNING_SEED).scores) for pair in pairs
        )

    grids = (FOR_EACH_SETTING | FOR_ALL_SETTINGS)[method]
    return converge(grids, cost) if plan.tuning_points else {knob: start for knob, (_, start) in grids.items()}
