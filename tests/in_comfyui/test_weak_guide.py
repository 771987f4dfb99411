from functools import partial
from itertools import pairwise

import pytest
import torch
from comfy import latent_formats
from comfy.controlnet import ControlBase
from graphs import POSITIVE, custom, differ, empty, fbg, lively, node, same, sample, steady, trace

from devtools.tiny_models import closed_form, prompt, unet

SIGMAS = [12.0, 6.0, 3.0, 1.5, 0.7, 0.3, 0.0]


def strong(x, sigma, prompt):
    return prompt + (x - prompt) / (1 + 4 * sigma**2)


def weak(x, sigma, prompt):
    return 0.9 * prompt + (x - prompt) / (1 + sigma**2)


def guided(model=None, weak_model=None, **settings):
    return node(
        "FBGWeakGuide", model=model or closed_form(strong), weak_model=weak_model or closed_form(weak), **settings
    )


def passes(model):
    return model.model.diffusion_model.passes


@pytest.mark.parametrize(
    ("settings", "switch", "late_scale"),
    [({}, 0, 3.0), ({"start_percent": 0.4}, 3, 3.0), ({"start_percent": 0.4, "weak_cfg": 1.7}, 3, 1.7)],
    ids=["autoguidance", "segmented", "segmented-own-scale"],
)
@pytest.mark.parametrize("weak_kind", ["eps", "v"])
def test_equals_the_guidance_written_out(settings, switch, late_scale, weak_kind):
    main, second = closed_form(strong), closed_form(weak, weak_kind)
    result = custom(guided(main, second, **settings), SIGMAS, empty(2, 4, 8, 8), cfg=3.0)
    x = 12 * torch.randn(2, 4, 8, 8, generator=torch.manual_seed(0))
    for step, (sigma, after) in enumerate(pairwise(SIGMAS)):
        away, scale = (strong(x, sigma, 0), 3.0) if step < switch else (weak(x, sigma, 1), late_scale)
        x = x.lerp(away + scale * (strong(x, sigma, 1) - away), 1 - after / sigma)
    same(result, {"samples": x})
    assert (passes(main), passes(second), trace(result).model_passes) == (2 * (6 + switch), 2 * (6 - switch), 24)


def test_composes_with_fbg_and_the_interval_in_any_order():
    second = steady(0.0)
    first = sample(node("FBGInterval", model=fbg(guided(lively(), closed_form(weak)), typical_gap=0.3)))
    last = sample(guided(fbg(node("FBGInterval", model=lively()), typical_gap=0.3), closed_form(weak)))
    same(first, last, 0)
    assert trace(first).scales.std() > 0.5
    assert differ(first, sample(node("FBGInterval", model=fbg(lively(), typical_gap=0.3))))
    sample(node("FBGInterval", model=guided(weak_model=second)))
    assert passes(second) == 13


def test_at_cfg_one_the_weak_model_does_not_run():
    second = closed_form(weak)
    same(sample(guided(weak_model=second), cfg=1.0), sample(closed_form(strong), cfg=1.0), 0)
    assert passes(second) == 0


def test_a_second_node_replaces_the_first():
    unused = steady()
    same(sample(guided(guided(weak_model=unused))), sample(guided()), 0)
    assert passes(unused) == 0


def test_a_real_weak_network_runs_with_its_own_patches():
    main, small = unet(64), unet(32)
    run = lambda model, cfg: sample(model, positive=prompt(1, 16), negative=prompt(2, 16), steps=1, cfg=cfg)  # noqa: E731
    patched = small.clone()
    name = "diffusion_model.out.2.bias"
    patched.add_patches({name: (torch.full((4,), 0.1),)})
    alone, second = run(main, 1.0)["samples"], run(patched, 1.0)["samples"]
    assert differ({"samples": second}, run(small, 1.0))
    same(run(guided(main, patched), 2.0), {"samples": 2 * alone - second}, 1e-3)


def test_a_clone_of_the_main_model_is_refused():
    main = unet()
    with_lora = main.clone()
    with_lora.add_patches({"diffusion_model.out.2.bias": (torch.ones(4),)})
    with pytest.raises(ValueError, match=r"Weak-Model Guide: weak_model comes from the same .* copy the file"):
        guided(main, with_lora)


def test_another_latent_format_or_kind_of_noise_is_refused():
    other = closed_form(weak)
    other.model.latent_format = latent_formats.SDXL()
    for second in (other, closed_form(weak, "flow")):
        with pytest.raises(ValueError, match=r"Weak-Model Guide: model works on .* same family"):
            guided(weak_model=second)


def test_self_attention_guidance_still_gets_its_negative_pass():
    main = node("SelfAttentionGuidance", model=unet())
    run = partial(sample, positive=prompt(1, 16), negative=prompt(2, 16), steps=2)
    result = run(guided(main, unet(64)))
    assert result["samples"].isfinite().all()
    assert differ(result, run(main))
    assert trace(result).model_passes == 2 * 4


def test_weak_cfg_guides_under_a_sampler_at_cfg_one():
    same(sample(guided(weak_cfg=2.5), cfg=1.0), sample(guided(), cfg=2.5))


def test_it_sees_the_main_models_context_windows():
    frames = {"main": [], "weak": []}

    def watched(name, denoise):
        return closed_form(lambda x, *rest: frames[name].append(x.shape[2]) or denoise(x, *rest))

    main = node("ContextWindowsManual", model=watched("main", strong), context_length=3, context_overlap=1, dim=2)
    result = sample(guided(main, watched("weak", weak)), empty(1, 4, 9, 2, 2), steps=3)
    assert frames["weak"] == frames["main"]
    assert max(frames["weak"]) < 9
    same(result, sample(guided(), empty(1, 4, 9, 2, 2), steps=3))


def test_the_main_model_keeps_its_controlnet_and_the_weak_one_is_controlled_too():
    class Control(ControlBase):
        def pre_run(self, model, percent_to_timestep):
            bound.append(model)

        def get_control(self, x, *_):
            controlled.append(len(x))

    bound, controlled, main = [], [], closed_form(strong)
    sample(guided(main), positive=[[POSITIVE[0][0], {"control": Control()}]], steps=3)
    assert (bound, controlled) == ([main.model], [1] * 6)


def test_a_weak_model_on_several_gpus_is_refused():
    spread = closed_form(weak)
    spread.set_additional_models("multigpu", [closed_form(weak)])
    with pytest.raises(ValueError, match=r"Weak-Model Guide: weak_model is spread over several GPUs"):
        guided(weak_model=spread)


def test_a_weak_model_with_a_patch_that_needs_a_sampler_is_refused():
    evolved = closed_form(weak)
    for kind in ("outer_sample", "calc_cond_batch"):
        evolved.add_wrapper_with_key(kind, "ADE", lambda executor, *args, **kwargs: executor(*args, **kwargs))
    with pytest.raises(ValueError, match=r"Weak-Model Guide: weak_model has a patch \(ADE\) .* on model alone"):
        guided(weak_model=evolved)
