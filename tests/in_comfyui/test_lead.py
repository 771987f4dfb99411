"""What the model sees under the default node, and what happens where it cannot be led."""

import math

import numpy as np
import pytest
import torch
from comfy.k_diffusion.sampling import sample_euler
from comfy.nested_tensor import NestedTensor
from comfy.samplers import KSAMPLER, calc_cond_batch
from graphs import (
    NEGATIVE,
    POSITIVE,
    auto,
    custom,
    empty,
    first_half,
    fixed,
    guided_by,
    lively,
    node,
    same,
    sample,
    second_half,
    steady,
    trace,
)

from devtools.in_process import NODES, outputs
from devtools.tiny_models import closed_form

SIGMAS = [9.0, 5.0, 3.0, 2.0, 1.0, 0.5, 0.0]


def watched(model, seen):
    """Keeps each latent that goes into the model, by its sigma."""

    def look(executor, x, sigma, *args, **kwargs):
        seen.setdefault(sigma[0].item(), []).extend(x.cpu().split(1))
        return executor(x, sigma, *args, **kwargs)

    model = model.clone()
    model.add_wrapper("apply_model", look)
    return model


def moves(model, run):
    """For each step, how far each pass's latent is from the sampler's own; and the run's trace."""
    seen, own = {}, []
    model = watched(model, seen)
    model.add_wrapper("predict_noise", lambda executor, x, *args: own.append(x.cpu()) or executor(x, *args))
    result = run(model)
    return [torch.cat(passes) - x for passes, x in zip(seen.values(), own, strict=True)], trace(result)


@pytest.mark.parametrize("kind", ["eps", "flow"])
def test_the_model_sees_the_lead_that_the_trace_gives(kind):
    moved, result = moves(auto(steady(0.04, kind), save_passes=False), sample)
    signal = 1 - result.sigmas * (kind == "flow")
    slope = 0.04 / signal.clip(min=1e-4)
    expected = [0, *(signal[1:] * result.leads[:-1, 0] * slope[:-1] * result.sigmas[1:])]
    assert result.leads[2:-1].min() > 0.1
    # A flow's first step has no finite sigma for the gap to be a share of.
    np.testing.assert_allclose([move.mean() for move in moved][2:], expected[2:], rtol=2e-3)
    assert not moved[0].any()


def asking_again(model):
    def again(args):
        calc_cond_batch(args["model"], [args["cond"]], args["input"], args["sigma"], args["model_options"])
        calc_cond_batch(
            args["model"], [args["uncond"]], args["input"].clone(), args["sigma"].clone(), args["model_options"]
        )
        return args["denoised"]

    model = model.clone()
    model.set_model_sampler_post_cfg_function(again)
    return model


def test_a_patchs_further_passes_see_the_same_move():
    moved, _ = moves(asking_again(auto(steady(0.04), save_passes=False)), sample)
    assert [len(move) for move in moved] == [4] * 20
    assert all((move == move[0]).all() and move.all() for move in moved[1:])


@pytest.mark.parametrize("second", ["FBGWeakGuide", "DualModelGuider"])
def test_a_second_model_sees_the_same_move(second):
    if second not in NODES:
        pytest.skip(f"this ComfyUI has no {second}")
    first, other = [], []

    def logged(seen, gap):
        return closed_form(lambda x, sigma, prompt: seen.append(x) or x / (1 + sigma**2) - gap * sigma)

    model = auto(logged(first, 0), save_passes=False)
    if second == "FBGWeakGuide":
        result = sample(node(second, model=model, weak_model=logged(other, 0.04)))
    else:
        sides = {"positive": POSITIVE, "negative": NEGATIVE}
        result = guided_by(node(second, model=model, model_negative=logged(other, 0.04), cfg=7.0, **sides))
    assert trace(result).leads[:-1].all()
    assert torch.equal(torch.stack(first), torch.stack(other))


def test_the_lead_is_zero_outside_a_mask():
    mask = torch.tensor([1.0, 0.5, 0.0, 0.0]).repeat_interleave(16).expand(1, 64, 64)
    latent = node("SetLatentNoiseMask", samples={"samples": torch.ones(1, 4, 8, 8)}, mask=mask)
    moved, _ = moves(auto(steady(0.04)), lambda model: sample(model, latent))
    for move in moved[1:]:
        assert move[0, 0, 0, 0] > 0
        np.testing.assert_allclose(move[0, 0, 0, ::2] / move[0, 0, 0, 0], [1, 0.5, 0, 0], atol=2e-3)


def test_the_lead_is_zero_where_a_prompt_does_not_reach():
    seen, model = [], auto(steady(0.04))
    model.add_wrapper("predict_noise", lambda executor, x, *args: seen.append(x) or executor(x, *args))
    model.add_wrapper("calc_cond_batch", lambda run, m, c, x, *rest: seen.append(x - seen.pop()) or run(m, c, x, *rest))
    sample(model, negative=node("ConditioningSetAreaPercentage", conditioning=NEGATIVE, width=0.5, height=1.0))
    assert all(move[..., :4].all() and not move[..., 4:].any() for move in seen[1:])


def test_a_second_sampler_goes_on_with_the_first_ones_lead():
    model = auto(steady(0.04))
    half = first_half(model)
    moved, result = moves(model, lambda model: second_half(model, half))
    assert moved[0].mean().item() == pytest.approx(result.leads[9, 0] * 0.04 * result.sigmas[10], rel=1e-3)
    assert result.leads[9, 0] > 1


def in_tiles(model, x, sigmas, extra_args, callback, **_):
    def tiled(x, sigma, **extra):
        return torch.cat([model(tile, sigma.clone(), **extra) for tile in x.chunk(2, dim=3)], dim=3)

    return sample_euler(tiled, x, sigmas, extra_args, callback, disable=True)


def silent(model, x, sigmas, extra_args, **_):
    return sample_euler(model, x, sigmas, extra_args, disable=True)


@pytest.mark.parametrize("sampler", [KSAMPLER(in_tiles), "euler_cfg_pp"], ids=["tiles", "cfg_pp"])
def test_where_it_cannot_lead_it_pushes_as_much_from_a_real_negative(sampler):
    led, result = (trace(custom(auto(fixed(0.04)), SIGMAS, sampler=each)) for each in ("euler", sampler))
    assert (result.leads.any(), set(result.negatives)) == (False, {"measured"})
    np.testing.assert_allclose(result.scales, led.scales, rtol=1e-4)


def test_a_sampler_that_reports_no_steps_still_gets_a_mild_cfg_whole():
    sigmas = torch.linspace(9, 0.5, 21)
    ours, stock = (
        custom(model, sigmas, sampler=KSAMPLER(silent), cfg=4.0) for model in (auto(fixed(0.02)), fixed(0.02))
    )
    same(ours, stock, 0.01)


def test_a_lead_that_is_handed_to_such_a_sampler_does_not_last():
    model = auto(fixed(0.04))
    half = custom(model, SIGMAS[:4])
    moved, _ = moves(model, lambda model: custom(model, SIGMAS[3:], half, KSAMPLER(silent), add_noise=False))
    assert [bool(move.any()) for move in moved] == [True, True, False]  # the second call might be a look ahead


def packed_model(video_gap, audio_gap):
    """The first 192 values are video. Either stream can also be sampled alone."""

    def denoise(x, sigma, prompt):
        gaps = torch.tensor([video_gap] * 192 + [audio_gap] * 40, device=x.device)
        gap = gaps if x.shape[-1] == 232 else video_gap if x.shape[-1] == 48 else audio_gap
        unit = x / (1 + sigma**2).sqrt()
        return x / (1 + sigma**2) - (1 - prompt) * sigma.clamp(max=5) * gap * (1 + 0.3 * unit.cos())

    return closed_form(denoise, "flow")


@pytest.mark.parametrize("gaps", [(0.3, 0.002), (0.002, 0.3)], ids=["video pushed", "audio pushed"])
def test_audio_packed_with_video_is_each_as_if_alone(gaps):
    class Given:
        seed = 0

        def __init__(self, noise):
            self.generate_noise = lambda _: noise

    def run(noise, latent):
        model = auto(packed_model(*gaps))
        guider = node("CFGGuider", model=model, positive=POSITIVE, negative=NEGATIVE, cfg=7.0)
        sigmas, euler = node("BasicScheduler", model=model, scheduler="simple"), node("KSamplerSelect")
        inputs = {"guider": guider, "sigmas": sigmas, "sampler": euler, "latent_image": {"samples": latent}}
        return outputs("SamplerCustomAdvanced", noise=Given(noise), **inputs)[0]

    noises = [torch.randn(2, 4, length, generator=torch.manual_seed(length)) for length in (48, 10)]
    together = run(NestedTensor(noises), NestedTensor([0 * noise for noise in noises]))
    alone = [run(noise, 0 * noise) for noise in noises]
    for part, expected in zip(together["samples"].unbind(), alone, strict=True):
        same({"samples": part}, expected)
    np.testing.assert_allclose(trace(together).scales, trace(alone[0]).scales, rtol=1e-3)
    assert abs(trace(alone[0]).scales.mean() - trace(alone[1]).scales.mean()) > 3


@pytest.mark.skipif("LTXVDualCFGGuider" not in NODES, reason="this ComfyUI has no LTXVDualCFGGuider")
@pytest.mark.parametrize(("sampler", "leads"), [("euler", True), ("euler_cfg_pp", False)])
def test_ltxvs_guider_is_led_unless_its_sampler_reads_the_negative(sampler, leads):
    sides = {"positive": POSITIVE, "negative": NEGATIVE, "video_cfg": 5.0, "audio_cfg": 7.0}
    guider = node("LTXVDualCFGGuider", model=auto(packed_model(0.05, 0.05)), **sides)
    latent = {"samples": NestedTensor([torch.zeros(1, 4, 48), torch.zeros(1, 4, 10)])}
    assert trace(guided_by(guider, latent, sampler)).leads.any() == leads


@pytest.mark.parametrize("kind", ["eps", "flow"])
@pytest.mark.parametrize("at", [0, 7, 8, 9, 12])
@pytest.mark.parametrize("sampler", ["dpmpp_2m", "res_multistep"])
def test_a_sliver_of_a_step_changes_the_picture_as_little_as_under_cfg(sampler, at, kind):
    def change(model):
        sigmas = node("BasicScheduler", model=model, scheduler="normal")
        extended = torch.cat([sigmas[: at + 1], sigmas[at : at + 1] * 0.999, sigmas[at + 1 :]])
        usual, result = (custom(model, each, empty(2, 4, 8, 8), sampler)["samples"] for each in (sigmas, extended))
        return (result - usual).abs().max()

    assert change(auto(lively(kind))) < change(lively(kind)) + 0.1


def test_the_lead_stays_under_an_eighth_of_the_noise_at_any_cfg():
    moved, result = moves(auto(lively()), lambda model: sample(model, cfg=100.0))
    shares = [move[0].square().mean().sqrt() / sigma for move, sigma in zip(moved, result.sigmas, strict=True)]
    assert math.isclose(max(shares), 0.12, rel_tol=1e-3)
