"""Draws a run's pictures and scores them. The functions here run in worker processes."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fbg.playground.fashion import data, prompts
from fbg.playground.fashion.draw import draw
from fbg.playground.fashion.network import load_network

from ..tuning import tune
from . import judges
from .methods import KNOBS, Run

GROUPS = ("memorised", "common", "rare", "unseen")
TUNING_SEED, HELD_OUT_SEEDS = 0, (1, 2, 3, 4, 5)
# Tuning minimises the distance plus this for each pass, so that a pass must earn its keep.
PRICE_OF_A_PASS = 0.2
_REFERENCE_SEED, _BATCH = 100, 64


class Plan(NamedTuple):
    data: Path
    classifier: Path
    reference_images: int = 10_000
    images_per_seed: int = 1_000
    sweep_images: int = 512
    trials: int = 10
    steps: int = 20


class Scores(NamedTuple):
    distance: float
    error: float  # the jackknife standard error over seeds
    precision: float
    recall: float
    follows: float
    passes: float
    mean_scale: float
    curve: list[float]
    plain_distance: float  # without grain
    pixel_error: float


class Options(NamedTuple):
    seeds: tuple[int, ...]
    images: int  # for each seed
    group: str = "all"
    neighbours: bool = False
    plain: bool = False


_dino, _network = cache(judges.load_dino), cache(load_network)
_classifier, _load = cache(judges.Classifier.load), cache(data.load)


def real_pictures(plan: Plan, group: str, seed: int, count: int) -> tuple[Tensor, Tensor]:
    """The reference comes from the training split. Each other seed has its own part of the test split."""
    generator = torch.Generator().manual_seed(seed)
    if group == "memorised":
        pictures, labels = data.famous(*_load(plan.data, "train"))
        return pictures[torch.arange(count) % len(labels)], labels[torch.arange(count) % len(labels)]
    seen = data.frequencies()
    weights = {"all": seen, "common": seen == 1, "rare": (seen > 0) & (seen < 1), "unseen": seen == 0}[group]
    split, first = ("train", 0) if seed == _REFERENCE_SEED else ("t10k", seed * plan.images_per_seed)
    greys, items = (part[first : first + count] for part in _load(plan.data, split))
    labels = data.draw_labels(items, weights.float(), generator)
    return data.paint(greys, labels, generator), labels


@cache
def _reference(plan: Plan, group: str, grain: bool) -> Tensor:
    count = plan.reference_images if group == "all" and grain else plan.reference_images // 5
    pictures, _ = real_pictures(plan, group, _REFERENCE_SEED, count)
    return _dino()(judges.with_grain(pictures, _REFERENCE_SEED) if grain else pictures)


def _drawn(run: Run, labels: Tensor, seed: int) -> tuple[Tensor, np.ndarray]:
    generator, (cfg, guidance) = torch.Generator().manual_seed(1_000 + seed), run.settings()
    parts = [
        draw(_network(), words, cfg, guidance, generator, run.steps, run.ancestral)
        for words in prompts.embed(labels).split(_BATCH)
    ]
    return torch.cat([pictures for pictures, _ in parts]), np.hstack([trace.scales for _, trace in parts])


@torch.inference_mode()
def evaluate(plan: Plan, run: Run | None, options: Options) -> Scores:
    """A run of None scores the real pictures, which is the floor."""
    reals = [real_pictures(plan, options.group, seed, options.images) for seed in options.seeds]
    parts = [
        _drawn(run, labels, seed) if run else (real, np.ones((1, len(real))))
        for seed, (real, labels) in zip(options.seeds, reals, strict=True)
    ]
    pictures, scales = torch.cat([part for part, _ in parts]), np.hstack([part for _, part in parts])
    real, labels = (torch.cat(side) for side in zip(*reals, strict=True))
    nan = float("nan")
    distance = error = precision = recall = follows = plain = nan
    if options.group != "memorised":
        reference, features = _reference(plan, options.group, True), _dino()(judges.with_grain(pictures, 2_000))
        distance = judges.frechet_distance(reference, features)
        error = _jackknife(lambda kept: judges.frechet_distance(reference, kept), features.chunk(len(options.seeds)))
        follows = _classifier(plan.classifier).follows(pictures, labels).float().mean().item()
        if options.neighbours:
            precision, recall = judges.precision_and_recall(reference[: len(features)], features)
        if options.plain:
            plain = judges.frechet_distance(_reference(plan, "all", False), _dino()(pictures[: len(pictures) * 2 // 5]))
    # As if each image were sampled alone: a batch skips a pass only where all of its images can.
    passes = len(scales) + (scales != 1).sum(0).mean()
    pixel_error = 127.5 * (pictures - real).square().mean().sqrt().item() if options.group == "memorised" else nan
    curve = scales.mean(1).tolist()
    return Scores(distance, error, precision, recall, follows, passes, scales.mean(), curve, plain, pixel_error)


def _jackknife(statistic: Callable[[Tensor], float], parts: tuple[Tensor, ...]) -> float:
    if len(parts) == 1:
        return float("nan")
    values = [statistic(torch.cat(parts[:index] + parts[index + 1 :])) for index in range(len(parts))]
    return float(np.std(values) * (len(parts) - 1) ** 0.5)


def tuned(plan: Plan, run: Run) -> Run:
    def cost(values: dict[str, float]) -> float:
        scores = evaluate(plan, run.changed(**values), Options((TUNING_SEED,), plan.sweep_images))
        return scores.distance + PRICE_OF_A_PASS * scores.passes

    return run.changed(**tune(KNOBS[run.method], cost, plan.trials))
