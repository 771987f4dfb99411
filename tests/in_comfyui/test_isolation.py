import copy
import gc
import tracemalloc
import warnings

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
def test_a_failed_run_holds_no_more_latents_than_stock(form):
    def held_by_error(model):
        before = live_latents()
        with pytest.raises(model_management.InterruptProcessingException) as error:
            sample_with_callback(model, cancel)
        count = live_latents() - before
        del error
        return count

    model = lively()
    assert held_by_error(calibrated_or(form, model)) <= held_by_error(model)


def test_memory_is_flat_over_two_thousand_runs():
    model, store = fbg(lively()), pack_module("nodes.host.store")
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


@pytest.mark.parametrize("form", FORMS)
def test_one_read_from_the_device_per_model_call_and_no_float64(form):
    def reads(model, steps):
        with Watcher() as watcher:
            custom(model, torch.linspace(9, 0, steps + 1), empty(*SHAPE))
        assert torch.float64 not in watcher.types
        return watcher.reads

    model = lively()
    patched = calibrated_or(form, model)
    sample(patched)
    assert (reads(patched, 25) - reads(patched, 15)) - (reads(model, 25) - reads(model, 15)) == 10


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


@pytest.mark.skipif(model_management.get_torch_device().type != "cuda", reason="needs CUDA")
@pytest.mark.parametrize("form", FORMS)
def test_the_gpu_is_waited_for_only_before_each_model_call(form):
    def waits(model):
        """For each model call, how often Python waits for the GPU between the network's answer and the mix."""
        counts = []

        def answered(executor, *args, **kwargs):
            output = executor(*args, **kwargs)
            caught.clear()
            return output

        model = model.clone()
        model.add_wrapper("apply_model", answered)
        model.set_model_sampler_post_cfg_function(lambda args: counts.append(len(caught)) or args["denoised"])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            sample(model, empty(*SHAPE))
            torch.cuda.set_sync_debug_mode("default")
        return counts

    assert waits(calibrated_or(form, lively("flow"))) == [0] * 20
