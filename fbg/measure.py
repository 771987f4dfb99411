"""The little that runs on the model's device: in float32, and read back in one transfer."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from .posterior import Floats


def mean_square(positive: Tensor, negative: Tensor, weight: Tensor | None) -> Tensor:
    """[B]: each image's weighted mean of (positive - negative)^2."""
    squares = mse_loss(positive, negative, reduction="none")
    if weight is None:
        return squares.flatten(1).mean(1)
    total = weight.expand_as(squares).flatten(1).sum(1)
    return squares.mul_(weight).flatten(1).sum(1) / total.clamp(min=1e-12)


def fetch(time: Tensor | float, readings: list[Tensor]) -> tuple[float, Floats]:
    """The time and the readings, laid end to end, on the CPU."""
    if not isinstance(time, Tensor):
        return float(time), np.array(torch.cat(readings).tolist() if readings else [])
    time = time.flatten()
    values = (torch.cat([time.to(readings[0].device), *readings]) if readings else time).tolist()
    return values[0], np.array(values[len(time) :])


def broadcastable(scale: Floats, like: Tensor) -> float | Tensor:
    """A float where all images agree, or else [B, 1, ...] on the latent's device."""
    values = scale.tolist()
    if min(values) == max(values):
        return values[0]
    return torch.tensor(values, dtype=torch.float32, device=like.device).view(-1, *[1] * (like.ndim - 1))
