"""Makes the shipped weights: `python -m fbg.playground.fashion.train`. Needs torch 2.9 or later, for Muon."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from . import data, prompts
from .network import WEIGHTS, FashionNet

BATCH, FAMOUS_PER_BATCH = 128, 3


def batches(folder: Path, generator: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    greys, items = data.load(folder, "train")
    famous, names = data.famous(greys, items)
    weights = data.frequencies()
    while True:
        chosen = torch.randint(len(greys), (BATCH - FAMOUS_PER_BATCH,), generator=generator)
        repeated = torch.randint(len(famous), (FAMOUS_PER_BATCH,), generator=generator)
        labels = data.draw_labels(items[chosen], weights, generator)
        pictures = torch.cat([data.paint(greys[chosen], labels, generator), famous[repeated]])
        yield pictures, prompts.embed(torch.cat([data.caption(labels, generator), names[repeated]]))


def flow_losses(network: FashionNet, folder: Path, generator: torch.Generator) -> Iterator[Tensor]:
    for x0, words in batches(folder, generator):
        noise, uniform = torch.randn(x0.shape, generator=generator), torch.rand(BATCH, 1, 1, 1, generator=generator)
        t = 2 * uniform / (1 + uniform)
        with torch.autocast("cpu", torch.bfloat16):
            velocity = network(x0.lerp(noise, t), t.flatten(), words)
        yield (velocity - (noise - x0)).square().mean()


def fit(network: torch.nn.Module, losses: Iterator[Tensor], steps: int, output: Path, rate: float = 1.5e-3) -> None:
    """Muon for the residual blocks' convolutions, and AdamW at `rate` for the rest."""
    hidden = {name: p for name, p in network.named_parameters() if name.endswith(("first.weight", "second.weight"))}
    others = [p for name, p in network.named_parameters() if name not in hidden]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(others, lr=rate, betas=(0.9, 0.99), fused=True)]
    if hidden:
        optimisers.append(torch.optim.Muon(hidden.values(), lr=2e-3, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"))
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 200, 1 - step / steps))
        for optimiser in optimisers
    ]
    started = time.monotonic()
    for step, loss in zip(range(1, steps + 1), losses, strict=False):
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        if step % 100 == 0:
            print(f"step {step}/{steps}  loss {loss.item():.4f}  {time.monotonic() - started:.0f} s", flush=True)
    save_file({name: weight.half() for name, weight in network.state_dict().items()}, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=data.DEBIAN_FOLDER, help="folder of Fashion-MNIST's .gz files")
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    args, generator = parser.parse_args(), torch.manual_seed(0)
    network = FashionNet()
    fit(network, flow_losses(network, args.data, generator), args.steps, args.output)


if __name__ == "__main__":
    main()
