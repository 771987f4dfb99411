"""A guider, a hook's arguments or a call that the pack does not understand gives stock's picture and a note."""

import comfy.sample
import comfy.samplers
import pytest
import torch
from comfy.samplers import KSAMPLER, CFGGuider, calc_cond_batch, sampling_function
from graphs import (
    NEGATIVE,
    POSITIVE,
    advanced_inputs,
    auto,
    custom,
    differ,
    empty,
    fbg,
    guided_by,
    lively,
    node,
    patched,
    same,
    sample,
    steady,
    trace,
    under,
    wrapped,
)

from devtools.in_process import outputs

OURS = [auto, fbg, lambda model: node("FBGInterval", model=model, start=0.35, end=0.55)]


class Own(CFGGuider):
    def pair(self, x, timestep, options):
        return calc_cond_batch(self.inner_model, [self.conds["positive"], self.conds["negative"]], x, timestep, options)

    def predict_noise(self, x, timestep, model_options, seed=None):
        positive, negative = self.pair(x, timestep, model_options)
        denoised = self.mix(positive, negative, timestep)
        for function in model_options.get("sampler_post_cfg_function", []):
            denoised = function(self.arguments(denoised))
        return denoised

    def mix(self, positive, negative, timestep):
        return negative.lerp(positive, self.cfg)

    def arguments(self, denoised):
        return {"denoised": denoised}


class Misleading(Own):
    def mix(self, positive, negative, timestep):
        return negative.lerp(positive, self.cfg / 2)


class MisleadingLate(Own):
    def mix(self, positive, negative, timestep):
        return negative.lerp(positive, self.cfg if timestep[0] > 2.5 else 2.0)


class Unwatched(Own):
    """Nothing shows its result."""

    def __call__(self, x, timestep, model_options, seed=None):
        return self.mix(*self.pair(x, timestep, model_options), timestep)


class FailsAtAnyHook(Own):
    def arguments(self, denoised):
        raise UnboundLocalError("noise_pred_neg")


class OtherKeys(Own):
    def arguments(self, denoised):
        return {"result": denoised}


class Unreadable(Own):
    cfg1 = cfg2 = "high"


class TwoPositives(CFGGuider):
    def set_conds(self, positive, negative):
        self.inner_set_conds({"source_positive": negative, "target_positive": positive, "negative": negative})

    def predict_noise(self, x, timestep, model_options, seed=None):
        sides = self.conds["negative"], self.conds["target_positive"]
        return sampling_function(self.inner_model, x, timestep, *sides, self.cfg, model_options)


@pytest.mark.recovers
@pytest.mark.parametrize("ours", OURS)
@pytest.mark.parametrize(
    "kind", [Misleading, MisleadingLate, Unwatched, FailsAtAnyHook, OtherKeys, Unreadable, TwoPositives]
)
def test_a_guider_that_is_not_understood_gives_stocks_picture_and_is_named(kind, ours, caplog):
    result = under(kind, ours(lively()))
    same(result, under(kind, lively()), 0)
    (note,) = trace(result).notes
    assert ("did nothing, since" in note, f"the guider {kind.__name__}" in note, note in caplog.text) == (True,) * 3
    assert (len(trace(result).scales), trace(result).saved_passes) == (0, 0)


@pytest.mark.parametrize("ours", OURS)
def test_a_guider_that_gives_a_hook_nothing_but_its_result_is_guided(ours):
    same(under(Own, ours(lively())), under(CFGGuider, ours(lively())))


def test_a_guider_with_two_cfgs_and_no_plain_one_is_guided():
    class Dual(CFGGuider):
        cfg1, cfg2 = 7.0, 1.0

        def predict_noise(self, x, timestep, model_options, seed=None):
            return sampling_function(self.inner_model, x, timestep, *reversed(self.conds.values()), 7.0, model_options)

    guider = Dual(auto(lively()))
    guider.set_conds(POSITIVE, NEGATIVE)
    guider.cfg = None  # ComfyUI 0.33 itself needs the attribute
    same(guided_by(guider), sample(auto(lively())))


@pytest.mark.recovers
def test_the_second_try_draws_the_same_noise_and_both_outputs_tell_why():
    def noisy(model, x, sigmas, extra_args, callback, **_):
        for step, (sigma, after) in enumerate(sigmas.unfold(0, 2, 1)):
            x = x + 0.1 * torch.randn_like(x)
            denoised = model(x, sigma.expand(len(x)), **extra_args)
            callback({"i": step, "denoised": denoised, "x": x})
            x = denoised.lerp(x, after / sigma)
        return x + 1

    def run(model):
        guider = MisleadingLate(model)
        guider.set_conds(POSITIVE, NEGATIVE)
        guider.set_cfg(7.0)
        return outputs("SamplerCustomAdvanced", **advanced_inputs(guider) | {"sampler": KSAMPLER(noisy)})

    for result, stock in zip(run(auto(lively())), run(lively()), strict=True):
        same(result, stock, 0)
        assert "MisleadingLate" in trace(result, is_guided=True).notes[0]


@pytest.mark.recovers
@pytest.mark.parametrize("hook", ["sampler_sample", "calc_cond_batch"])
def test_a_hook_called_in_a_new_way_costs_no_picture(hook):
    def by_keyword(executor, *args):
        if hook == "sampler_sample":
            guider, sigmas, extra, callback, noise, latent, mask, _ = args
            return executor(guider, sigmas, extra, callback, noise, latent_image=latent, denoise_mask=mask)
        return executor(*args[:-1], model_options=args[-1])

    model = wrapped(lively(), hook, by_keyword)
    result = sample(auto(model))
    assert trace(result).scales.size or trace(result).notes
    assert differ(result, sample(model)) == bool(trace(result).scales.size)


@pytest.mark.parametrize("place", ["network", "callback", "patch"])
def test_an_error_of_the_graphs_own_is_raised_as_it_is(place):
    def fail(*_, **__):
        calls.append(place)
        raise OSError(place)

    calls, model = [], lively()
    model = patched(model, "sampler_cfg_function", fail) if place == "patch" else model
    if place == "network":
        model.model.diffusion_model.denoise = fail
    inputs = (torch.ones(1, 4, 8, 8), 5, 7.0, "euler", "simple", POSITIVE, NEGATIVE, torch.zeros(1, 4, 8, 8))
    with pytest.raises(OSError, match=place) as error:
        comfy.sample.sample(auto(model), *inputs, callback=fail if place == "callback" else None)
    assert (len(calls), error.value.__context__) == (2 if place == "patch" else 1, None)


def test_a_plain_sampler_gets_no_post_cfg_function():
    def look(executor, guider, sigmas, extra, *args):
        samples = executor(guider, sigmas, extra, *args)
        seen.append(extra["model_options"].get("sampler_post_cfg_function"))
        return samples

    seen = []
    sample(auto(wrapped(lively(), "sampler_sample", look)))
    assert seen == [None]


@pytest.mark.parametrize("gives_cfg", [True, False])
@pytest.mark.parametrize(("cfg", "weak_cfg"), [(7.0, 0.0), (1.0, 2.0), (7.0, None)])
def test_a_replaced_sampling_function_changes_no_picture(cfg, weak_cfg, gives_cfg, monkeypatch):
    def replaced(model, x, sigma, uncond, cond, scale, model_options, seed=None):
        """As AutomaticCFG's: it names the negative even where that did not run."""
        positive, negative = calc_cond_batch(model, [cond, uncond if scale != 1 else None], x, sigma, model_options)
        given = {"cond": cond, "uncond": uncond, "cond_denoised": positive, "uncond_denoised": negative, "input": x}
        given |= {"sigma": sigma, "model_options": model_options} | ({"cond_scale": scale} if gives_cfg else {})
        denoised = negative + (positive - negative) * scale
        for function in model_options.get("sampler_post_cfg_function", []):
            denoised = function(given | {"denoised": denoised})
        return denoised

    weak = {"weak_model": steady(), "weak_cfg": weak_cfg, "start_percent": 0.3}
    model = auto(lively()) if weak_cfg is None else node("FBGWeakGuide", model=lively(), **weak)
    before = sample(model, cfg=cfg)
    monkeypatch.setattr(comfy.samplers, "sampling_function", replaced)
    after = sample(model, cfg=cfg)
    same(after, before, 0)
    assert trace(after).to_json() == trace(before).to_json()


def test_beside_automatic_cfg_the_picture_is_that_packs_own():
    class advancedDynamicCFG:
        def mix(self, args):
            return args["uncond"].lerp(args["cond"], 1.7)

    advancedDynamicCFG.mix.__qualname__ = "advancedDynamicCFG.mix"  # as it is named outside a test
    model = patched(lively(), "sampler_cfg_function", advancedDynamicCFG().mix)
    result = sample(auto(model))
    same(result, sample(model), 0)
    assert "Automatic CFG picks a scale of its own" in trace(result).notes[0]


@pytest.mark.parametrize("kept", [0.0, 0.1])
def test_a_patch_that_takes_guidance_back_gets_true_rows_and_no_lead(kept):
    def limit(args):
        """As ComfyUI-ppm's Guidance Limiter, or a hard clip."""
        return args["denoised"] if 1 < args["sigma"][0] <= 5.42 else args["cond_denoised"].lerp(args["denoised"], kept)

    result = trace(sample(auto(patched(steady(0.1), "sampler_post_cfg_function", limit))))
    free, inside = trace(sample(auto(steady(0.1)))), (result.sigmas > 1) & (result.sigmas <= 5.42)
    assert result.leads[inside].all()
    assert not result.leads[~inside].any()
    assert result.scales[:4] == pytest.approx(1 + kept * (free.scales - 1 - free.leads)[:4], rel=1e-2)
    assert ((result.scales[:, 0] > 1) == (inside | bool(kept))).all()
    assert (result.model_passes, len(result.notes)) == (27, 1)


def test_a_step_whose_negative_another_patch_took_out_is_left_alone():
    def skip_first(args):
        """As ComfyUI-ppm's SkipFirstStepCFG."""
        conds = [args["conds"][0], args["conds"][1] if args["sigma"][0] < 14 else None]
        return calc_cond_batch(args["model"], conds, args["input"], args["sigma"], args["model_options"])

    model = patched(lively(), "sampler_calc_cond_batch_function", skip_first)
    same(custom(auto(model), [14.6, 10.0]), custom(model, [14.6, 10.0]), 0)
    result = trace(sample(auto(model)))
    assert result.negatives[:2] == ("left out", "measured")
    assert result.model_passes + result.saved_passes == 39
    assert "another patch took the negative out" in result.notes[0]


def test_a_sampler_that_reports_a_step_again_for_a_smaller_latent_has_true_rows():
    def dynamic(model, x, sigmas, extra_args, callback, **_):
        """As ComfyUI-ppm's euler_dy."""
        for step, (sigma, after) in enumerate(sigmas.unfold(0, 2, 1)):
            x = x.clone()
            for part in [x, x[..., ::2, ::2]][: 1 + (step in (2, 3))]:
                denoised = model(part, 1.4 * sigma.expand(len(x)), **extra_args)
                callback({"i": step, "denoised": denoised, "x": part})
                part.lerp_(denoised, 1 - after / sigma)
        return x

    model = auto(lively())
    sigmas = node("BasicScheduler", model=model, scheduler="simple")
    result, usual = trace(custom(model, sigmas, empty(), KSAMPLER(dynamic))), trace(custom(model, sigmas))
    assert (result.sigmas.tolist(), result.negatives) == (usual.sigmas.tolist(), usual.negatives)
    assert (result.model_passes, result.saved_passes) == (31, 13)
    assert "wherever the sampler resizes" in result.notes[0]
