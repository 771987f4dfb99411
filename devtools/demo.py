"""One seed at four cfgs, under CFG and under Feedback Guidance, on a real ComfyUI server."""

import argparse
import shutil
import signal
import tempfile
import time
from itertools import product
from pathlib import Path

from matplotlib.image import imread

from fbg import canvas

from .environment import ROOT
from .graph import Graph
from .server import Event, serving
from .templates.demos import SWEEP

PROMPTS = {"ordinary": "red sneaker on blue", "memorised": "dorothy"}
METHODS = {"cfg": "CFG", "fbg": "FBG"}
STEPS = 20


def workflow() -> Graph:
    graph = Graph()
    loader = graph.add("FBGDemoLoader")
    models = {"cfg": loader, "fbg": graph.add("FBGAuto", model=loader)}
    negative = graph.add("CLIPTextEncode", clip=loader.out(1), text="")
    latent = graph.add("EmptyLatentImage", width=256, height=256)
    for kind, text in PROMPTS.items():
        positive, samplers = graph.add("CLIPTextEncode", clip=loader.out(1), text=text), {}
        for cfg, method in product(SWEEP, METHODS):
            samplers[method] = graph.add(
                "KSampler", f"{METHODS[method]} {cfg:g}, '{text}'", model=models[method], positive=positive,
                negative=negative, latent_image=latent, steps=STEPS, cfg=cfg, sampler_name="euler", scheduler="simple",
            )  # fmt: skip
            picture = graph.add("VAEDecode", samples=samplers[method], vae=loader.out(2))
            graph.add("SaveImage", images=picture, filename_prefix=f"{kind}_{method}_{cfg:g}")
        plot = graph.add(
            "FBGTracer", latent=samplers["fbg"], compare=samplers["cfg"], label="FBG", save=True,
            filename_prefix=f"{kind}_trace",
        )  # fmt: skip
        graph.add("SaveImage", images=plot, filename_prefix=f"{kind}_plot")
    return graph


def draw_overview(folder: Path) -> None:
    figure = canvas.new_figure(14, 4.3)
    panels = figure.subfigures(1, len(PROMPTS), squeeze=False, wspace=0.04)
    for panel, (kind, text) in zip(panels.flat, PROMPTS.items(), strict=True):
        panel.set_facecolor(canvas.BACKGROUND)
        panel.suptitle(f'{kind} prompt: "{text}"', color=canvas.INK, size=canvas.FONT_SIZE)
        grid = panel.subplots(len(METHODS), len(SWEEP))
        for axes, (method, cfg) in zip(grid.flat, product(METHODS, SWEEP), strict=True):
            axes.imshow(imread(max(folder.glob(f"{kind}_{method}_{cfg:g}_*.png"))))
            axes.set(xticks=[], yticks=[], frame_on=False)
        for axes, cfg in zip(grid[0], SWEEP, strict=True):
            axes.set_title(f"cfg {cfg:g}", color=canvas.INK, size=canvas.FONT_SIZE - 2)
        for axes, name, colour in zip(grid[:, 0], METHODS.values(), canvas.COLOURS[1::-1], strict=True):
            axes.set_ylabel(name, color=colour, size=canvas.FONT_SIZE + 2)
    figure.savefig(folder / "overview.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py demo", description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "output" / time.strftime("demo-%Y%m%d-%H%M%S"))
    folder, graph = parser.parse_args().output, workflow()

    def show(event: Event) -> None:
        if event["type"] == "progress":
            done, title = event["data"]["value"], graph.nodes[event["data"]["node"]]["_meta"]["title"]
            print(f"\r  {title:<32} step {done}/{STEPS}", end="\n" * (done == STEPS), flush=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a kill stops the server too
    print("Starting ComfyUI", flush=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as base, serving(Path(base)) as server:
        server.run(graph, show)
        shutil.copytree(server.base / "output", folder, dirs_exist_ok=True)
    draw_overview(folder)
    print(f"Saved the pictures, plots and traces in {folder}\nStart with overview.png. The server has stopped.")


if __name__ == "__main__":
    main()
