"""Posterior Tracer."""

import logging
import textwrap
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from comfy_api.latest import io, ui
from PIL import Image, ImageDraw

from ..fbg import Trace
from ..fbg.summary import summarise
from .host import files, handover, store
from .schema import CATEGORY, expert, needs_matplotlib

_NAME = "Posterior Tracer"


class FBGTracer(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGTracer",
            display_name=_NAME,
            category=CATEGORY,
            description="Plots how hard each image was guided at each step, and says what happened.",
            is_output_node=True,
            inputs=[
                io.Latent.Input("latent", tooltip="Straight from a sampler that ran with one of this pack's nodes."),
                io.Latent.Input("compare", optional=True, tooltip="A second such sampler, drawn on the same plot."),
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
            ],
            outputs=[
                io.Image.Output("plot", "plot", tooltip="The plot, for Save Image."),
                io.Custom("FLOATS").Output("scales", "scales", tooltip="Each step's scale, averaged over the batch."),
                io.Float.Output("gap", "gap", tooltip="From an ordinary prompt, use it as typical_gap."),
                io.String.Output("json", "json", tooltip="The whole trace as JSON."),
                io.String.Output("csv", "csv", tooltip="A row for each image and step, for a spreadsheet."),
                io.String.Output("summary", "summary", tooltip="The sentences under the plot, as text."),
            ],
        )  # fmt: skip

    @classmethod
    def execute(
        cls,
        latent: dict[str, Any],
        compare: dict[str, Any] | None = None,
        label: str = "",
        compare_label: str = "",
        save: bool = False,
        filename_prefix: str = "fbg/trace",
    ) -> io.NodeOutput:
        # ComfyUI runs this before VAE Decode, so an error here would lose the picture. Each becomes a note.
        trace = trace_of("latent", latent)
        others = [(compare_label, trace_of("compare", compare))] if compare else []
        texts = {"json": trace.to_json(), "csv": trace.to_csv()}
        problems = [note for _, other in others if not len(other.sigmas) for note in other.notes]
        if save and len(trace.sigmas):
            trace = trace.noting(_saved(filename_prefix, texts))
        picture, failures = _drawn([(label, trace), *others])
        summary = " ".join([summarise(trace), *problems, *failures])
        preview = None
        try:
            preview = ui.PreviewImage(picture)
        except Exception as error:
            summary += " " + _logged(f"{_NAME} cannot show its plot ({error}). Make room in ComfyUI's temp folder.")
        scales = trace.scales.mean(axis=1).tolist()
        return io.NodeOutput(picture, scales, trace.gap, *texts.values(), summary, ui=preview)


def trace_of(name: str, latent: Any) -> Trace:
    """Without a trace, one of no steps whose note says why."""
    with suppress(Exception):  # other packs pass all sorts as a LATENT
        run = handover.carried_by(latent["samples"])
        if trace := run.trace if run else store.recall(latent["samples"]):
            return trace
    note = (
        f"There is no trace for {name}. Its sampler ran without this pack's guidance (is the node bypassed?) or took "
        "no steps, or the latent was changed or loaded afterwards. Connect it straight to a sampler that has "
        "Apply FBG or another guidance node of this pack."
    )
    return Trace.of([], 1, [], 0, 0).noting([_logged(note)])


def _saved(prefix: str, texts: dict[str, str]) -> list[str]:
    try:
        files.save_texts(prefix, texts)
    except Exception as error:  # ComfyUI refuses a path with a bare Exception
        reason = error.strerror if isinstance(error, OSError) else "not allowed"
        remedy = "Use a name inside ComfyUI's output folder, such as fbg/trace."
        return [_logged(f"{_NAME} cannot save under filename_prefix {prefix[:80]!r} ({reason}). {remedy}")]
    return []


def _drawn(runs: list[tuple[str, Trace]]) -> tuple[torch.Tensor, list[str]]:
    """The plot; or else the summaries as plain text, and what went wrong."""
    try:
        from ..fbg.canvas import image
        from ..fbg.plot import plot

        return image(plot(runs)), []
    except Exception as error:
        problem = _logged(needs_matplotlib(_NAME, error))
    text = "\n\n".join(textwrap.fill(part, 70) for part in [*(summarise(trace) for _, trace in runs), problem])
    sheet = Image.new("RGB", (900, 100 + 30 * text.count("\n")), "#202020")
    ImageDraw.Draw(sheet).text((24, 24), text.encode("ascii", "replace").decode(), "#e8e8e8", font_size=22, spacing=8)
    return torch.from_numpy(np.array(sheet))[None] / 255, [problem]


def _logged(note: str) -> str:
    logging.getLogger("fbg").warning("Feedback Guidance: %s", note)
    return note
