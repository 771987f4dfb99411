import numpy as np
import pytest
from graphs import custom, differ, fbg, lively, node, same, sample, steady, trace


def lig(model, **settings):
    return node("FBGInterval", model=model, **settings)


@pytest.mark.parametrize(("kind", "shift"), [("eps", 1), ("flow", 1), ("flow", 3), ("flow", 8)])
def test_the_default_covers_the_middle_steps(kind, shift):
    result = trace(sample(lig(steady(kind=kind, shift=shift))))
    assert result.scales[:, 0].tolist() == [1] * 3 + [7] * 13 + [1] * 4
    assert result.model_passes == 33


@pytest.mark.parametrize("kind", ["eps", "flow"])
def test_the_whole_range_is_stock_cfg(kind):
    model = lively(kind)
    same(sample(lig(model, start=0, end=1)), sample(model), 0)


@pytest.mark.parametrize("kind", ["eps", "flow"])
def test_sigma_means_the_same_noise_on_every_model_and_its_bounds_are_exclusive(kind):
    sigmas = np.array([7, 3, 2, 1.5, 1, 0.5, 0], np.float32)
    model = lig(steady(kind=kind), unit="sigma", start=3.0, end=1.0)
    result = custom(model, sigmas / (1 + sigmas) if kind == "flow" else sigmas)
    assert trace(result).scales[:, 0].tolist() == [1, 1, 7, 7, 1, 1]


def test_a_reversed_sigma_interval_is_refused():
    with pytest.raises(ValueError, match=r"LIG Interval: start is 0\.15\. Set it to a sigma above end"):
        lig(steady(), unit="sigma")


def test_an_interval_that_covers_no_step_is_reported(caplog):
    result = trace(sample(lig(steady(kind="flow"), start=0.51, end=0.52)))
    assert "covers none of the steps" in result.notes[0]
    assert "covers none of the steps" in caplog.text


def test_with_fbg_it_limits_base_cfg_in_either_order():
    model = steady(0.0, "flow")
    settings = {"base_cfg": 3.0, "pi": 0.999, "ramp_percent": 0.9, "skip_below": 1.0}
    result = sample(lig(fbg(model, **settings), start=0.1, end=0.3))
    assert trace(result).scales[:8, 0] == pytest.approx([1, 1, 3, 3, 3, 3, 1, 1], abs=0.02)
    assert trace(result).scales[-1, 0] > 3
    model = lively()
    same(sample(lig(fbg(model))), sample(fbg(lig(model))), 0)


def test_a_cfg_pp_sampler_is_unguided_outside_the_interval():
    model = lively()
    result = sample(lig(model, start=0.991, end=0.992), sampler_name="euler_cfg_pp")
    assert trace(result).model_passes == 20
    same(result, sample(model, cfg=1.0))
    assert differ(result, sample(model, cfg=1.0, sampler_name="euler_cfg_pp"))


@pytest.mark.parametrize(("start", "end", "said"), [(15, 80, "Write 15% as 0.15"), (0.15, 80, "Write 80% as 0.8")])
def test_percents_out_of_a_hundred_are_explained(start, end, said):
    with pytest.raises(ValueError, match=f"LIG Interval: .*{said}"):
        lig(steady(), start=start, end=end)
