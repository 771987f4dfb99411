"""Draws a prompt with the demo model, and saves the picture and its plot. ComfyUI is not needed."""

import argparse
import itertools
from pathlib import Path

import torch
from PIL import Image

from . import Automatic, Guidance
from .playground.fashion import prompts
from .playground.fashion.draw import draw
from .playground.fashion.network import load_network
from .plot import plot
from .settings import require
from .summary import summarise


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fbg", description=__doc__)
    parser.add_argument("prompt", nargs="+", help="such as: red sneaker on blue")
    parser.add_argument("--cfg", type=float, default=4.0, help="the ceiling (default 4)")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path(), help="a folder (default: this one)")
    args = parser.parse_args()
    text = " ".join(args.prompt)
    try:
        require("--steps", args.steps, 1 <= args.steps <= 10_000, "1 to 10,000")
        require("--seed", args.seed, 0 <= args.seed < 2**64, "a number from 0 to 2^64 - 1")
        words, generator = prompts.encode(text), torch.manual_seed(args.seed)
        args.output.mkdir(parents=True, exist_ok=True)
        pictures, trace = draw(load_network(), words, args.cfg, Guidance(Automatic()), generator, args.steps)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    names = (
        [args.output / f"fbg_{number:05}{ending}.png" for ending in ("", "_plot")] for number in itertools.count(1)
    )
    picture_path, plot_path = next(pair for pair in names if not any(path.exists() for path in pair))
    pixels = (pictures[0].movedim(0, -1) * 127.5 + 128).byte().numpy()
    Image.fromarray(pixels).resize((256, 256), Image.Resampling.NEAREST).save(picture_path)
    plot([(text, trace)]).savefig(plot_path)
    print(f"{summarise(trace)}\nSaved {picture_path} and {plot_path}")


if __name__ == "__main__":
    main()
