"""Draws points over the true density."""

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter
from torch import Tensor

from ... import canvas
from ...measure import Floats
from .metrics import GROUP, Scores
from .mixture import Mixture

_GRID, _DENSITY_POINTS = 400, 1_000_000
_CAPTION_SIZE = 25  # a template shows the plot at under a third of its size
_WIDEST_TITLE = 0.8  # of the picture; the colour bar moves the title off centre


def scatter(
    axes: Axes, mixture: Mixture, points: Tensor, labels: Tensor, scales: Floats | None = None
) -> PathCollection:
    """Coloured by class, or by each point's mean scale where that is given. Far points are drawn at the edge."""
    centres = mixture.means.flatten(0, 1)
    middle = (centres.amin(0) + centres.amax(0)) / 2
    reach = 1.04 * (centres - middle).abs().max() + 4 * mixture.covariances.max().sqrt()
    low, high = middle - reach, middle + reach
    extent = (float(low[0]), float(high[0]), float(low[1]), float(high[1]))
    shade = _shade(mixture, extent)
    axes.imshow(shade, extent=extent, origin="lower", cmap="gray", vmin=-0.2, vmax=2.0, interpolation="bilinear")
    axes.set_axis_off()
    x, y = points.clamp(low + 0.02 * reach, high - 0.02 * reach).numpy().T
    size = float(np.clip(16_000 / len(points), 2, 16))
    if scales is None:
        _number_classes(axes, mixture, middle)
        return axes.scatter(x, y, s=size, linewidths=0, c=_colours(mixture.classes)[labels.numpy()])
    return axes.scatter(x, y, s=size, linewidths=0, c=scales, cmap=colormaps["autumn_r"])


def plot(mixture: Mixture, points: Tensor, labels: Tensor, scores: Scores, scales: Floats | None, title: str) -> Figure:
    figure = canvas.new_figure(8, 8.6)
    axes = figure.subplots()
    dots = scatter(axes, mixture, points, labels, scales)
    if scales is not None:
        bar = figure.colorbar(dots, shrink=0.7, pad=0.01)
        canvas.style(bar.ax, ylabel="mean guidance scale")
    title = canvas.shorten(title) or mixture.name
    heading = axes.set_title(title, size=_CAPTION_SIZE, **canvas.text_style(title))
    overflow = heading.get_window_extent().width / (_WIDEST_TITLE * figure.bbox.width)
    heading.set_fontsize(_CAPTION_SIZE / max(1, overflow))
    figure.supxlabel(caption(scores), color=canvas.INK, size=_CAPTION_SIZE)
    return figure


def caption(scores: Scores) -> str:
    if np.isnan(scores.coverage):
        return f"Too few points to score:\neach class needs {GROUP} or more"
    return (
        f"coverage {scores.coverage:.0%}    outliers {scores.outliers:.0%}\n"
        f"wrong class {scores.wrong_class:.0%}    class accuracy {scores.class_accuracy:.0%}\n"
        f"sliced Wasserstein {scores.sliced_wasserstein:.3g}"
    )


def _shade(mixture: Mixture, extent: tuple[float, float, float, float]) -> Floats:
    """The log-density from 0 to 1, from a histogram: working it out at each cell takes minutes on a large mixture."""
    noise = torch.randn(2, _DENSITY_POINTS // mixture.weights.numel(), generator=torch.Generator().manual_seed(0))
    x, y = (mixture.means[..., None] + torch.linalg.cholesky(mixture.covariances) @ noise).movedim(2, 0)
    weights = mixture.weights[..., None].expand_as(x).flatten().numpy()
    counts = np.histogram2d(y.flatten().numpy(), x.flatten().numpy(), _GRID, [extent[2:], extent[:2]], weights=weights)[
        0
    ]
    density = gaussian_filter(counts, 1 + 8 / mixture.weights.numel())
    return (np.log(density / density.max() + 1e-9) / 7 + 1).clip(min=0)


def _colours(classes: int) -> Floats:
    if classes <= len(canvas.COLOURS):
        return to_rgba_array(canvas.COLOURS)
    hues = np.arange(classes) * 0.382 % 1  # the golden angle keeps neighbours far apart
    return hsv_to_rgb(np.stack([hues, np.full(classes, 0.6), np.ones(classes)], axis=1))


def _number_classes(axes: Axes, mixture: Mixture, middle: Tensor) -> None:
    """Just beyond each class's far end."""
    for number, (means, colour) in enumerate(zip(mixture.means, _colours(mixture.classes), strict=False), 1):
        reaches = (means - middle).norm(dim=1)
        outward = (means - middle)[reaches >= reaches.quantile(0.6)].mean(0)
        x, y = (middle + outward / outward.norm() * (reaches.max() + 2.5 * mixture.covariances.max().sqrt())).tolist()
        axes.text(x, y, str(number), color=colour, size=canvas.FONT_SIZE - 4, ha="center", va="center")
