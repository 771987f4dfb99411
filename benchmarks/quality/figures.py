"""The benchmark's plot: distance against following, as a curve over cfg for each method and model."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from fbg import canvas

from .methods import CFG, OURS, RIVALS
from .reading import Runs

_LOOKS: dict[str, dict[str, Any]] = {
    OURS: {"color": canvas.COLOURS[0], "linewidth": 4, "marker": "o", "markersize": 10, "zorder": 4},
    CFG: {"color": canvas.COLOURS[1], "linewidth": 4, "marker": "o", "markersize": 10, "zorder": 3},
    **{
        name: {"color": colour, "linewidth": 1.2, "marker": marker, "markersize": 6}
        for name, marker, colour in zip(RIVALS, "sD^vP<>Xh", (*canvas.COLOURS[2:], *[canvas.FAINT] * 3), strict=True)
    },
}


def save_plot(subjects: list[Runs], path: Path) -> None:
    figure = canvas.new_figure(16, 8)
    for axes, runs in zip(figure.subplots(1, len(subjects), squeeze=False).flat, subjects, strict=True):
        lines = [(_curve(axes, runs, name), name) for name in _LOOKS]
        axes.set_yscale("log")
        axes.yaxis.set(
            major_locator=LogLocator(subs=(1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)), major_formatter=ScalarFormatter(),
            minor_formatter=NullFormatter(),
        )  # fmt: skip
        canvas.style(axes, "prompts followed, % (right is better)", "distance (lower is better)")
        axes.set_title(f"{runs.subject.title()} model", color=canvas.INK, size=canvas.FONT_SIZE)
    canvas.add_legend(figure, lines, 6)
    figure.savefig(path, dpi=80)


def _curve(axes: Axes, runs: Runs, name: str) -> Any:
    """Ours and CFG's are marked with their cfgs."""
    methods = [method for method in runs.curve(name) if method.cfg > 1]
    points = [(100 * runs.figure(each, "follows")[0], runs.figure(each, "distance")[0]) for each in methods]
    for method, point in zip(methods, points, strict=True):
        if name in (OURS, CFG):
            axes.annotate(
                f"{method.cfg:g}", point, (9, -15) if name == OURS else (-14, 9), textcoords="offset points",
                color=_LOOKS[name]["color"], size=canvas.FONT_SIZE - 1, weight="bold", zorder=5,
            )  # fmt: skip
    return axes.plot(*zip(*points, strict=True), **_LOOKS[name])[0]
