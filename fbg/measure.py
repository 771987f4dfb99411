"""The little that runs on the model's device: in float32, and read back in one transfer."""

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vector_norm

from .posterior import Floats


def norm(difference: Tensor, weight: Tensor | None) -> Tensor:
    """[B]: each image's length. Weights count as if their mean were 1."""
    if weight is not None:
        weight = weight.expand_as(difference)
        mean = weight.mean(tuple(range(1, weight.ndim)), keepdim=True)
        difference = difference * (weight / mean.clamp(min=1e-12)).sqrt_()
    # Rows first: one running sum over a whole video loses precision.
    return vector_norm(vector_norm(difference, dim=-1, keepdim=True), dim=tuple(range(1, difference.ndim)))


def fetch(time: Tensor | float, readings: list[Tensor]) -> tuple[float, Floats]:
    """The time and the readings, laid end to end, on the CPU."""
    if not isinstance(time, Tensor):
        return float(time), np.array(torch.cat(readings).tolist() if readings else [])
    time = time if time.ndim == 1 else time.flatten()
    values = (torch.cat([time.to(readings[0].device), *readings]) if readings else time).tolist()
    return values[0], np.array(values[len(time) :])


def broadcastable(scale: Floats, like: Tensor) -> float | Tensor:
    """A float where all images agree, or else [B, 1, ...] on the latent's device."""
    values = scale.tolist()
    if min(values) == max(values):
        return values[0]
    return torch.tensor(values, dtype=torch.float32, device=like.device).view(-1, *[1] * (like.ndim - 1))
