"""Between a latent on the device and one number for each image on the CPU. Sums are in float32."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.linalg import vector_norm

Floats = NDArray[np.float64]

# One running sum over more elements than this loses precision, so rows are summed first.
_ONE_SUM = 2**16


@dataclass(frozen=True)
class Streams:
    """The lengths of the parts, such as video and audio, that are packed along a latent's last axis, if any are."""

    lengths: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.lengths) or 1

    def rms(self, latents: list[Tensor], weight: Tensor | None) -> Floats:
        """[latents, images, streams], read from the device in one transfer."""
        weights = [None] * len(self) if weight is None else self._split(weight.expand_as(latents[0]))
        parts = [
            _rms(part, part_weight)
            for latent in latents
            for part, part_weight in zip(self._split(latent.detach().float()), weights, strict=True)
        ]
        return np.array(torch.stack(parts).tolist()).reshape(len(latents), len(self), -1).swapaxes(1, 2)

    def spread(self, values: Floats, like: Tensor) -> float | Tensor:
        """[images, streams], ready to multiply a latent by: a float where they all agree."""
        if values.min() == values.max():
            return values.item(0)
        columns = torch.tensor(values, dtype=torch.float32, device=like.device)
        columns = columns.view(len(values), *[1] * (like.ndim - 2), -1)
        if values.shape[1] == 1 or not self._fit(like):
            return columns[..., :1]
        lengths = torch.tensor(self.lengths, device=like.device)
        return columns.repeat_interleave(lengths, dim=-1, output_size=like.shape[-1])

    def _fit(self, latent: Tensor) -> bool:
        return sum(self.lengths) == latent.shape[-1]

    def _split(self, latent: Tensor) -> list[Tensor]:
        return list(latent.split(list(self.lengths), dim=-1)) if self._fit(latent) else [latent] * len(self)


def pooled(values: Floats) -> Floats:
    """Each image gets the mean of those images whose value is known."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.broadcast_to(values.sum(axis=0, where=known) / known.sum(axis=0), values.shape)


def _rms(values: Tensor, weight: Tensor | None) -> Tensor:
    axes, elements = tuple(range(1, values.ndim)), values.numel() // len(values)
    if weight is not None:
        values = values * (weight / weight.mean(axes, keepdim=True, dtype=torch.float32).clamp(min=1e-12)).sqrt_()
    if elements > _ONE_SUM:
        values = vector_norm(values, dim=-1, keepdim=True)
    return vector_norm(values, dim=axes) * elements**-0.5
