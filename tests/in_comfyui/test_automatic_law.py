import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from graphs import (
    CURVES,
    NEGATIVE,
    POSITIVE,
    auto,
    custom,
    differ,
    empty,
    fbg,
    first_half,
    gaussian,
    guided_by,
    lively,
    node,
    real_gap,
    same,
    sample,
    second_half,
    steady,
    strict_json,
    trace,
)

from devtools.in_process import NODES
from devtools.tiny_models import closed_form

USUAL_CFG = {"sd14_ordinary": 7.5, "sd14_memorised": 7.5, "anima": 4.0}


def fixed_picture(gap, kind, size=0.6):
    """The positive is always one picture of that RMS."""

    def denoise(x, sigma, prompt):
        return size - (1 - prompt) * sigma.clamp(max=14.6) * gap(x, sigma) + 0 * x

    return closed_form(denoise, kind)


def replay(name, times=1.0, settings=None, latent=None, size=0.6, **inputs):
    gap, kind = real_gap(name)
    model = auto(fixed_picture(lambda x, sigma: times * gap(x, sigma), kind, size), **settings or {})
    return trace(sample(model, latent, **{"cfg": USUAL_CFG[name]} | inputs))


def written_out(model, cfg, strength, real_steps):
    """docs/method.md as one Euler loop, in float64."""

    def rms(values):
        return values.square().mean((1, 2, 3), keepdim=True).sqrt()

    def predict(x, time, prompt):
        signal = max(signal_at(time), 1e-4)
        return network.denoise(x / signal, torch.tensor(time / signal), prompt)

    def signal_at(time):
        return 1 - time if network.kind == "flow" else 1

    network, times = model.model.diffusion_model, node("BasicScheduler", model=model, scheduler="simple").tolist()
    x = torch.randn(3, 4, 8, 8, generator=torch.manual_seed(0)).double()
    x, load, lead, slope, rows = x * (1 if network.kind == "flow" else math.hypot(1, times[0])), 0, 0, 0, []
    for step, (time, after) in enumerate(pairwise(times)):
        ahead = x + signal_at(time) * lead * slope * time
        c = predict(ahead, time, 1)
        slope = (c - predict(ahead, time, 0)) / time if step in real_steps else slope
        square = (rms(slope * time) / rms(c).clamp(min=0.25)) ** 2
        load = torch.minimum(load + (1 - math.exp(-0.05 / 0.2)) * (square - load), square)
        limit = strength * torch.minimum(0.2 / load.sqrt(), 0.05 / (signal_at(after) * rms(slope)))
        push = limit.clamp(max=cfg - 1)
        lead = torch.minimum(cfg - 1 - push, 2.4 * limit) * (after > 0)
        x = x.lerp(c + push * slope * time, 1 - after / time)
        rows.append(torch.stack([1 + push + lead, lead]).flatten(1))
    return x, *torch.stack(rows, dim=1)


@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize(("cfg", "strength", "save_passes"), [(7.0, 1.0, True), (7.0, 0.4, False), (30.0, 2.0, True)])
def test_agrees_with_the_law_written_out(cfg, strength, save_passes, kind):
    model = lively(kind)
    x, scales, leads = written_out(model, cfg, strength, (0, 2, 4, 6, 9, 12, 16) if save_passes else range(20))
    result = sample(auto(model, strength=strength, save_passes=save_passes), empty(3, 4, 8, 8), cfg=cfg)
    np.testing.assert_allclose(trace(result).scales, scales, rtol=0.01)
    np.testing.assert_allclose(trace(result).leads, leads, rtol=0.01, atol=0.02)
    same(result, {"samples": x}, 3e-3)
    assert leads.max() > 1
    feedback = 1 / (1 - 0.1 * np.exp(-trace(result).log_posteriors[:-1]))
    np.testing.assert_allclose((feedback - 1) / 2, (scales[:-1] - 1) / (cfg - 1), rtol=0.01)


@pytest.mark.parametrize("sampler", ["euler", "heun"])
def test_the_push_in_the_trace_is_the_one_applied(sampler):
    seen, model = [], fixed_picture(lambda x, sigma: 0.05 + 0.03 * x[:, :1, :1, :1].sign(), "eps")
    model = node("FBGApply", model=model, base_cfg=1.4, skip_below=1.6, end_percent=0.62, save_passes=False)

    def watch(executor, model, conds, x, sigma, options):
        seen.append(sigma[0] * (0.05 + 0.03 * x[:, 0, 0, 0].sign()))
        return executor(model, conds, x, sigma, options)

    def note_push(args):
        seen[-1] = (args["denoised"] - 0.6)[:, 0, 0, 0] / seen[-1]
        return args["denoised"]

    model.add_wrapper("calc_cond_batch", watch)
    model.set_model_sampler_post_cfg_function(note_push)
    result = trace(sample(model, empty(6, 4, 4, 4), sampler_name=sampler))
    pushes = torch.stack(seen[:: 2 if sampler == "heun" else 1]).cpu()
    np.testing.assert_allclose(result.scales - 1 - result.leads, pushes, atol=2e-3)


@pytest.mark.parametrize("kind", ["eps", "flow"])
def test_the_three_nodes_give_one_picture_at_their_defaults(kind):
    model, latent = lively(kind), empty(2, 4, 8, 8)
    expected = sample(auto(model), latent)
    same(sample(node("FBGApply", model=model), latent), expected, 0)
    same(guided_by(node("FBGGuider", model=model, positive=POSITIVE, negative=NEGATIVE, cfg=7.0), latent), expected, 0)
    assert differ(expected, sample(model, latent))


def test_an_api_prompt_without_the_later_inputs_keeps_the_calibrated_law_to_the_end():
    saved = {"strength": 1.0, "base_cfg": 1.5, "ramp_percent": 0.25, "pi": 0.85, "typical_gap": 0.016}
    (model,) = NODES["FBGApply"].execute(lively(), **saved, skip_below=1.1, share_across_batch=False).result
    result = trace(sample(model))
    assert (result.negatives, result.stages[0].guidance.feedback.end_percent) == (("measured",) * 20, 1)
    same(sample(fbg(lively(), save_passes=True)), sample(model), 0)


@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize("times", [0.25, 4])
def test_another_gap_at_the_cfg_that_makes_up_for_it_gives_the_same_picture(times, kind):
    base = lively(kind).model.diffusion_model.denoise
    scaled = closed_form(lambda x, sigma, prompt: base(x, sigma, 1 - times * (1 - prompt)), kind)
    same(sample(auto(scaled), empty(2, 4, 8, 8), cfg=1 + 6 / times), sample(auto(lively(kind)), empty(2, 4, 8, 8)))


@pytest.mark.parametrize("name", CURVES)
def test_the_latents_size_changes_nothing(name):
    np.testing.assert_allclose(replay(name, latent=empty(1, 4, 9, 60, 104)).scales, replay(name).scales, rtol=1e-4)


@pytest.mark.parametrize("name", CURVES)
def test_the_mean_scale_holds_from_ten_steps_to_fifty(name):
    means = [replay(name, steps=steps).scales.mean() for steps in (10, 11, 13, 16, 20, 27, 35, 50)]
    assert max(means) / min(means) < 1.1


@pytest.mark.parametrize("steps", [10, 20, 50])
def test_on_real_gaps_an_ordinary_prompt_gets_nearly_all_of_its_guidance_and_a_memorised_one_far_less(steps):
    shares = {name: (replay(name, steps=steps).scales.mean() - 1) / (USUAL_CFG[name] - 1) for name in CURVES}
    assert min(shares["sd14_ordinary"], shares["anima"]) > 0.85
    assert shares["sd14_memorised"] < 0.65 * shares["sd14_ordinary"]


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("times", [0.2, 2])
def test_a_higher_cfg_or_strength_never_gives_less_guidance_at_any_step(name, times):
    by_cfg = [replay(name, times, cfg=cfg).scales for cfg in (1, 1.5, 3, 6, 12, 30)]
    by_strength = [replay(name, times, {"strength": each}).scales for each in (0, 0.1, 0.5, 1, 2, 100)]
    for runs in (by_cfg, by_strength):
        assert all((higher >= lower - 1e-4).all() for lower, higher in pairwise(runs))


@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize("denoise", [0.2, 0.5])
@pytest.mark.parametrize("gap", [0.01, 0.1, 1.0])
def test_img2img_is_guided_as_those_steps_of_a_whole_run_are(gap, denoise, kind):
    model, latent = auto(fixed_picture(lambda x, sigma: gap, kind)), {"samples": torch.ones(1, 4, 8, 8)}
    result, whole = trace(sample(model, latent, denoise=denoise)), trace(sample(model, steps=round(20 / denoise)))
    assert result.scales[0, 0] - 1 == pytest.approx(whole.scales[-20, 0] - 1, rel=0.2)
    assert (result.scales.min() > 1, result.model_passes <= 27, result.notes) == (True, True, ())


@pytest.mark.parametrize("stage", ["hires fix", "refiner"])
def test_late_steps_are_guided(stage):
    model, latent = auto(fixed_picture(*real_gap("sd14_ordinary"))), {"samples": torch.ones(1, 4, 8, 8)}
    if stage == "hires fix":
        result = sample(model, latent, scheduler="karras", denoise=0.4)
    else:
        result = second_half(model, first_half(model, steps=25, end_at_step=20), steps=25, start_at_step=20)
    scales = trace(result).scales[-20:, 0]
    assert scales[:-1].min() == pytest.approx(7)
    assert scales[-1] > 3


def test_a_positive_near_zero_with_a_small_gap_gets_the_whole_cfg():
    result = trace(sample(auto(fixed_picture(lambda x, sigma: 0.01 / sigma.clamp(min=1), "eps", size=1e-3)), cfg=5.0))
    assert result.scales[:, 0] == pytest.approx(5)


def test_only_the_masked_part_of_the_picture_counts_toward_its_size():
    def run(outside):
        picture = torch.tensor([0.6] * 4 + [outside] * 4)
        model = closed_form(lambda x, sigma, prompt: picture.to(x) + 0 * x - (1 - prompt) * 0.05 * sigma)
        mask = (torch.arange(64) < 32).float().expand(1, 64, 64)
        return trace(sample(auto(model), node("SetLatentNoiseMask", samples=empty(), mask=mask))).scales

    np.testing.assert_allclose(run(5.0), run(0.6), rtol=1e-4)
    assert run(0.6).min() < 2


@pytest.mark.parametrize(("kind", "scheduler"), [("eps", "simple"), ("flow", "simple"), ("flow", "ddim_uniform")])
@pytest.mark.parametrize(("steps", "guided"), [(4, 2), (8, 1), (20, 2)])
@pytest.mark.parametrize("second", [auto, lambda model: model], ids=["ours", "stock"])
def test_a_guided_opening_before_a_sampler_at_cfg_one_is_cfgs(second, steps, guided, kind, scheduler):
    def both(first, second):
        half = first_half(first, steps=steps, end_at_step=guided, cfg=3.5, scheduler=scheduler)
        return second_half(second, half, steps=steps, start_at_step=guided, cfg=1.0, scheduler=scheduler)

    model = steady(0.3, kind)
    same(both(auto(model), second(model)), both(model, model), 1e-3)


@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize("at", [3, 10, 16])
def test_a_split_run_equals_the_whole_or_measures_first_and_stays_close(at, kind):
    def both(model):
        half = first_half(model, empty(2, 4, 8, 8), end_at_step=at)
        return second_half(model, half, start_at_step=at), sample(model, empty(2, 4, 8, 8))

    split, whole = both(auto(lively(kind), save_passes=False))
    same(split, whole, 1e-3)
    np.testing.assert_allclose(trace(split).scales, trace(whole).scales, rtol=1e-3)
    split, whole = both(auto(lively(kind)))
    assert trace(split).negatives[at] == "measured"
    assert trace(split).model_passes <= 2 * 27
    assert (split["samples"] - whole["samples"]).norm() / whole["samples"].norm() < 0.02


def test_a_motion_model_makes_the_batch_one_clip():
    model = lively()
    assert trace(sample(auto(model), empty(4, 4, 8, 8))).scales.std(axis=1).max() > 0.05
    model.set_additional_models("ADE", [steady()])  # where AnimateDiff-Evolved keeps its motion models
    scales = trace(sample(auto(model), empty(4, 4, 8, 8))).scales
    assert (scales == scales[:, :1]).all()


@pytest.mark.parametrize("save_passes", [True, False])
@pytest.mark.parametrize("fault", ["nan", "equal", "zero", "zero positive", "empty mask"])
def test_a_degenerate_image_stays_finite_and_to_itself(fault, save_passes):
    healthy = lively().model.diffusion_model.denoise

    def denoise(x, sigma, prompt):
        denoised = healthy(x, sigma, prompt)
        faults = {"nan": torch.nan, "equal": gaussian(x, sigma), "zero": 0, "zero positive": denoised * (1 - prompt)}
        denoised[1::3] = (denoised * 0 + faults.get(fault, denoised))[1::3]
        return denoised

    def run(model, middle):
        mask = torch.tensor([1.0, middle, 1.0]).view(3, 1, 1).expand(3, 64, 64)
        return sample(
            auto(model, save_passes=save_passes), node("SetLatentNoiseMask", samples=empty(3, 4, 8, 8), mask=mask)
        )

    result, expected = run(closed_form(denoise), float(fault != "empty mask")), run(lively(), 1.0)
    same({"samples": result["samples"][::2]}, {"samples": expected["samples"][::2]})
    assert fault == "nan" or result["samples"].isfinite().all()
    assert None not in strict_json(trace(result).to_json())["samples"][1]["scale"]


@pytest.mark.parametrize("sigmas", [[0.9], [1.0, 0.0], [1.0, 1.0, 0.6, 0.6, 0.2, 0.0], [0.01, 0.5, 0.9]], ids=str)
def test_odd_schedules_never_estimate(sigmas):
    result = custom(auto(lively("flow")), sigmas)
    assert len(trace(result).scales) == len(sigmas) - 1
    assert "estimated" not in trace(result).negatives
    assert result["samples"].isfinite().all()
