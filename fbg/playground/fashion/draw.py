"""Draws with the demo model, without ComfyUI."""

import torch
from torch import Generator, Tensor

from ... import Guidance, Guide, NoiseLevels, Trace
from ...guide import Denoiser
from ..samplers import euler, flow_ancestral, flow_times
from .network import SHAPE, SHIFT, FashionNet

_LEVELS = NoiseLevels.flow(SHIFT)


def denoiser(network: FashionNet, words: Tensor) -> Denoiser:
    return lambda x, t: x - t * network(x, torch.full((len(x),), t), words)


@torch.inference_mode()
def draw(
    network: FashionNet, words: Tensor, cfg: float, guidance: Guidance, generator: Generator,
    steps: int = 20, ancestral: bool = False,
) -> tuple[Tensor, Trace]:  # fmt: skip
    """A picture in -1..1 for each row of `words`."""
    times, x = flow_times(steps, SHIFT), torch.randn(len(words), *SHAPE, generator=generator)
    guide = Guide(denoiser(network, words), denoiser(network, torch.zeros_like(words)), times, _LEVELS, cfg, guidance)
    *_, x = flow_ancestral(guide, x, times, generator) if ancestral else euler(guide, x, times)
    return x.clamp(-1, 1), guide.finish(x)
