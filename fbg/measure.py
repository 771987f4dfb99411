"""The little that runs on the model's device: in float32, and read back in one transfer."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.linalg import vector_norm

Floats = NDArray[np.float64]

# One running sum over more elements than this loses precision, so rows are summed first.
_ONE_SUM = 2**16


def norm(values: Tensor, weight: Tensor | None) -> Tensor:
    """[B, 1, ...]: each image's length. Weights count as if their mean were 1."""
    if weight is not None:
        weight = weight.expand_as(values)
        mean = weight.mean(tuple(range(1, weight.ndim)), keepdim=True, dtype=torch.float32)
        values = values * (weight / mean.clamp(min=1e-12)).sqrt_()
    if values.numel() > _ONE_SUM * values.shape[0]:
        values = vector_norm(values, dim=-1, keepdim=True)
    return vector_norm(values, dim=tuple(range(1, values.ndim)), keepdim=True)


def plus(start: Tensor, direction: Tensor, amount: float | Tensor, factor: float, out: Tensor | None = None) -> Tensor:
    """In one pass. `out` is used where it loses neither precision nor a gradient."""
    out = out if out is not None and out.dtype is torch.float32 and not torch.is_grad_enabled() else None
    if isinstance(amount, float):
        return torch.add(start, direction, alpha=amount * factor, out=out)
    return torch.addcmul(start, direction, amount, value=factor, out=out)


def fetch(time: Tensor | float, readings: dict[str, Tensor]) -> tuple[float, dict[str, Floats]]:
    """The time and the readings, on the CPU."""
    if not readings:
        return time.flatten().tolist()[0] if isinstance(time, Tensor) else float(time), {}
    parts = list(readings.values())
    if isinstance(time, Tensor):
        first = parts[0]
        fits = time.numel() == first.shape[0] and time.device == first.device
        parts.append(time.reshape_as(first) if fits else time.flatten()[0].to(first.device).expand_as(first))
    values = np.array(torch.cat(parts).view(len(parts), -1).tolist())
    read = {name: values[index] for index, name in enumerate(readings)}
    return values.item(-1, 0) if isinstance(time, Tensor) else float(time), read


def broadcastable(values: list[float], like: Tensor) -> float | Tensor:
    """A float where all images agree, or else [B, 1, ...] on the latent's device."""
    if min(values) == max(values):
        return values[0]
    return torch.tensor(values, dtype=torch.float32, device=like.device).view(-1, *[1] * (like.ndim - 1))
