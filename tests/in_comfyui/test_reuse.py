import comfy.samplers
import numpy as np
import pytest
import torch
from comfy.controlnet import ControlBase
from comfy.k_diffusion.sampling import sample_euler
from graphs import (
    NEGATIVE,
    POSITIVE,
    auto,
    custom,
    empty,
    gaussian,
    guided_by,
    lively,
    node,
    same,
    sample,
    steady,
    trace,
)

from devtools.tiny_models import closed_form, prompt

SAMPLERS, SCHEDULERS = comfy.samplers.KSampler.SAMPLERS, comfy.samplers.KSampler.SCHEDULERS
MEASURING = [name for name in SAMPLERS if name in ("dpm_fast", "dpm_adaptive") or "cfg_pp" in name]


def passes(model):
    return model.model.diffusion_model.passes


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize(("steps", "most"), [(20, 27), (50, 60)])
def test_passes_are_few_and_the_trace_counts_them_truly(steps, most, kind, scheduler):
    model = lively(kind)
    result = trace(sample(auto(model), steps=steps, scheduler=scheduler))
    rows = len(result.sigmas)  # some schedulers add a step
    assert result.model_passes == passes(model) == rows + result.negatives.count("measured") <= most + rows - steps
    assert result.saved_passes == 2 * rows - result.model_passes
    assert [negative == "left out" for negative in result.negatives] == (result.scales[:, 0] == 1).tolist()
    assert [negative == "measured" for negative in result.negatives] == (~np.isnan(result.gaps[:, 0])).tolist()
    assert "e" * (2 * steps // 5) not in "".join(negative[0] for negative in result.negatives)


def test_with_save_passes_off_every_guided_step_runs_a_real_negative():
    model = lively("flow")
    assert trace(sample(auto(model, save_passes=False))).negatives == ("measured",) * 20
    assert passes(model) == 40


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_difference_that_holds_in_the_networks_units_is_estimated_exactly(sampler):
    cfg = 1.5 if "cfg_pp" in sampler else 7.0
    result, real = (sample(auto(steady(), save_passes=on), sampler_name=sampler, cfg=cfg) for on in (True, False))
    same(result, real, 1e-3)
    if sampler in MEASURING:
        assert trace(result).model_passes == trace(real).model_passes
        assert "runs a real negative at every guided step here, since the sampler" in trace(result).notes[0]
    else:
        assert trace(result).model_passes < 0.82 * trace(real).model_passes


def turning(*turns):
    """For each image, the steps from which its difference points the other way."""

    def denoise(x, sigma, prompt):
        step = int((sigmas > sigma.item() * 1.001).sum())
        signs = torch.tensor([(-1.0) ** sum(step >= turn for turn in own) for own in turns]).to(x).view(-1, 1, 1, 1)
        gap = 0.02 * signs.repeat(len(x) // len(turns), 1, 1, 1) * (1 + 0.2 * (x / (1 + sigma)).cos())
        return gaussian(x, sigma) - (1 - prompt) * sigma * gap

    model = closed_form(denoise)
    sigmas = node("BasicScheduler", model=model, scheduler="simple")
    return model


def test_after_a_failed_estimate_it_measures_sooner_and_then_at_its_usual_steps(caplog):
    model = turning([5])
    result = trace(sample(auto(model)))
    assert np.flatnonzero(np.array(result.negatives) == "measured").tolist() == [0, 2, 4, 6, 7, 9, 12, 16]
    assert result.model_passes == passes(model) == 28
    assert "had turned against its estimate, so it measured sooner" in result.notes[0]
    assert "measured sooner" in caplog.text


def test_one_images_failed_estimate_changes_no_other_image():
    turns = ([], [5], [11])
    together = sample(auto(turning(*turns)), empty(3, 4, 8, 8) | {"batch_index": [0, 1, 2]})
    assert trace(together).model_passes == 3 * 29
    for image, own in enumerate(turns):
        alone = sample(auto(turning(own)), empty() | {"batch_index": [image]})
        same(alone, {"samples": together["samples"][image : image + 1]}, 1e-5)
        np.testing.assert_allclose(trace(together).gaps[:, image], trace(alone).gaps[:, 0], rtol=1e-4)


@pytest.mark.parametrize("chained", [False, True])
def test_a_controlnet_that_starts_or_stops_is_measured_at_once(chained):
    class Control(ControlBase):
        def get_control(self, *_):
            return None

    control = Control().set_cond_hint(torch.zeros(1, 3, 8, 8), timestep_percent_range=(0.23, 0.66))
    control = Control().set_previous_controlnet(control) if chained else control
    result = trace(sample(auto(steady(kind="flow")), positive=[[POSITIVE[0][0], {"control": control}]]))
    assert np.flatnonzero(np.array(result.negatives) == "measured").tolist() == [0, 2, 4, 5, 6, 9, 12, 14, 16]


def test_context_windows_reuse_the_whole_latents_difference():
    model = node("ContextWindowsManual", model=lively("flow"), context_length=3, context_overlap=1, dim=2)
    whole = steady(kind="flow")
    windowed = node("ContextWindowsManual", model=whole, context_length=3, context_overlap=1, dim=2)
    same(sample(auto(windowed), empty(1, 4, 9, 2, 2)), sample(auto(whole), empty(1, 4, 9, 2, 2)))
    result = trace(sample(auto(model), empty(1, 4, 9, 2, 2)))
    assert (result.negatives.count("estimated"), result.model_passes) == (13, 27 * 4)


def test_a_change_of_prompt_or_of_weak_model_is_measured_at_once():
    early, late = (
        node("ConditioningSetTimestepRange", conditioning=side, start=start, end=end)
        for side, start, end in ((POSITIVE, 0.0, 0.23), (prompt(2), 0.23, 1.0))
    )
    assert trace(sample(auto(steady(kind="flow")), positive=early + late)).negatives[4:6] == ("measured",) * 2
    weak = node("FBGWeakGuide", model=steady(kind="flow"), weak_model=lively("flow"), start_percent=0.23)
    assert trace(sample(auto(weak))).negatives[4:8] == ("measured", "weak model", "weak model", "estimated")


@pytest.mark.parametrize(
    ("run", "why"),
    [
        (lambda model: sample(model, sampler_name="dpm_fast"), "chooses its own steps"),
        (
            lambda model: guided_by(
                node("DualCFGGuider", model=model, cond1=POSITIVE, cond2=prompt(2), negative=NEGATIVE)
            ),
            "more than one direction",
        ),
    ],
)
def test_where_estimates_are_unsound_it_measures_and_says_why(run, why):
    result = trace(run(auto(lively())))
    assert "estimated" not in result.negatives
    assert why in result.notes[0]


def test_a_sampler_that_goes_through_its_schedule_twice_starts_over():
    def twice(model, x, sigmas, extra_args, callback, **_):
        return [sample_euler(model, x, sigmas, extra_args, callback, disable=True) for _ in range(2)][1]

    model = auto(lively())
    sigmas = node("BasicScheduler", model=model, scheduler="simple")
    same(custom(model, sigmas, sampler=comfy.samplers.KSAMPLER(twice)), custom(model, sigmas), 0)
