"""Runs a second model in place of the negative pass."""

from typing import Any

from comfy.model_patcher import ModelPatcher, create_model_options_clone
from comfy.patcher_extension import WrappersMP
from comfy.sampler_helpers import prepare_model_patcher
from comfy.samplers import calc_cond_batch, process_conds
from torch import Tensor

from .levels import is_flow
from .quirks import Options

WEAK_KEY = "fbg_weak"


def check_pair(model: ModelPatcher, weak: ModelPatcher) -> None:
    toy, weak_toy = (
        getattr(each.get_model_object("latent_format"), "toy_distribution", None) for each in (model, weak)
    )
    if toy and (model.model is weak.model or toy != weak_toy):
        fault = "the same as model" if model.model is weak.model else f"not for {toy}, as model is"
        raise ValueError(f"weak_model is {fault}. Connect it to the weak_model output of the same Train Toy Model.")
    if model.model is weak.model:
        raise ValueError(
            "weak_model comes from the same loaded checkpoint as model, and ComfyUI keeps one set of weights for "
            "both, so a LoRA or merge on either would not tell them apart. A second loader for the same file is not "
            "enough: copy the file under another name, and load weak_model from the copy."
        )
    if weak.get_additional_models_with_key("multigpu"):
        raise ValueError(
            "weak_model is spread over several GPUs, and ComfyUI would run its copies as the main model. "
            "Take the MultiGPU node off weak_model."
        )
    started, in_each_call = (
        weak.wrappers.get(kind, {}) for kind in (WrappersMP.OUTER_SAMPLE, WrappersMP.CALC_COND_BATCH)
    )
    if needing := sorted(map(str, (started.keys() & in_each_call.keys()) - {"easycache"})):
        raise ValueError(
            f"weak_model has a patch ({needing[0]}) that only a sampler can start, as AnimateDiff's does. "
            "Put that node on model alone."
        )
    ours, theirs = _space(model), _space(weak)
    if ours != theirs:
        raise ValueError(
            f"model works on {ours}, but weak_model on {theirs}. Load a weak_model of the same family, such as a "
            "smaller size or an earlier checkpoint."
        )


def _space(model: ModelPatcher) -> str:
    latent, kind = model.get_model_object("latent_format"), is_flow(model.get_model_object("model_sampling"))
    return f"{type(latent).__name__} latents ({latent.latent_channels} channels, {'flow' if kind else 'diffusion'})"


class WeakModel:
    """For one run. ComfyUI loads an additional model, but neither starts it nor prepares its conditioning."""

    def __init__(
        self, guider: Any, main: Options, noise: Tensor, latent: Tensor, mask: Tensor | None, seed: int, shapes: Any
    ) -> None:
        # Fetched now, since each clone of the main model clones this one too.
        (self._patcher,) = guider.model_patcher.get_additional_models_with_key(WEAK_KEY)
        self.options = create_model_options_clone(self._patcher.model_options)
        self.options["transformer_options"]["sample_sigmas"] = main["transformer_options"]["sample_sigmas"]
        self.options.setdefault("context_handler", main.get("context_handler"))
        self._calculate = main.get("sampler_calc_cond_batch_function", _calculate)
        # Hooks, such as a LoRA on a prompt, belong to the main model, and preparing a ControlNet would rebind it.
        parts = guider.original_conds["positive"]
        conds = {"positive": [{key: part[key] for key in part.keys() - {"hooks", "control"}} for part in parts]}
        prepare_model_patcher(self._patcher, conds, self.options)
        self._patcher.pre_run()
        conds = process_conds(self._patcher.model, noise, conds, noise.device, latent, mask, seed, latent_shapes=shapes)
        self._positive = conds["positive"]
        for part, original in zip(self._positive, parts, strict=True):
            part |= {key: original[key] for key in original.keys() & {"control"}}
        self._patcher.model.latent_shapes = shapes

    def __call__(self, x: Tensor, timestep: Tensor) -> Tensor:
        """Its prediction for the positive prompt, made in the negative's place."""
        call = {"model": self._patcher.model, "conds": [None, self._positive], "input": x, "sigma": timestep}
        return self._calculate({**call, "model_options": self.options})[1]

    def close(self) -> None:
        self._patcher.cleanup()


def _calculate(args: dict[str, Any]) -> list[Tensor]:
    return calc_cond_batch(args["model"], args["conds"], args["input"], args["sigma"], args["model_options"])
