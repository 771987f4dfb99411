"""A Gaussian mixture for each class; the classes are equally likely."""

import math

import torch
from torch import Generator, Tensor, nn

NULL = -1  # the label of no class in particular
_MOST_PAIRS = 500_000  # points times components, at once


class Mixture(nn.Module):
    """Noisy points are `x = signal * x0 + sigma * noise`, with [N] signals and sigmas."""

    weights: Tensor  # [classes, components], each row summing to 1
    means: Tensor  # [classes, components, 2]
    covariances: Tensor  # [classes, components, 2, 2]

    def __init__(self, name: str, weights: Tensor, means: Tensor, covariances: Tensor) -> None:
        super().__init__()
        self.name, self.classes = name, len(weights)
        self.register_buffer("weights", weights / weights.sum(1, keepdim=True))
        self.register_buffer("means", means)
        self.register_buffer("covariances", covariances)

    def sample(self, labels: Tensor, generator: Generator) -> Tensor:
        chosen = labels, torch.multinomial(self.weights[labels], 1, generator=generator)[:, 0]
        noise = torch.randn(len(labels), 2, 1, generator=generator)
        return self.means[chosen] + (torch.linalg.cholesky(self.covariances[chosen]) @ noise)[..., 0]

    def log_density(self, x: Tensor, labels: Tensor, sigma: float = 0.0) -> Tensor:
        return self._posterior(x, labels, x.new_ones(len(x)), x.new_full((len(x),), sigma))[:, 0]

    def class_log_densities(self, x: Tensor, sigma: float = 0.0) -> Tensor:
        """[N, classes]. One matrix product for all components, in float64, since thin ones cancel large terms."""
        precision = (self.covariances.double() + sigma**2 * torch.eye(2)).inverse().flatten(0, 1)
        means, x = self.means.flatten(0, 1).double(), x.double()
        pull = (precision @ means[..., None])[..., 0]
        constant = (
            self.weights.flatten().log() + (precision.logdet() - (pull * means).sum(1)) / 2 - math.log(2 * math.pi)
        )
        terms = torch.cat([(x[:, :, None] * x[:, None]).flatten(1), x], dim=1)
        factors = torch.cat([-precision.flatten(1) / 2, pull], dim=1).T
        return torch.cat([
            constant.addmm(rows, factors).float().unflatten(1, self.weights.shape).logsumexp(2)
            for rows in terms.split(_MOST_PAIRS // self.weights.numel())
        ])  # fmt: skip

    def class_log_posterior(self, x: Tensor, sigma: float = 0.0) -> Tensor:
        return self.class_log_densities(x, sigma).log_softmax(1)

    def denoise(self, x: Tensor, labels: Tensor, sigma: float) -> Tensor:
        return self._posterior(x, labels, x.new_ones(len(x)), x.new_full((len(x),), sigma))[:, 1:3]

    def forward(self, x: Tensor, t: Tensor, labels: Tensor) -> Tensor:
        """The exact flow velocity."""
        expected = self._posterior(x, labels, 1 - t, t)
        return expected[:, 3:] - expected[:, 1:3]

    def _posterior(self, x: Tensor, labels: Tensor, signal: Tensor, sigma: Tensor) -> Tensor:
        """[N, 5]: the log-density, the expected x0, the expected noise."""
        parts = (self.weights, self.means, self.covariances)
        result, is_null = x.new_empty(len(x), 5), labels == NULL
        for rows in (~is_null).nonzero()[:, 0].split(_MOST_PAIRS // self.weights.shape[1]):
            result[rows] = _condition(x[rows], signal[rows], sigma[rows], *(part[labels[rows]] for part in parts))
        weights, means, covariances = (part.flatten(0, 1)[None] for part in parts)
        for rows in is_null.nonzero()[:, 0].split(_MOST_PAIRS // self.weights.numel()):
            result[rows] = _condition(x[rows], signal[rows], sigma[rows], weights / self.classes, means, covariances)
        return result


def _condition(x: Tensor, signal: Tensor, sigma: Tensor, weights: Tensor, means: Tensor, covariances: Tensor) -> Tensor:
    """Gaussian conditioning for [N, components], with the 2 x 2 algebra written out for speed."""
    signal, sigma = signal[:, None], sigma[:, None]
    xx, xy, _, yy = covariances.flatten(2).unbind(2)
    a, b, d = signal**2 * xx + sigma**2, signal**2 * xy, signal**2 * yy + sigma**2
    dx, dy, determinant = x[:, :1] - signal * means[..., 0], x[:, 1:] - signal * means[..., 1], a * d - b * b
    px, py = (d * dx - b * dy) / determinant, (a * dy - b * dx) / determinant
    logs = weights.log() - (dx * px + dy * py + determinant.log()) / 2 - math.log(2 * math.pi)
    total = logs.logsumexp(1, keepdim=True)
    shares = (logs - total).clamp(min=-60).exp()  # clamped, since denormal floats are slow
    x0 = (means[..., 0] + signal * (xx * px + xy * py), means[..., 1] + signal * (xy * px + yy * py))
    return torch.cat([total, *((shares * part).sum(1, keepdim=True) for part in (*x0, sigma * px, sigma * py))], 1)
