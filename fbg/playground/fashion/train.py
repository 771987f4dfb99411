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


def train(network: FashionNet, folder: Path, steps: int, generator: torch.Generator) -> Iterator[float]:
    """Flow matching; yields each step's loss."""
    hidden = {name: p for name, p in network.named_parameters() if name.endswith(("first.weight", "second.weight"))}
    others = [p for name, p in network.named_parameters() if name not in hidden]
    optimisers = [
        torch.optim.Muon(hidden.values(), lr=2e-3, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=1.5e-3, betas=(0.9, 0.99), fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 200, 1 - step / steps))
        for optimiser in optimisers
    ]
    for _, (x0, words) in zip(range(steps), batches(folder, generator), strict=False):
        noise, uniform = torch.randn(x0.shape, generator=generator), torch.rand(BATCH, 1, 1, 1, generator=generator)
        t = 2 * uniform / (1 + uniform)
        with torch.autocast("cpu", torch.bfloat16):
            velocity = network(x0.lerp(noise, t), t.flatten(), words)
        loss = (velocity - (noise - x0)).square().mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        yield loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=data.DEBIAN_FOLDER, help="folder of Fashion-MNIST's .gz files")
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    generator, started = torch.manual_seed(0), time.monotonic()
    network = FashionNet()
    for step, loss in enumerate(train(network, args.data, args.steps, generator), 1):
        if step % 100 == 0:
            print(f"step {step}/{args.steps}  loss {loss:.4f}  {time.monotonic() - started:.0f} s", flush=True)
    save_file({name: weight.half() for name, weight in network.state_dict().items()}, args.output)


if __name__ == "__main__":
    main()
