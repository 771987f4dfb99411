"""Draws points over the true density."""

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from torch import Tensor

from ... import canvas
from ...measure import Floats
from .metrics import Scores
from .mixture import NULL, Mixture

_GRID = 260


def scatter(
    axes: Axes, mixture: Mixture, points: Tensor, labels: Tensor, scales: Floats | None = None
) -> PathCollection:
    """Coloured by class, or by each point's mean scale where that is given. Far points are drawn at the edge."""
    centres = mixture.means.flatten(0, 1)
    middle = (centres.amin(0) + centres.amax(0)) / 2
    reach = (centres - middle).abs().max() + 4 * mixture.covariances.max().sqrt()
    low, high = middle - reach, middle + reach
    xs, ys = (torch.linspace(start, end, _GRID) for start, end in zip(low, high, strict=True))
    grid = torch.cartesian_prod(ys, xs).flip(1)
    # Blurred by half a cell, or thin twigs would fall between the grid's points.
    density = mixture.log_density(grid, torch.full((len(grid),), NULL), float(reach / _GRID)).view(_GRID, _GRID)
    extent = (float(low[0]), float(high[0]), float(low[1]), float(high[1]))
    shade = (density - density.max()).div(7).add(1).clamp(min=0).numpy()
    axes.imshow(shade, extent=extent, origin="lower", cmap="gray", vmin=-0.2, vmax=2.0, interpolation="bilinear")
    axes.set_axis_off()
    x, y = points.clamp(low + 0.02 * reach, high - 0.02 * reach).numpy().T
    size = float(np.clip(16_000 / len(points), 2, 16))
    if scales is None:
        return axes.scatter(x, y, s=size, linewidths=0, c=np.take(canvas.COLOURS, labels.numpy(), mode="wrap"))
    return axes.scatter(x, y, s=size, linewidths=0, c=scales, cmap=colormaps["autumn_r"])


def plot(mixture: Mixture, points: Tensor, labels: Tensor, scores: Scores, scales: Floats | None, title: str) -> Figure:
    figure = canvas.new_figure(8, 8.6)
    axes = figure.subplots()
    dots = scatter(axes, mixture, points, labels, scales)
    if scales is not None:
        bar = figure.colorbar(dots, shrink=0.7, pad=0.01)
        canvas.style(bar.ax, ylabel="mean guidance scale")
    axes.set_title(canvas.shorten(title) or mixture.name, size=canvas.FONT_SIZE + 4, **canvas.text_style())
    figure.supxlabel(
        f"sliced Wasserstein {scores.sliced_wasserstein:.3f}    class accuracy {scores.class_accuracy:.1%}\n"
        f"coverage {scores.coverage:.1%}    outliers {scores.outliers:.1%}",
        color=canvas.INK, size=canvas.FONT_SIZE + 2,
    )  # fmt: skip
    return figure
