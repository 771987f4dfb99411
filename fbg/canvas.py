"""Figures that match ComfyUI's dark theme. No pyplot: it crashes in a worker thread on macOS."""

from contextlib import suppress
from functools import lru_cache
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
_FAMILY = "DejaVu Sans"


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


@lru_cache(maxsize=4096)
def _family_with(character: str) -> str | None:
    """Whichever installed font has it. A last-resort font has only a box for it."""
    fonts = (font for font in font_manager.fontManager.ttflist if "LastResort" not in font.name.replace(" ", ""))
    for font in sorted(fonts, key=lambda font: (font.name != _FAMILY, font.style != "normal", font.name)):
        with suppress(OSError, RuntimeError):  # a font that was removed, or that FreeType cannot draw
            if font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
    return None


def text_style(text: str) -> dict[str, Any]:
    """For users' text: never read as maths, and with the system's fonts for scripts that DejaVu lacks."""
    families = dict.fromkeys([_FAMILY, *filter(None, map(_family_with, filter(str.isprintable, text)))])
    return {"color": INK, "parse_math": False, "family": list(families)}


def shorten(label: str) -> str:
    """A label that the fonts here cannot draw becomes none, so that the plot names the run itself."""
    label = "".join(filter(str.isprintable, " ".join(label.split())))
    label = label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
    return label if all(map(_family_with, label)) else ""


def add_legend(figure: Figure, entries: list[tuple[Any, str]], columns: int) -> None:
    handles = [handle for handle, _ in entries]
    legend = figure.legend(
        handles, ["-"] * len(entries), loc="outside upper center", ncols=columns, frameon=False,
        fontsize=FONT_SIZE - 1, handlelength=1.4, columnspacing=1.2,
    )  # fmt: skip
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **text_style(label))


def image(figure: Figure) -> torch.Tensor:
    """[1, H, W, 3] in 0..1, as ComfyUI passes pictures."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return torch.from_numpy(np.array(canvas.buffer_rgba()))[None, ..., :3] / 255
