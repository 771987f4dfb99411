import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from graphs import (
    CURVES,
    NEGATIVE,
    POSITIVE,
    auto,
    custom,
    differ,
    empty,
    fbg,
    first_half,
    gaussian,
    guided_by,
    lively,
    node,
    real_gap,
    same,
    sample,
    second_half,
    steady,
    strict_json,
    trace,
)

from devtools.in_process import NODES
from devtools.tiny_models import closed_form

USUAL_CFG = {"sd14_ordinary": 7.5, "sd14_memorised": 7.5, "anima": 4.0}


def fixed_picture(gap, kind, size=0.6):
    """The positive is always one picture of that RMS."""

    def denoise(x, sigma, prompt):
        return size - (1 - prompt) * sigma.clamp(max=14.6) * gap(x, sigma) + 0 * x

    return closed_form(denoise, kind)


def replay(name, times=1.0, settings=None, latent=None, size=0.6, **inputs):
    gap, kind = real_gap(name)
    model = auto(fixed_picture(lambda x, sigma: times * gap(x, sigma), kind, size), **settings or {})
    return trace(sample(model, latent, **{"cfg": USUAL_CFG[name]} | inputs))


def test_agrees_with_the_law_written_out():
    result = trace(sample(auto(fixed_picture(lambda x, sigma: 0.05, "flow"), strength=0.8, save_passes=False), cfg=5.0))
    first = (2 / (1 / 0.9 - 1)) ** 2
    load, scales = first, []
    for step in range(14):
        push = 4 * min(3 * (20 - step) / step if step else math.inf, 14.6) * 0.05 / 0.6
        load = max(load + (1 - first**-0.25) * ((push / (0.5 * 0.8)) ** 2 - load), 1)
        scales.append(1 + 4 / load**0.5)
    np.testing.assert_allclose(result.scales[:, 0], scales + [1] * 6, rtol=1e-3)
    feedback = 1 / (1 - 0.1 * np.exp(-result.log_posteriors[:14, 0]))
    np.testing.assert_allclose((feedback - 1) / 2, (np.array(scales) - 1) / 4, rtol=1e-3)


@pytest.mark.parametrize("sampler", ["euler", "heun"])
def test_the_scale_in_the_trace_is_the_one_applied(sampler):
    seen, model = [], fixed_picture(lambda x, sigma: 0.05 + 0.03 * x[:, :1, :1, :1].sign(), "eps")
    model = node("FBGApply", model=model, base_cfg=1.4, skip_below=1.6, end_percent=0.62, save_passes=False)

    def watch(args):
        sigma, x = args["sigma"][0], args["input"]
        seen.append(1 + (args["denoised"] - 0.6)[:, 0, 0, 0] / (sigma * (0.05 + 0.03 * x[:, 0, 0, 0].sign())))
        return args["denoised"]

    model.set_model_sampler_post_cfg_function(watch)
    result = trace(sample(model, empty(6, 4, 4, 4), sampler_name=sampler))
    np.testing.assert_allclose(result.scales, torch.stack(seen[:: 2 if sampler == "heun" else 1]).cpu(), rtol=2e-3)


@pytest.mark.parametrize("kind", ["eps", "flow"])
def test_the_three_nodes_give_one_picture_at_their_defaults(kind):
    model, latent = lively(kind), empty(2, 4, 8, 8)
    expected = sample(auto(model), latent)
    same(sample(node("FBGApply", model=model), latent), expected, 0)
    same(guided_by(node("FBGGuider", model=model, positive=POSITIVE, negative=NEGATIVE, cfg=7.0), latent), expected, 0)
    assert differ(expected, sample(model, latent))


def test_an_api_prompt_without_the_later_inputs_keeps_the_calibrated_law_to_the_end():
    saved = {"strength": 1.0, "base_cfg": 1.5, "ramp_percent": 0.25, "pi": 0.85, "typical_gap": 0.016}
    (model,) = NODES["FBGApply"].execute(lively(), **saved, skip_below=1.1, share_across_batch=False).result
    result = trace(sample(model))
    assert (result.negatives, result.stages[0].guidance.feedback.end_percent) == (("measured",) * 20, 1)
    same(sample(fbg(lively(), save_passes=True)), sample(model), 0)


@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize("times", [0.25, 4])
def test_another_gap_at_the_cfg_that_makes_up_for_it_gives_the_same_picture(times, kind):
    base = lively(kind).model.diffusion_model.denoise
    scaled = closed_form(lambda x, sigma, prompt: base(x, sigma, 1 - times * (1 - prompt)), kind)
    same(sample(auto(scaled), empty(2, 4, 8, 8), cfg=1 + 6 / times), sample(auto(lively(kind)), empty(2, 4, 8, 8)))


@pytest.mark.parametrize("name", CURVES)
def test_latent_size_and_scale_change_nothing(name):
    expected = replay(name).scales
    np.testing.assert_allclose(replay(name, latent=empty(1, 4, 9, 60, 104)).scales, expected, rtol=1e-4)
    np.testing.assert_allclose(replay(name, times=7, size=7 * 0.6).scales, expected, rtol=1e-4)


@pytest.mark.parametrize("name", CURVES)
def test_the_mean_scale_holds_from_ten_steps_to_fifty(name):
    means = [replay(name, steps=steps).scales.mean() for steps in (10, 11, 13, 16, 20, 27, 35, 50)]
    assert max(means) / min(means) < 1.1


@pytest.mark.parametrize("times", [0.2, 1, 2])
@pytest.mark.parametrize("steps", [10, 20, 50])
def test_on_real_gaps_ordinary_prompts_reach_cfg_memorised_ones_get_less_and_nothing_rings(times, steps):
    runs = {name: replay(name, times, steps=steps).scales[:, 0] for name in CURVES}
    assert (runs["sd14_ordinary"].max(), runs["anima"].max()) == pytest.approx((7.5, 4))
    assert runs["sd14_memorised"].mean() < runs["sd14_ordinary"].mean()
    for scales in runs.values():
        changes = np.diff(scales)
        assert (np.diff(np.sign(changes[abs(changes) > 0.02])) != 0).sum() <= 1


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("times", [0.2, 2])
def test_a_higher_cfg_or_strength_never_gives_less_guidance_at_any_step(name, times):
    by_cfg = [replay(name, times, cfg=cfg).scales for cfg in (1, 1.5, 3, 6, 12, 30)]
    by_strength = [replay(name, times, {"strength": each}).scales for each in (0, 0.1, 0.5, 1, 2, 100)]
    for runs in (by_cfg, by_strength):
        assert all((higher >= lower - 1e-4).all() for lower, higher in pairwise(runs))


@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize("denoise", [0.2, 0.35, 0.5])
@pytest.mark.parametrize("gap", [0.01, 1.0])
def test_img2img_is_guided_without_a_spike(gap, denoise, kind):
    model, latent = auto(fixed_picture(lambda x, sigma: gap, kind)), {"samples": torch.ones(1, 4, 8, 8)}
    result = trace(sample(model, latent, denoise=denoise))
    sigma = result.sigmas[0] / (1 - result.sigmas[0] * (kind == "flow"))
    assert result.scales[0, 0] - 1 == pytest.approx(min(6, 0.5 * 0.6 / (sigma * gap)), rel=0.02)
    assert (result.scales[:, 0] > 1).tolist() == [True] * 14 + [False] * 6
    assert (result.model_passes, result.notes) == (27, ())


@pytest.mark.parametrize(("steps", "least"), [(4, 3.0), (8, 2.5)])
def test_two_guided_steps_before_a_stage_at_cfg_one(steps, least):
    gap, kind = real_gap("anima")
    model = auto(fixed_picture(gap, kind))
    half = first_half(model, steps=steps, end_at_step=2, cfg=3.5)
    result = trace(second_half(model, half, steps=steps, start_at_step=2, cfg=1.0))
    assert result.negatives == ("measured",) * 2 + ("left out",) * (steps - 2)
    assert 1.5 < result.scales[0, 0] <= result.scales[1, 0] > least


@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize("at", [3, 10, 16])
def test_a_split_run_equals_the_whole_or_measures_first_and_stays_close(at, kind):
    def both(model):
        half = first_half(model, empty(2, 4, 8, 8), end_at_step=at)
        return second_half(model, half, start_at_step=at), sample(model, empty(2, 4, 8, 8))

    split, whole = both(auto(lively(kind), save_passes=False))
    same(split, whole, 1e-3)
    np.testing.assert_allclose(trace(split).scales, trace(whole).scales, rtol=1e-3)
    split, whole = both(auto(lively(kind)))
    assert trace(split).negatives[at] == ("measured" if at < 14 else "left out")
    assert trace(split).model_passes <= 2 * 28
    assert (split["samples"] - whole["samples"]).norm() / whole["samples"].norm() < 0.02


def test_lig_interval_confines_it():
    result = trace(sample(node("FBGInterval", model=auto(steady(kind="flow")), start=0.25, end=0.5)))
    assert (result.scales[:, 0] > 1).tolist() == [False] * 5 + [True] * 5 + [False] * 10
    assert result.negatives[5] == "measured"


@pytest.mark.parametrize("base_cfg", [1.0, 2.5])
def test_strength_zero_holds_the_scale_at_base_cfg(base_cfg):
    result = trace(sample(node("FBGApply", model=steady(kind="flow"), strength=0.0, base_cfg=base_cfg)))
    assert result.scales[:, 0].tolist() == [base_cfg] * 14 + [1] * 6


def test_a_motion_model_makes_the_batch_one_clip():
    model = lively()
    assert trace(sample(auto(model), empty(4, 4, 8, 8))).scales.std(axis=1).max() > 0.05
    model.set_additional_models("ADE", [steady()])  # where AnimateDiff-Evolved keeps its motion models
    scales = trace(sample(auto(model), empty(4, 4, 8, 8))).scales
    assert (scales == scales[:, :1]).all()


@pytest.mark.parametrize("save_passes", [True, False])
@pytest.mark.parametrize("fault", ["nan", "equal", "zero", "zero positive", "empty mask"])
def test_a_degenerate_image_stays_finite_and_to_itself(fault, save_passes):
    healthy = lively().model.diffusion_model.denoise

    def denoise(x, sigma, prompt):
        denoised = healthy(x, sigma, prompt)
        faults = {"nan": torch.nan, "equal": gaussian(x, sigma), "zero": 0, "zero positive": denoised * (1 - prompt)}
        denoised[1::3] = (denoised * 0 + faults.get(fault, denoised))[1::3]
        return denoised

    def run(model, middle):
        mask = torch.tensor([1.0, middle, 1.0]).view(3, 1, 1).expand(3, 64, 64)
        return sample(
            auto(model, save_passes=save_passes), node("SetLatentNoiseMask", samples=empty(3, 4, 8, 8), mask=mask)
        )

    result, expected = run(closed_form(denoise), float(fault != "empty mask")), run(lively(), 1.0)
    same({"samples": result["samples"][::2]}, {"samples": expected["samples"][::2]})
    assert fault == "nan" or result["samples"].isfinite().all()
    assert None not in strict_json(trace(result).to_json())["samples"][1]["scale"]


@pytest.mark.parametrize("sigmas", [[0.9], [1.0, 0.0], [1.0, 1.0, 0.6, 0.6, 0.2, 0.0], [0.01, 0.5, 0.9]], ids=str)
def test_odd_schedules_never_estimate(sigmas):
    result = custom(auto(lively("flow")), sigmas)
    assert len(trace(result).scales) == len(sigmas) - 1
    assert "estimated" not in trace(result).negatives
    assert result["samples"].isfinite().all()
