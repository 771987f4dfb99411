"""What particular guiders, samplers, models and patches need. docs/compatibility.md gives the reasons."""

from typing import Any

from comfy.model_base import SVD_img2vid
from comfy.patcher_extension import WrappersMP, get_wrappers_with_key
from comfy.samplers import CFGGuider

from ...fbg import Guidance, Published

Options = dict[str, Any]

_OFF_SCHEDULE = {"dpm_fast_function": "dpm_fast", "dpm_adaptive_function": "dpm_adaptive"}
_TRIAL_AT_NEXT_SIGMA = {"sample_heun", "sample_heunpp2", "sample_exp_heun_2_x0", "sample_exp_heun_2_x0_sde"}
_PER_FRAME_CFG = ("VideoLinearCFGGuidance.", "VideoTriangleCFGGuidance.")
_GUIDER_NODES = {
    "Guider_Basic": "BasicGuider",
    "Guider_DualCFG": "DualCFGGuider",
    "Guider_DualModel": "DualModelGuider",
    "Guider_PerpNeg": "PerpNegGuider",
    "Guider_LTXAVDualCFG": "LTXVDualCFGGuider",
}


def node_name(guidance: Guidance) -> str:
    if guidance.feedback:
        return "Apply FBG (Paper)" if isinstance(guidance.feedback, Published) else "Apply FBG"
    return "LIG Interval" if guidance.interval else "Weak-Model Guide"


def check_guider(guider: Any, guidance: Guidance) -> None:
    kind = type(guider)
    if "negative" not in guider.conds:
        problem = "has no negative prompt and no cfg to control"
    elif kind.predict_noise is not CFGGuider.predict_noise:
        problem = "mixes its predictions in its own way, which would ignore this node"
    else:
        return
    raise ValueError(
        f"{node_name(guidance)}: the guider {_GUIDER_NODES.get(kind.__name__, kind.__name__)} {problem}. "
        "Use FBG Guider, CFGGuider or KSampler, or bypass this node."
    )


def check_model(model_sampling: Any, options: Options, guidance: Guidance) -> None:
    if any(kind.__name__ == "IMG_TO_IMG_FLOW" for kind in type(model_sampling).__mro__):
        raise ValueError(
            f"{node_name(guidance)}: this model turns one image into another without noise. Bypass the node."
        )
    if guidance.weak and _made_by(options.get("sampler_post_cfg_function", []), "SelfAttentionGuidance."):
        raise ValueError(
            "Weak-Model Guide: Self-Attention Guidance reads the negative pass, which weak_model replaces. "
            "Bypass one of the two."
        )


def cannot_follow(sampler: Any) -> ValueError:
    name = _function_name(sampler)
    return ValueError(
        f"Apply FBG (Paper): the sampler {_OFF_SCHEDULE.get(name, name.removeprefix('sample_'))} leaves the "
        "schedule, so the published form cannot follow it. Use Apply FBG, or a sampler such as euler_ancestral."
    )


def follows_schedule(sampler: Any) -> bool:
    return _function_name(sampler) not in _OFF_SCHEDULE


def tries_next_sigma(sampler: Any) -> bool:
    """Whether a step's callback is followed by a trial call that looks just like the next step's own."""
    return _function_name(sampler) in _TRIAL_AT_NEXT_SIGMA


def batch_is_frames(model: Any, options: Options) -> bool:
    return (
        isinstance(model, SVD_img2vid)
        or _made_by([options.get("sampler_cfg_function")], _PER_FRAME_CFG)
        or getattr(options.get("context_handler"), "dim", None) == 0
    )


def has_easycache(options: Options) -> bool:
    return bool(get_wrappers_with_key(WrappersMP.DIFFUSION_MODEL, "easycache", options, is_model_options=True))


def has_lazycache(options: Options) -> bool:
    return bool(get_wrappers_with_key(WrappersMP.PREDICT_NOISE, "lazycache", options, is_model_options=True))


def needs_negative(options: Options) -> bool:
    """Whether another patch reads the negative even at scale 1, without saying so."""
    return (
        bool(options.get("sampler_pre_cfg_function"))
        or has_easycache(options)
        or _made_by([options.get("sampler_cfg_function")], (*_PER_FRAME_CFG, "PerpNeg."))
    )


def _function_name(sampler: Any) -> str:
    return getattr(getattr(sampler, "sampler_function", None), "__name__", type(sampler).__name__)


def _made_by(functions: list[Any], nodes: str | tuple[str, ...]) -> bool:
    return any(getattr(function, "__qualname__", "").startswith(nodes) for function in functions)
