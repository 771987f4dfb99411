"""The same seeds under CFG and under FBG, on a real ComfyUI server."""

import argparse
import json
import shutil
import signal
import tempfile
import time
from pathlib import Path

from matplotlib.image import imread

from fbg import canvas

from .environment import ROOT
from .graph import Graph
from .server import Event, serving

PROMPTS = {"memorised": "dorothy", "ordinary": "red sneaker on blue", "hard": "yellow sneaker on blue"}
CFG, STEPS, SEED, BATCH = 5.0, 20, 0, 4


def workflow() -> Graph:
    graph = Graph()
    loader = graph.add("FBGDemoLoader")
    models = {"cfg": loader, "fbg": graph.add("FBGApply", model=loader)}
    negative = graph.add("CLIPTextEncode", clip=loader.out(1), text="")
    latent = graph.add("EmptyLatentImage", width=256, height=256, batch_size=BATCH)
    for kind, text in PROMPTS.items():
        positive = graph.add("CLIPTextEncode", clip=loader.out(1), text=text)
        images, samplers = {}, {}
        for method, model in models.items():
            samplers[method] = graph.add(
                "KSampler", f"{method.upper()}, '{text}'", model=model, positive=positive, negative=negative,
                latent_image=latent, seed=SEED, steps=STEPS, cfg=CFG, sampler_name="euler", scheduler="simple",
            )  # fmt: skip
            images[method] = graph.add("VAEDecode", samples=samplers[method], vae=loader.out(2))
        images["plot"] = graph.add(
            "FBGTracer", latent=samplers["fbg"], label=text, save=True, filename_prefix=f"{kind}_trace"
        )
        for name, image in images.items():
            graph.add("SaveImage", images=image, filename_prefix=f"{kind}_{name}")
    return graph


def draw_overview(folder: Path) -> None:
    figure = canvas.new_figure(14, 5.3)
    grid = figure.subplots(len(PROMPTS), 3, width_ratios=[4, 4, 2.6])
    for row, (kind, text) in zip(grid, PROMPTS.items(), strict=True):
        for axes, method in zip(row, ("cfg", "fbg"), strict=False):
            for index, path in enumerate(sorted(folder.glob(f"{kind}_{method}_*.png"))):
                axes.imshow(imread(path), extent=(index, index + 0.97, 0, 0.97))
            axes.set(xlim=(0, BATCH), ylim=(0, 1), xticks=[], yticks=[], frame_on=False)
        row[0].set_title(f'{kind}: "{text}"', loc="left", color=canvas.INK, size=canvas.FONT_SIZE - 2)
        trace = json.loads(next(folder.glob(f"{kind}_trace_*.json")).read_text("utf-8"))
        row[2].axhline(CFG, color=canvas.COLOURS[1], linewidth=2.5)
        for image in trace["samples"]:
            row[2].plot(range(1, STEPS + 1), image["scale"], color=canvas.COLOURS[0], linewidth=2)
        canvas.style(row[2])
        row[2].set(ylim=(0.7, CFG + 0.4), yticks=[1, 3, CFG], xticks=[])
    headings = {
        f"CFG {CFG:g}": canvas.COLOURS[1],
        f"FBG, up to {CFG:g}": canvas.COLOURS[0],
        "scale at each step": canvas.INK,
    }
    for axes, (heading, colour) in zip(grid[0], headings.items(), strict=True):
        axes.annotate(
            heading, (0.5, 1.3), xycoords="axes fraction", ha="center", color=colour, size=canvas.FONT_SIZE + 2
        )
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
