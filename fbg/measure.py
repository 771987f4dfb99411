"""The little that runs on the model's device: in float32, and read back in one transfer."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.linalg import vector_norm

Floats = NDArray[np.float64]


def norm(values: Tensor, weight: Tensor | None) -> Tensor:
    """[B]: each image's length. Weights count as if their mean were 1."""
    if weight is not None:
        weight = weight.expand_as(values)
        mean = weight.mean(tuple(range(1, weight.ndim)), keepdim=True, dtype=torch.float32)
        values = values * (weight / mean.clamp(min=1e-12)).sqrt_()
    # Rows first: one running sum over a whole video loses precision.
    return vector_norm(vector_norm(values, dim=-1, keepdim=True), dim=tuple(range(1, values.ndim)))


def fetch(time: Tensor | float, readings: dict[str, Tensor]) -> tuple[float, dict[str, Floats]]:
    """The time and the readings, on the CPU."""
    parts = list(readings.values())
    if isinstance(time, Tensor):
        parts.append(time.to(parts[0].device).flatten() if parts else time.flatten())
    values = (torch.cat(parts) if len(parts) > 1 else parts[0]).tolist() if parts else []
    batch = len(parts[0]) if readings else 0
    read = {name: np.array(values[at * batch : (at + 1) * batch]) for at, name in enumerate(readings)}
    return values[len(read) * batch] if isinstance(time, Tensor) else float(time), read


def broadcastable(values: list[float], like: Tensor) -> float | Tensor:
    """A float where all images agree, or else [B, 1, ...] on the latent's device."""
    if min(values) == max(values):
        return values[0]
    return torch.tensor(values, dtype=torch.float32, device=like.device).view(-1, *[1] * (like.ndim - 1))
