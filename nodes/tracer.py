"""Posterior Tracer."""

from typing import Any

from comfy_api.latest import io, ui

from ..fbg import Trace
from ..fbg.summary import summarise
from .host import files, store
from .schema import CATEGORY, errors_from, expert, plotting

_NAME = "Posterior Tracer"


class FBGTracer(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGTracer",
            display_name=_NAME,
            category=CATEGORY,
            description="Plots how hard each image was guided at each step, and says which knob to turn.",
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
        with errors_from(_NAME):
            trace = trace_of("latent", latent)
            runs = [(label, trace)] + ([(compare_label, trace_of("compare", compare))] if compare else [])
            texts = {"json": trace.to_json(), "csv": trace.to_csv()}
            if save:
                files.save_texts(filename_prefix, texts)
        with plotting(_NAME):
            from ..fbg.canvas import image
            from ..fbg.plot import plot
        picture = image(plot(runs))
        scales = trace.scales.mean(axis=1).tolist()
        return io.NodeOutput(picture, scales, trace.gap, *texts.values(), summarise(trace), ui=ui.PreviewImage(picture))


def trace_of(name: str, latent: dict[str, Any]) -> Trace:
    record = store.recall(latent["samples"])
    if record is None:
        raise ValueError(
            f"there is no trace for {name}. Either its sampler ran without guidance from this pack or took no steps, "
            f"or the latent was changed or loaded afterwards, or it is older than the last {store.MOST_LATENTS // 2} "
            "runs. Connect it straight to the output of a sampler whose model comes from Apply FBG, "
            "Apply FBG (Paper), LIG Interval or Weak-Model Guide, or whose guider is FBG Guider."
        )
    return record.run.trace
