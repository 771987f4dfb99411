"""A flow transformer on 32 x 32 photographs, whose prompt is a class."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

WEIGHTS = Path(__file__).with_name("weights.safetensors")
JUDGE = WEIGHTS.with_name("judge.safetensors")
SHAPE, CLASSES = (3, 32, 32), 10
EMPTY = CLASSES
_WIDTH, _HEADS, _DATA_STD = 128, 2, 0.5


class PerToken(nn.Linear):
    """Run as a 1 x 1 convolution, which halves this network's time on an AMD CPU."""

    def forward(self, tokens: Tensor) -> Tensor:
        return functional.conv2d(tokens.mT[:, :, None], self.weight[..., None, None], self.bias)[:, :, 0].mT


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.out = PerToken(_WIDTH, 3 * _WIDTH), PerToken(_WIDTH, _WIDTH)
        self.wide, self.narrow = PerToken(_WIDTH, 3 * _WIDTH), PerToken(3 * _WIDTH, _WIDTH)
        self.modulation = nn.Linear(_WIDTH, 4 * _WIDTH)
        for layer in (self.out, self.narrow, self.modulation):
            nn.init.zeros_(layer.weight)

    def forward(self, x: Tensor, words: Tensor) -> Tensor:
        gain, bias, wide_gain, wide_bias = self.modulation(words)[:, None].chunk(4, dim=2)
        parts = self.qkv(_modulated(x, gain, bias)).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2))
        return x + self.narrow(functional.silu(self.wide(_modulated(x, wide_gain, wide_bias))))


class PhotoNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.enter, self.leave = nn.Conv2d(3, _WIDTH, 8, 4, 2), nn.ConvTranspose2d(_WIDTH, 3, 8, 4, 2)
        self.place, self.label = nn.Parameter(0.3 * torch.randn(64, _WIDTH)), nn.Embedding(EMPTY + 1, _WIDTH)
        self.time = nn.Sequential(nn.Linear(16, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(5))
        nn.init.zeros_(self.leave.weight)

    def forward(self, x: Tensor, t: Tensor, labels: Tensor) -> Tensor:
        """The velocity `noise - x0` at `x = (1 - t) * x0 + t * noise`."""
        angles = t[:, None] * 1.8 ** torch.arange(8, device=t.device)
        words = functional.silu(self.time(torch.cat([angles.sin(), angles.cos()], 1)) + self.label(labels))
        t = t.view(-1, 1, 1, 1)
        spread = (t**2 + ((1 - t) * _DATA_STD) ** 2).sqrt()
        tokens = self.enter(x / spread).flatten(2).mT.contiguous()
        tokens = tokens + self.place.to(tokens.dtype)
        for block in self.blocks:
            tokens = block(tokens, words)
        rest = self.leave(tokens.mT.unflatten(2, (8, 8))).float()
        # The first term is exact for Gaussian data, so the network learns only what is left.
        return (t - (1 - t) * _DATA_STD**2) / spread**2 * x + _DATA_STD / spread * rest


def load_network() -> PhotoNet:
    network = PhotoNet()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval().requires_grad_(False)


def _modulated(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return torch.addcmul(bias, functional.layer_norm(x, (_WIDTH,)), 1 + gain)
