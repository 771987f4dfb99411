"""What particular samplers, models and patches need. docs/compatibility.md gives the reasons."""

from typing import Any

from comfy.model_base import SVD_img2vid
from comfy.patcher_extension import WrappersMP

from . import guiders

Options = dict[str, Any]

POST_CFG = "sampler_post_cfg_function"
_OFF_SCHEDULE = {"dpm_fast", "dpm_adaptive"}
_TRIAL_AT_NEXT_SIGMA = {"heun", "heunpp2", "exp_heun_2_x0", "exp_heun_2_x0_sde"}
_PER_FRAME_CFG = ("VideoLinearCFGGuidance.", "VideoTriangleCFGGuidance.")
_STATELESS_WRAPPERS = {"ADE_groupnormed_diffusion_model", "hidream_o1_patch_seam_smoothing"}


def sampler_name(sampler: Any) -> str:
    name = getattr(getattr(sampler, "sampler_function", None), "__name__", type(sampler).__name__)
    return name.removeprefix("sample_").removesuffix("_function")


def follows_schedule(sampler: Any) -> bool:
    """A sampler that wraps another, as Detail Daemon's does, keeps it among its options."""
    inner = [each for each in getattr(sampler, "extra_options", {}).values() if hasattr(each, "sampler_function")]
    return sampler_name(sampler) not in _OFF_SCHEDULE and all(map(follows_schedule, inner))


def tries_next_sigma(sampler: Any) -> bool:
    """Whether a step's callback is followed by a trial call that looks just like the next step's own."""
    return sampler_name(sampler) in _TRIAL_AT_NEXT_SIGMA


def has_no_noise(model_sampling: Any) -> bool:
    return any(kind.__name__ == "IMG_TO_IMG_FLOW" for kind in type(model_sampling).__mro__)


def batch_is_frames(guider: Any, options: Options) -> bool:
    return (
        isinstance(guider.inner_model, SVD_img2vid)
        or _made_by(options, _PER_FRAME_CFG)
        or getattr(options.get("context_handler"), "dim", None) == 0
        or bool(guider.model_patcher.get_additional_models_with_key("ADE"))
    )


def wrappers(options: Options) -> dict[str, dict[Any, list[Any]]]:
    return options["transformer_options"].setdefault("wrappers", {})


def network_caches(options: Options) -> list[Any]:
    """The keys of the wrappers that may answer for the network, as EasyCache does."""
    around = wrappers(options).get(WrappersMP.DIFFUSION_MODEL, {})
    return [key for key, functions in around.items() if functions and key not in _STATELESS_WRAPPERS]


def may_answer_whole_steps(options: Options) -> bool:
    """As LazyCache does, without any call of the model."""
    return any(wrappers(options).get(WrappersMP.PREDICT_NOISE, {}).values())


def why_every_pass_runs(options: Options, sampler: Any, only_weak: bool) -> str | None:
    """`only_weak` is for a run in which the negative is never wanted, so that its passes never change."""
    if "model_function_wrapper" in options:
        return "another patch, such as TeaCache, wraps the model. The count includes passes that a cache answered"
    if network_caches(options) and not only_weak:
        return f"a cache around the network ({network_caches(options)[0]}) needs the same passes at each step"
    if options.get("disable_cfg1_optimization"):
        return "another patch, such as Self-Attention Guidance, asks for the negative pass"
    if sampler_name(sampler) == "ar_video":
        return "the sampler ar_video keeps state for each pass"
    return None


def why_no_estimates(guider: Any, options: Options, sampler: Any) -> str | None:
    if not guiders.mixes_one_pair(guider) or _made_by(options, "PerpNeg."):
        return "this guider steers in more than one direction"
    return None if follows_schedule(sampler) else "the sampler chooses its own steps"


def _made_by(options: Options, nodes: str | tuple[str, ...]) -> bool:
    return getattr(options.get("sampler_cfg_function"), "__qualname__", "").startswith(nodes)
