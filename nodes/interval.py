"""LIG Interval."""

from typing import Any

from comfy_api.latest import io

from ..fbg import Interval
from .host.patch import with_guidance
from .schema import CATEGORY, errors_from, model_input, model_output, number, validated


class FBGInterval(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGInterval",
            display_name="LIG Interval",
            category=CATEGORY,
            description="Limited interval guidance: guides in part of the run only, and is faster in the rest.",
            inputs=[
                model_input(),
                io.Combo.Input(
                    "unit", options=["percent", "sigma"], default=Interval.unit,
                    tooltip="percent runs from 0 (pure noise) up to 1 (finished). sigma runs down to 0, "
                    "and means the same noise on every model.",
                ),
                number(
                    "start", Interval.start, 0, 100_000, 0.001,
                    "Where guidance begins. A later start gives more varied layouts. In sigma, the higher number.",
                ),
                number(
                    "end", Interval.end, 0, 100_000, 0.001,
                    "Where guidance stops. An earlier end saves more passes. In sigma, the lower number.",
                ),
            ],
            outputs=[model_output()],
        )  # fmt: skip

    @classmethod
    def validate_inputs(cls, unit: Any = None, start: Any = None, end: Any = None) -> bool | str:
        return validated("LIG Interval", Interval, unit=unit, start=start, end=end)

    @classmethod
    def execute(cls, model: Any, **settings: Any) -> io.NodeOutput:
        with errors_from("LIG Interval"):
            return io.NodeOutput(with_guidance(model, "LIG Interval", "interval", Interval(**settings)))
