"""Tunes every method on three Leaves-style distributions, and scores it with three fresh seeds."""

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

from ..report import each, machine, settings_text, table, workers, write_sections
from ..tuning import Values
from .trials import (
    FOR_ALL_SETTINGS,
    FOR_EACH_SETTING,
    SETTINGS,
    TRUE_POINTS,
    TUNING_SEED,
    UNGUIDED,
    Outcome,
    Plan,
    errors,
    outcome,
    trained,
    tuned,
)

Setting = tuple[int, int, int]
METHODS = (TRUE_POINTS, *FOR_EACH_SETTING, *FOR_ALL_SETTINGS)
DRAWN = (UNGUIDED, "CFG", "autoguidance", "FBG, weak model")


def scores_table(outcomes: dict[tuple[str, Setting], list[Outcome]], values: dict[tuple[str, Setting], Values]) -> str:
    def cell(method: str, setting: Setting) -> str:
        by_seed = [100 * errors(each.scores) for each in outcomes[method, setting]]
        return f"{np.mean(by_seed):.1f} ± {np.std(by_seed, ddof=1):.1f}"

    def settings(method: str) -> str:
        return "; ".join(
            settings_text(values[method, each]) for each in SETTINGS[: 1 if method in FOR_ALL_SETTINGS else None]
        )

    return table(
        ["Errors ↓", *(f"{classes}/{depth}" for classes, depth, _ in SETTINGS), "Tuned to"],
        ([method, *(cell(method, each) for each in SETTINGS), settings(method).strip("; ")] for method in METHODS),
    )


def samples_figure(outcomes: dict[tuple[str, Setting], list[Outcome]]) -> Figure:
    figure = canvas.new_figure(4.4 * len(DRAWN), 4.9 * len(SETTINGS))
    for axes, (setting, method) in zip(
        figure.subplots(len(SETTINGS), len(DRAWN)).flat, product(SETTINGS, DRAWN), strict=True
    ):
        (classes, depth, _), (points, scores) = setting, outcomes[method, setting][0]
        scatter(axes, shapes.leaves(classes, depth), torch.from_numpy(points), torch.arange(len(points)) % classes)
        parts = f"missing {1 - scores.coverage:.0%}, off {scores.outliers:.0%}, wrong class {scores.wrong_class:.0%}"
        axes.set_title(f"{classes}/{depth}  {method}\n{parts}", color=canvas.INK, size=canvas.FONT_SIZE - 1)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py study", description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "images", help="the figure's folder")
    parser.add_argument("--smoke", action="store_true", help="hardly trained: shows that it runs, and measures nothing")
    args, started = parser.parse_args(), time.monotonic()
    args.output.mkdir(parents=True, exist_ok=True)
    plan = Plan((1, 2), 1_920, 0, 2, 512) if args.smoke else Plan()
    with workers() as pool:
        wanted = list(product(SETTINGS, (TUNING_SEED, *plan.seeds)))
        pairs = dict(zip(wanted, each(pool, "Training", trained, [(plan, *one) for one in wanted]), strict=True))
        searches: list[tuple[str, tuple[Setting, ...]]] = [(method, SETTINGS) for method in FOR_ALL_SETTINGS]
        searches += [(method, (setting,)) for method, setting in product(FOR_EACH_SETTING, SETTINGS)]
        found = each(
            pool, "Tuning", tuned, [(plan, [pairs[s, TUNING_SEED] for s in on], method) for method, on in searches]
        )
        values = {(method, setting): best for (method, on), best in zip(searches, found, strict=True) for setting in on}
        values |= {(TRUE_POINTS, setting): {} for setting in SETTINGS}
        runs = [(plan, pairs[s, seed], m, values[m, s], plan.points, seed) for m, s in values for seed in plan.seeds]
        scored = iter(each(pool, "Fresh seeds", outcome, runs))
    outcomes = {key: [next(scored) for _ in plan.seeds] for key in values}
    text = scores_table(outcomes, values)
    samples_figure(outcomes).savefig(args.output / "study.png", dpi=80, bbox_inches="tight")
    if not args.smoke:
        write_sections({"study": text})
    print(f"{text}{(time.monotonic() - started) / 60:.1f} minutes on {machine()}")


if __name__ == "__main__":
    main()
