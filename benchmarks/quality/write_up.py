"""The benchmark's tables and figures."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from fbg import canvas

from ..report import settings_text, table
from .lab import GROUPS
from .measure import RIVALS, Results
from .methods import DEFAULTS, PURE

Rows = list[dict[str, Any]]


def tables(results: Results) -> str:
    def line(row: dict[str, Any]) -> list[str]:
        plain = "" if math.isnan(row["plain_distance"]) else f"{row['plain_distance']:.0f}"
        sampled = [f"{'ancestral' if row['ancestral'] else 'Euler'}, {row['steps']}", f"{row['passes']:.1f}"]
        return [
            row["method"], *(sampled if row["steps"] else ["", ""]),
            f"{row['distance']:.1f} ± {row['error']:.1f}", f"{row['precision']:.2f}", f"{row['recall']:.2f}",
            f"{row['follows']:.1%}", plain, settings_text(row["values"]),
        ]  # fmt: skip

    def cell(row: dict[str, Any]) -> str:
        score = (
            f"{row['pixel_error']:.1f}"
            if row["group"] == "memorised"
            else f"{row['distance']:.0f}, {row['follows']:.0%}"
        )
        return f"{score} (scale {row['mean_scale']:.1f})"

    header = ["Method", "Sampler, steps", "Passes", "Distance", "Precision", "Recall", "Follows", "No grain", "Tuned"]
    by_method = [
        results["difficulty"][at : at + len(GROUPS)] for at in range(0, len(results["difficulty"]), len(GROUPS))
    ]
    return table(header, map(line, results["table"])) + table(
        ["Method", "cfg", *GROUPS],
        ([rows[0]["method"], rows[0]["values"].get("cfg", 4), *map(cell, rows)] for rows in by_method),
    )


def figures(results: Results, folder: Path) -> None:
    _curves(results["passes"], "passes", "distance", "model passes per image", "distance (lower is better)").savefig(
        folder / "quality-against-passes.png"
    )
    _curves(results["trade-off"], "recall", "precision", "recall", "precision", "cfg").savefig(
        folder / "precision-recall.png"
    )
    _timing(results["timing"]).savefig(folder / "timing-sweep.png")
    _difficulty(results["difficulty"]).savefig(folder / "scale-by-difficulty.png")


def _of(rows: Rows, method: str) -> Rows:
    return [row for row in rows if row["method"] == method]


def _curves(rows: Rows, x: str, y: str, xlabel: str, ylabel: str, marked_with: str | None = None) -> Any:
    figure, legend = canvas.new_figure(8, 5.5), []
    axes = figure.subplots()
    for method, colour, lift in zip(RIVALS, np.take(canvas.COLOURS, [1, 2, 0]), (8, -17, 8), strict=True):
        points = _of(rows, method)
        legend.append(
            (axes.plot([p[x] for p in points], [p[y] for p in points], "o-", color=colour, lw=2.5)[0], method)
        )
        for point in (points[0], points[-1]):
            text = f"cfg {point['values'][marked_with]:.1f}" if marked_with else f"{point['steps']} steps"
            axes.annotate(
                text, (point[x], point[y]), (0, lift), textcoords="offset points", color=colour, size=12, ha="center"
            )
    axes.margins(0.1)
    canvas.style(axes, xlabel, ylabel)
    canvas.add_legend(figure, legend, 3)
    return figure


def _timing(rows: Rows) -> Any:
    figure, distances = canvas.new_figure(11, 4.6), [row["distance"] for row in rows]
    sweeps = [("published FBG, pure", "t0", "t1"), (PURE, "ramp_percent", "end_percent")]
    for axes, (method, x, y) in zip(figure.subplots(1, 2), sweeps, strict=True):
        xs, ys = (sorted({row["values"][name] for row in _of(rows, method)}) for name in (x, y))
        grid = np.reshape([row["distance"] for row in _of(rows, method)], (len(xs), len(ys))).T
        axes.imshow(
            grid,
            origin="lower",
            cmap="Blues_r",
            vmin=2 * min(distances) - max(distances),
            vmax=max(distances),
            aspect="auto",
        )
        for (down, across), distance in np.ndenumerate(grid):
            axes.text(across, down, f"{distance:.1f}", ha="center", va="center", size=canvas.FONT_SIZE)
        axes.set_xticks(range(len(xs)), map(str, xs))
        axes.set_yticks(range(len(ys)), map(str, ys))
        canvas.style(axes, x, y)
        axes.grid(False)
        axes.set_title(f"{method}: distance", color=canvas.INK, size=canvas.FONT_SIZE)
    return figure


def _difficulty(rows: Rows) -> Any:
    figure, rows = canvas.new_figure(11, 4.6), _of(rows, DEFAULTS)
    over_steps, overall = figure.subplots(1, 2)
    lines = [
        (over_steps.plot(range(1, len(row["curve"]) + 1), row["curve"], color=colour, lw=2.5)[0], row["group"])
        for row, colour in zip(rows, canvas.COLOURS, strict=False)
    ]
    over_steps.locator_params("x", integer=True)
    overall.bar(GROUPS, [row["mean_scale"] - 1 for row in rows], bottom=1, color=canvas.COLOURS)
    canvas.style(over_steps, "step", "guidance scale")
    canvas.style(overall, "prompt", "mean scale")
    canvas.add_legend(figure, lines, 4)
    return figure
