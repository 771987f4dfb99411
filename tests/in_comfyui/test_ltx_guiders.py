"""Small guiders of our own that show and mix as those of Lightricks' ComfyUI-LTXVideo do."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from comfy.nested_tensor import NestedTensor
from comfy.samplers import CFGGuider, calc_cond_batch
from graphs import NEGATIVE, POSITIVE, auto, differ, empty, fixed, guided_by, held, same, sample, trace

from devtools.tiny_models import around


class Perturbable(torch.nn.Module):
    dtype = torch.float32
    is_perturbed, passes = False, 0

    def forward(self, x, _, context, **__):
        self.passes += len(x)
        prompt = context[:, 0, 0].view(-1, *[1] * (x.ndim - 1))
        return 0.8 * x + 0.2 * (x + prompt).sin() + 0.1 * self.is_perturbed * (3 * x).cos()


def network():
    return around(Perturbable(), "flow")


class Stg(CFGGuider):
    """One call for each pass. Its post-CFG functions get no cfg, and fail unless every pass has run."""

    def __init__(self, model, stg=1.0, **shown):
        super().__init__(model)
        self.set_conds(POSITIVE, NEGATIVE)
        vars(self).update(shown, stg=stg)

    def scale(self, x, timestep):
        return self.cfg

    def predict_noise(self, x, timestep, model_options, seed=None):
        def ask(side, is_perturbed=False):
            self.inner_model.diffusion_model.is_perturbed = is_perturbed
            return calc_cond_batch(self.inner_model, [self.conds[side]], x, timestep, model_options)[0]

        x, cfg = x.clone(), torch.as_tensor(self.scale(x, timestep))
        positive = ask("positive")
        negative = ask("negative") if (cfg != 1).any() else 0
        perturbed = ask("positive", True) if self.stg else 0
        denoised = positive + (cfg - 1) * (positive - negative) + self.stg * (positive - perturbed)
        denoised = denoised * (0.7 * positive.std() / denoised.std() + 0.3) if self.stg else denoised
        for function in model_options.get("sampler_post_cfg_function", []):
            assert type(self) is not Multimodal
            given = {"cond_denoised": positive, "uncond_denoised": negative, "sigma": timestep, "input": x}
            denoised = function(given | {"denoised": denoised, "uncond": self.conds["negative"]})
        return denoised


class Advanced(Stg):
    def sigma_to_params_mapping(self, sigma):
        return (self.cfg_list[int(sigma < self.edge)],)

    def scale(self, x, timestep):
        return self.sigma_to_params_mapping(timestep)[0]

    def predict_noise(self, x, timestep, model_options, seed=None):
        return 0 * x if timestep > self.rests_above else super().predict_noise(x, timestep, model_options)


class Apg(Stg):
    norm_threshold = 0.0

    def scale(self, x, timestep):
        return self.cfg_scale


class Multimodal(Stg):
    def scale(self, x, timestep):
        video, audio = (getattr(self.parameters.get(name), "cfg_scale", 1.0) for name in ("VIDEO", "AUDIO"))
        return torch.tensor([video] * 192 + [audio] * 40)


def modalities(skip_step=0, **cfgs):
    return {name: SimpleNamespace(cfg_scale=cfg, skip_step=skip_step) for name, cfg in cfgs.items()}


GUIDERS = {
    "STG": lambda model, cfg, stg: Stg(model, stg, cfg=cfg),
    "advanced": lambda model, cfg, stg: Advanced(model, stg, cfg_list=[cfg, cfg], edge=0.5, rests_above=2),
    "APG": lambda model, cfg, stg: Apg(model, stg, cfg_scale=cfg),
    "multimodal": lambda model, cfg, stg: Multimodal(model, stg, parameters=modalities(VIDEO=cfg, AUDIO=cfg)),
}


def run(guider):
    """Both streams, side by side."""
    result = guided_by(guider, {"samples": NestedTensor([torch.zeros(1, 4, 3, 4, 4), torch.zeros(1, 4, 10)])})
    return {"samples": torch.cat([part.flatten() for part in result["samples"].unbind()])}, result


@pytest.mark.parametrize("stg", [0.0, 1.0])
@pytest.mark.parametrize("name", GUIDERS)
def test_each_is_held_to_a_scale_and_is_stock_at_cfg_one(name, stg):
    make = GUIDERS[name]
    same(run(make(held(network(), 3.0), 7.0, stg))[0], run(make(network(), 3.0, stg))[0])
    same(run(make(auto(network()), 1.0, stg))[0], run(make(network(), 1.0, stg))[0], 0)


@pytest.mark.parametrize("stg", [0.0, 1.0])
@pytest.mark.parametrize("name", GUIDERS)
def test_each_is_led_and_saves_thirteen_negatives(name, stg):
    model = network()
    picture, result = run(GUIDERS[name](auto(model), 7.0, stg))
    found = trace(result)
    assert (found.model_passes, found.saved_passes, found.notes) == (27 + 20 * stg, 13, ())
    assert (model.model.diffusion_model.passes, found.leads.any()) == (found.model_passes, True)
    if not stg:
        guider = CFGGuider(auto(network()))
        guider.set_conds(POSITIVE, NEGATIVE)
        guider.set_cfg(7.0)
        same(picture, run(guider)[0])


def test_a_cfg_for_each_sigma_is_the_ceiling_and_a_resting_step_has_a_row():
    result = trace(guided_by(Advanced(auto(network()), cfg_list=[6.0, 1.0], edge=0.74, rests_above=0.99)))
    assert (result.ceilings.tolist(), result.notes) == ([1] + [6] * 10 + [1] * 9, ())
    assert result.model_passes + result.saved_passes == 3 * 10 + 2 * 9


def test_a_cfg_for_the_first_two_sigmas_alone_gets_cfgs_picture():
    settings = {"cfg_list": [6.0, 1.0], "edge": 0.97, "rests_above": 2}
    same(guided_by(Advanced(auto(network()), **settings)), guided_by(Advanced(network(), **settings)))


@pytest.mark.parametrize("cfgs", [{"VIDEO": 3.0, "AUDIO": 7.0}, {"VIDEO": 7.0, "AUDIO": 2.0}, {"AUDIO": 5.0}])
@pytest.mark.parametrize("gap", [0.002, 0.1])
def test_video_and_audio_are_each_guided_as_at_their_own_cfg_alone(cfgs, gap):
    picture, result = run(Multimodal(auto(fixed(gap, "flow")), 0.0, parameters=modalities(**cfgs)))
    video, audio = (sample(auto(fixed(gap, "flow")), empty(), cfg=cfgs.get(name, 1.0)) for name in ("VIDEO", "AUDIO"))
    expected = [video["samples"].mean()] * 192 + [audio["samples"].mean()] * 40
    np.testing.assert_allclose(picture["samples"], expected, rtol=1e-4)
    assert trace(result).model_passes == 27


def test_a_guider_that_rests_a_stream_is_guided_without_lead_or_estimate():
    settings = {"parameters": modalities(1, VIDEO=3.0, AUDIO=7.0)}
    picture, result = run(Multimodal(auto(network()), **settings))
    assert differ(picture, run(Multimodal(network(), **settings))[0])
    assert (trace(result).leads.any(), trace(result).saved_passes) == (False, 0)
    assert "skip_step" in trace(result).notes[0]
