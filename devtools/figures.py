"""Draws docs/images/knob-*.png: one prompt and seed on the demo model, with each knob at three values."""

import argparse
from typing import Any

import torch

from fbg import Guidance, Portable
from fbg.playground.fashion import prompts
from fbg.playground.fashion.draw import draw
from fbg.playground.fashion.network import load_network
from fbg.plot import plot

from .environment import ROOT

# Each knob's values, and any other setting without which it shows nothing.
KNOBS: dict[str, tuple[tuple[Any, ...], dict[str, float]]] = {
    "cfg": ((2.5, 5, 8), {}),
    "strength": ((0.4, 1, 2.5), {}),
    "base_cfg": ((1, 1.5, 2.5), {}),
    "ramp_percent": ((0.12, 0.25, 0.5), {}),
    "pi": ((0.5, 0.85, 0.999), {"strength": 2}),
    "typical_gap": ((0.008, 0.016, 0.06), {}),
    "skip_below": ((1, 1.3, 2), {"base_cfg": 1}),
    "end_percent": ((1, 0.7, 0.5), {}),
    "share_across_batch": ((False, True), {}),
}


def main() -> None:
    argparse.ArgumentParser(prog="dev.py figures", description=__doc__).parse_args()
    network, words = load_network(), prompts.encode("yellow bag on red")
    for knob, (values, others) in KNOBS.items():
        runs, batch = [], 4 if knob == "share_across_batch" else 1
        for value in values:
            settings: dict[str, Any] = {"cfg": 5.0, **others, knob: value}
            cfg, generator = settings.pop("cfg"), torch.manual_seed(0)
            _, trace = draw(network, words.expand(batch, -1), cfg, Guidance(Portable(**settings)), generator)
            runs.append((f"{knob} {value}", trace))
        plot(runs, summary=False).savefig(ROOT / "docs" / "images" / f"knob-{knob}.png", dpi=60)


if __name__ == "__main__":
    main()
