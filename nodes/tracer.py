"""Posterior Tracer. ComfyUI runs it before VAE Decode, so an error here would lose the picture: each becomes a note."""

import logging
import textwrap
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from comfy_api.latest import io, ui
from PIL import Image, ImageDraw

from ..fbg import Guidance, Trace
from ..fbg.summary import summarise
from ..fbg.trace import Stage
from .host import files, graph, handover, recent, store
from .schema import CATEGORY, expert, needs_matplotlib

_NAME = "Posterior Tracer"
_MOST_CURVES = 4
Settings = dict[str, Any]
Runs = list[tuple[str, Trace]]


class FBGTracer(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGTracer",
            display_name=_NAME,
            category=CATEGORY,
            description="Shows how hard each image was guided at each step, and how many passes were saved.",
            is_output_node=True,
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            inputs=[
                io.Latent.Input("latent", optional=True, tooltip="Straight from a sampler with Feedback Guidance."),
                io.Latent.Input("compare", optional=True, tooltip="A second sampler, with or without it."),
                io.String.Input("label", default="", optional=True, tooltip="Names the first run in the plot."),
                io.String.Input("compare_label", default="", optional=True, tooltip="Names the second run."),
                io.Boolean.Input(
                    "save", default=False, optional=True,
                    tooltip="Writes the first run's JSON and CSV to ComfyUI's output folder.",
                ),
                expert(io.String.Input(
                    "filename_prefix", default="fbg/trace", optional=True,
                    tooltip="Where save writes, as in Save Image: folders and %date:yyyy-MM-dd% work.",
                )),
                io.Image.Input("image", optional=True, tooltip="In place of latent: from an upscaler or a detailer."),
            ],
            outputs=[
                io.Image.Output("plot", "plot", tooltip="The plot, for Save Image."),
                io.Custom("FLOATS").Output("scales", "scales", tooltip="Each step's scale, averaged over the batch."),
                io.Float.Output("gap", "gap", tooltip="How far the positive and negative predictions differed."),
                io.String.Output("json", "json", tooltip="The whole trace as JSON."),
                io.String.Output("csv", "csv", tooltip="A row for each image and step, for a spreadsheet."),
                io.String.Output("summary", "summary", tooltip="What happened, as text."),
            ],
        )  # fmt: skip

    @classmethod
    def execute(
        cls, latent: Any = None, compare: Any = None, label: str = "", compare_label: str = "", save: bool = False,
        filename_prefix: str = "fbg/trace", image: Any = None,
    ) -> io.NodeOutput:  # fmt: skip
        prompt = (cls.hidden and cls.hidden.prompt) or {}
        links = prompt.get(cls.hidden.unique_id, {}).get("inputs", {}) if prompt else {}
        is_guided = {name: graph.is_guided(prompt, links.get(name)) for name in ("latent", "compare")}
        runs = [(label, trace_of("latent", latent, is_guided["latent"]))] if latent is not None or image is None else []
        if image is not None:
            runs += _runs_behind(image, prompt, links.get("image"), "" if runs else label)
        if compare is not None:
            first, second = (graph.sampler_settings(prompt, links.get(name)) for name in ("latent", "compare"))
            runs.append(_compared(compare_label, compare, is_guided["compare"], second, latent, first))
        trace = runs[0][1]
        texts = {"json": trace.to_json(), "csv": trace.to_csv()}
        if save:
            unsaved = "It saved no files, since save writes the first run's trace, and that has none."
            runs[0] = (runs[0][0], trace.noting([_saved(filename_prefix, texts) if len(trace.sigmas) else unsaved]))
        said = [f"{name}: " * bool(name and len(runs) > 1) + summarise(run) for name, run in runs]
        picture, shown = _drawn(runs, said), {}
        try:
            shown = ui.PreviewImage(picture).as_dict()
        except Exception as error:
            said.append(_logged(f"{_NAME} cannot show its plot ({error}). Make room in ComfyUI's temp folder."))
        outputs = picture, trace.scales.mean(axis=1).tolist(), trace.gap, *texts.values(), "\n".join(said)
        return io.NodeOutput(*outputs, ui=shown | {"text": [outputs[-1]]})


def trace_of(name: str, latent: Any, is_guided: bool | None = None) -> Trace:
    """Without a trace, one of no steps whose note says why."""
    return found_trace(latent, is_guided) or _no_trace(
        f"There is no trace for {name}. Its sampler ran without this pack's guidance (is the node bypassed?) or took "
        "no steps, or the latent was changed or loaded afterwards. Connect it straight to a sampler whose model "
        "comes through Feedback Guidance."
    )


def found_trace(latent: Any, is_guided: bool | None = None) -> Trace | None:
    """A copy is known only by its content, which a plain sampler may match, unless the graph rules that out."""
    with suppress(Exception):  # other packs pass all sorts as a LATENT
        if run := handover.carried_by(latent["samples"]):
            return run.trace
        trace = store.recall(latent["samples"])
        return trace if trace and (not trace.is_plain_cfg if is_guided is None else is_guided) else None
    return None


def _no_trace(note: str) -> Trace:
    return Trace.of([], 1, [], 0, 0).noting([_logged(note)])


def _runs_behind(image: Any, prompt: Any, link: Any, label: str) -> Runs:
    """Runs on one schedule, such as an upscaler's tiles, are shown as one batch."""
    alike: dict[bytes, list[Trace]] = {}
    for trace in recent.behind(image, prompt, link) if isinstance(image, torch.Tensor) else []:
        alike.setdefault(trace.sigmas.tobytes(), []).append(trace)
    groups = sorted(alike.values(), key=len, reverse=True)
    runs = [(f"{label} {len(group)} run{'s' * (len(group) > 1)}".strip(), Trace.beside(group)) for group in groups]
    if len(runs) > _MOST_CURVES:
        runs[0] = (runs[0][0], runs[0][1].noting([f"{len(runs) - _MOST_CURVES} rarer schedules are not shown."]))
    note = (
        "There is no trace for image. Give the node that made it a model that comes through Feedback Guidance. If "
        "ComfyUI took the image from its cache, change that node's seed and run again."
    )
    return runs[:_MOST_CURVES] or [(label, _no_trace(note))]


def _compared(
    label: str, compare: Any, is_guided: bool | None, settings: Settings, latent: Any, first: Settings
) -> tuple[str, Trace]:
    """A sampler without this pack leaves no trace, but its cfg is in the graph and its result is here."""
    if trace := found_trace(compare, is_guided):
        return label, trace
    notes, cfg = _difference(latent, first, compare, settings), settings.get("cfg")
    if not isinstance(cfg, int | float):
        return label, trace_of("compare", compare, is_guided).noting(notes)
    plain = Trace.of([], 1, [Stage(0, cfg, Guidance())], 0, 0)
    return label or f"plain CFG {cfg:g}", plain.noting([f"This sampler left no trace; its cfg is {cfg:g}.", *notes])


def _difference(latent: Any, first: Settings, compare: Any, second: Settings) -> list[str]:
    if unlike := [name for name in second if name != "cfg" and first.get(name, second[name]) != second[name]]:
        values = ", and ".join(f"{name} is {second[name]} where the first has {first[name]}" for name in unlike)
        return [f"Its {values}, so the two pictures cannot be compared. Make them the same."]
    with suppress(Exception):
        ours, theirs = latent["samples"].float(), compare["samples"].float()
        if ours.shape == theirs.shape:
            change, contrast = (ours - theirs).norm() / theirs.norm(), theirs.std() / ours.std()
            return [f"Its latent differs from the first by {change:.0%}, and has {contrast:.2f} times the contrast."]
    return []


def _saved(prefix: str, texts: dict[str, str]) -> str:
    try:
        return f"Wrote {' and '.join(files.save_texts(prefix, texts))} in the output folder."
    except Exception as error:  # ComfyUI refuses a path with a bare Exception
        reason = error.strerror if isinstance(error, OSError) else "not allowed"
        remedy = "Use a name inside ComfyUI's output folder, such as fbg/trace."
        return _logged(f"{_NAME} cannot save under filename_prefix {prefix[:80]!r} ({reason}). {remedy}")


def _drawn(runs: Runs, said: list[str]) -> torch.Tensor:
    """The plot; or else a sheet that says what went wrong, which is added to what is `said`."""
    try:
        from ..fbg.canvas import image
        from ..fbg.plot import plot

        return image(plot(runs, summary=False))
    except Exception as error:
        said.append(_logged(needs_matplotlib(_NAME, error)))
    text = textwrap.fill(said[-1], 70)
    sheet = Image.new("RGB", (900, 100 + 30 * text.count("\n")), "#202020")
    ImageDraw.Draw(sheet).text((24, 24), text.encode("ascii", "replace").decode(), "#e8e8e8", font_size=22, spacing=8)
    return torch.from_numpy(np.array(sheet))[None] / 255


def _logged(note: str) -> str:
    logging.getLogger("fbg").warning("Feedback Guidance: %s", note)
    return note
