"""Small samplers and nodes of our own that do what other packs' are known to do, under the default node."""

import comfy.sample
import numpy as np
import pytest
import torch
from comfy.k_diffusion import sampling
from comfy.samplers import KSAMPLER, ksampler
from graphs import NEGATIVE, POSITIVE, auto, custom, empty, fbg, fixed, lively, node, same, sample, trace


def wrapping(model, x, sigmas, *, wrapped, **options):
    """As Detail Daemon's sampler at amount 0."""
    return wrapped.sampler_function(model, x, sigmas, **options, **wrapped.extra_options)


@pytest.mark.parametrize("name", ["dpmpp_2m_cfg_pp", "sa_solver", "lms", "heun", "lcm", "dpm_fast", "dpm_adaptive"])
def test_a_wrapped_sampler_draws_what_the_bare_one_draws(name):
    model = auto(lively())
    sigmas = node("BasicScheduler", model=model, scheduler="simple")
    bare, wrapped = (
        custom(model, sigmas, sampler=each) for each in (name, KSAMPLER(wrapping, {"wrapped": ksampler(name)}))
    )
    same(wrapped, bare, 0)
    assert trace(wrapped).model_passes == trace(bare).model_passes


def restarting(model, x, sigmas, extra_args, callback, inner, **_):
    """Where the schedule rises it adds noise, and calls no model."""
    rises = [0, *(sigmas.diff() > 0).nonzero()[:, 0].add(1).tolist(), len(sigmas)]
    for start, stop in zip(rises, rises[1:], strict=False):  # noqa: RUF007
        added = (sigmas[start] ** 2 - sigmas[start - 1] ** 2).sqrt() if start else 0
        x = x + added * torch.randn(x.shape, generator=torch.manual_seed(start)).to(x)
        x = inner(model, x, sigmas[start:stop], extra_args, callback, disable=True)
    return x


@pytest.mark.parametrize("inner", [sampling.sample_euler, sampling.sample_heun])
def test_restart_sampling_is_guided_as_on_its_first_visit_and_has_true_rows(inner):
    model = auto(fixed(0.1))
    sigmas = node("BasicScheduler", model=model, scheduler="simple")
    visited = torch.cat([sigmas[:15], sigmas[8:15], sigmas[8:]])
    result = trace(custom(model, visited, sampler=KSAMPLER(restarting, {"inner": inner})))
    assert result.sigmas.tolist() == torch.cat([sigmas[:14], sigmas[8:14], sigmas[8:20]]).tolist()
    for again in (14, 20):
        np.testing.assert_allclose(result.scales[again : again + 6], result.scales[8:14], rtol=0.05)
        assert result.negatives[again] == "measured"
    assert result.scales[8:14].max() < 3


@pytest.mark.parametrize("patch", [auto, fbg])
def test_a_node_that_calls_the_sampler_for_each_step_is_given_no_advice_that_it_cannot_follow(patch):
    inputs = {"start_at_step": 5, "end_at_step": 6, "add_noise": "disable", "return_with_leftover_noise": "enable"}
    sides = {"positive": POSITIVE, "negative": NEGATIVE, "latent_image": empty()}
    result = trace(node("KSamplerAdvanced", model=patch(fixed(0.1)), **inputs, **sides))
    assert result.notes == ("This sampler began part way through a run, so the trace leaves out the steps before.",)


def test_one_sampler_call_for_each_step_is_about_as_strong_as_one_for_all():
    model, latent, scales = auto(fixed(0.1)), empty(), []
    for step in range(20):
        latent = node(
            "KSamplerAdvanced", model=model, positive=POSITIVE, negative=NEGATIVE, cfg=7.0, scheduler="simple",
            latent_image={"samples": latent["samples"].clone()}, start_at_step=step, end_at_step=step + 1,
            add_noise="disable" if step else "enable", return_with_leftover_noise="enable",
        )  # fmt: skip
        scales += trace(latent).scales[:, 0].tolist()
    # The first step alone cannot be told from the guided opening of a Lightning video.
    np.testing.assert_allclose(scales[1:], trace(sample(model)).scales[1:, 0], rtol=0.2)


def test_two_experts_in_one_node_give_one_trace_of_about_ksamplers_strength():
    """As WanMoeKSampler: the first expert finishes its picture, and the second adds the same noise to that again."""
    model, noise = auto(lively("flow")), torch.randn(1, 4, 8, 8, generator=torch.manual_seed(0))
    inputs = (noise, 20, 7.0, "euler", "simple", POSITIVE, NEGATIVE)
    with torch.inference_mode():
        high = comfy.sample.sample(model, *inputs, 0 * noise, last_step=8, force_full_denoise=True)
        result = trace({"samples": comfy.sample.sample(model, *inputs, high, start_step=8)})
    whole = trace(sample(model))
    assert (result.sigmas.tolist(), result.notes) == (whole.sigmas.tolist(), ())
    assert result.scales.mean() == pytest.approx(whole.scales.mean(), rel=0.1)
    assert result.model_passes <= 30
