"""Each of Apply FBG's inputs does what its help says."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from graphs import auto, empty, fixed, lively, node, same, sample, steady, trace

from devtools.tiny_models import closed_form


def run(gap=0.06, latent=None, **settings):
    return trace(sample(node("FBGApply", model=fixed(gap), **settings), latent))


@pytest.mark.parametrize("kind", ["eps", "flow"])
def test_strength_runs_smoothly_from_no_guidance_to_plain_cfg(kind):
    model = lively(kind)
    same(sample(auto(model, strength=0.0)), sample(model, cfg=1.0), 0)
    same(sample(auto(model, strength=1e-5)), sample(model, cfg=1.0), 1e-3)
    same(sample(auto(model, strength=100.0, save_passes=False)), sample(model), 0)
    means = [trace(sample(auto(model, strength=0.002 * 1.3**power))).scales.mean() for power in range(30)]
    rises = np.diff([1, *means, 7])
    assert rises.min() >= 0
    assert rises.max() < 1


@pytest.mark.parametrize("base_cfg", [1.0, 2.5])
def test_strength_zero_holds_the_scale_at_base_cfg(base_cfg):
    assert run(strength=0.0, base_cfg=base_cfg).scales[:, 0].tolist() == [base_cfg] * 20


def test_base_cfg_is_the_least_guidance():
    np.testing.assert_allclose(run(base_cfg=3.0).scales, run().scales.clip(min=3))
    assert run().scales.min() < 2


@pytest.mark.parametrize(("knob", "values"), [("ramp_percent", (0.05, 0.2, 0.4, 0.8)), ("pi", (0.6, 0.9, 0.97, 0.999))])
def test_a_higher_ramp_or_pi_guides_the_first_steps_less_and_leaves_the_last(knob, values):
    for more, less in pairwise(run(**{knob: value}).scales[:, 0] for value in values):
        assert less[0] < more[0]
        assert (less <= more + 1e-4).all()
        assert less[17:] == pytest.approx(more[17:], rel=1e-4)
    assert run(1e-5).scales.min() == 7 > run(1e-5, **{knob: values[2]}).scales[0, 0]


def test_skip_below_drops_weaker_guidance_and_saves_passes():
    usual, result = run(), run(skip_below=3.0)
    np.testing.assert_allclose(result.scales, np.where(usual.scales < 3, 1, usual.scales))
    assert 1 == result.scales.min() < result.scales.max()
    assert result.model_passes < usual.model_passes
    assert run(skip_below=7.5).model_passes == 20


def test_end_percent_stops_guidance_and_its_passes_and_counts_from_where_the_run_begins():
    ended = run(end_percent=0.5)
    assert ended.scales[:, 0].tolist() == run().scales[:10, 0].tolist() + [1] * 10
    assert ended.model_passes == 25
    model = node("FBGApply", model=steady(kind="flow"), end_percent=0.5)
    result = trace(sample(model, {"samples": torch.ones(1, 4, 8, 8)}, denoise=0.4))
    assert (result.scales[:, 0] > 1).tolist() == [True] * 10 + [False] * 10


def test_share_across_batch_follows_the_mean_gap_of_all_frames():
    def frames(*gaps):
        gaps = torch.tensor(gaps).view(-1, 1, 1, 1)
        return closed_form(
            lambda x, sigma, prompt: 1 + 0 * x - (1 - prompt) * sigma * gaps.repeat(len(x) // 3, 1, 1, 1).to(x)
        )

    shared = trace(sample(node("FBGApply", model=frames(0.01, 0.05, 0.12), share_across_batch=True), empty(3, 4, 8, 8)))
    np.testing.assert_allclose(shared.scales, run(0.06, empty(3, 4, 8, 8)).scales, rtol=1e-4)


def test_lig_interval_confines_it():
    result = trace(sample(node("FBGInterval", model=auto(steady(kind="flow")), start=0.25, end=0.5)))
    assert (result.scales[:, 0] > 1).tolist() == [False] * 5 + [True] * 5 + [False] * 10
    assert result.negatives[5] == "measured"
