"""Which passes must run, and how those that need not are counted."""

from types import SimpleNamespace

import pytest
import torch
from comfy.controlnet import ControlNet, T2IAdapter
from comfy.model_management import InterruptProcessingException
from comfy_api.torch_helpers import set_torch_compile_wrapper
from families import family
from graphs import NEGATIVE, POSITIVE, auto, empty, fbg, lively, node, patched, same, sample, steady, trace

from devtools.in_process import NODES
from devtools.tiny_models import prompt


def timed(conditioning, start, end):
    return node("ConditioningSetTimestepRange", conditioning=conditioning, start=start, end=end)


def left(conditioning):
    return node("ConditioningSetAreaPercentage", conditioning=conditioning, width=0.5, height=1.0)


def tiled(model):
    class AbstractDiffusion:
        """As Tiled Diffusion, which puts tiles side by side in the batch."""

        def __call__(self, apply_model, call):
            return torch.cat([apply_model(t, call["timestep"], **call["c"]) for t in call["input"].chunk(2, -1)], -1)

    return patched(model, "unet_function_wrapper", AbstractDiffusion())


@pytest.mark.parametrize("ours", [auto, lambda model: node("FBGInterval", model=model, start=0.15, end=0.55)])
@pytest.mark.parametrize(
    ("patch", "inputs"),
    [
        (None, {"negative": timed(NEGATIVE, 0.0, 0.3)}),
        (None, {"negative": NEGATIVE + prompt(2)}),
        (None, {"positive": POSITIVE + left(prompt(2)) + timed(prompt(3), 0.5, 1.0)}),
        (None, {"sampler_name": "heun"}),
        (lambda model: node("ContextWindowsManual", model=model, context_length=4, context_overlap=1, dim=2), {}),
        (tiled, {}),
    ],
    ids=["limited", "combined", "regional", "heun", "windows", "tiles"],
)
def test_run_plus_saved_is_what_stock_runs(patch, inputs, ours):
    stock = lively("flow")
    sample(patch(stock) if patch else stock, **inputs)
    result = trace(sample(ours(patch(lively("flow")) if patch else lively("flow")), **inputs))
    assert result.model_passes + result.saved_passes == stock.model.diffusion_model.passes
    assert 0 < result.skipped.sum() <= result.saved_passes


def test_a_weak_pass_in_the_negatives_place_is_no_saving():
    result = trace(sample(auto(node("FBGWeakGuide", model=lively(), weak_model=steady(), start_percent=0.4))))
    assert (result.model_passes + result.saved_passes, result.saved_passes) == (40, result.negatives.count("estimated"))


class Adapter(torch.nn.Module):
    unshuffle_amount = 8

    def forward(self, hint):
        return {"input": [None, torch.nn.functional.avg_pool2d(hint, 8)[:, :1]], "middle": [], "output": []}


@pytest.mark.parametrize("hints", [1, 2])
def test_a_t2i_adapter_controls_every_step(hints, caplog):
    def run(images, hint):
        adapter = {"control_net": T2IAdapter(Adapter(), 3, 8, "area"), "image": hint}
        sides = node("ControlNetApply", conditioning=positive, **adapter)
        return sample(
            auto(model, save_passes=hints == 1 or len(images) > 1), latent(*images), positive=sides, negative=negative
        )

    (model, latent, positive, negative), hint = (
        family("SD15"),
        torch.rand(hints, 32, 32, 3, generator=torch.manual_seed(0)),
    )
    together, alone = run((0, 1), hint), run((1,), hint[-1:])
    assert "could not be applied" not in caplog.text
    same({"samples": together["samples"][1:]}, alone, 1e-2)
    assert (trace(together).saved_passes > 0) == (hints == 1) == ("T2I-Adapter" not in caplog.text)


class Silent(ControlNet):
    def get_control(self, *_):
        return None

    def get_models(self):
        return []


def controlled(model, hints=1, images=1, **attributes):
    control = Silent().set_cond_hint(torch.zeros(hints, 3, 8, 8))
    vars(control).update(attributes)
    return trace(sample(auto(model), empty(images, 4, 8, 8), positive=[[POSITIVE[0][0], {"control": control}]]))


def test_a_controlnet_with_a_hint_for_each_pass_keeps_both():
    assert [controlled(steady(), 2, images).saved_passes for images in (1, 2)] == [0, 26]


def test_tiles_with_a_controlnet_keep_both_passes():
    result = controlled(tiled(steady()))
    assert (result.saved_passes, "Tiled Diffusion" in result.notes[0]) == (0, True)


def test_a_keyframe_that_switches_a_controlnet_gets_a_real_negative():
    frames = [SimpleNamespace(start_t=t, strength=strength) for t, strength in ((99, 1), (11, 0.5), (3, 0))]
    result = controlled(steady(), timestep_keyframes=SimpleNamespace(keyframes=frames))
    measured = [sigma for sigma, source in zip(result.sigmas, result.negatives, strict=True) if source == "measured"]
    assert (len(measured), result.sigmas[result.sigmas <= 3][0] in measured) == (8, True)


def test_at_cfg_one_nothing_is_said_of_passes():
    model = patched(
        lively(), "unet_function_wrapper", lambda run, call: run(call["input"], call["timestep"], **call["c"])
    )
    (note,) = trace(sample(auto(model), cfg=1.0)).notes
    assert "did nothing in a sampler at cfg 1" in note


@pytest.mark.skipif("FluxKVCache" not in NODES, reason="this ComfyUI has no FluxKVCache")
def test_flux_kv_cache_keeps_both_passes():
    model, latent, positive, negative = family("Flux")
    result = trace(sample(auto(node("FluxKVCache", model=model)), latent(), positive=positive, negative=negative))
    assert (result.model_passes, "Flux KV Cache" in result.notes[0]) == (40, True)


def test_an_attention_patch_that_takes_its_batch_for_a_pair_gets_both_passes():
    def first_half_only(x, *args, **kwargs):
        """As KJNodes' WanVideoNAG."""
        sizes.add(len(x))
        return attention(x, *args, **kwargs)

    (model, latent, positive, negative), sizes = family("WAN21_T2V"), set()
    model, path = model.clone(), "diffusion_model.blocks.0.cross_attn.forward"
    attention = model.get_model_object(path)
    model.add_object_patch(path, first_half_only)
    result = trace(sample(auto(model), latent(), positive=positive, negative=negative))
    model.unpatch_model()
    assert (sizes, "first_half_only" in result.notes[0]) == ({2}, True)


def engine(error):
    """As a TensorRT engine whose least batch is 2."""
    model = lively()
    denoise = model.model.diffusion_model.denoise

    def at_least_two(x, *args):
        if len(x) < 2:
            raise error
        return denoise(x, *args)

    model.model.diffusion_model.denoise = at_least_two
    return model


@pytest.mark.recovers
@pytest.mark.parametrize("ours", [auto, lambda model, **_: fbg(model, end_percent=0.6)])
def test_a_model_that_fails_on_one_pass_gets_both_from_then_on(ours):
    result = sample(ours(engine(UnboundLocalError())))
    same(result, sample(ours(lively(), save_passes=False)))
    assert (trace(result).model_passes, trace(result).saved_passes) == (40, 0)
    assert "failed on one pass alone (UnboundLocalError)" in trace(result).notes[0]


@pytest.mark.parametrize("error", [InterruptProcessingException, torch.cuda.OutOfMemoryError])
def test_cancel_and_a_lack_of_memory_are_not_tried_again(error):
    with pytest.raises(error):
        sample(auto(engine(error())))


def test_under_multigpu_every_pass_runs():
    def split(executor, guider, sigmas, extra, *args):
        extra["model_options"]["multigpu_clones"] = {"cuda:0": None, "cuda:1": None}
        return executor(guider, sigmas, extra, *args)

    def on_this_device(executor, *args):
        return executor(*args[:-1], {key: value for key, value in args[-1].items() if key != "multigpu_clones"})

    model = lively()
    model.add_wrapper("sampler_sample", split)
    model.add_wrapper("calc_cond_batch", on_this_device)
    result = trace(sample(auto(model)))
    assert (result.model_passes, "MultiGPU runs both passes at once" in result.notes[0]) == (40, True)


def test_torch_compile_compiles_once_for_each_size_of_batch():
    def backend(graph, _):
        graphs.append(graph)
        return graph

    class Network(torch.nn.Module):
        dtype = torch.float32

        def forward(self, x, _, context, **__):
            return x.sin() * context[..., None]

    graphs, model = [], lively()
    model.model.diffusion_model = Network()
    set_torch_compile_wrapper(model, backend)
    assert (trace(sample(auto(model))).saved_passes, len(graphs)) == (13, 2)
