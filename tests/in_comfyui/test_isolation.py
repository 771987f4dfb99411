import copy
import gc
import tracemalloc
import weakref
from collections import OrderedDict

import comfy.sample
import pytest
import torch
from comfy import model_management
from graphs import calibrated_or, custom, empty, fbg, first_half, lively, node, same, sample, second_half, trace
from torch.overrides import TorchFunctionMode

from devtools.environment import ROOT
from devtools.in_process import pack_module
from devtools.tiny_models import prompt

FORMS = ["FBGAuto", "FBGApply", "FBGPaper"]
SHAPE = (2, 4, 7, 11)


def sample_with_callback(model, callback, steps=6):
    noise = torch.randn(SHAPE, generator=torch.manual_seed(0))
    arguments = (steps, 7.0, "euler", "simple", prompt(1), prompt(0), torch.zeros(SHAPE))
    comfy.sample.sample(model, noise, *arguments, callback=callback, disable_pbar=True)


def cancel(step, *_):
    if step == 2:
        raise model_management.InterruptProcessingException


def live_latents():
    gc.collect()
    tensors = [item for item in gc.get_objects() if type(item) is torch.Tensor and item.shape == SHAPE]
    return len({tensor.data_ptr() for tensor in tensors})


@pytest.mark.parametrize("form", FORMS)
def test_a_cancelled_run_leaves_nothing_for_the_next(form):
    used, latent = calibrated_or(form, lively()), {"samples": torch.ones(1, 4, 12, 12)}
    with pytest.raises(model_management.InterruptProcessingException):
        sample_with_callback(used, cancel)
    same(sample(used, latent, denoise=0.2), sample(calibrated_or(form, lively()), latent, denoise=0.2), 0)


@pytest.mark.parametrize("form", FORMS)
def test_seeds_a_b_a(form):
    model = calibrated_or(form, lively())
    first, _, again = (sample(model, seed=seed) for seed in (1, 2, 1))
    same(first, again, 0)


def test_the_users_model_is_never_changed():
    model = lively()
    before, options = sample(model), copy.deepcopy(model.model_options)
    patched = node("FBGInterval", model=fbg(model))
    patched_options = copy.deepcopy(patched.model_options)
    sample(patched)
    same(sample(model), before, 0)
    assert (model.model_options, patched.model_options) == (options, patched_options)
    assert not any(model.wrappers.values())


def test_each_sampler_on_one_model_has_its_own_trace():
    model = fbg(lively())
    small = sample(model, steps=8)
    large = sample(model, node("LatentUpscaleBy", samples=small, scale_by=2.0), steps=5, denoise=0.5)
    assert (len(trace(small).scales), len(trace(large).scales)) == (8, 5)


def test_the_trace_survives_a_cast_to_half_precision():
    result = sample(fbg(lively()))
    assert trace({"samples": result["samples"].half().float()}) is trace(result)


@pytest.mark.parametrize(("form", "allowed"), [("FBGAuto", 1), ("FBGApply", 0), ("FBGPaper", 2)])
def test_latents_kept_between_steps_and_after_the_run(form, allowed):
    def count(model):
        counts, before = [], live_latents()
        sample_with_callback(
            model, lambda step, *_: counts.append(live_latents() - before) if step in (2, 3) else None, 20
        )
        return max(counts), live_latents() - before

    model = lively()
    stock, (during, after) = count(model)[0], count(calibrated_or(form, model))
    assert (during - stock, after) == (allowed, 0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("within_model", [False, True])
def test_a_failed_run_holds_no_more_latents_than_stock(form, within_model):
    def interrupt(executor, x, sigma, *args, **kwargs):
        cancel(2 if within_model and sigma[0] < 3 else 0)
        return executor(x, sigma, *args, **kwargs)

    def held_by_error(model):
        before = live_latents()
        with pytest.raises(model_management.InterruptProcessingException) as error:
            sample_with_callback(model, None if within_model else cancel)
        count = live_latents() - before
        del error
        return count

    model = lively()
    model.add_wrapper("apply_model", interrupt)
    assert held_by_error(calibrated_or(form, model)) <= held_by_error(model)


def test_while_the_model_runs_the_default_node_holds_two_latents_more_than_stock():
    def count(model):
        counts, before = [], live_latents()
        model = model.clone()
        model.add_wrapper("calc_cond_batch", lambda run, *args: counts.append(live_latents() - before) or run(*args))
        sample_with_callback(model, None, 4)
        return max(counts)

    model = lively()
    assert count(calibrated_or("FBGAuto", model)) - count(model) == 2


@pytest.mark.parametrize("form", FORMS)
def test_a_finished_run_lets_go_of_its_guider_without_the_garbage_collector(form):
    guiders, model = [], calibrated_or(form, lively())
    model.add_wrapper("predict_noise", lambda run, *args: guiders.append(weakref.ref(run.class_obj)) or run(*args))
    gc.disable()
    try:
        sample(model, steps=3)
        assert [guider() for guider in guiders] == [None] * 3
    finally:
        gc.enable()


def test_memory_is_flat_over_two_thousand_runs(monkeypatch):
    model, store = fbg(lively()), pack_module("nodes.host.store")
    # A table that earlier tests filled is counted only once Python rebuilds it, which would look like a leak.
    monkeypatch.setattr(store, "_traces", OrderedDict())
    monkeypatch.setattr(store, "_scales", 0)
    first, sizes = custom(model, [5.0, 1.0], noise_seed=10_000), []
    for seed in range(2_000):
        if seed == 400:
            tracemalloc.start()
        custom(model, [5.0, 1.0], noise_seed=seed)
        if seed in (1_199, 1_999):
            gc.collect()
            # Only what the pack allocates: ComfyUI itself keeps a finaliser for each run.
            ours = [tracemalloc.Filter(True, str(ROOT / folder / "*")) for folder in ("fbg", "nodes")]
            sizes.append(sum(item.size for item in tracemalloc.take_snapshot().filter_traces(ours).traces))
    tracemalloc.stop()
    assert sizes[0] > 100_000
    assert sizes[1] < 1.02 * sizes[0]
    assert store.recall(first["samples"]) is None


class Watcher(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.reads, self.types = 0, set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.reads += function.__name__ in ("item", "tolist", "numpy", "cpu", "__float__", "__bool__", "__int__")
        self.types.add(getattr(result, "dtype", None))
        return result


@pytest.mark.parametrize(("form", "each_call"), [("FBGAuto", 2), ("FBGApply", 2), ("FBGPaper", 4)])
def test_few_reads_from_the_device_and_no_float64(form, each_call):
    def reads(model, steps):
        with Watcher() as watcher:
            custom(model, torch.linspace(9, 0, steps + 1), empty(*SHAPE))
        assert torch.float64 not in watcher.types
        return watcher.reads

    model = lively()
    patched = calibrated_or(form, model)
    sample(patched)
    assert (reads(patched, 25) - reads(patched, 15)) - (reads(model, 25) - reads(model, 15)) == 10 * each_call


@pytest.mark.skipif(model_management.get_torch_device().type == "cpu", reason="needs CUDA or MPS")
@pytest.mark.parametrize("form", FORMS)
def test_a_gpu_gives_the_cpus_curve_and_is_left_empty(form):
    def run(model):
        patched = calibrated_or(form, model)
        return trace(second_half(patched, first_half(patched, empty(*SHAPE)))).scales

    on_cpu = lively("flow")
    on_cpu.load_device = torch.device("cpu")
    before = live_latents()
    assert run(lively("flow")) == pytest.approx(run(on_cpu), rel=1e-2)
    assert live_latents() == before
