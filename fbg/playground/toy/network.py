"""One small flow network for all classes, with a null class."""

import torch
from torch import Tensor, nn

from .mixture import NULL

# Spends more of the steps at the low noise where thin branches form.
SHIFT = 0.5


class ToyNet(nn.Module):
    def __init__(self, classes: int, width: int, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.label, self.enter = nn.Embedding(classes + 1, width), nn.Linear(4, width)
            self.blocks = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(4))
            self.leave, self.early_exit = nn.Linear(width, 2), nn.Linear(width, 2)

    def forward(self, x: Tensor, t: Tensor, labels: Tensor) -> Tensor:
        return self.velocities(x, t, labels)[0]

    def velocities(self, x: Tensor, t: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """From the last block, and from the middle one for deep supervision."""
        t = t[:, None]
        variance = t**2 + (1 - t) ** 2
        features = torch.cat([2 * x / variance.sqrt(), 2 * t - 1, (t + 0.005).log() / 2 + 1], dim=1)
        states = [self.enter(features) + 0.5 * self.label(labels - NULL)]
        for block in self.blocks:
            gate, value = block(states[-1]).chunk(2, dim=1)
            states.append(states[-1] + gate.tanh() * value)
        gaussian = (2 * t - 1) / variance * x  # exact for data of unit variance
        return gaussian + self.leave(states[-1]), gaussian + self.early_exit(states[2])
