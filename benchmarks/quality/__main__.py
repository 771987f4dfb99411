"""Tunes every method on one seed, then scores it on five others."""

import argparse
import json
import time
from pathlib import Path

from devtools.environment import ROOT
from fbg.playground.fashion.data import DEBIAN_FOLDER

from ..report import machine, workers
from .judges import train_classifier
from .lab import Plan
from .measure import measure
from .write_up import figures, tables


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py bench", description=__doc__)
    parser.add_argument("--data", type=Path, default=DEBIAN_FOLDER, help="the folder of Fashion-MNIST's four .gz files")
    parser.add_argument("--output", type=Path, default=ROOT / "output" / "bench")
    parser.add_argument(
        "--smoke", action="store_true", help="a few images only: shows that it runs, and measures nothing"
    )
    args, started = parser.parse_args(), time.monotonic()
    if not (args.data / "train-images-idx3-ubyte.gz").is_file():
        parser.error(f"Fashion-MNIST is not in {args.data}. Install Debian's dataset-fashion-mnist, or give --data.")
    args.output.mkdir(parents=True, exist_ok=True)
    plan = Plan(args.data, args.output / "classifier.safetensors")
    if args.smoke:
        plan = plan._replace(reference_images=40, images_per_seed=7, sweep_images=4, trials=1, steps=4)
    print("Training the classifier that reads prompts back", flush=True)
    train_classifier(plan.data, 10 if args.smoke else 2_500, plan.classifier)
    with workers() as pool:
        results = measure(pool, plan, sweeps=not args.smoke)
    (args.output / "results.json").write_text(json.dumps(results), "utf-8")
    text = tables(results) + f"{(time.monotonic() - started) / 60:.0f} minutes on {machine()}\n"
    (args.output / "results.md").write_text(text, "utf-8")
    figures(results, args.output)
    print(f"{text}Saved in {args.output}")


if __name__ == "__main__":
    main()
