"""The pack's own cost, as ratios to stock CFG in the same run, through KSampler."""

import argparse
import importlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from devtools.environment import ROOT
from devtools.in_process import node, pack_module
from devtools.tiny_models import around, prompt, unet
from fbg import Portable

from .report import machine, table, write_sections

SIZES = {"SDXL": (4, 128, 128), "Flux, Qwen": (16, 128, 128), "Wan, 81 frames of 480p": (16, 21, 60, 104)}
# Seconds, the U-Net's width, and the latent. A GPU needs a larger network to be kept busy.
NETWORKS = {"cpu": [(180, 64, (1, 4, 64, 64))], "cuda": [(30, 320, (1, 4, 128, 128)), (30, 320, (4, 4, 128, 128))]}
_LOAD_TIME = """
import asyncio, importlib, sys, time, devtools.in_process as started
for name in [name for name in sys.modules if name.startswith(started.pack_module("fbg").__name__[:-4])]:
    del sys.modules[name]
host, before = importlib.import_module("nodes"), time.perf_counter()
asyncio.run(host.load_custom_node(str(started.ROOT)))
print(time.perf_counter() - before)
"""


class Free(torch.nn.Module):
    """A network that costs nothing: one number for each image, which varies with the prompt and the image."""

    dtype = torch.float32

    def forward(self, x: Tensor, _: Tensor, context: Tensor, **__: Any) -> Tensor:
        output = context[:, 0, 0] * (0.06 + 0.01 * x.flatten(1)[:, 0].tanh())
        return output.view(-1, *[1] * (x.ndim - 1)).expand_as(x)


def sampler(model: Any, shape: Sequence[int], width: int, steps: int = 20) -> Callable[..., Any]:
    inputs = {
        "positive": prompt(1, width),
        "negative": prompt(0, width),
        "latent_image": {"samples": torch.zeros(shape)},
    }
    return partial(
        node, "KSampler", model=model, steps=steps, cfg=5.0, sampler_name="euler", scheduler="simple", **inputs
    )


def timed(runs: Sequence[Callable[[], Any]], seconds: float, fewest: int) -> list[list[float]]:
    """[run][round], taking turns and changing who goes first, so that the machine's drift hits all alike."""
    times: list[list[float]] = [[] for _ in runs]
    deadline = time.monotonic() + seconds
    while len(times[0]) < fewest or time.monotonic() < deadline:
        first = len(times[0])
        for index in (turn % len(runs) for turn in range(first, first + len(runs))):
            before = time.perf_counter()
            runs[index]()  # KSampler moves its result to the CPU, which waits for a GPU
            times[index].append(time.perf_counter() - before)
    return times


def ratio(ours: list[float], stock: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(ours, stock, strict=True))


def overhead(seconds: float, sizes: dict[str, tuple[int, ...]]) -> str:
    stock, rows = around(Free(), "flow"), []
    models = {
        "Feedback Guidance": node("FBGAuto", model=stock),
        "save_passes off": node("FBGAuto", model=stock, save_passes=False),
        "Calibrated, every step": node("FBGApply", model=stock, **vars(Portable())),
        "Apply FBG (Paper)": node("FBGPaper", model=stock),
    }
    for name, batch in tqdm([(name, batch) for name in sizes for batch in (1, 10)], "Free denoiser"):
        stock.model.latent_format.latent_channels = sizes[name][0]  # or KSampler cuts the empty latent down
        runs = [sampler(model, (batch, *sizes[name]), 1) for model in (stock, *models.values())]
        assert runs[0]()["samples"].shape[1:] == sizes[name]
        base, *ours = timed(runs, seconds, 3)
        step = 1000 * statistics.median(base) / 20
        rows.append([name, batch, f"{step:.2f}", *(f"{(ratio(each, base) - 1) * step:+.2f}" for each in ours)])
    return table(["Latent", "Batch", "Stock, ms a step", *models], rows)


def with_network(seconds: float, channels: int, shape: tuple[int, ...]) -> str:
    stock = unet(channels)
    models = {
        "Stock CFG again": stock,
        "Feedback Guidance": node("FBGAuto", model=stock),
        "save_passes off": node("FBGAuto", model=stock, save_passes=False),
        "Calibrated, every step": node("FBGApply", model=stock, **vars(Portable())),
        "LIG Interval, 0.35 to 0.55": node("FBGInterval", model=stock, start=0.35, end=0.55),
    }
    runs = [sampler(model, shape, 16) for model in (stock, *models.values())]
    passes = [40 * shape[0]] + [pack_module("nodes.tracer").trace_of("latent", run()).model_passes for run in runs[2:]]
    base, *ours, unguided = timed([*runs, partial(runs[0], cfg=1.0)], seconds, 3)
    shares, negative_time = [count / passes[0] for count in passes], 1 - ratio(unguided, base)
    rows = [
        [name, *(f"{value:.3f}" for value in (share, 1 - 2 * (1 - share) * negative_time, ratio(each, base)))]
        for name, share, each in zip([*models, "Stock at cfg 1"], [*shares, 0.5], [*ours, unguided], strict=True)
    ]
    size, step = " x ".join(map(str, shape)), 1000 * statistics.median(base) / 20
    header = f"U-Net {channels} wide, latent {size}, {step:.0f} ms a step"
    return table([header, "Share of passes", "Stock's time for those passes", "Share of time"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py speed", description=__doc__)
    parser.add_argument(
        "--smoke", action="store_true", help="tiny latents only: shows that it runs, and measures nothing"
    )
    smoke = parser.parse_args().smoke
    device = importlib.import_module("comfy.model_management").get_torch_device()
    text = overhead(0, {"tiny": (4, 8, 8)}) if smoke else overhead(3 if device.type == "cuda" else 10, SIZES)
    for network in [(0, 32, (1, 4, 4, 4))] if smoke else NETWORKS.get(device.type, NETWORKS["cpu"]):
        text += with_network(*network)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else machine()
    if not smoke:
        loading = subprocess.run(
            [sys.executable, "-c", _LOAD_TIME], cwd=ROOT, check=True, capture_output=True, text=True
        )
        text += f"Loading the pack takes {1000 * float(loading.stdout.split()[-1]):.0f} ms. "
        text += f"Measured on {name}, with ComfyUI {importlib.import_module('comfyui_version').__version__}.\n\n"
        write_sections({f"speed-{device.type}": text})
    print(text)


if __name__ == "__main__":
    main()
