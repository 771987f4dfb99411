"""The default node calls a network with and without the negative in its batch. No family may mind that."""

import numpy as np
import pytest
import torch
from families import RECIPES, family
from graphs import auto, sample, trace

# Hunyuan3D 2.1 swaps the halves of its batch, and ACE-Step 1.5 gives every row's timbre to the first.
NEED_BOTH_PASSES = ["Hunyuan3Dv2_1", "ACEStep15"]
MIX_THEIR_IMAGES = ["SVD_img2vid", "ACEStep15"]


def run(name, patch, *images, **inputs):
    model, latent, positive, negative = family(name)
    inputs = {"positive": positive, "negative": negative, "steps": 10, "cfg": 4.0} | inputs
    return sample(patch(model), latent(*images), **inputs)


def rows(result):
    samples = result["samples"]
    return torch.cat([part.flatten(1) for part in (samples.unbind() if samples.is_nested else [samples])], 1)


def error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


def stock_predictions(name, cfg):
    """The positive and the negative prediction halfway through a schedule, without the pack."""
    seen = []

    def watch(args):
        seen.extend([args["cond_denoised"], args["uncond_denoised"]])
        return args["denoised"]

    def watched(model):
        model = model.clone()
        model.set_model_sampler_post_cfg_function(watch)
        return model

    run(name, watched, 0, 1, steps=1, denoise=0.5, cfg=cfg)
    return seen


@pytest.mark.parametrize("name", RECIPES)
def test_the_prompt_matters_and_only_the_known_families_mind_a_missing_negative(name):
    positive, negative = stock_predictions(name, 4.0)
    alone, _ = stock_predictions(name, 1.0)
    assert error(negative, positive) > 1e-3
    assert (error(alone, positive) > 1e-4) == (name in NEED_BOTH_PASSES)


@pytest.mark.parametrize("name", [name for name in RECIPES if name not in MIX_THEIR_IMAGES])
def test_an_image_in_a_batch_is_that_image_alone(name):
    together = run(name, auto, 0, 1)
    assert rows(together).isfinite().all()
    assert (trace(together).saved_passes > 0) == (name not in NEED_BOTH_PASSES)
    tolerance = 5e-3 if name == "SeedVR2" else 1e-3  # without the pack too, its negative shifts with the batch's size
    # ComfyUI draws audio noise after the video noise of the last image, so the first image's depends on the batch.
    for image in (1,) if together["samples"].is_nested else (0, 1):
        assert error(rows(run(name, auto, image))[0], rows(together)[image]) < tolerance


def test_the_frames_of_a_stable_video_share_one_scale():
    result = run("SVD_img2vid", auto, 0, 1)
    assert rows(result).isfinite().all()
    assert trace(result).saved_passes > 0
    assert not np.ptp(trace(result).scales, axis=1).any()


def test_ace_step_15_keeps_both_passes():
    result = run("ACEStep15", auto, 0, 1)
    assert rows(result).isfinite().all()
    assert trace(result).saved_passes == 0
