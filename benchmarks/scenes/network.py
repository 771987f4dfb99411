"""A U-Net that predicts noise on Stable Diffusion's schedule, and reads its prompt by cross-attention."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from fbg.playground.fashion.network import Block, Conv

from .data import KINDS, WORDS

WEIGHTS = Path(__file__).with_name("weights.safetensors")
_ALPHAS = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000, dtype=torch.float64) ** 2).cumprod(0)
SIGMAS = ((1 - _ALPHAS) / _ALPHAS).sqrt().float()
_TEXT, _HEAD, _DATA_STD = 64, 32, 0.7


class Attention(nn.Module):
    """From each place of a picture to `context`, or without one to its other places."""

    def __init__(self, channels: int, context: int) -> None:
        super().__init__()
        self.query, self.key_value = nn.Linear(channels, channels), nn.Linear(context, 2 * channels)
        self.out = nn.Linear(channels, channels)

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        places = functional.layer_norm(x.flatten(2).mT, x.shape[1:2])
        parts = self.query(places), *self.key_value(places if context is None else context).chunk(2, dim=2)
        found = functional.scaled_dot_product_attention(*(p.unflatten(2, (-1, _HEAD)).transpose(1, 2) for p in parts))
        return x + self.out(found.transpose(1, 2).flatten(2)).mT.view_as(x)


class SceneNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.word, self.order = nn.Embedding(len(WORDS), _TEXT), nn.Parameter(torch.randn(7, _TEXT))
        self.read = nn.Sequential(nn.Linear(2 * _TEXT, 128), nn.SiLU(), nn.Linear(128, _TEXT), nn.LayerNorm(_TEXT))
        self.time = nn.Sequential(nn.Linear(16, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU())
        self.enter, self.leave = Conv(4, 32), Conv(32, 4, gain=0.01)
        self.down = nn.ModuleList([Conv(32, 64, 2, 2), Conv(64, 96, 2, 2)])
        self.up = nn.ModuleList([Conv(96, 64, 1), Conv(64, 32, 1)])
        self.place = nn.Parameter(0.3 * torch.randn(1, 96, 4, 4))
        self.blocks = nn.ModuleList(Block(channels) for channels in (64, 96, 96, 64, 32))
        self.to_words = nn.ModuleList(Attention(channels, _TEXT) for channels in (96, 96, 64))
        self.to_self = nn.ModuleList(Attention(96, 96) for _ in range(2))

    def encode(self, words: Tensor) -> Tensor:
        """The text encoder. Each word also sees the one before it, so that a shape knows its colour."""
        vectors = self.word(words)
        return self.read(torch.cat([vectors + self.order, vectors.roll(1, dims=1)], dim=2))

    def forward(self, scaled: Tensor, sigma: Tensor, context: Tensor) -> Tensor:
        """The noise, from `(x0 + sigma * noise) / sqrt(1 + sigma^2)`."""
        angles = sigma.log()[:, None] * 0.25 * 1.6 ** torch.arange(8, device=sigma.device)
        time, sigma = self.time(torch.cat([angles.sin(), angles.cos()], dim=1)), sigma.view(-1, 1, 1, 1)
        spread = (sigma**2 + _DATA_STD**2).sqrt()
        unit = (scaled * (1 + sigma**2).sqrt() / spread).contiguous(memory_format=torch.channels_last)
        fine = self.enter(unit)
        middle = self.blocks[0](self.down[0](functional.silu(fine)), time)
        x = self.down[1](middle) + self.place
        for index in range(2):
            x = self.blocks[1 + index](self.to_self[index](self.to_words[index](x, context)), time)
        x = self.blocks[3](
            self.to_words[2](functional.interpolate(self.up[0](x), scale_factor=2) + middle, context), time
        )
        x = self.blocks[4](functional.interpolate(self.up[1](x), scale_factor=2) + fine, time)
        # The first term is exact for Gaussian data, so the network learns only what is left.
        return (sigma * unit + _DATA_STD * self.leave(x)) / spread


class Judge(nn.Sequential):
    """Says which kinds of object a picture holds."""

    WEIGHTS = WEIGHTS.with_name("judge.safetensors")

    def __init__(self) -> None:
        layers = [nn.Conv2d(3, 24, 4, 2, 1), nn.Conv2d(24, 48, 3, 2, 1), nn.Conv2d(48, 64, 3, 1, 1)]
        blocks = [nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU()) for layer in layers]
        super().__init__(*blocks, nn.Conv2d(64, KINDS, 1), nn.AdaptiveMaxPool2d(1), nn.Flatten())

    def follows(self, pictures: Tensor, labels: Tensor) -> Tensor:
        """[B]: whether every object that was asked for is there, in its colour."""
        asked = labels[:, :-1]
        return ((self(pictures) > 0).gather(1, asked.clamp(min=0)) | (asked < 0)).all(dim=1)


def load_network() -> SceneNet:
    network = SceneNet()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval().requires_grad_(False)
