import numpy as np
import pytest
import torch
from comfy.model_base import SVD_img2vid
from comfy.nested_tensor import NestedTensor
from graphs import (
    NEGATIVE,
    POSITIVE,
    advanced_inputs,
    calibrated_or,
    empty,
    fbg,
    lively,
    node,
    same,
    sample,
    steady,
    strict_json,
    trace,
    with_gap,
)

from devtools.in_process import outputs
from devtools.tiny_models import prompt

FORMS = ["FBGAuto", "FBGApply", "FBGPaper"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(2, 4, 50), (2, 4, 8, 8), (2, 4, 3, 8, 8)], ids=["audio", "image", "video"])
def test_one_scale_per_clip(shape, form):
    scales = trace(sample(calibrated_or(form, lively("flow")), empty(*shape))).scales
    assert scales.shape == (20, 2)
    assert not np.allclose(*scales.T)


@pytest.mark.parametrize("form", FORMS)
def test_audio_packed_with_video(form):
    latent = {"samples": NestedTensor([torch.zeros(2, 4, 3, 4, 4), torch.zeros(2, 4, 10)])}
    result = sample(calibrated_or(form, lively("flow")), latent)
    assert result["samples"].is_nested
    assert trace(result).scales.shape == (20, 2)
    guider = node("CFGGuider", model=calibrated_or(form, lively("flow")), positive=POSITIVE, negative=NEGATIVE)
    result, denoised = outputs("SamplerCustomAdvanced", **advanced_inputs(guider, latent))
    assert trace(denoised) is trace(result)


@pytest.mark.parametrize(
    "patch",
    [
        lambda model: node("FBGAuto", model=model),
        lambda model: node("FBGInterval", model=fbg(model)),
        lambda model: node("FBGInterval", model=fbg(model, base_cfg=1.0, pi=0.99, strength=0.1, skip_below=1.3)),
        lambda model: node("FBGInterval", model=node("FBGPaper", model=model)),
    ],
    ids=["automatic", "calibrated", "skipping", "published"],
)
def test_each_image_of_a_batch_is_as_if_alone(patch):
    model = patch(lively())
    together = sample(model, empty(4, 4, 8, 8) | {"batch_index": [0, 1, 2, 3]})
    for image in range(4):
        alone = sample(model, empty() | {"batch_index": [image]})
        same(alone, {"samples": together["samples"][image : image + 1]})
        np.testing.assert_allclose(trace(alone).scales[:, 0], trace(together).scales[:, image], rtol=1e-3)
        np.testing.assert_allclose(trace(alone).gaps[:, 0], trace(together).gaps[:, image], rtol=1e-3)


def svd():
    class Frames(SVD_img2vid):
        def encode_adm(self, **_):
            return None

        def extra_conds(self, **inputs):
            return {"c_crossattn": super().extra_conds(**inputs)["c_crossattn"]}

    return lively("v", base=Frames)


@pytest.mark.parametrize(
    "build",
    [
        lambda: fbg(lively(), share_across_batch=True),
        lambda: fbg(svd()),
        lambda: node("FBGAuto", model=svd()),
        lambda: node("FBGPaper", model=svd()),
        lambda: fbg(node("VideoLinearCFGGuidance", model=lively())),
        lambda: node("VideoTriangleCFGGuidance", model=fbg(lively())),
    ],
    ids=["asked", "svd", "svd-automatic", "svd-published", "linear", "triangle"],
)
def test_frames_share_one_scale(build):
    scales = trace(sample(build(), empty(5, 4, 8, 8))).scales
    assert (scales == scales[:, :1]).all()
    assert scales.std() > 0.1


@pytest.mark.parametrize("form", FORMS)
def test_only_the_masked_region_is_evidence(form):
    mask = torch.zeros(1, 64, 64)
    mask[..., :32] = 1
    latent = node("SetLatentNoiseMask", samples={"samples": torch.ones(1, 4, 8, 8)}, mask=mask)

    def run(outside):
        gap = torch.tensor([0.02] * 4 + [outside] * 4)
        return trace(sample(calibrated_or(form, with_gap(lambda x, sigma: gap.to(x))), latent))

    assert run(0.5).gap == pytest.approx(0.02, rel=1e-3)
    np.testing.assert_allclose(run(0.5).scales, run(0.0).scales, rtol=1e-4)


@pytest.mark.parametrize("form", FORMS)
def test_an_empty_mask_is_finite(form):
    latent = node("SetLatentNoiseMask", samples={"samples": torch.ones(1, 4, 8, 8)}, mask=torch.zeros(1, 64, 64))
    result = trace(sample(calibrated_or(form, lively()), latent))
    assert np.isfinite(result.scales).all()
    assert not result.notes


def left_half(conditioning):
    return node("ConditioningSetAreaPercentage", conditioning=conditioning, width=0.5, height=1.0)


@pytest.mark.parametrize("form", FORMS)
def test_regional_prompts_are_measured_as_blended(form):
    regional = POSITIVE + left_half(prompt(3))
    result = trace(sample(calibrated_or(form, steady(0.02)), empty(1, 4, 6, 6), positive=regional))
    assert result.gap == pytest.approx(((0.04**2 + 0.02**2) / 2) ** 0.5, rel=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_where_a_regional_negative_does_not_reach_is_not_evidence(form):
    result = trace(sample(calibrated_or(form, steady(0.02)), negative=left_half(NEGATIVE)))
    assert result.gap == pytest.approx(0.02, rel=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_a_negative_limited_to_some_steps_gives_neither_evidence_nor_guidance_elsewhere(form):
    limited = node("ConditioningSetTimestepRange", conditioning=NEGATIVE, start=0.1, end=0.52)
    result = trace(sample(calibrated_or(form, steady(0.02, "flow")), negative=limited))
    measured = [step for step in range(3, 11) if result.negatives[step] != "estimated"]
    assert result.gaps[measured, 0] == pytest.approx([0.02] * (3 if form == "FBGAuto" else 8), rel=1e-3)
    assert np.isnan(result.gaps[[0, 1, *range(11, 20)]]).all()
    assert (result.scales[11:] == 1).all()


@pytest.mark.parametrize("form", FORMS)
def test_one_nan_image_leaves_the_others_alone_and_is_reported(form, caplog):
    healthy, broken = lively(), lively()
    network = broken.model.diffusion_model

    def denoise(x, sigma, prompt):
        denoised = healthy.model.diffusion_model.denoise(x, sigma, prompt)
        if sigma.item() < 3:
            denoised[1::3] = torch.nan
        return denoised

    network.denoise = denoise
    expected, result = (sample(calibrated_or(form, model), empty(3, 4, 8, 8)) for model in (healthy, broken))
    same({"samples": result["samples"][::2]}, {"samples": expected["samples"][::2]})
    content = strict_json(trace(result).to_json())
    assert None not in content["samples"][1]["scale"]
    assert "NaN or infinity for image 2." in content["notes"][0]
    assert "image 2" in caplog.text


def test_a_shared_scale_follows_the_mean_gap_of_the_frames():
    gaps = torch.tensor([0.01, 0.02, 0.06]).view(3, 1, 1, 1)
    frames = with_gap(lambda x, sigma: gaps.to(x).repeat(len(x) // 3, 1, 1, 1))
    shared = trace(sample(fbg(frames, share_across_batch=True), empty(3, 4, 8, 8)))
    np.testing.assert_allclose(shared.scales[:, :1], trace(sample(fbg(steady(0.03)))).scales, rtol=1e-3)


@pytest.mark.parametrize("patch", [fbg, lambda model: node("FBGAuto", model=model, save_passes=False)])
def test_differential_diffusion_is_measured_where_its_mask_is_open_now(patch):
    mask = torch.ones(1, 64, 64)
    mask[..., 32:] = 0.45
    latent = node("SetLatentNoiseMask", samples={"samples": torch.ones(1, 4, 8, 8)}, mask=mask)
    gap = torch.tensor([0.02] * 4 + [0.1] * 4)
    model = node("DifferentialDiffusion", model=with_gap(lambda x, sigma: gap.to(x)))
    gaps = trace(sample(patch(model), latent)).gaps[:, 0]
    assert gaps[:10] == pytest.approx(0.02, rel=1e-3)
    assert gaps[12:] == pytest.approx(((0.02**2 + 0.1**2) / 2) ** 0.5, rel=1e-3)


@pytest.mark.parametrize("form", ["FBGAuto", "FBGInterval"])
def test_a_half_precision_latent_with_skipped_passes_is_as_in_full_precision(form):
    model, latent = node(form, model=lively("flow")), {"samples": torch.zeros(2, 4, 8, 8).half()}
    same({"samples": sample(model, latent)["samples"].float()}, sample(model, empty(2, 4, 8, 8)), 1e-2)
