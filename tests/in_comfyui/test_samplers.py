import numpy as np
import pytest
import torch
from comfy import model_sampling
from comfy.samplers import KSAMPLER, KSampler
from graphs import custom, fbg, held, lively, node, same, sample, steady, strict_json, trace

from devtools.in_process import NODES

KINDS = ["eps", "v", "flow"]
OFF_SCHEDULE = ["dpm_fast", "dpm_adaptive"]
ON_SCHEDULE = [name for name in KSampler.SAMPLERS if name not in OFF_SCHEDULE]


@pytest.mark.parametrize("scheduler", KSampler.SCHEDULERS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_sampler_gives_a_row_per_step_and_eulers_mean_scale(kind, scheduler):
    model = fbg(steady(kind=kind))
    euler = trace(sample(model, scheduler=scheduler)).scales.mean()
    for sampler in ON_SCHEDULE:
        result = trace(sample(model, sampler_name=sampler, scheduler=scheduler))
        sigmas = KSampler(model, 20, "cpu", sampler, scheduler).sigmas
        assert result.sigmas.tolist() == sigmas[:-1].tolist(), sampler
        assert result.scales.mean() == pytest.approx(euler, rel=0.1), sampler


@pytest.mark.parametrize("sampler", OFF_SCHEDULE)
@pytest.mark.parametrize("kind", KINDS)
def test_samplers_that_choose_their_own_steps_follow_eulers_curve(kind, sampler):
    # On a flow model their first step alone can span half the run, hence the wider margin.
    model = fbg(steady(kind=kind))
    result, euler = trace(sample(model, sampler_name=sampler)), trace(sample(model))
    assert result.scales.mean() == pytest.approx(
        np.interp(result.percents, euler.percents, euler.scales[:, 0]).mean(), rel=0.15
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_published_form_follows_every_other_sampler(kind):
    model = node("FBGPaper", model=lively(kind))
    for sampler in ON_SCHEDULE:
        result = trace(sample(model, sampler_name=sampler, steps=8))
        assert len(result.scales) == 8, sampler
        assert result.scales[2, 0] > result.scales[0, 0] > 1.5, sampler


@pytest.mark.parametrize("sampler", [name for name in KSampler.SAMPLERS if name != "ddim"])
def test_a_held_scale_is_stock_cfg(sampler):
    model = lively()
    same(
        sample(held(model, 3.0), sampler_name=sampler, steps=6),
        sample(model, cfg=3.0, sampler_name=sampler, steps=6),
        0,
    )


@pytest.mark.parametrize("form", ["FBGApply", "FBGPaper"])
@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize(
    "sigmas", [[0.9], [1.0, 0.0], [1.0, 1.0, 0.6, 0.6, 0.2, 0.0], [0.9, 0.4, 0.7, 0.2, 0.0], [0.01, 0.5, 0.9]], ids=str
)
def test_odd_schedules_are_finite_with_a_row_per_step(sigmas, kind, form):
    result = custom(node(form, model=lively(kind)), sigmas)
    scales = strict_json(trace(result).to_json())["samples"][0]["scale"]
    assert len(scales) == len(sigmas) - 1
    assert all(1 <= scale <= 7 for scale in scales)
    assert torch.isfinite(result["samples"]).all()


def test_a_sampler_that_reports_no_steps_is_not_passed_over_in_silence(caplog):
    silent = KSAMPLER(lambda model, x, sigmas, extra_args, **_: model(x, sigmas[:1], **extra_args))
    assert "reports no steps" in trace(custom(fbg(steady()), [2.0, 0.0], sampler=silent)).notes[-1]
    assert "reports no steps" in caplog.text


def test_an_empty_schedule_leaves_the_latent_alone():
    latent = {"samples": torch.full((1, 4, 8, 8), 0.25)}
    same(sample(fbg(steady()), latent, denoise=0.0), latent, 0)


def test_img2img_starts_where_the_ramp_would_be():
    result = trace(sample(fbg(steady(kind="flow")), {"samples": torch.ones(1, 4, 8, 8)}, steps=6, denoise=0.3))
    assert result.scales.shape == (6, 1)
    assert result.scales[0, 0] == pytest.approx(7)
    assert "nothing to continue" in result.notes[0]


@pytest.mark.skipif(not hasattr(model_sampling, "IMG_TO_IMG_FLOW"), reason="this ComfyUI has no such models")
def test_a_flow_without_noise_is_refused():
    model = fbg(steady(kind="flow"))
    kind = type("Sampling", (model_sampling.ModelSamplingDiscreteFlow, model_sampling.IMG_TO_IMG_FLOW), {})
    model.add_object_patch("model_sampling", kind())
    with pytest.raises(ValueError, match=r"Apply FBG: this model .* without noise"):
        sample(model)


@pytest.mark.skipif("ModelNoiseScale" not in NODES, reason="this ComfyUI has no noise_scale")
def test_a_flows_noise_scale_counts_towards_sigma():
    model = node("ModelNoiseScale", model=steady(0.02, "flow"), noise_scale=4.0)
    assert trace(sample(fbg(model))).gap == pytest.approx(0.005, rel=1e-3)
