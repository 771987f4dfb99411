"""Trains, tunes and scores on one distribution with one seed. The functions here run in worker processes."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fbg import Guidance, Guide, Interval, NoiseLevels, Portable, Trace, WeakGuide
from fbg.playground.samplers import euler, flow_times
from fbg.playground.toy import shapes
from fbg.playground.toy.metrics import Scores, score
from fbg.playground.toy.mixture import NULL, Mixture
from fbg.playground.toy.network import SHIFT, ToyNet
from fbg.playground.toy.training import train

from ..tuning import Knob, Values, tune

Velocity = Callable[[Tensor, Tensor, Tensor], Tensor]
TRUE_POINTS = "true points"
# Classes, depth, iterations. As in the article, the last is trained an eighth as long.
SETTINGS = ((4, 3, 2048), (12, 2, 2048), (24, 1, 256))

_CFG = {"cfg": Knob(1.3, 1, 3)}
_FEEDBACK = {"cfg": Knob(2, 1, 5), "strength": Knob(1, 0.05, 3), "ramp_percent": Knob(0.5, 0.1, 1)}
METHODS: dict[str, dict[str, Knob]] = {
    "unguided": {},
    "CFG": _CFG,
    "LIG": {"cfg": Knob(2, 1, 5), "start": Knob(0.6, 0, 0.9), "width": Knob(0.4, 0.1, 1)},
    "autoguidance": _CFG,
    "SGG": _CFG | {"start_percent": Knob(0.4, 0.05, 0.9), "weak_cfg": Knob(1.3, 1, 3)},
    "FBG": _FEEDBACK,
    "FBG, weak model": _FEEDBACK,
}
_LEVELS, _TIMES = NoiseLevels.flow(SHIFT), flow_times(32, SHIFT)


class Plan(NamedTuple):
    seeds: int = 3
    points: int = 9_600
    tuning_points: int = 4_800
    trials: int = 24
    shortening: int = 1  # divides every count of iterations


class Outcome(NamedTuple):
    values: Values
    points: np.ndarray
    scores: Scores


class Comparison(NamedTuple):
    tuned: dict[str, Outcome]
    held: dict[str, Outcome]


def trained(mixture: Mixture, iterations: int, width: int, seed: int, loss: str = "plain") -> ToyNet:
    network = ToyNet(mixture.classes, width, seed)
    deque(train(network, mixture, max(iterations, 1), seed, loss), 0)
    return network


def guidance_of(method: str, values: Values, typical_gap: float = 0.016) -> Guidance:
    weak = None
    if method in ("autoguidance", "SGG", "FBG, weak model"):
        weak = WeakGuide(values.get("start_percent", 0), values.get("weak_cfg", 0))
    if method.startswith("FBG"):
        return Guidance(Portable(values["strength"], 1.0, values["ramp_percent"], 0.99, typical_gap), weak=weak)
    if method == "LIG":
        return Guidance(interval=Interval("percent", values["start"], min(values["start"] + values["width"], 1)))
    return Guidance(weak=weak)


@torch.inference_mode()
def sample(
    model: Velocity, weak: Velocity, labels: Tensor, cfg: float, guidance: Guidance, seed: int
) -> tuple[Tensor, Trace]:
    def denoiser(velocity: Velocity, labels: Tensor) -> Callable[[Tensor, float], Tensor]:
        return lambda x, t: x - t * velocity(x, torch.full((len(x),), t), labels)

    denoisers = denoiser(model, labels), denoiser(model, torch.full_like(labels, NULL))
    guide = Guide(*denoisers, _TIMES, _LEVELS, cfg, guidance, denoiser(weak, labels) if guidance.weak else None)
    *_, x = euler(guide, torch.randn(len(labels), 2, generator=torch.Generator().manual_seed(seed)), _TIMES)
    return x, guide.finish(x)


def misses(scores: Scores) -> float:
    """What tuning lowers. Sliced Wasserstein alone hardly sees points that fall between thin branches."""
    return 1 - scores.coverage + scores.outliers


def compare(plan: Plan, classes: int, depth: int, iterations: int, seed: int) -> Comparison:
    """Each method tuned for this seed's networks, and also held at scale 2, then scored on fresh noise."""
    mixture, iterations = shapes.leaves(classes, depth), iterations // plan.shortening
    model, weak = trained(mixture, iterations, 64, seed), trained(mixture, iterations // 8, 32, seed)
    labels, tuning_labels = (torch.arange(count) % classes for count in (plan.points, plan.tuning_points))

    def outcome(values: Values, points: Tensor) -> Outcome:
        return Outcome(values, points.numpy(), score(mixture, points, labels))

    def tuned_and_held(method: str) -> tuple[Outcome, Outcome]:
        # Calibrated as a user would, from one run's trace.
        probe = guidance_of("autoguidance" if "weak" in method else "CFG", {})
        gap = sample(model, weak, tuning_labels, 1.5, probe, 0)[1].gap if "FBG" in method else 1.0

        def points(values: Values, labels: Tensor, noise: int) -> Tensor:
            return sample(model, weak, labels, values.get("cfg", 1.0), guidance_of(method, values, gap), noise)[0]

        def cost(values: Values) -> float:
            return misses(score(mixture, points(values, tuning_labels, 100 + seed), tuning_labels))

        best = tune(METHODS[method], cost, plan.trials)
        held = {name: 2.0 if name.endswith("cfg") else knob.start for name, knob in METHODS[method].items()}
        return outcome(best, points(best, labels, 200 + seed)), outcome(held, points(held, labels, 200 + seed))

    truth = outcome({}, mixture.sample(labels, torch.Generator().manual_seed(seed)))
    tuned, held = (dict(zip(METHODS, side, strict=True)) for side in zip(*map(tuned_and_held, METHODS), strict=True))
    return Comparison({TRUE_POINTS: truth} | tuned, held)


def distance_after(plan: Plan, loss: str, iterations: int, seed: int) -> float:
    """A whole training of that length, since the learning rate falls to zero at its end."""
    mixture, labels = shapes.leaves(12, 2), torch.arange(plan.points) % 12
    model = trained(mixture, iterations // plan.shortening, 64, seed, loss)
    return score(mixture, sample(model, model, labels, 1.0, Guidance(), 200 + seed)[0], labels).sliced_wasserstein


def drift(plan: Plan) -> dict[str, tuple[float, float]]:
    """The mean and deviation across, for the Gaussian at (2, 0) with deviation 0.5, under its exact denoiser."""
    mixture, labels = shapes.two_gaussians(), torch.ones(plan.points, dtype=torch.long)
    runs = {"unguided": (1.0, Guidance()), "CFG 2": (2.0, Guidance()), "CFG 4": (4.0, Guidance())}
    gap = sample(mixture, mixture, labels, 1.5, Guidance(), 0)[1].gap
    runs["FBG, up to 4"] = (4.0, Guidance(Portable(base_cfg=1.0, typical_gap=gap)))
    across = {name: sample(mixture, mixture, labels, *run, 0)[0][:, 0] for name, run in runs.items()}
    return {name: (x.mean().item(), x.std().item()) for name, x in across.items()}
