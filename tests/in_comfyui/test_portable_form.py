import math

import numpy as np
import pytest
import torch
from graphs import (
    CURVES,
    NEGATIVE,
    POSITIVE,
    SAVED,
    advanced_inputs,
    custom,
    differ,
    empty,
    fbg,
    held,
    lively,
    node,
    real_gap,
    same,
    sample,
    steady,
    trace,
    with_gap,
)

from devtools.in_process import outputs


def replay(name, steps, shape=(1, 4, 8, 8), **settings):
    model = with_gap(*real_gap(name))
    return trace(
        sample(fbg(model, **settings), empty(*shape), steps=steps, cfg=4.0 if name == "anima" else 7.5)
    ).scales.mean()


@pytest.mark.parametrize("name", CURVES)
def test_mean_scale_holds_across_step_counts_and_latent_sizes(name):
    means = [replay(name, steps) for steps in (10, 20, 50, 100)] + [replay(name, 20, (1, 4, 21, 120, 208))]
    assert max(means) / min(means) < 1.05


def test_end_percent_stops_guidance_and_changes_nothing_before_it():
    whole, ended = (trace(sample(fbg(lively("flow"), end_percent=end))) for end in (1.0, 0.6))
    assert ended.scales[:, 0].tolist() == whole.scales[:12, 0].tolist() + [1] * 8
    assert (ended.model_passes, ended.saved_passes) == (32, 8)


def test_a_memorised_prompt_gets_under_half_the_guidance():
    assert replay("sd14_memorised", 20) < replay("sd14_ordinary", 20) / 2


def test_agrees_with_the_controller_written_out():
    result = trace(sample(fbg(steady(0.03, "flow"), strength=1.3, ramp_percent=0.3, pi=0.9), cfg=5.0))
    log_posterior, scales = 0.0, []
    for step in range(20):
        scales.append(1 / (1 - 0.1 * math.exp(-log_posterior)) + 0.5)
        fall = math.log((20 - step) / step * (step + 1) / (19 - step)) if 0 < step < 19 else 0
        work, budget = (2 * scales[-1] - 1) * 0.03**2 * fall, 4 * 1.3 * 9 * 0.016**2
        log_posterior -= math.log(0.15) / 0.3 * (work / budget - 0.05)
        log_posterior = min(max(log_posterior, math.log(0.1 * 4.5 / 3.5)), 3)
    np.testing.assert_allclose(result.scales[:, 0], scales, rtol=1e-3)
    assert result.gap == pytest.approx(0.03, rel=1e-3)


def test_without_evidence_feedback_reaches_three_at_the_ramp():
    result = trace(sample(fbg(steady(0.0, "flow"), base_cfg=1.0, ramp_percent=0.4)))
    assert result.scales[8, 0] == pytest.approx(3, rel=1e-3)


@pytest.mark.parametrize("kind", ["eps", "flow"])
def test_the_guider_and_the_patch_give_the_same_picture(kind):
    model, latent = lively(kind), empty(3, 4, 8, 8)
    guider = node("FBGGuider", model=model, positive=POSITIVE, negative=NEGATIVE, cfg=7.0, **SAVED | {"strength": 0.8})
    inputs = advanced_inputs(guider, latent)
    result, denoised = outputs("SamplerCustomAdvanced", **inputs)
    assert trace(denoised) is trace(result)
    same(result, sample(fbg(model, strength=0.8), latent), 0)
    same(result, custom(fbg(model, strength=0.8), inputs["sigmas"], latent), 0)
    assert differ(result, sample(model, latent))


@pytest.mark.parametrize("kind", ["FBGAuto", "FBGApply", "FBGPaper", "FBGInterval"])
@pytest.mark.parametrize("cfg", [1.0, 0.5])
def test_at_cfg_one_or_less_the_result_is_stocks(kind, cfg):
    model = lively()
    result = sample(node(kind, model=model), cfg=cfg)
    assert trace(result).model_passes == (20 if cfg == 1 else 40)
    same(result, sample(model, cfg=cfg), 0)


@pytest.mark.parametrize("base_cfg", [1.0, 1.05, 2.5])
def test_at_strength_zero_the_result_is_stock_cfg_at_base_cfg(base_cfg):
    model = lively()
    same(sample(held(model, base_cfg)), sample(model, cfg=base_cfg), 1e-5)


def test_base_cfg_above_cfg_stays_under_the_ceiling():
    model = lively()
    same(sample(fbg(model, base_cfg=9), cfg=3.0), sample(model, cfg=3.0), 0)


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("FBGPaper", "FBGApply", ("Apply FBG", "Apply FBG (Paper)")),
        ("FBGInterval", "FBGInterval", ["LIG Interval"] * 2),
    ],
)
def test_of_two_nodes_of_a_kind_the_later_counts_and_is_named(first, second, names, caplog):
    model, other = lively(), {"FBGPaper": {}, "FBGInterval": {"start": 0.5}}[first]
    result = sample(node(second, model=node(first, model=model, **other)))
    said = f"{names[0]}, nearer the sampler, counts. The {names[1]} before it does nothing"
    assert said in caplog.text
    assert said in outputs("FBGTracer", latent=result)[5]
    same(result, sample(node(second, model=model)), 0)


def test_the_negative_pass_is_really_skipped_and_counted():
    model = steady(kind="flow")
    result = trace(sample(fbg(model, base_cfg=1.0, pi=0.999, ramp_percent=0.5), empty(2, 4, 8, 8)))
    assert result.model_passes == model.model.diffusion_model.passes == 80 - result.saved_passes
    assert result.saved_passes == (result.scales == 1).sum() == 2 * result.skipped.sum() > 10
    assert np.isnan(result.gaps[result.scales == 1]).all()


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        ("FBGApply", "pi", 1 / 3),
        ("FBGApply", "pi", 1.0),
        ("FBGApply", "strength", math.nan),
        ("FBGApply", "strength", -1),
        ("FBGApply", "base_cfg", 0.5),
        ("FBGApply", "ramp_percent", 0),
        ("FBGApply", "typical_gap", -1),
        ("FBGAuto", "strength", math.nan),
        ("FBGApply", "end_percent", 0),
        ("FBGApply", "skip_below", math.inf),
        ("FBGGuider", "cfg", math.nan),
        ("FBGGuider", "pi", 0.2),
        ("FBGPaper", "t0", 1.0),
        ("FBGPaper", "t1", 0.0),
        ("FBGPaper", "offset", math.nan),
        ("FBGPaper", "temperature", -1),
        ("FBGInterval", "end", 0.1),
        ("FBGInterval", "start", math.nan),
        ("FBGInterval", "unit", "steps"),
        ("FBGWeakGuide", "weak_cfg", 0.5),
        ("FBGWeakGuide", "start_percent", 2),
    ],
)
def test_impossible_settings_are_refused_by_name(kind, setting, value):
    others = {"FBGGuider": {"positive": POSITIVE, "negative": NEGATIVE}, "FBGWeakGuide": {"weak_model": steady()}}
    with pytest.raises(ValueError, match=rf"^[\w ()-]+: {setting} is .*Set it to"):
        node(kind, model=steady(), **others.get(kind, {}), **{setting: value})


def test_a_sampler_with_cfg_nan_is_refused():
    with pytest.raises(ValueError, match="cfg is nan"):
        sample(fbg(steady()), cfg=math.nan)


def test_positive_equal_to_negative_is_finite():
    result = sample(fbg(lively()), negative=POSITIVE)
    assert torch.isfinite(result["samples"]).all()
    assert trace(result).scales[-1, 0] == pytest.approx(7)
