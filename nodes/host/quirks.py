"""What cannot be told from behaviour, and so goes by name. docs/development.md says how a name earns its place."""

from typing import Any

from comfy.model_base import SVD_img2vid
from comfy.patcher_extension import WrappersMP

from . import origin

Options = dict[str, Any]

KEY = "fbg"
POST_CFG = "sampler_post_cfg_function"
WANTS_NEGATIVE = "disable_cfg1_optimization"
TILED_DIFFUSION = "AbstractDiffusion"

# Patches around or inside the network that keep nothing between calls, by the start of their name or key.
STATELESS = (
    "ChromaRadianceOptions", "hidream_o1_patch_seam_smoothing", "MultiTalk", "torch.compile",  # ComfyUI
    "easycache_calc_cond_batch_wrapper",  # only clears a flag
    "ADE",  # AnimateDiff-Evolved
    "ACN_refcn",  # Advanced-ControlNet
    TILED_DIFFUSION,
    "STGBlockWrapper",  # ComfyUI-LTXVideo
    "NAG",
    "ppm_", "flux_forward_orig_negpip", "cosmos_attention_forward_",  # ComfyUI-ppm
    "LeapfusionHunyuanI2V", "EmbedND_RifleX", "LTX2ForwardPatch", "Ideogram4", "minimax_",  # KJNodes
    "wan_sageattn", "wan_i2v_cross_sageattn", "wan_t2v_cross_sageattn", "ltx2_sageattn",
    "WanffnChunkPatch", "LTXVffnChunkPatch", "MiniMaxFFNChunkPatch",
)  # fmt: skip
# Models, attention patches and samplers that go wrong without a word when the negative is left out.
NEED_BOTH_PASSES = {
    "Hunyuan3Dv2_1": "Hunyuan3D 2.1 swaps the two passes within its batch",
    "ACEStep15": "ACE-Step 1.5 shares its timbre across the passes in a batch",
    "KV_Attn_Input": "Flux KV Cache keeps what both passes of the first step saw",
    "ar_video": "the sampler ar_video keeps state for each pass",
}
# Caches that keep each of Wan's passes apart: the network's attribute, the key of a residual in it, and the threshold.
PASS_CACHES = {
    "TeaCache": ("teacache_state", "previous_residual", "rel_l1_thresh"),
    "MagCache": ("magcache_state", "residual_cache", "magcache_thresh"),
}
EASYCACHE = "easycache_forward_wrapper"
WATCH_THE_LATENT = (EASYCACHE, "ApplyFBCacheOnModel")  # they answer while it changes little
_OFF_SCHEDULE = {"dpm_fast", "dpm_adaptive"}
_TRIAL_AT_NEXT_SIGMA = {"heun", "heunpp2", "exp_heun_2_x0", "exp_heun_2_x0_sde"}
_PER_FRAME_CFG = {"VideoLinearCFGGuidance", "VideoTriangleCFGGuidance"}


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
    return "IMG_TO_IMG_FLOW" in origin.names(model_sampling)


def batch_is_frames(guider: Any, options: Options) -> bool:
    return (
        isinstance(guider.inner_model, SVD_img2vid)
        or _cfg_function(options) in _PER_FRAME_CFG
        or getattr(options.get("context_handler"), "dim", None) == 0
        or bool(guider.model_patcher.get_additional_models_with_key("ADE"))
    )


def has_perp_neg(options: Options) -> bool:
    return _cfg_function(options) == "PerpNeg"


def has_automatic_cfg(options: Options) -> bool:
    """It picks its own scale, and from a pulled negative it can end with almost none."""
    return _cfg_function(options) == "advancedDynamicCFG"


def wrappers(options: Options) -> dict[str, dict[Any, list[Any]]]:
    return options["transformer_options"].setdefault("wrappers", {})


def other_wrappers(options: Options, *kinds: str) -> list[tuple[Any, Any]]:
    """Each one that is not this pack's, with its key."""
    keyed = (item for kind in kinds for item in wrappers(options).get(kind, {}).items())
    return [(each, key) for key, functions in keyed for each in functions if not str(key).startswith(KEY)]


def may_answer_whole_steps(options: Options) -> bool:
    """As LazyCache does, without any call of the model."""
    return bool(other_wrappers(options, WrappersMP.PREDICT_NOISE))


def _cfg_function(options: Options) -> str:
    return origin.names(options.get("sampler_cfg_function"))[0]
