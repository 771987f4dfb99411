from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from comfy import model_sampling
from comfy.k_diffusion import sampling
from comfy.k_diffusion.sampling import sample_euler
from comfy.samplers import KSAMPLER, KSampler, ksampler
from graphs import (
    auto,
    calibrated_or,
    custom,
    empty,
    fbg,
    fixed,
    held,
    lively,
    node,
    same,
    sample,
    steady,
    strict_json,
    trace,
)

from devtools.in_process import NODES

KINDS = ["eps", "v", "flow"]
OFF_SCHEDULE = ["dpm_fast", "dpm_adaptive"]
ON_SCHEDULE = [name for name in KSampler.SAMPLERS if name not in OFF_SCHEDULE]


@pytest.mark.parametrize(
    ("patch", "kind", "scheduler"), [*product([auto], KINDS, KSampler.SCHEDULERS), *product([fbg], KINDS, ["beta"])]
)
def test_every_sampler_gives_a_row_per_step_and_eulers_mean_scale(patch, kind, scheduler):
    model = patch(fixed(0.025, kind))
    euler = trace(sample(model, scheduler=scheduler)).scales.mean()
    for sampler in ON_SCHEDULE:
        result = trace(sample(model, sampler_name=sampler, scheduler=scheduler))
        sigmas = KSampler(model, 20, "cpu", sampler, scheduler).sigmas
        assert result.sigmas.tolist() == sigmas[:-1].tolist(), sampler
        assert result.scales.mean() == pytest.approx(euler, rel=0.1 if patch is fbg else 0.2), sampler


@pytest.mark.parametrize("sampler", OFF_SCHEDULE)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("patch", [partial(auto, save_passes=False), fbg], ids=["automatic", "calibrated"])
def test_samplers_that_choose_their_own_steps_follow_eulers_curve(patch, kind, sampler):
    # On a flow model their first step alone can span half the run, hence the wider margin.
    model = patch(fixed(0.025, kind))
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


@pytest.mark.parametrize("sampler", [name for name in KSampler.SAMPLERS if name != "ddim" and "cfg_pp" not in name])
def test_a_held_scale_is_stock_cfg(sampler):
    model = lively()
    same(
        sample(held(model, 3.0), sampler_name=sampler, steps=6),
        sample(model, cfg=3.0, sampler_name=sampler, steps=6),
    )


@pytest.mark.parametrize("form", ["FBGAuto", "FBGApply", "FBGPaper"])
@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize(
    "sigmas", [[0.9], [1.0, 0.0], [1.0, 1.0, 0.6, 0.6, 0.2, 0.0], [0.9, 0.4, 0.7, 0.2, 0.0], [0.01, 0.5, 0.9]], ids=str
)
def test_odd_schedules_are_finite_with_a_row_per_step(sigmas, kind, form):
    result = custom(calibrated_or(form, lively(kind)), sigmas)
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
    assert not result.notes


@pytest.mark.skipif(not hasattr(model_sampling, "IMG_TO_IMG_FLOW"), reason="this ComfyUI has no such models")
def test_a_flow_without_noise_is_left_alone_and_that_is_said(caplog):
    model = fbg(steady(kind="flow"))
    kind = type("Sampling", (model_sampling.ModelSamplingDiscreteFlow, model_sampling.IMG_TO_IMG_FLOW), {})
    model.add_object_patch("model_sampling", kind())
    stock = steady(kind="flow")
    stock.add_object_patch("model_sampling", kind())
    latent = {"samples": torch.ones(1, 4, 8, 8)}
    result = sample(model, latent)
    assert (len(trace(result).scales), len(trace(result).notes)) == (0, 1)
    assert "Apply FBG did nothing, since this model turns one image into another without noise" in caplog.text
    same(result, sample(stock, latent), 0)


@pytest.mark.skipif("ModelNoiseScale" not in NODES, reason="this ComfyUI has no noise_scale")
def test_a_flows_noise_scale_counts_towards_sigma():
    model = node("ModelNoiseScale", model=steady(0.02, "flow"), noise_scale=4.0)
    assert trace(sample(fbg(model))).gap == pytest.approx(0.005, rel=1e-3)


def euler_with(extra):
    """Euler, with `extra(denoise, x, step, report)` after each step."""

    def run(model, x, sigmas, extra_args, callback, **_):
        def denoise(x, sigma):
            return model(x, sigma * x.new_ones(len(x)), **extra_args)

        def report(step):
            callback({"i": step, "x": x, "denoised": denoised})

        for step, (sigma, after) in enumerate(pairwise(sigmas)):
            denoised = denoise(x, sigma)
            x = extra(denoise, x.lerp(denoised, 1 - after / sigma), step, report)
        return x

    return KSAMPLER(run)


SIGMAS = [9.0, 5.0, 3.0, 2.0, 1.0, 0.5, 0.0]


@pytest.mark.parametrize("form", ["FBGAuto", "FBGApply", "FBGPaper"])
def test_late_and_closing_reports_and_substeps_add_no_rows(form):
    def as_res4lyf(denoise, x, step, report):
        denoise(x, 0.9 * SIGMAS[step])
        for number in range(step, step + 1 + (step == 5)):
            report(number)
        return x

    model = calibrated_or(form, lively())
    result = trace(custom(model, SIGMAS, sampler=euler_with(as_res4lyf)))
    np.testing.assert_allclose(result.scales, trace(custom(model, SIGMAS)).scales, rtol=1e-4)
    assert result.model_passes == 24 - result.saved_passes


@pytest.mark.parametrize("patch", [auto, fbg])
def test_a_sampler_that_enters_a_padded_schedule_part_way(patch):
    def resume(model, x, sigmas, extra_args, callback, **_):
        x = sample_euler(model, x, sigmas[3:-1], extra_args, callback, disable=True)
        callback({"i": 6, "x": x, "denoised": x})
        return x

    result = trace(custom(patch(fixed(0.025)), [0.0, *SIGMAS, 0.0], sampler=KSAMPLER(resume)))
    assert result.sigmas.tolist() == SIGMAS[2:-1]
    np.testing.assert_allclose(result.scales, trace(custom(patch(fixed(0.025)), SIGMAS[2:])).scales, rtol=1e-4)


@pytest.mark.parametrize("patch", [auto, fbg])
def test_a_rejected_step_is_not_counted_twice(patch):
    def dpm_adaptive_function(model, x, sigmas, extra_args, callback, **_):
        for step, (sigma, after) in enumerate(pairwise(sigmas)):
            for tried in [sigma, after] + [sigma] * (step == 2 and rejects):
                denoised = model(x, tried[None].clamp(min=0.1), **extra_args)
            callback({"i": step, "x": x, "denoised": denoised})
        return x

    runs = []
    for rejects in (False, True):  # noqa: B007
        runs.append(trace(custom(patch(steady()), SIGMAS, sampler=KSAMPLER(dpm_adaptive_function))))
    assert runs[1].model_passes == runs[0].model_passes + 2
    np.testing.assert_array_equal(runs[1].log_posteriors, runs[0].log_posteriors)


@pytest.mark.skipif(not hasattr(sampling, "sample_ar_video"), reason="this ComfyUI has no ar_video")
@pytest.mark.parametrize("form", ["FBGAuto", "FBGApply", "FBGPaper"])
def test_each_block_of_an_autoregressive_video_has_its_own_posterior(form):
    model = steady(kind="flow")
    network = model.model.diffusion_model
    network.init_kv_caches = network.init_crossattn_caches = lambda *_: []
    network.denoise = lambda x, sigma, prompt, known=network.denoise: known(x, sigma.clamp(min=1e-3), prompt)
    blocks = ksampler("ar_video", {"num_frame_per_block": 2})
    result = trace(custom(calibrated_or(form, model), [1.0, 0.9, 0.7, 0.4, 0.0], empty(1, 4, 5, 4, 4), blocks))
    assert [stage.first_step for stage in result.stages] == [0, 4, 8]
    first, *later = result.log_posteriors[:, 0].reshape(3, 4)
    assert first.std() > 0.05
    assert [block[0] for block in later] == [first[0]] * 2


@pytest.mark.parametrize("form", ["FBGAuto", "FBGApply", "FBGPaper"])
def test_a_sampler_that_enlarges_the_latent_as_it_goes(form):
    sampler = node("SamplerLCMUpscale", scale_ratio=2.0, upscale_method="bilinear")
    result = custom(calibrated_or(form, steady(0.02)), SIGMAS, sampler=sampler)
    assert result["samples"].shape == (1, 4, 16, 16)
    assert trace(result).gaps[:5, 0] == pytest.approx([0.02] * 5, rel=1e-3)
    assert trace(result).scales[4, 0] > 1.6
