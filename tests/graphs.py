"""Short ways to run ComfyUI's own sampler nodes in this process."""

import json
from pathlib import Path

import numpy as np
import torch

from devtools.in_process import node, pack_module
from devtools.tiny_models import closed_form, prompt

DATA = Path(__file__).parent / "data"
CURVES = json.loads((DATA / "real-model-gaps.json").read_text())
POSITIVE, NEGATIVE = prompt(1), prompt(0)
SAVED = {
    "strength": 1.0, "base_cfg": 1.5, "ramp_percent": 0.25, "pi": 0.85, "typical_gap": 0.016, "skip_below": 1.1,
    "share_across_batch": False, "end_percent": 1.0,
}  # fmt: skip


def gaussian(x, sigma):
    return x / (1 + sigma**2)


def with_gap(gap, kind="eps", **options):
    """A model whose negative is `sigma * gap(x, sigma)` below its positive."""

    def denoise(x, sigma, prompt):
        return gaussian(x, sigma) - (1 - prompt) * sigma.clamp(max=100) * gap(x, sigma)

    return closed_form(denoise, kind, **options)


def steady(gap=0.025, kind="eps", **options):
    return with_gap(lambda x, sigma: gap, kind, **options)


def fixed(gap, kind="eps"):
    """Its positive is always a picture of ones, so nothing that guidance does changes the evidence."""
    return closed_form(lambda x, sigma, prompt: 1 + 0 * x - (1 - prompt) * sigma.clamp(max=100) * gap, kind)


def lively(kind="eps", **options):
    """Its gap depends on the latent, so that each image has a curve of its own."""

    def gap(x, sigma):
        unit = x / (1 + sigma**2).sqrt()
        first = unit.flatten(1)[:, :1].view(-1, *[1] * (x.ndim - 1))
        return (0.028 + 0.015 * first.tanh()) * unit.cos() / (1 + (sigma / 20) ** 2)

    return with_gap(gap, kind, **options)


def real_gap(name):
    """A real model's gap as a function for `with_gap`, and that model's kind."""
    curve = CURVES[name]
    kind = curve["family"].split(",")[0]
    sampling = steady(kind=kind).model.model_sampling
    times = np.array([sampling.percent_to_sigma(max(percent, 1e-6)) for percent in curve["percent"]])
    sigmas = times / (1 - times) if kind == "flow" else times
    return lambda x, sigma: float(np.interp(-sigma.item(), -sigmas, curve["gap"])), kind


def calibrated_or(kind, model, **settings):
    """Any guidance node by its id, with Apply FBG standing for the calibrated law."""
    return fbg(model, **settings) if kind == "FBGApply" else node(kind, model=model, **settings)


def empty(*shape):
    return {"samples": torch.zeros(shape or (1, 4, 8, 8))}


def fbg(model, **settings):
    """The calibrated law, with the settings that 0.1.0 saved."""
    return node("FBGApply", model=model, **SAVED | settings)


def auto(model, **settings):
    return node("FBGAuto", model=model, **settings)


def held(model, scale):
    return fbg(model, strength=0, base_cfg=scale)


def _inputs(model, latent, inputs):
    usual = {"positive": POSITIVE, "negative": NEGATIVE, "cfg": 7.0, "sampler_name": "euler", "scheduler": "simple"}
    return usual | {"model": model, "latent_image": latent or empty()} | inputs


def sample(model, latent=None, **inputs):
    return node("KSampler", **_inputs(model, latent, inputs))


def first_half(model, latent=None, **inputs):
    half = {"end_at_step": 10, "return_with_leftover_noise": "enable"}
    return node("KSamplerAdvanced", **_inputs(model, latent, half | inputs))


def second_half(model, latent, **inputs):
    return node("KSamplerAdvanced", **_inputs(model, latent, {"start_at_step": 10, "add_noise": "disable"} | inputs))


def custom(model, sigmas, latent=None, sampler="euler", **inputs):
    sampler = node("KSamplerSelect", sampler_name=sampler) if isinstance(sampler, str) else sampler
    usual = {"positive": POSITIVE, "negative": NEGATIVE, "cfg": 7.0, "latent_image": latent or empty()}
    return node("SamplerCustom", model=model, sampler=sampler, sigmas=torch.as_tensor(sigmas), **usual | inputs)


def advanced_inputs(guider, latent=None, sampler="euler"):
    return {
        "noise": node("RandomNoise"),
        "guider": guider,
        "sampler": node("KSamplerSelect", sampler_name=sampler),
        "sigmas": node("BasicScheduler", model=guider.model_patcher, scheduler="simple"),
        "latent_image": latent or empty(),
    }


def guided_by(guider, latent=None, sampler="euler"):
    return node("SamplerCustomAdvanced", **advanced_inputs(guider, latent, sampler))


def under(kind, model, cfg=7.0):
    guider = kind(model)
    guider.set_conds(POSITIVE, NEGATIVE)
    guider.set_cfg(cfg)
    result = guided_by(guider, empty(2, 4, 8, 8))
    assert guider.cfg in (cfg, 1.0)
    return result


def patched(model, kind, function):
    model = model.clone()
    getattr(model, f"set_model_{kind}")(function)
    return model


def wrapped(model, kind, function, key="another pack"):
    model = model.clone()
    model.add_wrapper_with_key(kind, key, function)
    return model


def trace(latent, is_guided=None):
    """What the Tracer would find, without drawing it."""
    return pack_module("nodes.tracer").trace_of("latent", latent, is_guided)


def strict_json(text):
    def refuse(constant):
        raise ValueError(constant)

    return json.loads(text, parse_constant=refuse)


def same(first, second, tolerance=1e-4):
    np.testing.assert_allclose(first["samples"], second["samples"], rtol=tolerance, atol=tolerance, equal_nan=False)


def differ(first, second):
    return not torch.allclose(first["samples"], second["samples"], rtol=1e-3, atol=1e-3)
