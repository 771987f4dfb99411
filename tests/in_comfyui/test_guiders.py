"""ComfyUI's guiders, and small guiders of our own that do what other packs' are known to do."""

from functools import partial

import numpy as np
import pytest
import torch
from comfy.nested_tensor import NestedTensor
from comfy.samplers import CFGGuider, calc_cond_batch, cfg_function, sampling_function
from graphs import (
    NEGATIVE,
    POSITIVE,
    auto,
    differ,
    fbg,
    fixed,
    guided_by,
    held,
    lively,
    node,
    same,
    sample,
    steady,
    trace,
    under,
    with_gap,
)

from devtools.in_process import NODES
from devtools.tiny_models import closed_form, prompt

PAIR = {"positive": POSITIVE, "negative": NEGATIVE}


def needs(kind):
    return pytest.mark.skipif(kind not in NODES, reason=f"this ComfyUI has no {kind}")


def curved():
    """Each prompt pulls in a direction of its own."""
    return closed_form(lambda x, sigma, prompt: x / (1 + sigma**2) + 0.02 * sigma * (prompt + x / sigma).sin())


def lig(model):
    return node("FBGInterval", model=model, start=0.35, end=0.55)


def packed():
    return {"samples": NestedTensor([torch.zeros(1, 4, 3, 4, 4), torch.zeros(1, 4, 10)])}


def dual(model, cfg_conds, cfg_cond2_negative, style):
    inputs = {"cond1": POSITIVE, "cond2": prompt(3), "negative": NEGATIVE, "style": style}
    return node("DualCFGGuider", model=model, cfg_conds=cfg_conds, cfg_cond2_negative=cfg_cond2_negative, **inputs)


@pytest.mark.parametrize(
    ("style", "full", "half", "scale"),
    [
        ("regular", (7, 3), (4, 2), 4),
        ("regular", (7, 1), (4, 1), 4),
        ("regular", (2, 5), (1.5, 3), 3),
        ("nested", (3, 3), (2.5, 2), 5),
    ],
)
def test_dual_cfg_at_half_its_guidance(style, full, half, scale):
    result = guided_by(dual(held(curved(), scale), *full, style))
    same(result, guided_by(dual(curved(), *half, style)))
    assert (trace(result).scales == scale).all()


def test_dual_cfg_is_measured_by_the_push_that_it_gives():
    # The middle prompt is two gaps above the positive, and the negative one below: 6 * -2 + 2 * 3 over cfg - 1.
    assert trace(guided_by(dual(fbg(steady(0.02)), 7, 3, "regular"))).gap == pytest.approx(0.02, rel=1e-3)


def perp_neg(model, cfg):
    return node("PerpNegGuider", model=model, cfg=cfg, empty_conditioning=prompt(3), neg_scale=0.8, **PAIR)


@pytest.mark.parametrize(
    "run",
    [
        lambda model: guided_by(perp_neg(model, 7.0)),
        lambda model: sample(node("PerpNeg", model=model, empty_conditioning=prompt(3), neg_scale=0.8)),
    ],
    ids=["guider", "patch"],
)
def test_perp_neg_keeps_half_of_all_its_guidance_and_none_at_scale_one(run):
    def halved(args):
        return args["denoised"].lerp(args["cond_denoised"], 0.5)

    by_hand = curved()
    by_hand.set_model_sampler_post_cfg_function(halved)
    same(run(held(curved(), 4.0)), run(by_hand))
    same(run(held(curved(), 1.0)), sample(curved(), cfg=1.0))
    assert run(lig(curved()))["samples"].isfinite().all()


@needs("DualModelGuider")
def test_dual_model_is_measured_and_its_second_model_is_spared():
    def run(model, cfg):
        return guided_by(node("DualModelGuider", model=model, model_negative=second, cfg=cfg, **PAIR))

    second = steady(0.03)
    assert trace(run(lig(steady()), 7.0)).model_passes == 24
    assert second.model.diffusion_model.passes == 4
    assert trace(run(fbg(steady()), 7.0)).gap == pytest.approx(0.03, rel=1e-3)
    same(run(held(steady(), 3.0), 7.0), run(steady(), 3.0))


@needs("LTXVDualCFGGuider")
def test_separate_cfgs_for_video_and_audio_keep_their_proportion():
    def run(model, video_cfg, audio_cfg):
        return guided_by(
            node("LTXVDualCFGGuider", model=model, video_cfg=video_cfg, audio_cfg=audio_cfg, **PAIR), packed()
        )

    ours, stock = run(held(lively("flow"), 4.0), 3.0, 7.0), run(lively("flow"), 2.0, 4.0)
    for part, expected in zip(ours["samples"].unbind(), stock["samples"].unbind(), strict=True):
        torch.testing.assert_close(part, expected, rtol=1e-4, atol=1e-4)
    assert trace(run(lig(lively("flow")), 3.0, 7.0)).model_passes == 24


@pytest.mark.parametrize(
    "patch", [auto, fbg, lig, lambda model: node("FBGWeakGuide", model=model, weak_model=steady(), weak_cfg=2.0)]
)
def test_under_basic_guider_the_picture_is_stocks_and_the_trace_says_why(patch, caplog):
    result, stock = (
        guided_by(node("BasicGuider", model=m, conditioning=POSITIVE)) for m in (patch(lively()), lively())
    )
    same(result, stock, 0)
    assert trace(result).scales.tolist() == [[1.0]] * 20
    assert "did nothing, since this guider, like BasicGuider" in trace(result).notes[0]
    assert "BasicGuider" in caplog.text


class OwnCall(CFGGuider):
    """As NAG's, it never runs the PREDICT_NOISE wrappers."""

    def __call__(self, *args, **kwargs):
        return self.predict_noise(*args, **kwargs)


class OwnSamplingFunction(CFGGuider):
    """As AnimateDiff-Evolved's, it never runs the pre-CFG functions."""

    def predictions(self, x, timestep, options):
        return calc_cond_batch(self.inner_model, [self.conds["positive"], self.conds["negative"]], x, timestep, options)

    def predict_noise(self, x, timestep, model_options, seed=None):
        predictions, conds = self.predictions(x, timestep, model_options), self.conds.values()
        return cfg_function(self.inner_model, *predictions, self.cfg, x, timestep, model_options, *conds)


class NegativeFirst(OwnSamplingFunction):
    def predictions(self, x, timestep, options):
        sides = ("negative", "positive")
        return [calc_cond_batch(self.inner_model, [self.conds[side]], x, timestep, options)[0] for side in sides][::-1]


class OwnBatching(OwnSamplingFunction):
    """It never runs the CALC_COND_BATCH wrappers."""

    def predictions(self, x, timestep, options):
        wrappers = options["transformer_options"]["wrappers"] | {"calc_cond_batch": {}}
        return super().predictions(x, timestep, {"transformer_options": {"wrappers": wrappers}})


class CopiedSigma(OwnSamplingFunction):
    def predictions(self, x, timestep, options):
        return super().predictions(x.clone(), timestep.clone(), options)


class OwnMixing(OwnSamplingFunction):
    def predict_noise(self, x, timestep, model_options, seed=None):
        positive, negative = self.predictions(x, timestep, model_options)
        return negative.lerp(positive, self.cfg)


class OwnCfg(CFGGuider):
    """It keeps its cfg where nothing else looks."""

    def set_cfg(self, cfg):
        self.own = cfg

    def predict_noise(self, x, timestep, model_options, seed=None):
        positive, negative = self.conds.values()
        return sampling_function(self.inner_model, x, timestep, negative, positive, self.own, model_options)


class CfgByFunction(CFGGuider):
    def predict_noise(self, x, timestep, model_options, seed=None):
        positive, negative = self.conds.values()
        return sampling_function(self.inner_model, x, timestep, negative, positive, self.cfg(), model_options)


class Scheduled(CFGGuider):
    """As KJNodes', it has a cfg for each step."""

    def predict_noise(self, x, timestep, model_options, seed=None):
        step = int((model_options["transformer_options"]["sample_sigmas"] > timestep[0]).sum())
        positive, negative = self.conds.values()
        return sampling_function(self.inner_model, x, timestep, negative, positive, self.cfg[step], model_options)


class Hidden(OwnSamplingFunction):
    def set_cfg(self, cfg):
        self.own = cfg

    def predict_noise(self, x, timestep, model_options, seed=None):
        positive, negative = self.predictions(x, timestep, model_options)
        return negative.lerp(positive, self.own)


OURS = {
    "automatic": lambda model: auto(model, save_passes=False),
    "calibrated": fbg,
    "published": lambda model: node("FBGPaper", model=model),
    "interval": lig,
    "weak": lambda model: fbg(node("FBGWeakGuide", model=model, weak_model=curved(), start_percent=0.3)),
}


@pytest.mark.parametrize("patch", OURS)
@pytest.mark.parametrize(
    "kind", [OwnCall, OwnSamplingFunction, NegativeFirst, OwnBatching, CopiedSigma, OwnMixing, OwnCfg]
)
def test_another_packs_guider_is_guided_as_comfyuis_own(kind, patch):
    if (kind, patch) == (OwnBatching, "automatic"):
        pytest.skip("it cannot be led, which has a test of its own")
    model = OURS[patch](lively())
    result, expected = under(kind, model), under(CFGGuider, model)
    same(result, expected)
    assert differ(result, under(kind, lively()))
    np.testing.assert_allclose(trace(result).scales, trace(expected).scales, rtol=1e-3)
    np.testing.assert_allclose(trace(result).gaps, trace(expected).gaps, rtol=1e-3)


@pytest.mark.parametrize("kind", [OwnCall, OwnSamplingFunction, CopiedSigma, OwnMixing, OwnCfg])
def test_another_packs_guider_saves_the_default_nodes_passes(kind):
    result = under(kind, auto(lively()))
    same(result, under(CFGGuider, auto(lively())))
    assert trace(result).model_passes == 2 * 27


def test_a_guider_that_goes_round_the_seam_gets_the_lead_as_a_push():
    model = auto(fixed(0.05))
    result, led = (trace(under(kind, model)) for kind in (OwnBatching, CFGGuider))
    np.testing.assert_allclose(result.scales, led.scales, rtol=1e-4)
    assert (result.leads.any(), led.leads.any()) == (False, True)


@pytest.mark.parametrize(
    "guider",
    [lambda m: dual(m, 7, 3, "regular"), lambda m: dual(m, 3, 3, "nested"), lambda m: perp_neg(m, 7.0)],
    ids=["dual", "nested", "perp-neg"],
)
def test_under_guiders_of_three_prompts_the_default_node_leads_and_at_high_strength_is_stock(guider):
    result, stock = guided_by(guider(auto(curved()))), guided_by(guider(curved()))
    assert trace(result).leads.any()
    assert result["samples"].abs().max() < 1.2 * stock["samples"].abs().max()
    same(guided_by(guider(auto(curved(), strength=100.0))), stock)


@pytest.mark.parametrize("patch", [auto, lig])
@pytest.mark.parametrize("kind", [OwnCall, NegativeFirst, OwnBatching, OwnCfg])
def test_passes_are_counted_as_they_ran_under_another_packs_guider(kind, patch):
    model = lively()
    result = trace(under(kind, patch(model)))
    assert result.model_passes == model.model.diffusion_model.passes == 80 - result.saved_passes


@pytest.mark.parametrize("patch", OURS)
def test_a_pack_that_mixes_at_its_own_cfg_under_comfyuis_guider_is_guided_at_that_cfg(patch):
    def at_cfg_seven(executor, x, timestep, model_options, seed):
        guider = executor.class_obj
        positive, negative = guider.conds.values()
        return sampling_function(guider.inner_model, x, timestep, negative, positive, 7.0, model_options)

    model = OURS[patch](lively())
    expected = under(CFGGuider, model)
    model.add_wrapper("predict_noise", at_cfg_seven)
    result = under(CFGGuider, model, cfg=4.0)
    same(result, expected)
    np.testing.assert_allclose(trace(result).scales, trace(expected).scales, rtol=1e-3)


def test_a_cfg_for_each_step_is_that_steps_ceiling():
    cfgs = [7.0, 1.0, 2.0, 5.0, 2.5] * 4
    result, capped = under(Scheduled, held(lively(), 3.0), cfgs), [min(cfg, 3.0) for cfg in cfgs]
    same(result, under(Scheduled, lively(), capped))
    assert (trace(result).ceilings.tolist(), trace(result).scales[:, 0].tolist()) == (cfgs, capped)


def test_the_default_node_guides_every_step_of_a_changing_cfg_with_few_passes():
    cfgs = np.linspace(7, 2, 20).tolist()
    result = under(Scheduled, auto(fixed(0.002)), cfgs)
    same(result, under(Scheduled, fixed(0.002), cfgs))
    assert trace(result).model_passes == 2 * 27


@pytest.mark.parametrize("patch", [lambda model: model, partial(auto, strength=1e6, save_passes=False)])
def test_a_weak_model_guides_every_step_of_a_changing_cfg_and_runs_once_in_each(patch):
    cfgs, weak = np.linspace(7, 2, 20).tolist(), closed_form(lambda x, sigma, _: x / (1 + sigma**2) - 0.03 * sigma)
    result = under(Scheduled, patch(node("FBGWeakGuide", model=steady(0.03), weak_model=weak)), cfgs)
    same(result, under(Scheduled, steady(0.03), cfgs))
    assert (trace(result).model_passes, trace(result).saved_passes) == (80, 0)


class Ranged(CFGGuider):
    """As KJNodes', it guides up to a share of the steps."""

    end_percent = 0.07

    def predict_noise(self, x, timestep, model_options, seed=None):
        step = int((model_options["transformer_options"]["sample_sigmas"] > timestep[0]).sum())
        cfg = self.cfg if step / 20 <= self.end_percent else 1.0
        return sampling_function(self.inner_model, x, timestep, *reversed(self.conds.values()), cfg, model_options)


@pytest.mark.parametrize(
    ("kind", "cfg"), [(Scheduled, [3.5] + [1] * 19), (Scheduled, [3.5] * 2 + [1] * 18), (Ranged, 3.5)]
)
def test_a_guider_that_guides_only_the_opening_gets_cfgs_picture(kind, cfg):
    model = with_gap(lambda x, sigma: 0.3 * (1 + (x / sigma).cos()), "flow")
    same(under(kind, auto(model), cfg), under(kind, model, cfg), 1e-5)


@needs("CFGOverride")
def test_an_opening_that_is_guided_by_an_override_gets_cfgs_picture():
    model = node("CFGOverride", model=steady(0.3, "flow"), cfg=3.5, start_percent=0.0, end_percent=0.07)
    same(sample(auto(model), cfg=1.0), sample(model, cfg=1.0), 1e-5)


def test_a_cfg_that_is_no_number_is_learnt_at_the_mix():
    same(under(CfgByFunction, held(lively(), 3.0), lambda: 7.0), under(CFGGuider, lively(), 3.0))


@pytest.mark.parametrize(("patch", "name"), [(auto, "Feedback Guidance"), (fbg, "Apply FBG")])
def test_a_guider_that_never_shows_its_cfg_is_named_and_no_scale_is_claimed(patch, name, caplog):
    result = under(Hidden, patch(lively()))
    assert len(trace(result).scales) == 0
    assert f"{name} did nothing, since the guider Hidden" in trace(result).notes[0]
    assert "the guider Hidden" in caplog.text
    same(result, under(Hidden, lively()), 0)
