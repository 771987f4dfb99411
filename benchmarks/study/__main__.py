"""Every method on three Leaves-style distributions, the drift on two Gaussians, and three training losses."""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from devtools.environment import ROOT
from fbg import canvas
from fbg.playground.toy import shapes
from fbg.playground.toy.plot import scatter
from fbg.playground.toy.training import LOSSES

from ..report import each, machine, table, workers
from .trials import METHODS, SETTINGS, Outcome, Plan, compare, distance_after, drift, misses

ITERATIONS = (64, 128, 256, 512, 1024, 2048)
NAMES = [f"{classes}/{depth}" for classes, depth, _ in SETTINGS]
BySeed = list[dict[str, Outcome]]


def scores_table(by_seed: BySeed, name: str) -> str:
    def line(method: str) -> list[str]:
        outcomes = [seed[method] for seed in by_seed]
        values = np.array([(misses(outcome.scores), *outcome.scores) for outcome in outcomes])
        cfgs = ", ".join(f"{outcome.values['cfg']:g}" for outcome in outcomes if outcome.values)
        return [
            method,
            *(f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(values.mean(0), values.std(0, ddof=1), strict=True)),
            cfgs,
        ]

    header = [name, "Misses", "Sliced Wasserstein", "Class accuracy", "Coverage", "Outliers", "Tuned cfg"]
    return table(header, map(line, by_seed[0]))


def held_table(by_setting: list[BySeed]) -> str:
    def cell(by_seed: BySeed, method: str) -> str:
        _, accuracy, coverage, outliers = np.mean([seed[method].scores for seed in by_seed], axis=0)
        return f"{accuracy:.2f}, {coverage:.2f}, {outliers:.2f}"

    return table(["At scale 2", *NAMES], ([method, *(cell(each, method) for each in by_setting)] for method in METHODS))


def samples_figure(by_setting: list[BySeed]) -> Figure:
    figure = canvas.new_figure(2.6 * len(METHODS), 2.75 * len(SETTINGS))
    for row, (classes, depth, _), by_seed in zip(
        figure.subplots(len(SETTINGS), len(METHODS)), SETTINGS, by_setting, strict=True
    ):
        for axes, method in zip(row, METHODS, strict=True):
            points = torch.from_numpy(by_seed[0][method].points[:4800])
            scatter(axes, shapes.leaves(classes, depth), points, torch.arange(len(points)) % classes).set_sizes([0.8])
            axes.set_title(f"{classes}/{depth}  {method}", color=canvas.INK, size=canvas.FONT_SIZE - 2)
    return figure


def losses_figure(distances: np.ndarray) -> Figure:
    """`distances` is [loss, iterations, seed]."""
    figure, legend = canvas.new_figure(8, 5), []
    axes = figure.subplots()
    for loss, runs, colour in zip(LOSSES, distances, canvas.COLOURS, strict=False):
        legend.append((axes.plot(ITERATIONS, runs.mean(1), "o-", color=colour, lw=2.5)[0], loss))
        axes.fill_between(ITERATIONS, runs.min(1), runs.max(1), color=colour, alpha=0.15, linewidth=0)
    axes.set_xscale("log", base=2)
    axes.set_xticks(ITERATIONS, map(str, ITERATIONS))
    axes.set_ylim(bottom=0)
    canvas.style(axes, "training iterations", "sliced Wasserstein distance")
    canvas.add_legend(figure, legend, 3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py study", description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "output" / "study")
    parser.add_argument(
        "--smoke", action="store_true", help="a few points only: shows that it runs, and measures nothing"
    )
    args, started = parser.parse_args(), time.monotonic()
    args.output.mkdir(parents=True, exist_ok=True)
    plan = Plan(2, 48, 24, 1, 256) if args.smoke else Plan()
    seeds = range(plan.seeds)
    with workers() as pool:
        outcomes = each(
            pool, "Methods", compare, [(plan, *setting, seed) for setting, seed in product(SETTINGS, seeds)]
        )
        distances = each(pool, "Losses", distance_after, list(product([plan], LOSSES, ITERATIONS, seeds)))
    tuned, held = (
        [list(side[at : at + plan.seeds]) for at in range(0, len(side), plan.seeds)]
        for side in zip(*outcomes, strict=True)
    )
    text = "".join(map(scores_table, tuned, NAMES)) + held_table(held)
    text += table(
        ["Two Gaussians", "Mean", "Deviation"],
        ([name, f"{mean:.2f}", f"{std:.2f}"] for name, (mean, std) in drift(plan).items()),
    )
    samples_figure(held).savefig(args.output / "study.png")
    losses_figure(np.reshape(distances, (len(LOSSES), len(ITERATIONS), -1))).savefig(args.output / "losses.png")
    text += f"{(time.monotonic() - started) / 60:.0f} minutes on {machine()}\n"
    (args.output / "results.md").write_text(text, "utf-8")
    print(f"{text}Saved in {args.output}")


if __name__ == "__main__":
    main()
