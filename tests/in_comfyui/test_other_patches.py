import numpy as np
import pytest
import torch
from graphs import (
    auto,
    calibrated_or,
    differ,
    empty,
    fbg,
    held,
    lively,
    node,
    same,
    sample,
    steady,
    trace,
)

from devtools.in_process import NODES
from devtools.tiny_models import prompt, unet

SLG = {"double_layers": "0", "single_layers": "", "start_percent": 0.0, "end_percent": 0.7}
CACHE = {"reuse_threshold": 1.0, "start_percent": 0.15, "end_percent": 0.95}
PATCHES = {
    "RescaleCFG": ("unet", {}),
    "APG": ("unet", {"eta": 0.5}),
    "CFGZeroStar": ("unet", {}),
    "CFGNorm": ("unet", {}),
    "TCFG": ("unet", {}),
    "PerturbedAttentionGuidance": ("unet", {}),
    "SelfAttentionGuidance": ("unet", {}),
    "SkipLayerGuidanceDiT": ("wan", SLG),
    "SkipLayerGuidanceDiTSimple": ("wan", SLG),
    "EasyCache": ("wan", CACHE),
    "LazyCache": ("wan", CACHE),
    "ContextWindowsManual": ("wan", {"context_length": 3, "context_overlap": 1, "dim": 2}),
    "CFGOverride": ("unet", {"cfg": 1.2, "start_percent": 0.3, "end_percent": 0.7}),
}
NOT_LINEAR = ["APG", "CFGZeroStar", "TCFG", "SelfAttentionGuidance"]
# The caches decide for the whole batch, and 0.3.75's context windows take no batch at all.
PER_IMAGE = [name for name in PATCHES if "Cache" not in name and "Context" not in name]


@pytest.fixture(scope="module")
def networks(wan):
    return {"unet": (unet(), (4, 8, 8), 16), "wan": (wan, (16, 5, 4, 4), 4096)}


@pytest.fixture
def case(request, networks):
    if request.param not in NODES:
        pytest.skip(f"this ComfyUI has no {request.param}")
    network, settings = PATCHES[request.param]
    model, shape, width = networks[network]

    def run(model, images=(0,), **inputs):
        latent = empty(len(images), *shape) | {"batch_index": list(images)}
        return sample(model, latent, positive=prompt(1, width), negative=prompt(2, width), **{"steps": 8} | inputs)

    return model, lambda model: node(request.param, model=model, **settings), run


@pytest.mark.parametrize("case", [name for name in PATCHES if name not in NOT_LINEAR], indirect=True)
def test_with_the_scale_held_a_patch_gives_what_it_gives_under_stock_cfg(case):
    model, patch, run = case
    stock = run(patch(model), cfg=3.0)["samples"]
    assert differ({"samples": stock}, run(model, cfg=3.0))
    for patched in (held(patch(model), 3.0), patch(held(model, 3.0))):
        assert (run(patched)["samples"] - stock).norm() / stock.norm() < 1e-5


@pytest.mark.parametrize("case", NOT_LINEAR, indirect=True)
def test_a_patch_that_is_not_linear_sees_a_weaker_negative_at_the_graphs_cfg(case):
    def weaken(args):
        positive, negative = args["conds_out"]
        return [positive, positive + (negative - positive) / 3]

    model, patch, run = case
    weakened = model.clone()
    weakened.set_model_sampler_pre_cfg_function(weaken)
    expected = run(patch(weakened))["samples"]
    assert (run(held(patch(model), 3.0))["samples"] - expected).norm() / expected.norm() < 1e-4


@pytest.mark.parametrize("form", ["FBGAuto", "FBGApply", "FBGPaper"])
@pytest.mark.parametrize("case", PATCHES, indirect=True)
def test_both_act_in_either_order(case, form):
    model, patch, run = case
    ours = lambda model: calibrated_or(form, model)  # noqa: E731
    both = run(ours(patch(model)))
    same(run(patch(ours(model))), both, 0)
    assert trace(both).scales.shape == (8, 1)
    assert trace(both).scales.std() > 0
    assert differ(both, run(patch(model)))
    assert differ(both, run(ours(model)))


@pytest.mark.parametrize("case", PATCHES, indirect=True)
def test_at_high_strength_the_default_node_gives_what_a_patch_gives_under_stock_cfg(case):
    model, patch, run = case
    same(run(patch(auto(model, strength=1e6, save_passes=False))), run(patch(model)), 0)


@pytest.mark.parametrize("form", ["FBGAuto", "FBGApply"])
@pytest.mark.parametrize("case", PER_IMAGE, indirect=True)
def test_a_patch_sees_each_images_own_scale(case, form):
    model, patch, run = case
    calibrated = fbg(model, typical_gap=trace(run(fbg(model))).gap, strength=1.0, ramp_percent=0.1)
    patched = patch(auto(model) if form == "FBGAuto" else calibrated)
    together = run(patched, (0, 1))
    assert np.abs(np.subtract(*trace(together).scales.T)).max() > 0.02
    for image in (0, 1):
        alone = run(patched, (image,))["samples"][0]
        assert (alone - together["samples"][image]).norm() / alone.norm() < 2e-4


@pytest.mark.parametrize("form", ["FBGAuto", "FBGApply", "FBGPaper", "FBGInterval"])
@pytest.mark.parametrize("case", ["EasyCache", "LazyCache"], indirect=True)
def test_a_cache_still_saves_passes_and_they_are_counted(case, form):
    model, patch, run = case
    seen = []
    counting = model.model.diffusion_model.head.register_forward_hook(lambda _, inputs, out: seen.append(len(out)))
    settings = {"base_cfg": 1.0, "pi": 0.999} if form in ("FBGApply", "FBGPaper") else {}
    result = trace(run(patch(calibrated_or(form, model, **settings)), steps=20))
    counting.remove()
    assert result.model_passes == sum(seen) < 28
    assert len(result.scales) == 20


@pytest.mark.parametrize("case", ["PerturbedAttentionGuidance"], indirect=True)
def test_another_patchs_passes_are_counted(case):
    model, patch, run = case
    assert trace(run(patch(fbg(model)))).model_passes == 3 * 8
    assert trace(run(patch(auto(model)), steps=20)).model_passes == 27 + 20


@pytest.mark.parametrize(
    ("kind", "settings"), [("APG", {}), ("CFGZeroStar", {}), ("TCFG", {}), ("VideoLinearCFGGuidance", {"min_cfg": 2.0})]
)
def test_scale_one_is_unguided_under_patches_that_read_the_negative(kind, settings):
    model = node(kind, model=lively(), **settings)
    result = sample(node("FBGInterval", model=model, start=0.991, end=0.992), empty(3, 4, 8, 8))
    same(result, sample(lively(), empty(3, 4, 8, 8), cfg=1.0))
    assert trace(result).model_passes == 60


def test_another_function_wrapper_still_runs():
    model = lively().clone()
    model.set_model_unet_function_wrapper(lambda apply, call: 0.9 * apply(call["input"], call["timestep"], **call["c"]))
    same(sample(held(model, 3.0)), sample(model, cfg=3.0))


@pytest.mark.skipif("CFGOverride" not in NODES, reason="this ComfyUI has no CFGOverride")
def test_cfg_override_moves_the_ceiling_and_keeps_the_posterior():
    model = node("CFGOverride", model=fbg(steady(0.0, "flow")), cfg=1.0, start_percent=0.48, end_percent=0.62)
    assert trace(sample(model)).scales[9:14, 0] == pytest.approx([7, 1, 1, 1, 7])


@pytest.mark.parametrize("patch", [auto, fbg])
def test_half_precision_from_another_patch_does_not_overflow(patch):
    def in_half(args):
        return [torch.full_like(args["input"], value, dtype=torch.float16) for value in (300, 0.5)]

    model = patch(steady())
    model.set_model_sampler_calc_cond_batch_function(in_half)
    result = trace(sample(model, empty(2, 4, 9, 64, 64), steps=3))
    np.testing.assert_allclose(result.gaps[:, 0], 299.5 / result.sigmas, rtol=1e-4)
