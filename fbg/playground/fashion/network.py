"""A U-Net small enough to sweep on a CPU, predicting a flow's velocity."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from .prompts import WIDTH

WEIGHTS = Path(__file__).with_name("weights.safetensors")
SHAPE = (3, 32, 32)
SHIFT = 3.0
_EMBEDDING = 128
_DATA_STD = 0.5


class Conv(nn.Module):
    """A convolution whose weight is a matrix, which Muon can train; viewed, it is channels-last."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        fan_in = inputs * size * size
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.size, self.stride = size, stride

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.view(len(self.bias), self.size, self.size, -1).permute(0, 3, 1, 2)
        return functional.conv2d(x, kernel, self.bias, self.stride, (self.size - 1) // 2)


class Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = Conv(channels, channels), Conv(channels, channels, gain=0.1)
        self.modulation = nn.Linear(_EMBEDDING, 2 * channels)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        gain, bias = self.modulation(embedding)[..., None, None].chunk(2, dim=1)
        return x + self.second(functional.silu(self.first(x) * (1 + gain) + bias))


class FashionNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(WIDTH + 16, 256), nn.SiLU(), nn.Linear(256, _EMBEDDING), nn.SiLU())
        self.layout = nn.Linear(_EMBEDDING, 4 * 4 * 128)
        self.enter, self.leave = Conv(3, 32, 4, 2), Conv(32, 12, gain=0.01)
        self.down = nn.ModuleList([Conv(32, 64, 2, 2), Conv(64, 128, 2, 2)])
        self.up = nn.ModuleList([Conv(128, 64, 1), Conv(64, 32, 1)])
        self.encoder = nn.ModuleList([Block(32), Block(64)])
        self.middle = nn.ModuleList([Block(128), Block(128)])
        self.decoder = nn.ModuleList([Block(64), Block(32)])
        self.finish = Block(32)

    def forward(self, x: Tensor, t: Tensor, words: Tensor) -> Tensor:
        """The velocity `noise - x0` at `x = (1 - t) * x0 + t * noise`."""
        angles = t[:, None] * 1.8 ** torch.arange(8, device=t.device)
        embedding = self.embed(torch.cat([3 * words, angles.sin(), angles.cos()], dim=1))
        t = t.view(-1, 1, 1, 1)
        spread = (t**2 + ((1 - t) * _DATA_STD) ** 2).sqrt()
        residual = self._unet((x / spread).contiguous(memory_format=torch.channels_last), embedding)
        # The first term is exact for Gaussian data, so the network learns only what is left.
        return (t - (1 - t) * _DATA_STD**2) / spread**2 * x + _DATA_STD / spread * residual

    def _unet(self, x: Tensor, embedding: Tensor) -> Tensor:
        x, skips = self.enter(x), []
        for block, down in zip(self.encoder, self.down, strict=True):
            skips.append(block(x, embedding))
            x = down(skips[-1])
        x = x + self.layout(embedding).view(-1, 4, 4, 128).permute(0, 3, 1, 2)
        for block in self.middle:
            x = block(x, embedding)
        for block, up in zip(self.decoder, self.up, strict=True):
            x = block(functional.interpolate(up(x), scale_factor=2) + skips.pop(), embedding)
        return functional.pixel_shuffle(self.leave(self.finish(x, embedding)), 2)


def load_network() -> FashionNet:
    network = FashionNet()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval().requires_grad_(False)
