import gc
from pathlib import Path

import folder_paths
import numpy as np
import pytest
import torch
from comfy.nested_tensor import NestedTensor
from graphs import (
    auto,
    calibrated_or,
    custom,
    empty,
    fbg,
    first_half,
    fixed,
    lively,
    node,
    same,
    sample,
    second_half,
    steady,
    trace,
)

from devtools.in_process import NODES, pack_module

BOTH_LAWS = pytest.mark.parametrize("ours", [auto, fbg])


@pytest.mark.parametrize("kind", ["eps", "v", "flow"])
@pytest.mark.parametrize(
    "settings", [{}, {"base_cfg": 1.0, "strength": 0.1, "skip_below": 1.5}], ids=["default", "skipping"]
)
def test_ten_and_ten_with_a_second_model_is_the_same_curve_as_twenty(kind, settings):
    latent = empty(2, 4, 8, 8)
    whole = sample(fbg(lively(kind), **settings), latent)
    expected = trace(whole)
    split = second_half(fbg(lively(kind), **settings), first_half(fbg(lively(kind), **settings), latent))
    same(split, whole, 1e-3)
    np.testing.assert_allclose(trace(split).scales, expected.scales, rtol=1e-3)
    assert [stage.first_step for stage in trace(split).stages] == [0, 10]
    assert (trace(split).model_passes, trace(split).notes) == (expected.model_passes, ())


@BOTH_LAWS
def test_two_continuations_of_one_first_half_do_not_touch_each_other(ours):
    model = ours(lively())
    half = first_half(model)
    once = second_half(model, half)
    second_half(ours(steady(0.2)), half)
    same(second_half(model, half), once, 0)
    assert len(trace(half).scales) == 10


@pytest.mark.parametrize("ours", [lambda model: auto(model, save_passes=False), fbg], ids=["automatic", "calibrated"])
def test_split_sigmas_continue_too(ours):
    model = ours(lively("flow"))
    sigmas = node("BasicScheduler", model=model, scheduler="simple")
    result = custom(model, sigmas[:8])
    result = custom(model, sigmas[7:15], result, add_noise=False)
    result = trace(custom(model, sigmas[14:], result, add_noise=False))
    np.testing.assert_allclose(result.scales, trace(sample(model)).scales, rtol=1e-3)


@pytest.mark.parametrize(
    ("patch_first", "inputs"),
    [(False, {}), (True, {"add_noise": "enable"}), (True, {"start_at_step": 12})],
    ids=["stock-first", "fresh-noise", "other-sigma"],
)
def test_says_when_there_is_nothing_to_continue(patch_first, inputs):
    model = steady(0.0123)
    result = trace(second_half(fbg(model), first_half(fbg(model) if patch_first else model), **inputs))
    assert len(result.scales) <= 10
    assert ["Apply FBG had nothing to continue" in note for note in result.notes] == [True] * (
        "add_noise" not in inputs
    )


@pytest.mark.parametrize("first", [("FBGApply", 1.0), ("FBGInterval", 7.0)], ids=["cfg-1", "no-feedback"])
def test_a_first_half_without_feedback_does_not_hold_back_the_second(first):
    model = steady(0.016, "flow")
    result = trace(second_half(fbg(model), first_half(calibrated_or(first[0], model), cfg=first[1])))
    assert len(result.scales) == 20
    assert result.scales[10, 0] == pytest.approx(7)


@pytest.mark.parametrize("form", ["FBGApply", "FBGPaper"])
@pytest.mark.parametrize("cfg", [1.2, 1.5, 1.6])
def test_a_first_half_with_no_room_above_base_cfg_is_as_one_at_cfg_one(cfg, form):
    model = calibrated_or(form, steady(0.016, "flow"))
    low, one = (trace(second_half(model, first_half(model, cfg=each))).scales[10:] for each in (cfg, 1.0))
    assert low[0, 0] == one[0, 0] == pytest.approx(7)


def test_another_graph_with_the_same_first_half_does_not_change_the_second():
    model = lively()
    half = first_half(model, cfg=1.5)
    before = second_half(fbg(model), half)
    twin = first_half(fbg(model, base_cfg=9.0, pi=0.999), cfg=1.5)
    same(twin, half, 0)
    same(second_half(fbg(model), half), before, 0)
    assert len(trace(second_half(fbg(model), half)).scales) == 10


def test_two_unguided_first_halves_keep_their_own_posteriors():
    model = lively()
    slow, fast = (first_half(fbg(model, ramp_percent=ramp), cfg=1.0) for ramp in (1.0, 0.1))
    same(slow, fast, 0)
    assert trace(second_half(fbg(model), slow)).scales[10, 0] < 3 < trace(second_half(fbg(model), fast)).scales[10, 0]
    assert trace(slow).stages[0].guidance.feedback.ramp_percent == 1


@BOTH_LAWS
def test_a_saved_and_loaded_latent_starts_afresh_whatever_ran_before(ours):
    model = ours(lively())
    half = first_half(model)
    (file,) = NODES["SaveLatent"]().save(half, "half")["ui"]["latents"]
    assert Path(folder_paths.get_output_directory(), file["filename"]).exists()
    loaded = NODES["LoadLatent"]().load(f"{file['filename']} [output]")[0]
    same(loaded, half, 0)
    before = second_half(model, loaded)
    assert [len(trace(run).scales) for run in (before, second_half(model, half))] == [10, 20]
    del half
    gc.collect()
    same(second_half(model, loaded), before, 0)


@BOTH_LAWS
def test_a_latent_edited_in_place_starts_afresh(ours):
    half = first_half(ours(lively()))
    with torch.inference_mode():
        half["samples"][..., 0] += 1
    assert len(trace(second_half(ours(lively()), half)).scales) == 10


def test_a_first_half_is_continued_after_any_number_of_other_runs():
    model, store = fbg(lively()), pack_module("nodes.host.store")
    half = first_half(model)
    before = second_half(model, half)
    for seed in range(1_001):
        custom(model, [5.0, 1.0], empty(1, 4, 1, 1), noise_seed=seed)
    assert store.recall(half["samples"]) is None
    same(second_half(model, half), before, 0)


@pytest.mark.skipif("LTXVDualCFGGuider" not in NODES, reason="this ComfyUI cannot sample a packed latent without noise")
@BOTH_LAWS
def test_audio_packed_with_video_continues_through_its_own_latent_only(ours):
    model = ours(lively("flow"))
    half = first_half(model, {"samples": NestedTensor([torch.zeros(2, 4, 3, 4, 4), torch.zeros(2, 4, 10)])})
    copy = {"samples": NestedTensor([part.clone() for part in half["samples"].unbind()])}
    assert [len(trace(second_half(model, latent)).scales) for latent in (half, copy)] == [20, 10]


@pytest.mark.parametrize(("first", "second"), [(auto, fbg), (fbg, auto)])
def test_samplers_with_different_laws_give_one_trace(first, second):
    model = fixed(0.016, "flow")
    result = trace(second_half(second(model), first_half(first(model))))
    assert (len(result.scales), result.notes) == (20, ())
    assert result.scales[10, 0] == pytest.approx(7, rel=0.1)
