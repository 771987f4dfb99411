"""The nodes that turn feedback on."""

from typing import Any

from comfy.samplers import CFGGuider
from comfy_api.latest import io

from ..fbg import Automatic, Portable, Published
from ..fbg.settings import require, require_cfg
from .host.patch import with_guidance
from .schema import CATEGORY, errors_from, expert, model_input, model_output, number


def _strength() -> Any:
    return number(
        "strength", Automatic.strength, 0, 100, 0.01,
        "Raise it to come nearer to plain CFG. Lower it for softer colour and more variety. 0 is no guidance.",
    )  # fmt: skip


def _save_passes(**options: Any) -> Any:
    tooltip = "On, sampling is faster and the picture differs a little. Turn it off if fine detail suffers."
    return io.Boolean.Input("save_passes", default=Automatic.save_passes, tooltip=tooltip, **options)


def _base_cfg(default: float) -> Any:
    return number("base_cfg", default, 1, 100, 0.01, "The least guidance. Raise it for stronger colour and layout.")


def _pi(default: float) -> Any:
    return number(
        "pi", default, 0.3334, 0.9999, 0.0001,
        "Raise it to guide the first steps less, for more varied layouts. Lower it to guide them more.",
    )  # fmt: skip


def _all_inputs() -> list[Any]:
    return [
        _strength(),
        _base_cfg(Automatic.base_cfg),
        number(
            "ramp_percent", Automatic.ramp_percent, 0.01, 1, 0.01,
            "Raise it to build guidance up slowly, for more varied layouts. Lower it to guide the first steps more.",
        ),
        expert(_pi(Automatic.pi)),
        expert(number(
            "typical_gap", 0.0, 0, 10, 0.0001,
            "Leave it at 0, which suits any model. Set to the gap that Posterior Tracer shows for an ordinary prompt, "
            "it holds back more on easy prompts, but is slower.",
        )),
        expert(number(
            "skip_below", Automatic.skip_below, 1, 100, 0.01,
            "Guidance weaker than this is dropped. Raise it for speed and a softer picture.",
        )),
        expert(io.Boolean.Input(
            "share_across_batch", default=Automatic.share_across_batch,
            tooltip="Turn it on if a video's frames flicker. SVD and AnimateDiff get it by themselves.",
        )),
        number(
            "end_percent", Automatic.end_percent, 0.01, 1, 0.01,
            "When guidance stops. Lower it for speed, at some cost in prompt following.", optional=True,
        ),
        _save_passes(optional=True),
    ]  # fmt: skip


def _feedback(typical_gap: float, save_passes: bool = True, **settings: Any) -> Automatic | Portable:
    """An input that an API prompt leaves out takes its own law's default."""
    require("typical_gap", typical_gap, typical_gap >= 0, "0 for any model, or to a measured gap such as 0.016")
    if typical_gap:
        return Portable(typical_gap=typical_gap, **settings)
    return Automatic(save_passes=save_passes, **settings)


class FBGAuto(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGAuto",
            display_name="Feedback Guidance",
            category=CATEGORY,
            description="Follows the prompt as CFG does, with less burn and in less time. Keep your usual cfg.",
            inputs=[model_input(), _strength(), _save_passes()],
            outputs=[model_output()],
        )

    @classmethod
    def execute(cls, model: Any, **settings: Any) -> io.NodeOutput:
        with errors_from("Feedback Guidance"):
            return io.NodeOutput(with_guidance(model, "Feedback Guidance", "feedback", Automatic(**settings)))


class FBGApply(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGApply",
            display_name="Apply FBG",
            category=CATEGORY,
            description="Feedback Guidance with all of its knobs.",
            inputs=[model_input(), *_all_inputs()],
            outputs=[model_output()],
        )

    @classmethod
    def execute(cls, model: Any, **settings: Any) -> io.NodeOutput:
        with errors_from("Apply FBG"):
            return io.NodeOutput(with_guidance(model, "Apply FBG", "feedback", _feedback(**settings)))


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
                *_all_inputs(),
            ],
            outputs=[io.Guider.Output(display_name="GUIDER", tooltip="Connect it to SamplerCustomAdvanced.")],
        )

    @classmethod
    def execute(cls, model: Any, positive: Any, negative: Any, cfg: float, **settings: Any) -> io.NodeOutput:
        with errors_from("FBG Guider"):
            require_cfg(cfg)
            guider = CFGGuider(with_guidance(model, "FBG Guider", "feedback", _feedback(**settings)))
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
            description="The paper's own update rule. Its settings fit one latent size and step count.",
            inputs=[
                model_input(),
                _pi(Published.pi),
                number(
                    "t0", Published.t0, 0, 0.999, 0.001,
                    "When guidance sets in, from 1 (the first step) to 0 (the last). Raise it to guide earlier.",
                ),
                number(
                    "t1", Published.t1, 0.001, 1, 0.001,
                    "About when guidance peaks, on the same clock and usually below t0. Lower it to guide for longer.",
                ),
                _base_cfg(Published.base_cfg),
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
