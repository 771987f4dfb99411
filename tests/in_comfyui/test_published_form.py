import json
import math
from itertools import pairwise

import comfy.samplers
import numpy as np
import pytest
import torch
from graphs import DATA, custom, empty, first_half, lively, node, same, sample, second_half, trace
from safetensors.torch import load_file

from devtools.tiny_models import closed_form, prompt

RUNS = json.loads((DATA / "paper-runs.json").read_text())
TENSORS = load_file(DATA / "paper-runs.safetensors")


def mixture(x, sigma, means, std):
    variance, flat, means = std**2 + sigma.flatten()[0] ** 2, x.flatten(1), means.flatten(1).to(x)
    centre = (-(flat[:, None] - means).square().sum(2) / (2 * variance)).softmax(1) @ means
    return (centre + std**2 / variance * (flat - centre)).view_as(x)


def reference_model(x, sigma, prompt):
    positive, negative = (mixture(x, sigma, TENSORS[f"{s}_means"], RUNS[f"{s}_std"]) for s in ("positive", "negative"))
    return torch.where(prompt == 1, positive, negative)


def run_from(model, start, sigmas, sampler, cfg, **options):
    noise = start if sigmas[0] <= 1 else start / (1 + sigmas[0] ** 2).sqrt()
    sampler = comfy.samplers.ksampler(sampler, options)
    arguments = (prompt(1), prompt(0), cfg, model.load_device, sampler, sigmas.float())
    result = comfy.samplers.sample(
        model, noise.float(), *arguments, latent_image=torch.zeros(start.shape), disable_pbar=True
    )
    return {"samples": result.cpu()}


@pytest.mark.parametrize(
    ("case", "derived"),
    [(case, derived) for case in RUNS["cases"] for derived in (False, True) if "t0" in case or not derived],
    ids=lambda value: value["name"] if isinstance(value, dict) else ("derived" if value else "stored"),
)
def test_agrees_with_the_authors_runs(case, derived):
    expected = {key.split(".")[1]: value for key, value in TENSORS.items() if key.startswith(case["name"] + ".")}
    names = ("pi", "base_cfg", *(("t0", "t1") if derived else ("offset", "temperature")))
    model = node("FBGPaper", model=closed_form(reference_model), **{name: case[name] for name in names})
    if "interval_sigmas" in case:
        start, end = case["interval_sigmas"]
        model = node("FBGInterval", model=model, unit="sigma", start=start, end=end)
    draws = iter(expected.get("noise", []))
    options = {"noise_sampler": lambda *_: next(draws).to(model.load_device)} if "ancestral" in case["sampler"] else {}
    result = run_from(model, expected["start"], expected["sigmas"], case["sampler"], case["cfg"], **options)
    tolerance = 2e-2 if derived else 1e-3
    np.testing.assert_allclose(trace(result).scales, expected["scales"], rtol=tolerance)
    assert (result["samples"] - expected["result"]).norm() / expected["result"].norm() < tolerance


@pytest.mark.parametrize(("kind", "shape"), [("eps", (3, 2, 3, 4, 5)), ("flow", (2, 4, 30)), ("v", (2, 4, 6, 6))])
def test_agrees_with_the_equations_written_out(kind, shape):
    patched = node("FBGPaper", model=lively(kind), pi=0.9, base_cfg=1.2, offset=0.3, temperature=4.0)
    times = node("BasicScheduler", model=patched, scheduler="simple", steps=14).double()
    start = torch.randn(shape, generator=torch.manual_seed(1)).double() * (1 if kind == "flow" else 14.6)
    result = run_from(patched, start, times, "euler", 6.0)

    signal = (1 - times).clamp(min=1e-4) if kind == "flow" else torch.ones_like(times)
    denoise, x = patched.model.diffusion_model.denoise, start / signal[0]
    log_posterior, scales = torch.zeros(shape[0]).double(), []
    for sigma, after in pairwise(times / signal):
        scales.append(1 / (1 - 0.1 * (-log_posterior).exp()) + 0.2)
        c, u = denoise(x, sigma, 1), denoise(x, sigma, 0)
        guided = u + scales[-1].view(-1, *[1] * (x.ndim - 1)) * (c - u)
        x_after, k = guided + after / sigma * (x - guided), 1 - (after / sigma) ** 2
        from_u, from_c = ((x_after - (1 - k) * x - k * p).square().flatten(1).sum(1) for p in (u, c))
        log_posterior += 4.0 * (from_u - from_c) / (2 * k * after**2) - 0.3
        x, log_posterior = x_after, log_posterior.clamp(math.log(0.1 * 5.8 / 4.8), 3)
    assert torch.stack(scales).std() > 0.2
    np.testing.assert_allclose(trace(result).scales, torch.stack(scales), rtol=3e-3)


@pytest.mark.parametrize("kind", ["eps", "flow"])
def test_a_split_schedule_derives_the_same_constants(kind):
    model = node("FBGPaper", model=lively(kind))
    whole, split = sample(model, empty(2, 4, 32, 32)), second_half(model, first_half(model, empty(2, 4, 32, 32)))
    np.testing.assert_allclose(trace(split).scales, trace(whole).scales, rtol=2e-3)
    same(split, whole, 2e-3)


@pytest.mark.parametrize("sampler", ["dpm_fast", "dpm_adaptive"])
def test_says_which_samplers_it_cannot_follow(sampler):
    model = lively()
    with pytest.raises(ValueError, match=rf"Apply FBG \(Paper\): the sampler {sampler} .* Use Apply FBG"):
        sample(node("FBGPaper", model=model), sampler_name=sampler)
    assert model.model.diffusion_model.passes == 0


def test_notices_an_unlisted_sampler_that_leaves_the_schedule():
    churning = comfy.samplers.ksampler("euler", {"s_churn": 2.0})
    with pytest.raises(ValueError, match="cannot follow"):
        custom(node("FBGPaper", model=lively()), [10.0, 5.0, 2.0, 0.0], sampler=churning)


def test_never_skips_a_pass():
    result = sample(node("FBGPaper", model=lively(), pi=0.9999, base_cfg=1.0))
    assert (trace(result).model_passes, trace(result).saved_passes) == (40, 0)
