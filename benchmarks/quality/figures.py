"""The benchmark's figures."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fbg import canvas

from .measure import Result
from .methods import OURS, RIVALS
from .subjects import SUBJECTS
from .tables import error, pick

_MARKERS = dict(zip(RIVALS, "osD^vP<>X", strict=True))


def save_figures(results: list[Result], folder: Path) -> None:
    _trade_off(results).savefig(folder / "trade-off.png", dpi=80)
    _curves(results).savefig(folder / "scale-by-difficulty.png", dpi=80)


def _trade_off(results: list[Result]) -> Figure:
    figure = canvas.new_figure(13, 6.5)
    legend: dict[str, Any] = {}
    for axes, subject in zip(figure.subplots(1, 2), SUBJECTS, strict=True):
        ours = pick(results, "main", subject)[0].scores
        for row in pick(results, "main", subject) + pick(results, "ceilings", subject):
            name, scores, is_ceiling = row.method.name, row.scores, row.table == "ceilings"
            colour = canvas.COLOURS[0 if name == OURS else 2 if is_ceiling else 1]
            is_hollow = not is_ceiling and row.method.values["cfg"] > 4
            line = axes.errorbar(
                scores["distance"][0], 100 * scores["hard"][0], 100 * error(scores["hard"], ours["hard"]),
                error(scores["distance"], ours["distance"]), marker=_MARKERS.get(name, "*" if name == OURS else "h"),
                markersize=20 if name == OURS else 10, color=colour, markerfacecolor="none" if is_hollow else colour,
                elinewidth=0.7, linestyle="none",
            )[0]  # fmt: skip
            legend.setdefault("tuned " * is_ceiling + name, line)
        canvas.style(axes, "distance (lower is better)", "hard prompts followed, %")
        axes.set_title(f"{subject} model (hollow: cfg 8)", color=canvas.INK, size=canvas.FONT_SIZE)
    canvas.add_legend(figure, [(line, name) for name, line in legend.items()], 4)
    return figure


def _curves(results: list[Result]) -> Figure:
    figure = canvas.new_figure(13, 4.6)
    for axes, subject in zip(figure.subplots(1, 2), SUBJECTS, strict=True):
        ours = [row for row in pick(results, "main", subject) if row.method.name == OURS][-1]
        lines = [
            (axes.plot(range(1, len(curve) + 1), curve, color=colour, lw=2.5)[0], f"{group} prompts")
            for (group, curve), colour in zip(ours.scores["curves"].items(), canvas.COLOURS, strict=False)
        ]
        axes.locator_params("x", integer=True)
        canvas.style(axes, "step", "mean scale")
        axes.set_title(f"{subject} model, cfg {ours.method.values['cfg']:g}", color=canvas.INK, size=canvas.FONT_SIZE)
    canvas.add_legend(figure, lines, 3)
    return figure
