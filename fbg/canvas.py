"""Figures that match ComfyUI's dark theme. No pyplot: it crashes in a worker thread on macOS."""

from functools import cache
from typing import Any

import numpy as np
import torch
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

BACKGROUND, PANEL, INK, FAINT = "#202020", "#2b2b2b", "#e8e8e8", "#9a9a9a"
COLOURS = ("#4fc3f7", "#ffb74d", "#81c784", "#f06292", "#ba9cf5", "#fff176", "#4db6ac", "#e57373")
FONT_SIZE = 16
_LONGEST_LABEL = 32
_FAMILIES = ("DejaVu Sans", "Microsoft YaHei", "Malgun Gothic", "PingFang SC", "Hiragino Sans", "Noto Sans CJK JP")


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=100, facecolor=BACKGROUND, layout="constrained")


def style(axes: Axes, xlabel: str = "", ylabel: str = "") -> None:
    axes.set_facecolor(PANEL)
    axes.spines[:].set_visible(False)
    axes.tick_params(colors=INK, labelsize=FONT_SIZE - 1, length=0, which="both")
    axes.grid(color="#404040", linewidth=0.8)
    axes.set_axisbelow(True)
    axes.set_xlabel(xlabel, color=INK, size=FONT_SIZE)
    axes.set_ylabel(ylabel, color=INK, size=FONT_SIZE)


@cache
def text_style() -> dict[str, Any]:
    """For users' text: never read as maths, and with the system's fonts for scripts that DejaVu lacks."""
    installed = set(font_manager.get_font_names())
    return {"color": INK, "parse_math": False, "family": [name for name in _FAMILIES if name in installed]}


def shorten(label: str) -> str:
    label = "".join(filter(str.isprintable, " ".join(label.split())))
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def add_legend(figure: Figure, entries: list[tuple[Any, str]], columns: int) -> None:
    handles = [handle for handle, _ in entries]
    legend = figure.legend(
        handles, ["-"] * len(entries), loc="outside upper center", ncols=columns, frameon=False,
        fontsize=FONT_SIZE - 1, handlelength=1.4, columnspacing=1.2,
    )  # fmt: skip
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **text_style())


def image(figure: Figure) -> torch.Tensor:
    """[1, H, W, 3] in 0..1, as ComfyUI passes pictures."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return torch.from_numpy(np.array(canvas.buffer_rgba()))[None, ..., :3] / 255
