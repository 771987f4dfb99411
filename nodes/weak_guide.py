"""Weak-Model Guide."""

from typing import Any

from comfy_api.latest import io

from ..fbg import WeakGuide
from .host.patch import with_guidance
from .host.weak import WEAK_KEY, check_pair
from .schema import CATEGORY, errors_from, expert, model_input, model_output, number, validated


class FBGWeakGuide(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGWeakGuide",
            display_name="Weak-Model Guide",
            category=CATEGORY,
            description="Guides away from a weaker model on the same prompt, in place of the negative prompt.",
            inputs=[
                model_input(),
                io.Model.Input(
                    "weak_model", tooltip="A smaller or less trained model of the same family, from its own file."
                ),
                number(
                    "start_percent", WeakGuide.start_percent, 0, 1, 0.001,
                    "When the weak model takes over from the negative prompt, from 0 to 1. 0 is autoguidance. "
                    "Try 0.4 to let CFG settle the subject first (segmented guidance).",
                ),
                expert(number(
                    "weak_cfg", WeakGuide.weak_cfg, 0, 100, 0.01,
                    "Replaces the sampler's cfg once the weak model has taken over. 0 keeps the sampler's.",
                    optional=True,
                )),
            ],
            outputs=[model_output()],
        )  # fmt: skip

    @classmethod
    def validate_inputs(cls, weak_cfg: Any = None) -> bool | str:
        return validated("Weak-Model Guide", WeakGuide, weak_cfg=weak_cfg)

    @classmethod
    def execute(cls, model: Any, weak_model: Any, **settings: Any) -> io.NodeOutput:
        with errors_from("Weak-Model Guide"):
            check_pair(model, weak_model)
            patched = with_guidance(model, "Weak-Model Guide", "weak", WeakGuide(**settings))
        patched.set_additional_models(WEAK_KEY, [weak_model])
        return io.NodeOutput(patched)
