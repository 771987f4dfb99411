"""Draws traces: the scale and the log-posterior against the step."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from . import canvas
from .measure import Floats
from .plan import Source
from .summary import spans, summarise
from .trace import Trace

_MOST_LINES = 256
_SOURCES = {
    "negative measured": ("#5c8fb5", (Source.NEGATIVE.value, Source.WEAK.value)),
    "negative estimated": ("#66bb6a", (Source.ESTIMATE.value,)),
    "unguided": ("#6b6b6b", (Source.NONE.value,)),
}
Legend = dict[str, Any]


def plot(runs: Sequence[tuple[str, Trace]], summary: bool = True) -> Figure:
    """One or more labelled traces on the same axes, with each one's summary beneath."""
    runs = [(canvas.shorten(label), trace) for label, trace in runs]
    texts = [textwrap.fill(f"{label}: " * bool(label) + summarise(trace), 68) for label, trace in runs if summary]
    heights = [3.3, 1.4, *(0.31 * (text.count("\n") + 1) for text in texts)]
    figure = canvas.new_figure(9, sum(heights) + 1.5)
    scale_axes, posterior_axes, *text_axes = figure.subplots(len(heights), height_ratios=heights)
    posterior_axes.sharex(scale_axes)
    marks: Legend = {}
    entries = []
    for index, (label, trace) in enumerate(runs):
        colour = canvas.COLOURS[index % len(canvas.COLOURS)]
        name = label or f"run {index + 1}"
        if not len(trace.sigmas):  # all that may be known of such a run is its cfg
            entries += [(scale_axes.axhline(stage.cfg, color=colour, linewidth=2.6), name) for stage in trace.stages]
            continue
        lines = _curves(scale_axes, trace.scales, colour if len(runs) > 1 else None)
        marks |= _lead(scale_axes, trace, colour)
        _curves(posterior_axes, trace.log_posteriors, colour if len(runs) > 1 else None)
        entries += [(lines[0][0], name)] if len(runs) > 1 else lines
        marks |= _marks(
            scale_axes, posterior_axes, trace, len(runs) - 1 - index, colour if len(runs) > 1 else canvas.INK
        )
    for index, (axes, text) in enumerate(zip(text_axes, texts, strict=True)):
        colour = canvas.COLOURS[index % len(canvas.COLOURS)] if len(runs) > 1 else canvas.INK
        axes.set_axis_off()
        look = canvas.text_style(text) | {"color": colour, "size": canvas.FONT_SIZE, "va": "top", "in_layout": False}
        axes.annotate(text, (0.03, 1), xycoords=("figure fraction", "axes fraction"), **look)
    _frame(scale_axes, posterior_axes, [trace for _, trace in runs])
    entries += [(handle, name) for name, handle in marks.items()]
    widest = max((len(name) for _, name in entries), default=0)
    if entries:
        canvas.add_legend(figure, entries, columns=max(1, min(5, 72 // (widest + 5))))
    return figure


def _curves(axes: Axes, values: Floats, colour: str | None) -> list[tuple[Any, str]]:
    """A line for each image: in its own colour if they are few, or else faint behind their mean."""
    steps, batch = np.arange(1, len(values) + 1), values.shape[1]
    look: dict[str, Any] = {"linewidth": 2.6, "marker": "o" if len(values) <= 24 else None, "markersize": 5}
    if colour is None and batch <= len(canvas.COLOURS):
        return [
            (axes.plot(steps, values[:, image], color=canvas.COLOURS[image], **look)[0], f"image {image + 1}")
            for image in range(batch)
        ]
    colour = colour or canvas.COLOURS[0]
    axes.plot(steps, values[:, :: -(-batch // _MOST_LINES)], color=colour, linewidth=1, alpha=max(0.2, 3 / (batch + 2)))
    look["linewidth"] = 3.2
    mean = axes.plot(steps, values.mean(axis=1), color=colour, zorder=3, **look)[0]
    return [(mean, f"mean of {batch}")]


def _lead(axes: Axes, trace: Trace, colour: str) -> Legend:
    """A band under the batch's mean curve, as thick as the lead. What lies below it is push."""
    if not trace.leads.any():
        return {}
    steps, scales, leads = np.arange(1, len(trace.scales) + 1), trace.scales.mean(axis=1), trace.leads.mean(axis=1)
    return {"lead": axes.fill_between(steps, scales - leads, scales, color=colour, alpha=0.25, linewidth=0)}


def _marks(scale_axes: Axes, posterior_axes: Axes, trace: Trace, row: int, colour: str) -> Legend:
    edges = np.arange(len(trace.sigmas) + 1) + 0.5
    ceiling = scale_axes.stairs(trace.ceilings, edges, baseline=None, color=canvas.FAINT, linestyle="--", linewidth=2)
    marks: Legend = {"sampler's cfg": ceiling}
    if any(stage.guidance.interval for stage in trace.stages):
        for start, width in _spans(trace.in_interval > 0):
            for axes in (scale_axes, posterior_axes):
                marks["LIG interval"] = axes.axvspan(start, start + width, color=colour, alpha=0.11, linewidth=0)
    place, across = (0.012 + 0.06 * row, 0.05), scale_axes.get_xaxis_transform()
    if colour != canvas.INK:  # says whose strip this is
        scale_axes.plot(
            0.5, place[0] + place[1] / 2, marker=9, markersize=11, color=colour, transform=across, clip_on=False
        )
    for name, (shade, sources) in _SOURCES.items():
        if stretches := _spans(np.isin(trace.negatives, sources)):
            marks[name] = scale_axes.broken_barh(stretches, place, transform=across, color=shade, linewidth=0, zorder=2)
    for stage in trace.stages[1:]:
        for axes in (scale_axes, posterior_axes):
            marks["hand-over"] = axes.axvline(stage.first_step + 0.5, color=colour, linestyle=":", linewidth=2.2)
    return marks


def _spans(flags: Any) -> list[tuple[float, float]]:
    """The start and width of each stretch of flagged steps."""
    return [(first - 0.5, last - first + 1) for first, last in spans(flags)]


def _frame(scale_axes: Axes, posterior_axes: Axes, traces: list[Trace]) -> None:
    canvas.style(scale_axes, ylabel="guidance scale")
    canvas.style(posterior_axes, "step", "log-posterior")
    ceilings = np.concatenate(
        [[1.0], *(trace.ceilings if len(trace.sigmas) else [s.cfg for s in trace.stages] for trace in traces)]
    )
    low, high = ceilings.min(), max(ceilings.max(), 1.5)
    scale_axes.set_ylim(low - (high - low) * (0.08 + 0.075 * len(traces)), high + (high - low) * 0.06)
    scale_axes.set_yticks([tick for tick in scale_axes.get_yticks() if low <= tick <= high])
    scale_axes.set_xlim(0.5, max(1, *(len(trace.sigmas) for trace in traces)) + 0.5)
    scale_axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    scale_axes.tick_params(labelbottom=False)
    posterior_axes.yaxis.set_major_locator(MaxNLocator(4))
    if all(np.isnan(trace.log_posteriors).all() for trace in traces):
        posterior_axes.set_yticks([])
        posterior_axes.text(
            0.5, 0.5, "no feedback, so no posterior", transform=posterior_axes.transAxes,
            ha="center", va="center", color=canvas.FAINT, size=canvas.FONT_SIZE,
        )  # fmt: skip
