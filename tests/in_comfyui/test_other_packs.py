"""Small patches of our own that do what other authors' packs are known to do."""

import pytest
import torch
from comfy.patcher_extension import WrappersMP
from comfy.samplers import calc_cond_batch
from graphs import auto, empty, fbg, held, lively, node, patched, same, sample, steady, trace, wrapped

PAIR = empty(2, 4, 8, 8)
SKIPPING = {
    "automatic": auto,
    "interval": lambda model: node("FBGInterval", model=model, start=0.35, end=0.55),
    "end_percent": lambda model: fbg(model, end_percent=0.6),
}


def skimming(model):
    """It edits both predictions in place, branches on cfg, and divides by cfg - 1."""

    def skim(args):
        (positive, negative), cfg = args["conds_out"], args["cond_scale"]
        if cfg > 2:
            strong = (positive - negative).abs() > 0.02
            negative[strong] = positive.lerp(negative, 2 / (cfg - 1))[strong]
            positive[strong] *= 0.999
        return [positive, negative]

    return patched(model, "sampler_pre_cfg_function", skim)


def by_band(model):
    """It guides with a scale of its own, whatever the cfg."""
    return patched(model, "sampler_cfg_function", lambda args: args["uncond"].lerp(args["cond"], 12.0))


def normalising(model):
    """It divides by the difference of the predictions, after another patch."""

    def normalise(args):
        difference = args["cond_denoised"] - args["uncond_denoised"]
        return args["denoised"] + 0.01 * difference / difference.norm(dim=1, keepdim=True)

    return patched(node("CFGNorm", model=model), "sampler_post_cfg_function", normalise)


def test_a_pack_that_mixes_a_second_time_mixes_real_predictions():
    def mix_again(args):
        return args["uncond_denoised"].lerp(args["cond_denoised"], args["cond_scale"])

    same(sample(patched(held(lively(), 3.0), "sampler_post_cfg_function", mix_again)), sample(lively(), cfg=3.0))


def test_a_pack_that_asks_for_both_predictions_again_gets_them_at_the_same_scale():
    def ask_again(args):
        conds = [args["cond"], args["uncond"]]
        positive, negative = calc_cond_batch(args["model"], conds, args["input"], args["sigma"], args["model_options"])
        return negative.lerp(positive, args["cond_scale"])

    model = fbg(lively(), end_percent=0.6)
    same(sample(patched(model, "sampler_post_cfg_function", ask_again), PAIR), sample(model, PAIR))


@pytest.mark.parametrize("ours", [auto, fbg])
@pytest.mark.parametrize("patch", [skimming, by_band, normalising])
def test_each_image_of_a_batch_is_as_if_alone(patch, ours):
    model = patch(ours(lively()))
    together = sample(model, PAIR | {"batch_index": [0, 1]})
    assert abs(trace(together).scales[:, 0] - trace(together).scales[:, 1]).max() > 0.1
    for image in (0, 1):
        same(sample(model, empty() | {"batch_index": [image]}), {"samples": together["samples"][image : image + 1]})


@pytest.mark.parametrize("patch", [skimming, by_band, normalising])
def test_a_step_without_its_negative_is_unguided_under_any_patch(patch):
    same(sample(patch(held(lively(), 1.0)), PAIR), sample(lively(), PAIR, cfg=1.0))
    for ours in SKIPPING.values():
        result = sample(patch(ours(lively())), PAIR)
        assert trace(result).saved_passes >= 16
        assert result["samples"].abs().max() < 1.5 * sample(patch(lively()), PAIR)["samples"].abs().max()


@pytest.mark.parametrize("patch", [auto, fbg])
def test_predictions_that_a_pack_keeps_are_never_edited(patch):
    kept = []

    def keep(executor, *args):
        outputs = executor(*args)
        kept.extend((output, output.clone()) for output in outputs)
        return outputs

    model = lively()
    model.add_wrapper("calc_cond_batch", keep)
    same(sample(patch(model, save_passes=False)), sample(patch(lively(), save_passes=False)))
    assert len(kept) == 40
    assert all(torch.equal(*pair) for pair in kept)


@pytest.mark.parametrize("ours", [auto, fbg])
def test_animatediff_which_slides_over_the_batch_is_seen_whole(ours):
    def slide(executor, model, conds, x, timestep, options):
        windows = [
            executor(model, conds, *window, options) for window in zip(x.split(2), timestep.split(2), strict=True)
        ]
        return [torch.cat(parts) for parts in zip(*windows, strict=True)]

    expected = sample(ours(lively()), empty(5, 4, 8, 8))
    kind = WrappersMP.CALC_COND_BATCH
    for model in (ours(wrapped(lively(), kind, slide, "ADE")), wrapped(ours(lively()), kind, slide, "ADE")):
        same(sample(model, empty(5, 4, 8, 8)), expected)


@pytest.mark.parametrize("ours", [lambda model: auto(model, save_passes=False), fbg], ids=["automatic", "calibrated"])
def test_a_pack_that_samples_in_several_parts_gets_one_run(ours):
    def in_parts(executor, noise, latent, sampler, sigmas, *args, **kwargs):
        latent = executor(noise, latent, sampler, sigmas[:8], *args, **kwargs)
        return executor(0 * noise, latent, sampler, sigmas[7:], *args, **kwargs)

    same(sample(wrapped(ours(lively()), WrappersMP.OUTER_SAMPLE, in_parts)), sample(ours(lively())), 1e-3)


def feature_cache(model):
    """It answers every other step from the last, for each slot, and resets only on a first step with both passes."""
    kept = {}

    def wrapper(apply_model, call):
        sigmas, slots = call["c"]["transformer_options"]["sample_sigmas"], call["cond_or_uncond"]
        step = int((sigmas > call["timestep"][0]).sum())
        if step == 0 and len(slots) == 2:
            kept.clear()
        if not kept or (step and step % 2 == 0):
            output = apply_model(call["input"], call["timestep"], **call["c"])
            kept.update(zip(slots, output.chunk(len(slots)), strict=True))
        return torch.cat([kept[slot] for slot in slots])

    return patched(model, "unet_function_wrapper", wrapper)


@pytest.mark.parametrize("ours", SKIPPING)
def test_with_a_feature_cache_runs_repeat_and_are_no_slower_than_the_cache_alone(ours, caplog):
    plain, cached = steady(), SKIPPING[ours](feature_cache(steady()))
    sample(feature_cache(plain))
    first = sample(cached)
    assert cached.model.diffusion_model.passes == plain.model.diffusion_model.passes == trace(first).model_passes
    sample(cached, empty(3, 4, 6, 6), seed=5)
    same(sample(cached), first, 0)
    assert (trace(first).saved_passes, trace(first).skipped.any()) == (0, False)
    assert "skips no pass here, since another patch, feature_cache.wrapper, " in caplog.text
    assert "count may include passes that it answered" in trace(first).notes[0]


@pytest.mark.parametrize("ours", [auto, fbg])
def test_other_patches_and_the_guiders_cfg_are_left_as_they_are(ours):
    def look(args):
        options = args["model_options"]
        seen.append((args["cond_scale"], options["sampler_cfg_function"], options["model_function_wrapper"]))
        return args["uncond"].lerp(args["cond"], args["cond_scale"])

    def passing(apply_model, call):
        return apply_model(call["input"], call["timestep"], **call["c"])

    seen = []
    sample(ours(patched(patched(lively(), "sampler_cfg_function", look), "unet_function_wrapper", passing)), PAIR)
    assert seen == [(7.0, look, passing)] * 20
