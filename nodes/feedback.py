"""The nodes that turn feedback on."""

from typing import Any

from comfy.samplers import CFGGuider
from comfy_api.latest import io

from ..fbg import Portable, Published
from ..fbg.settings import require_cfg
from .host.patch import with_guidance
from .schema import CATEGORY, errors_from, expert, model_input, model_output, number


def _base_cfg() -> Any:
    return number(
        "base_cfg", Portable.base_cfg, 1, 100, 0.01,
        "Guidance that every image gets, with feedback on top. Raise it for stronger colour and layout. "
        "At 1, steps that need no guidance can skip the negative pass.",
    )  # fmt: skip


def _pi() -> Any:
    return number(
        "pi", Portable.pi, 0.3334, 0.9999, 0.0001,
        "Trust in the unguided model. Nearer 1, the scale stays at its base for longer, then switches on sharply. "
        "Lower, it rises gently from the first step.",
    )  # fmt: skip


def _portable_inputs() -> list[Any]:
    return [
        number(
            "strength", Portable.strength, 0, 100, 0.01,
            "Raise it to guide harder and for longer, up to cfg. Lower it to ease off sooner. "
            "0 turns feedback off and holds the scale at base_cfg.",
        ),
        _base_cfg(),
        number(
            "ramp_percent", Portable.ramp_percent, 0.01, 1, 0.01,
            "How far into the run guidance takes to build up. Raise it for more varied layouts; "
            "lower it to follow the prompt from the start.",
        ),
        expert(_pi()),
        number(
            "typical_gap", Portable.typical_gap, 0.0001, 10, 0.0001,
            "How far positive and negative differ on an ordinary prompt with this model: copy the gap from "
            "Posterior Tracer. Too low, the scale sits at base_cfg; too high, at cfg.",
        ),
        expert(number(
            "skip_below", Portable.skip_below, 1, 100, 0.01,
            "A scale under this becomes 1, which saves that step's negative pass. Raise it for speed; 1 never skips.",
        )),
        expert(io.Boolean.Input(
            "share_across_batch", default=Portable.share_across_batch,
            tooltip="Gives the whole batch one scale. Turn it on when the batch is a video's frames, as in "
            "AnimateDiff. SVD does this by itself.",
        )),
        number(
            "end_percent", Portable.end_percent, 0.01, 1, 0.01,
            "Guidance stops here, and the remaining steps skip the negative pass. Lower it for speed; try 0.6.",
            optional=True,
        ),
    ]  # fmt: skip


class FBGApply(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGApply",
            display_name="Apply FBG",
            category=CATEGORY,
            description="Guides each image only as much as it needs. The sampler's cfg becomes the ceiling.",
            inputs=[model_input(), *_portable_inputs()],
            outputs=[model_output()],
        )

    @classmethod
    def execute(cls, model: Any, **settings: Any) -> io.NodeOutput:
        with errors_from("Apply FBG"):
            return io.NodeOutput(with_guidance(model, "Apply FBG", "feedback", Portable(**settings)))


class FBGGuider(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGGuider",
            display_name="FBG Guider",
            category=CATEGORY,
            description="Apply FBG and CFGGuider in one, for SamplerCustomAdvanced.",
            inputs=[
                model_input(),
                io.Conditioning.Input("positive", tooltip="What the picture should show."),
                io.Conditioning.Input("negative", tooltip="What guidance steers away from. An empty prompt is fine."),
                number("cfg", 7.0, 0, 100, 0.01, "The ceiling: use this model's usual cfg. At 1 FBG does nothing."),
                *_portable_inputs(),
            ],
            outputs=[io.Guider.Output(display_name="GUIDER", tooltip="Connect it to SamplerCustomAdvanced.")],
        )

    @classmethod
    def execute(cls, model: Any, positive: Any, negative: Any, cfg: float, **settings: Any) -> io.NodeOutput:
        with errors_from("FBG Guider"):
            require_cfg(cfg)
            guider = CFGGuider(with_guidance(model, "FBG Guider", "feedback", Portable(**settings)))
        guider.set_conds(positive, negative)
        guider.set_cfg(cfg)
        return io.NodeOutput(guider)


class FBGPaper(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGPaper",
            display_name="Apply FBG (Paper)",
            category=CATEGORY,
            description="Feedback Guidance exactly as published. Its settings fit one latent size and step count.",
            inputs=[
                model_input(),
                _pi(),
                number(
                    "t0", Published.t0, 0, 0.999, 0.001,
                    "When guidance sets in, from 1 (the first step) to 0 (the last). Raise it to guide earlier.",
                ),
                number(
                    "t1", Published.t1, 0.001, 1, 0.001,
                    "About when guidance peaks, on the same clock and usually below t0. Lower it to guide for longer.",
                ),
                _base_cfg(),
                expert(number(
                    "offset", 0.0, 0, 100, 0.0001,
                    "How far the log-posterior falls at each step. Raise it to guide more. 0 derives it from t0.",
                )),
                expert(number(
                    "temperature", 0.0, 0, 1000, 0.0001,
                    "The weight of each step's evidence. Raise it to ease off sooner. 0 derives it from t1.",
                )),
            ],
            outputs=[model_output()],
        )  # fmt: skip

    @classmethod
    def execute(cls, model: Any, offset: float = 0.0, temperature: float = 0.0, **settings: Any) -> io.NodeOutput:
        with errors_from("Apply FBG (Paper)"):
            feedback = Published(offset=offset or None, temperature=temperature or None, **settings)
        return io.NodeOutput(with_guidance(model, "Apply FBG (Paper)", "feedback", feedback))
