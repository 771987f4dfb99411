import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from prdc import compute_prdc
from scipy.stats import wasserstein_distance
from torch.distributions import Categorical, MixtureSameFamily, MultivariateNormal

from fbg import Guidance, Guide, NoiseLevels, Published, canvas
from fbg.playground.toy import metrics, plot, shapes, training
from fbg.playground.toy.mixture import NULL
from fbg.playground.toy.network import ToyNet

SHAPES = [shapes.two_gaussians(), shapes.tree(), shapes.leaves(5, 2)]


@pytest.mark.parametrize("label", [NULL, 1])
@pytest.mark.parametrize("mixture", SHAPES, ids=lambda mixture: mixture.name)
def test_density_denoiser_and_velocity_agree_with_torchs_mixture(mixture, label):
    sigma, labels = 0.25, torch.full((50,), label)
    parts = (mixture.weights, mixture.means, mixture.covariances)
    weights, means, covariances = (part.flatten(0, 1) if label == NULL else part[label] for part in parts)
    noisy = MixtureSameFamily(Categorical(weights), MultivariateNormal(means, covariances + sigma**2 * torch.eye(2)))
    x = torch.randn(50, 2, generator=torch.manual_seed(0), requires_grad=True)
    (score,), x = torch.autograd.grad(noisy.log_prob(x).sum(), x), x.detach()
    denoised, t = x + sigma**2 * score, sigma / (1 + sigma)
    close = {"atol": 1e-3, "rtol": 1e-3}
    torch.testing.assert_close(mixture.log_density(x, labels, sigma), noisy.log_prob(x), **close)
    torch.testing.assert_close(mixture.denoise(x, labels, sigma), denoised, **close)
    torch.testing.assert_close(mixture((1 - t) * x, torch.full((50,), t), labels), -sigma * score - denoised, **close)


def test_summed_evidence_approaches_the_true_log_posterior_ratio():
    mixture, count = shapes.two_gaussians(), 400
    ones, nulls = torch.ones(count).long(), torch.full((count,), NULL)
    # With this pi and cfg, neither clamp is reached and the scale stays near 1.
    raw = Guidance(Published(pi=1 - 1e-7, base_cfg=1.0, offset=0.0, temperature=1.0))

    def error(steps):
        generator, sigmas = torch.manual_seed(0), [*np.geomspace(60, 1.0, steps + 1), 0.0]
        denoisers = (lambda x, sigma, labels=labels: mixture.denoise(x, labels, sigma) for labels in (ones, nulls))
        guide = Guide(*denoisers, sigmas, NoiseLevels.edm(), 10.0, raw)
        x = 60 * torch.randn(count, 2, generator=generator)
        start = mixture.class_log_posterior(x, 60.0)[:, 1]
        for sigma, after in pairwise(sigmas):
            truth = mixture.class_log_posterior(x, sigma)[:, 1] - start
            k = 1 - (after / sigma) ** 2
            x = x.lerp(guide(x, sigma), k) + math.sqrt(k) * after * torch.randn(count, 2, generator=generator)
        return np.abs(guide.finish(x).log_posteriors[-1] - truth.numpy()).mean()

    coarse, medium, fine = error(16), error(128), error(1024)
    assert fine < medium / 2 < coarse / 4
    assert fine < 0.05  # of a ratio near log 2


def test_metrics_agree_with_scipy_and_prdc():
    generator = torch.manual_seed(0)
    points, truth = torch.randn(100, 2, generator=generator) * 0.5 + 0.4, torch.randn(400, 2, generator=generator)
    directions = [torch.tensor([math.cos(a), math.sin(a)]) for a in np.arange(32) * math.pi / 32]
    expected = np.mean([wasserstein_distance(points @ each, truth @ each) for each in directions])
    assert metrics.sliced_wasserstein(points, truth) == pytest.approx(expected, rel=1e-4)
    coverage = compute_prdc(truth[:100].numpy(), points.numpy(), 5)["coverage"]
    assert metrics.coverage(points, truth[:100]) == pytest.approx(coverage)


def test_true_points_score_well_and_swapped_classes_badly():
    mixture, labels = shapes.two_gaussians(), torch.arange(4000) % 2
    points = mixture.sample(labels, torch.manual_seed(0))
    assert metrics.score(mixture, points, labels) == pytest.approx((0.07, 1, 0.97, 0.01, 0), abs=0.02)
    assert metrics.score(mixture, points, 1 - labels) == pytest.approx((8 / math.pi, 0, 0, 1, 1), abs=0.03)


@pytest.mark.parametrize("loss", training.LOSSES)
def test_each_loss_trains_and_is_seeded(loss):
    first, again = (list(training.train(ToyNet(2, 16, 1), SHAPES[0], 120, 1, loss)) for _ in range(2))
    assert first == again
    assert np.mean(first[-10:]) < np.mean(first[:3]) / 5


@pytest.mark.parametrize("mixture", [*SHAPES, shapes.leaves(48, 5)], ids=lambda mixture: mixture.name)
def test_all_classes_densities_at_once_agree_with_each_alone(mixture):
    labels = torch.arange(60) % mixture.classes
    x = mixture.sample(labels, torch.manual_seed(0))
    together = mixture.class_log_densities(x).gather(1, labels[:, None])[:, 0]
    torch.testing.assert_close(together, mixture.log_density(x, labels), atol=2e-2, rtol=0)


def test_scores_compare_across_counts_and_too_few_points_get_none():
    def scores(count):
        labels, generator = torch.arange(count) % 5, torch.manual_seed(0)
        points = SHAPES[2].sample(labels, generator)
        return metrics.score(SHAPES[2], points + 0.03 * torch.randn(count, 2, generator=generator), labels)

    assert scores(400) == pytest.approx(scores(20_000), abs=0.04)
    assert np.isnan([scores(count) for count in (1, 20, 399)]).all()


def test_points_on_the_shared_trunk_are_not_in_a_wrong_class():
    mixture, labels = shapes.leaves(24, 1), torch.arange(4800) % 24
    scores = metrics.score(mixture, mixture.sample(labels, torch.manual_seed(0)), labels)
    assert scores.class_accuracy < 0.95
    assert scores.wrong_class < 0.003


def test_each_of_twelve_classes_has_its_own_colour_and_its_number_beside_it():
    mixture, labels = shapes.leaves(12, 2), torch.arange(1200) % 12
    axes = Figure().subplots()
    dots = plot.scatter(axes, mixture, mixture.sample(labels, torch.manual_seed(0)), labels)
    assert len(np.unique(dots.get_facecolors(), axis=0)) == 12
    places = torch.tensor([text.get_position() for text in axes.texts])
    nearest = torch.cdist(places, mixture.means.mean(1)).argmin(1)
    assert [text.get_text() for text in axes.texts] == [str(label + 1) for label in nearest.tolist()]


def test_the_caption_stays_short_for_points_that_flew_away():
    assert plot.caption(metrics.Scores(1.2345e15, 0, 0, 1, 1)).endswith("sliced Wasserstein 1.23e+15")


@pytest.mark.parametrize("title", ["Autoguidance With A Weaker Model", "W" * 40])
@pytest.mark.parametrize("scales", [None, np.arange(8.0)], ids=["by class", "by scale"])
def test_a_long_title_and_the_widest_scores_stay_inside_the_picture(title, scales):
    mixture, labels = shapes.two_gaussians(), torch.arange(8) % 2
    points, scores = mixture.sample(labels, torch.manual_seed(0)), metrics.Scores(1.2345e15, 1, 1, 1, 1)
    (picture,) = canvas.image(plot.plot(mixture, points, labels, scores, scales, title))
    assert (picture[:, [0, 1, -2, -1]] == picture[0, 0]).all()
