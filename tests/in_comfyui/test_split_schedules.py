import numpy as np
import pytest
from graphs import custom, empty, fbg, first_half, lively, node, same, sample, second_half, steady, trace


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


def test_two_continuations_of_one_first_half_do_not_touch_each_other():
    model = fbg(lively())
    half = first_half(model)
    once = second_half(model, half)
    second_half(fbg(steady(0.2)), half)
    same(second_half(model, half), once, 0)
    assert len(trace(half).scales) == 10


def test_split_sigmas_continue_too():
    model = fbg(lively("flow"))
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
    assert "nothing to continue" in result.notes[0]


@pytest.mark.parametrize("first", [("FBGApply", 1.0), ("FBGInterval", 7.0)], ids=["cfg-1", "no-feedback"])
def test_a_first_half_without_feedback_does_not_hold_back_the_second(first):
    model = steady(0.016, "flow")
    result = trace(second_half(fbg(model), first_half(node(first[0], model=model), cfg=first[1])))
    assert len(result.scales) == 20
    assert result.scales[10, 0] == pytest.approx(7)
