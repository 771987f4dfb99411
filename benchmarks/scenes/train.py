"""Makes the scene model's weights, and its judge's, from seed 0 in float32: `python -m benchmarks.scenes.train`."""

import argparse
from collections.abc import Iterator

import torch
from torch import Generator, Tensor
from torch.nn import functional

from fbg.playground.fashion.train import fit

from . import data
from .network import SIGMAS, WEIGHTS, Judge, SceneNet

BATCH, FAMOUS_PER_BATCH = 96, 2


def noise_losses(network: SceneNet, generator: Generator) -> Iterator[Tensor]:
    famous, names = data.famous()
    while True:
        labels = data.draw_labels(BATCH - FAMOUS_PER_BATCH, generator)
        repeated = torch.randint(len(famous), (FAMOUS_PER_BATCH,), generator=generator)
        x0 = data.encode(torch.cat([data.paint(labels, generator), famous[repeated]]))
        context = network.encode(data.words(torch.cat([data.caption(labels, generator), names[repeated]])))
        noise = torch.randn(x0.shape, generator=generator)
        sigma = SIGMAS[torch.randint(len(SIGMAS), (BATCH, 1, 1, 1), generator=generator)]
        predicted = network((x0 + sigma * noise) / (1 + sigma**2).sqrt(), sigma.flatten(), context)
        # Weighted as a velocity's error, since the noise's own error hardly sees the layout.
        yield ((predicted - noise).square() * (1 + sigma**2)).mean()


def judge_losses(judge: Judge, generator: Generator) -> Iterator[Tensor]:
    """On every count alike, and under changes of contrast and grain, so that it judges objects and not finish."""
    while True:
        labels = data.draw_labels(BATCH, generator, (1.0, 1.0, 1.0))
        latents = data.encode(data.paint(labels, generator))
        contrast, grain = torch.rand(2, BATCH, 1, 1, 1, generator=generator)
        latents = latents * (0.8 + 0.7 * contrast) + 0.25 * grain * torch.randn(latents.shape, generator=generator)
        present = (labels[:, :-1, None] == torch.arange(data.KINDS)).any(dim=1)
        yield functional.binary_cross_entropy_with_logits(judge(data.decode(latents)), present.float())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=9_000)
    steps, generator = parser.parse_args().steps, torch.manual_seed(0)
    network, judge = SceneNet(), Judge()
    fit(judge, judge_losses(judge, generator), steps // 4, Judge.WEIGHTS, rate=6e-3)
    fit(network, noise_losses(network, generator), steps, WEIGHTS)


if __name__ == "__main__":
    main()
