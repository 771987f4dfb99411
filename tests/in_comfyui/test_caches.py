"""Beside caches: ComfyUI's own, and small ones of our own that keep what other packs' are known to keep."""

from collections import Counter
from functools import partial

import pytest
import torch
from families import family
from graphs import auto, differ, empty, lively, node, patched, same, sample, trace, wrapped

from devtools.in_process import outputs


@pytest.fixture(scope="module")
def demo():
    model, clip, _ = outputs("FBGDemoLoader")
    positive, negative = (node("CLIPTextEncode", clip=clip, text=text) for text in ("red sneaker on blue", ""))
    return model, partial(empty, 1, 3, 32, 32), positive, negative


def counted(subject, model, **inputs):
    """The result, and the size of each batch that reached the inside of the network."""
    _, latent, positive, negative = subject
    network, sizes = model.model.diffusion_model, []
    inside = network.blocks[-1].ffn if hasattr(network, "blocks") else network.network
    with inside.register_forward_hook(lambda _, __, output: sizes.append(len(output))):
        return sample(model, latent(), **{"positive": positive, "negative": negative, "cfg": 5.0} | inputs), sizes


@pytest.mark.parametrize(("steps", "sampler"), [(20, "euler"), (30, "uni_pc")])
@pytest.mark.parametrize(("name", "threshold"), [("demo", 0.1), ("demo", 0.2), ("demo", 1.0), ("wan", 1.0)])
def test_beside_easycache_at_least_15_percent_fewer_passes_run(name, threshold, steps, sampler, demo):
    subject = demo if name == "demo" else family("WAN21_T2V")
    cached = node("EasyCache", model=subject[0], reuse_threshold=threshold)
    (_, alone), (result, both) = (
        counted(subject, m, steps=steps, sampler_name=sampler) for m in (cached, auto(cached))
    )
    assert sum(alone) <= 0.8 * 2 * steps
    assert sum(both) <= 0.85 * sum(alone)
    found = trace(result)
    real_steps = sum(both) - found.negatives.count("measured")
    assert (found.model_passes, found.model_passes + found.saved_passes, found.notes) == (sum(both), 2 * real_steps, ())


@pytest.mark.parametrize(
    "inputs",
    [{"steps": 8}, {"steps": 4}, {"steps": 10, "sampler_name": "heun"}, {"sampler_name": "euler_cfg_pp"}],
    ids=str,
)
@pytest.mark.parametrize("settings", [{}, {"reuse_threshold": 3.0}, {"start_percent": 0.0}], ids=str)
def test_beside_easycache_no_more_passes_run_than_without_the_node(settings, inputs, demo):
    cached = node("EasyCache", model=demo[0], **settings)
    assert sum(counted(demo, auto(cached), **inputs)[1]) <= sum(counted(demo, cached, **inputs)[1])


def test_an_easycache_that_never_answers_changes_nothing(demo):
    cached = node("EasyCache", model=demo[0], reuse_threshold=0.0)
    same(counted(demo, auto(cached))[0], counted(demo, auto(demo[0]))[0], 1e-3)


def test_a_measured_negative_never_meets_a_cached_positive(demo):
    seen, network = [], demo[0].model.diffusion_model.network
    with network.register_forward_hook(lambda _, inputs, __: seen.append((inputs[1].item(), inputs[2].any().item()))):
        result, _ = counted(demo, auto(node("EasyCache", model=demo[0], reuse_threshold=0.4)))
    positives, negatives = ({time for time, is_positive in seen if is_positive == side} for side in (True, False))
    assert negatives < positives
    assert len(negatives) == trace(result).negatives.count("measured") > 2


def test_a_step_that_the_cache_answers_is_pushed_harder_but_never_beyond_the_cfg(demo):
    def pushes_a_lead(model):
        found = trace(counted(demo, auto(model, strength=0.1))[0])
        assert found.scales.max() <= 5
        return (found.scales[7, 0] - 1) / found.leads[7, 0] - 1

    cached = node("EasyCache", model=demo[0], reuse_threshold=3.0)
    assert (pushes_a_lead(demo[0]), pushes_a_lead(cached)) == pytest.approx((1 / 2.4, 3.4 / 2.4))


def test_a_negative_that_heuns_trial_measured_serves_the_step_that_the_cache_answers(demo):
    def error(model):
        found = counted(demo, model, sampler_name="heun", steps=16)[0]["samples"]
        return (found - every).norm() / every.norm()

    cached = node("EasyCache", model=demo[0], reuse_threshold=0.05)
    every = counted(demo, auto(demo[0], save_passes=False), sampler_name="heun", steps=16)[0]["samples"]
    assert error(auto(cached)) < 1.5 * error(auto(demo[0]))


def test_another_patchs_positive_is_not_answered_from_easycache():
    subject = family("WAN21_T2V")
    layers = {"double_layers": "0", "single_layers": "", "start_percent": 0.0, "end_percent": 1.0}
    model = node("EasyCache", model=node("SkipLayerGuidanceDiT", model=subject[0], **layers), reuse_threshold=1.0)
    calls = []
    with subject[0].model.diffusion_model.head.register_forward_hook(lambda *_: calls.append(1)):
        result, whole = counted(subject, auto(model))
    assert (len(calls) - len(whole), trace(result).model_passes) == (20, len(calls))
    assert len(whole) < 24


def test_where_nothing_can_be_saved_beside_easycache_the_picture_is_stocks(demo):
    cached = node("EasyCache", model=demo[0])
    timed = {"positive": node("ConditioningSetTimestepRange", conditioning=demo[2], start=0.0, end=0.5) + demo[2]}
    (result, passes), (stock, stocks) = (counted(demo, model, **timed) for model in (auto(cached), cached))
    same(result, stock, 0)
    assert passes == stocks
    assert "turn save_passes off" in trace(result).notes[0]
    assert differ(counted(demo, auto(cached, save_passes=False), **timed)[0], stock)


class TeaCache:
    """It keeps a residual for each slot on the network, and answers a slot until its sigma has moved far enough."""

    STATE, RESIDUAL, THRESHOLD = "teacache_state", "previous_residual", "rel_l1_thresh"

    def __init__(self, model):
        self.model = patched(model, "unet_function_wrapper", self.wrapper)
        self.model.model_options["transformer_options"][self.THRESHOLD] = 0.08
        self.stale_negatives = 0

    def __deepcopy__(self, _):  # as ComfyUI clones a model's options
        return self

    def wrapper(self, apply_model, call):
        network, options = self.model.model.diffusion_model, call["c"]["transformer_options"]
        sigma, slots = call["timestep"][0].item(), call["cond_or_uncond"]
        if sigma == 1 and len(slots) == 2:
            setattr(network, self.STATE, {0: {}, 1: {}})
        state = [getattr(network, self.STATE)[slot] for slot in slots]
        is_near = all(kept and kept["sigma"] - sigma < options[self.THRESHOLD] for kept in state)
        self.stale_negatives += is_near and slots == [1]

        def block(args, extra):
            if not is_near:
                residuals = (extra["original_block"](args)["img"] - args["img"]).chunk(len(slots))
                for kept, residual in zip(state, residuals, strict=True):
                    kept |= {self.RESIDUAL: residual, "sigma": sigma}
            return {"img": args["img"] + torch.cat([kept[self.RESIDUAL] for kept in state])}

        options["patches_replace"] = {"dit": {("double_block", len(network.blocks) - 1): block}}
        return apply_model(call["input"], call["timestep"], **call["c"])


class MagCache(TeaCache):
    STATE, RESIDUAL, THRESHOLD = "magcache_state", "residual_cache", "magcache_thresh"

    def wrapper(self, *args):
        return super().wrapper(*args)


@pytest.mark.parametrize("kind", [TeaCache, MagCache])
def test_beside_a_cache_that_keeps_each_pass_apart_both_save(kind):
    subject = family("WAN21_T2V")
    cache = kind(subject[0])
    alone, (result, both) = counted(subject, cache.model)[1], counted(subject, auto(cache.model))
    assert sum(both) <= 0.85 * sum(alone) < 0.85 * 32
    assert (trace(result).model_passes, trace(result).saved_passes) == (sum(both), sum(alone) - sum(both))
    assert (cache.stale_negatives, trace(result).notes) == (0, ())
    counted(subject, auto(cache.model), seed=3, steps=7)
    same(counted(subject, auto(cache.model))[0], result, 0)


def test_a_cache_of_a_known_name_with_other_state_gets_every_pass():
    subject = family("WAN21_T2V")
    cache = TeaCache(subject[0])
    counted(subject, cache.model)  # leaves state of the known form on the network
    cache.STATE = "newer_state"
    (_, alone), (result, both) = counted(subject, cache.model), counted(subject, auto(cache.model))
    assert (both, trace(result).saved_passes) == (alone, 0)
    assert "TeaCache" in trace(result).notes[0]


def forecaster(real):
    """As Spectrum: a history for each make-up of the batch, and after five calls every other one is answered."""
    calls, last = Counter(), {}

    def forecast(x, *args, **kwargs):
        calls[len(x)] += 1
        if calls[len(x)] <= 5 or calls[len(x)] % 2:
            last[len(x)] = real(x, *args, **kwargs)
        return last[len(x)]

    return forecast


def _in_wrapper(kind):
    def put(model, _):
        run = forecaster(lambda x, executor, *args, **kwargs: executor(x, *args, **kwargs))
        return wrapped(model, kind, lambda executor, x, *args, **kwargs: run(x, executor, *args, **kwargs))

    return put


def _in_method(path, name):
    def put(model, monkeypatch):
        owner = model.model.get_submodule(path)
        monkeypatch.setitem(vars(owner), name, forecaster(getattr(owner, name)))
        return model

    return put


def _in_class(model, monkeypatch):
    network = model.model.diffusion_model
    run = forecaster(network.forward_orig)
    monkeypatch.setattr(type(network), "forward_orig", lambda _, *args, **kwargs: run(*args, **kwargs))
    return model


def _in_block_patch(model, _):
    model, run = model.clone(), forecaster(lambda _, args, extra: extra["original_block"](args))
    last = len(model.model.diffusion_model.blocks) - 1
    model.set_model_patch_replace(lambda args, extra: run(args["img"], args, extra), "dit", "double_block", last)
    return model


PLACES = {
    "apply_model wrapper": _in_wrapper("apply_model"),
    "network wrapper": _in_wrapper("diffusion_model"),
    "apply_model": _in_method("", "apply_model"),
    "forward_orig": _in_method("diffusion_model", "forward_orig"),
    "block": _in_method("diffusion_model.blocks.0", "forward"),
    "class": _in_class,
    "block patch": _in_block_patch,
}


@pytest.mark.parametrize("place", PLACES)
def test_beside_an_unknown_cache_the_same_passes_run_and_no_saving_is_claimed(place, monkeypatch):
    def run(ours):
        with monkeypatch.context() as patches:
            return counted(subject, ours(PLACES[place](subject[0], patches)))

    subject = family("WAN21_T2V")
    (stock, alone), (result, both) = run(lambda model: model), run(auto)
    assert both == alone == [2] * 12
    assert differ(result, stock)
    assert (trace(result).saved_passes, trace(result).skipped.any()) == (0, False)
    assert "skips no pass here, since another patch, " in trace(result).notes[0]
    assert trace(counted(subject, auto(subject[0]))[0]).saved_passes == 13


def test_a_note_names_the_pack_that_a_patch_comes_from(tmp_path):
    names, file = {}, tmp_path / "custom_nodes" / "Some-Pack" / "nodes.py"
    source = "def speed_up(apply, call): return apply(call['input'], call['timestep'], **call['c'])"
    exec(compile(source, file, "exec"), names)
    result = sample(auto(patched(lively(), "unet_function_wrapper", names["speed_up"])))
    assert "another patch, speed_up of Some-Pack, " in trace(result).notes[0]
    same(result, sample(auto(lively(), save_passes=False)), 0)


def test_a_wrapper_that_keeps_nothing_saves_passes_unless_it_holds_another():
    def earlier(apply_model, call):
        return apply_model(call["input"], call["timestep"], **call["c"])

    def run(model):
        model = node("ChromaRadianceOptions", model=model, nerf_tile_size=0)
        return trace(sample(auto(model), latent(), positive=positive, negative=negative))

    model, latent, positive, negative = family("ChromaRadiance")
    assert (run(model).saved_passes, run(model).notes) == (13, ())
    chained = run(patched(model, "unet_function_wrapper", earlier))
    assert (chained.saved_passes, ".earlier, " in chained.notes[0]) == (0, True)
