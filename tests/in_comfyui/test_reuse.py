import comfy.samplers
import numpy as np
import pytest
import torch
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

from devtools.in_process import outputs, pack_module
from devtools.tiny_models import closed_form, prompt
from fbg.playground.fashion import prompts

SAMPLERS, SCHEDULERS = comfy.samplers.KSampler.SAMPLERS, comfy.samplers.KSampler.SCHEDULERS
MEASURING = [
    name
    for name in SAMPLERS
    if name in ("dpm_fast", "dpm_adaptive", "lcm", "sa_solver", "sa_solver_pece")
    or ("cfg_pp" in name and not name.startswith("euler"))
]
DEMO = outputs("FBGDemoLoader")[0]
TEXTS = ["red sneaker on blue", "green bag on black", "white coat on grey", "pink dress on green"] * 2


def passes(model):
    return model.model.diffusion_model.passes


def draw(model, **inputs):
    sides = {"positive": prompts.encode(*TEXTS), "negative": prompts.encode("")}
    inputs |= {side: [[words[:, None], {}]] for side, words in sides.items()}
    return sample(model, empty(len(TEXTS), 3, 32, 32), **{"cfg": 4.0} | inputs)


def decibels(result, reference):
    """PSNR, as the mean over the pictures."""
    errors = (result["samples"].clamp(-1, 1) - reference["samples"].clamp(-1, 1)).square().flatten(1).mean(1)
    return (10 * (4 / errors).log10()).mean().item()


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
    assert "eeeee" not in "".join(negative[0] for negative in result.negatives)


def test_with_save_passes_off_every_guided_step_runs_a_real_negative():
    model = lively("flow")
    assert trace(sample(auto(model, save_passes=False))).negatives == ("measured",) * 14 + ("left out",) * 6
    assert passes(model) == 34


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_difference_that_holds_in_the_networks_units_is_estimated_exactly(sampler):
    cfg = 1.5 if "cfg_pp" in sampler else 7.0
    result, real = (sample(auto(steady(), save_passes=on), sampler_name=sampler, cfg=cfg) for on in (True, False))
    same(result, real, 1e-3)
    if sampler in MEASURING:
        assert trace(result).model_passes == trace(real).model_passes
        assert f"runs a real negative at every guided step here, since the sampler {sampler}" in trace(result).notes[0]
    else:
        assert trace(result).model_passes < 0.82 * trace(real).model_passes


def test_a_step_repays_what_the_estimates_missed_as_written_out():
    def gap(sigma):
        return 0.02 + 0.002 * sigma

    model = auto(closed_form(lambda x, sigma, prompt: 5 + 0 * x - (1 - prompt) * sigma * gap(sigma)))
    sigmas = node("BasicScheduler", model=model, scheduler="simple").double()
    result = custom(model, sigmas.float())
    excess, x = (
        trace(result).scales[:, 0] - 1,
        (1 + sigmas[0] ** 2).sqrt() * torch.randn(1, 4, 8, 8, generator=torch.manual_seed(0)),
    )
    weights = 1 / sigmas[1:] - 1 / sigmas[:-1]
    for step, sigma in enumerate(sigmas[:-1]):
        guided = 5 + excess[step] * sigma * gap(sigmas[step - step % 2])
        if step in range(2, 14, 2):
            missed = (gap(sigma) - gap(sigmas[step - 2])) / 2
            guided += 0.8 * excess[step - 1] * sigmas[step - 1] * missed * weights[step - 1] / weights[step]
        x = guided + (x - guided) * sigmas[step + 1] / sigma
    same(result, {"samples": x}, 1e-5)


def test_with_euler_the_demo_models_pictures_are_those_of_every_negative():
    assert decibels(draw(auto(DEMO)), draw(auto(DEMO, save_passes=False))) > 48


@pytest.mark.parametrize("sampler", [name for name in SAMPLERS if name not in MEASURING and "gpu" not in name])
def test_each_sampler_is_closer_with_repayment_than_without(sampler, monkeypatch):
    def error():
        return (sample(auto(model), **inputs)["samples"] - real["samples"]).norm()

    model = closed_form(lambda x, sigma, prompt: gaussian(x - 1, sigma) + 1 - (1 - prompt) * 0.01 * sigma * (1 + sigma))
    inputs = {"sampler_name": sampler, "cfg": 1.5 if "cfg_pp" in sampler else 4.0}
    real = sample(auto(model, save_passes=False), **inputs)
    repaid = error()
    monkeypatch.setattr(pack_module("nodes.host.quirks"), "share_repaid", lambda sampler: 0.0)
    assert repaid < error()


@pytest.mark.parametrize("turn", [lambda step: step // 2 % 2 * 2 - 1, lambda step: 30.0 ** -(step // 2 % 2)])
def test_an_estimate_that_was_worse_than_none_makes_it_measure_more_often(turn, caplog):
    def denoise(x, sigma, prompt):
        return gaussian(x, sigma) - (1 - prompt) * 0.02 * sigma * turn(int((sigmas > sigma.item() * 1.001).sum()))

    model = closed_form(denoise)
    sigmas = node("BasicScheduler", model=model, scheduler="simple")
    result = trace(sample(auto(model)))
    assert result.negatives[:4] == ("measured", "estimated", "measured", "measured")
    assert result.model_passes == passes(model) > 27
    assert "worse than none, so it measured more often" in result.notes[0]
    assert "from step 4" in caplog.text


def test_context_windows_reuse_the_whole_latents_difference():
    model = node("ContextWindowsManual", model=lively("flow"), context_length=3, context_overlap=1, dim=2)
    whole = steady(kind="flow")
    windowed = node("ContextWindowsManual", model=whole, context_length=3, context_overlap=1, dim=2)
    same(sample(auto(windowed), empty(1, 4, 9, 2, 2)), sample(auto(whole), empty(1, 4, 9, 2, 2)))
    result = trace(sample(auto(model), empty(1, 4, 9, 2, 2)))
    assert (result.negatives.count("estimated"), result.model_passes) == (7, 27 * 4)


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
        (lambda model: sample(node("LazyCache", model=model)), "LazyCache"),
        (lambda model: sample(node("EasyCache", model=model)), "easycache"),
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

    model = node("FBGApply", model=lively(), end_percent=1.0)
    sigmas = node("BasicScheduler", model=model, scheduler="simple")
    same(custom(model, sigmas, sampler=comfy.samplers.KSAMPLER(twice)), custom(model, sigmas), 0)
