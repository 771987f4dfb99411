"""Regresses a network on the exact noisy score."""

from collections.abc import Iterator

import torch
from torch import Generator, Tensor

from ...settings import SettingError, require
from .mixture import NULL, Mixture
from .network import ToyNet

LOSSES = ("plain", "dispersive", "deep supervision")
MOST_ITERATIONS, MOST_WIDTH = 131_072, 512
_BATCH, _NULL_SHARE = 512, 0.15
_DISPERSIVE_WEIGHT, _DEEP_WEIGHT = 0.05, 0.5


def check_size(iterations: int, width: int, prefix: str = "") -> None:
    require(f"{prefix}iterations", iterations, 1 <= iterations <= MOST_ITERATIONS, f"1 to {MOST_ITERATIONS:,}")
    require(f"{prefix}width", width, 4 <= width <= MOST_WIDTH, f"4 to {MOST_WIDTH}")


def train(network: ToyNet, mixture: Mixture, iterations: int, seed: int, loss: str = "plain") -> Iterator[float]:
    """Yields after each iteration, so that progress and cancelling stay with the caller."""
    if loss not in LOSSES:
        raise SettingError(f"loss is {loss!r}. Set it to one of: {', '.join(LOSSES)}.")
    generator = torch.Generator().manual_seed(seed)
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), foreach=True)
    for iteration in range(iterations):
        optimiser.param_groups[0]["lr"] = 8e-3 * min((iteration + 1) / 30, 1 - iteration / iterations)
        value = _loss(network, mixture, generator, loss)
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        yield value.item()


def _loss(network: ToyNet, mixture: Mixture, generator: Generator, loss: str) -> Tensor:
    labels = torch.randint(mixture.classes, (_BATCH,), generator=generator)
    t = (1.6 * torch.randn(_BATCH, 1, generator=generator) - 1.2).sigmoid()  # log sigma is normal
    x = mixture.sample(labels, generator).lerp(torch.randn(_BATCH, 2, generator=generator), t)
    labels[: int(_NULL_SHARE * _BATCH)] = NULL
    exact, (velocity, early) = mixture(x, t[:, 0], labels), network.velocities(x, t[:, 0], labels)

    def score_error(velocity: Tensor) -> Tensor:
        # sigma times the score's error is (1 - t) times the velocity's.
        return ((1 - t) * (velocity - exact)).square().sum(1).mean()

    if loss == "dispersive":
        return score_error(velocity) + _DISPERSIVE_WEIGHT / ((x - t * velocity).var(0).sum() + 1e-6)
    return score_error(velocity) + (_DEEP_WEIGHT * score_error(early) if loss == "deep supervision" else 0)
