"""Plain sampling loops around a `Guide`. Each yields `x` after every step."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Generator, Tensor

from ..guide import Guide


def flow_times(steps: int, shift: float) -> list[float]:
    """ComfyUI's 'simple' schedule."""
    return [shift * t / (1 + (shift - 1) * t) for t in (1 - step / steps for step in range(steps + 1))]


def euler(guide: Guide, x: Tensor, sigmas: Sequence[float]) -> Iterator[Tensor]:
    """The probability-flow ODE, for either kind of model."""
    for sigma, next_sigma in pairwise(sigmas):
        x = x.lerp(guide(x, sigma), 1 - next_sigma / sigma)
        yield x


def flow_ancestral(guide: Guide, x: Tensor, times: Sequence[float], generator: Generator) -> Iterator[Tensor]:
    """ComfyUI's euler_ancestral for flow models."""
    for t, next_t in pairwise(times):
        down = next_t**2 / t
        x = x.lerp(guide(x, t), 1 - down / t)
        if next_t > 0:
            kept = (1 - next_t) / (1 - down)
            x = kept * x + (next_t**2 - (kept * down) ** 2) ** 0.5 * torch.randn(x.shape, generator=generator)
        yield x
