"""ComfyUI's model families as tiny random networks, each inside its real model class."""

from dataclasses import fields
from functools import cache, partial
from typing import NamedTuple

import pytest
import torch

from devtools.tiny_models import UNET, patcher, randomise

from comfy import supported_models  # isort: skip
from comfy.ldm.audio.embedders import NumberConditioner  # isort: skip
from comfy.ldm.chroma.model import ChromaParams  # isort: skip
from comfy.ldm.chroma_radiance.model import ChromaRadianceParams  # isort: skip
from comfy.ldm.flux.model import FluxParams  # isort: skip
from comfy.ldm.hunyuan_video.model import HunyuanVideoParams  # isort: skip
from comfy.nested_tensor import NestedTensor  # isort: skip


class Recipe(NamedTuple):
    latent: tuple | list  # one image's shape, or a list of them for video with audio
    config: dict
    extras: dict | None = (
        None  # more conditioning, in which a tuple is the shape of noise and a function draws the value
    )
    width: int = 16  # of the prompt
    cut: tuple = ()  # stacks of layers that no setting makes small, and that are left empty


class Family(NamedTuple):
    model: object
    latent: object  # latent(0, 1) is an empty batch that gets the noise of images 0 and 1
    positive: list
    negative: list


def _known(params, config):
    """These networks refuse a setting that only a later ComfyUI has."""
    return {field.name: config[field.name] for field in fields(params) if field.name in config}


# fmt: off
_IMAGE, _VIDEO, _WIDE = (16, 4, 4), (16, 2, 4, 4), (128, 2, 2)
_ROPE = (4, 6, 6)
_POOLED, _MASK = {"pooled_output": (1, 16)}, {"attention_mask": torch.ones(1, 4, dtype=torch.long)}
_HEADS = {"num_layers": 1, "num_attention_heads": 2, "attention_head_dim": 16}
_SDXL = UNET | {"num_head_channels": 16, "num_classes": "sequential", "adm_in_channels": 16 + 6 * 256}
_SVD = _SDXL | {
    "in_channels": 8, "adm_in_channels": 768, "extra_ff_mix_layer": True, "use_spatial_context": True,
    "merge_strategy": "learned_with_images", "merge_factor": 0.0, "video_kernel_size": [3, 1, 1],
}
_CASCADE = {
    "c_cond": 16, "c_hidden": [16, 16], "nhead": [1, 1], "blocks": [[1, 0], [0, 1]], "block_repeat": [[1, 1], [1, 1]],
    "level_config": ["CTA", "CTA"],
}
_DUAL = {
    "in_channels": 16, "out_channels": 16, "vec_in_dim": 16, "context_in_dim": 16, "hidden_size": 32, "mlp_ratio": 2.0,
    "num_heads": 2, "depth": 1, "depth_single_blocks": 1, "axes_dim": _ROPE, "theta": 10000, "patch_size": 2,
    "qkv_bias": True, "guidance_embed": True, "txt_ids_dims": [],
}
_FLUX = _known(FluxParams, _DUAL)
_FLUX2 = _FLUX | {
    "in_channels": 128, "out_channels": 128, "patch_size": 1, "axes_dim": [4] * 4, "global_modulation": True,
    "mlp_silu_act": True, "default_ref_method": "index",
}
_CHROMA = _DUAL | {"in_channels": 64, "out_channels": 64, "in_dim": 64, "out_dim": 32, "hidden_dim": 32, "n_layers": 1}
_RADIANCE = _CHROMA | {
    "in_channels": 3, "out_channels": 3, "patch_size": 4, "nerf_hidden_size": 8, "nerf_mlp_ratio": 2, "nerf_depth": 1,
    "nerf_max_freqs": 2, "nerf_tile_size": 32, "nerf_final_head_type": "conv", "nerf_embedder_dtype": torch.float32,
    "use_x0": False, "use_sequential_txt_ids": False,
}
_HUNYUAN = _known(HunyuanVideoParams, _DUAL | {
    "patch_size": [1, 2, 2], "byt5": False, "meanflow": False, "meanflow_sum": False, "vision_in_dim": None,
    "use_cond_type_embedding": False,
})
_WAN = {"dim": 32, "ffn_dim": 32, "num_heads": 2, "num_layers": 1, "text_dim": 16, "in_dim": 16}
_LTX = _HEADS | {"cross_attention_dim": 32, "caption_channels": 16}
_LTXAV = _LTX | {
    "audio_cross_attention_dim": 32, "audio_attention_head_dim": 16, "audio_num_attention_heads": 2,
    "connector_attention_head_dim": 8, "connector_num_attention_heads": 2, "connector_num_layers": 1,
}
_COSMOS = {
    "max_img_h": 8, "max_img_w": 8, "max_frames": 4, "out_channels": 16, "patch_spatial": 2, "patch_temporal": 1,
    "model_channels": 48, "num_blocks": 1, "num_heads": 2, "crossattn_emb_channels": 16, "pos_emb_cls": "rope3d",
    "use_adaln_lora": True, "adaln_lora_dim": 8, "in_channels": 16,
}
_LUMINA = {
    "in_channels": 16, "dim": 32, "n_layers": 1, "n_refiner_layers": 1, "n_heads": 2, "multiple_of": 8, "qk_norm": True,
    "cap_feat_dim": 16, "axes_dims": _ROPE, "ffn_dim_multiplier": 2.0,
}
_OMNIGEN = {
    "hidden_size": 32, "num_layers": 1, "num_refiner_layers": 1, "num_attention_heads": 2, "num_kv_heads": 1,
    "multiple_of": 8, "axes_dim_rope": _ROPE,
}
_KANDINSKY = {
    "in_text_dim": 16, "in_text_dim2": 16, "time_dim": 16, "model_dim": 32, "ff_dim": 32, "num_text_blocks": 1,
    "num_visual_blocks": 1, "axes_dims": _ROPE,
}
_PIXEL = {
    "num_groups": 2, "hidden_size": 32, "pixel_hidden_size": 4, "pixel_attn_hidden_size": 32, "pixel_num_groups": 2,
    "patch_depth": 1, "pixel_depth": 1, "patch_size": 4, "txt_embed_dim": 16,
}
_SMALL = {"hidden_size": 32, "depth": 1, "num_heads": 2}

# By the name of the class in comfy.supported_models.
RECIPES = {
    "SD15": Recipe((4, 4, 4), UNET),
    "SDXL": Recipe((4, 4, 4), _SDXL, _POOLED),
    "SVD_img2vid": Recipe((4, 4, 4), _SVD),
    "Stable_Cascade_C": Recipe(_IMAGE, _CASCADE | {
        "c_clip_text": 16, "c_clip_text_pooled": 16,
    }, {"pooled_output": (1, 1, 16)}),
    "Stable_Cascade_B": Recipe((4, 8, 8), _CASCADE | {
        "c_clip": 16,
    }, {"pooled_output": (1, 1, 16), "stable_cascade_prior": (1, 16, 2, 2)}),
    "SD3": Recipe(_IMAGE, {
        "depth": 1, "adm_in_channels": 16, "pos_embed_max_size": 4, "num_patches": 16, "input_size": None,
        "context_embedder_config": {"target": "torch.nn.Linear", "params": {"in_features": 16, "out_features": 64}},
    }, _POOLED),
    "AuraFlow": Recipe((4, 4, 4), {
        "dim": 32, "n_layers": 2, "n_double_layers": 1, "n_heads": 2, "global_conddim": 32, "cond_seq_dim": 16,
        "max_seq": 16,
    }),
    # It divides by zero unless the latent's mean side is over 32.
    "PixArtAlpha": Recipe((4, 2, 64), _SMALL | {
        "caption_channels": 16, "micro_condition": False, "pe_interpolation": 1,
    }),
    "HunyuanDiT": Recipe((4, 4, 4), _SMALL | {
        "text_states_dim": 16, "text_states_dim_t5": 16, "text_len": 4, "text_len_t5": 4,
    }, _MASK | {"conditioning_mt5xl": (1, 4, 16), "attention_mask_mt5xl": _MASK["attention_mask"]}),
    "Flux": Recipe(_IMAGE, _FLUX, _POOLED),
    "Flux2": Recipe(_WIDE, _FLUX2, _POOLED),
    "LongCatImage": Recipe(_IMAGE, _FLUX | {"vec_in_dim": None, "guidance_embed": False, "txt_ids_dims": [1, 2]}),
    "Chroma": Recipe(_IMAGE, _known(ChromaParams, _CHROMA), _POOLED),
    "ChromaRadiance": Recipe((3, 8, 8), _known(ChromaRadianceParams, _RADIANCE), _POOLED),
    "QwenImage": Recipe((16, 1, 4, 4), _HEADS | {"joint_attention_dim": 16, "axes_dims_rope": _ROPE}),
    "MageFlow": Recipe(_WIDE, _HEADS | {"joint_attention_dim": 16, "axes_dims_rope": _ROPE}),
    "Lumina2": Recipe(_IMAGE, _LUMINA, _MASK),
    "ZImage": Recipe(_IMAGE, _LUMINA | {
        "dim": 256, "n_heads": 16, "z_image_modulation": True, "pad_tokens_multiple": 8,
    }, _MASK),
    "ZImagePixelSpace": Recipe((3, 4, 4), _LUMINA | {
        "in_channels": 3, "decoder_hidden_size": 16, "decoder_num_res_blocks": 1, "decoder_max_freqs": 2,
    }, _MASK),
    "HiDreamO1": Recipe((3, 32, 64), {
        "text_config_overrides": {
            "vocab_size": 16, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1,
            "num_attention_heads": 1, "num_key_value_heads": 1,
        },
        "vision_config_overrides": {"depth": 0},
    }, {"text_input_ids": partial(torch.randint, 16, (1, 4))}, cut=("visual",)),
    "HiDream": Recipe(_IMAGE, _HEADS | {
        "patch_size": 2, "in_channels": 16, "num_single_layers": 1, "caption_channels": [16, 16], "text_emb_dim": 16,
        "axes_dims_rope": _ROPE, "llama_layers": [0, 1],
    }, _POOLED | {"conditioning_llama3": (1, 2, 4, 16)}),
    "Omnigen2": Recipe(_IMAGE, _OMNIGEN | {"text_feat_dim": 16}, _MASK),
    "Boogu": Recipe(_IMAGE, _OMNIGEN | {"num_double_stream_layers": 1, "instruction_feat_dim": 16}, _MASK),
    "Lens": Recipe(_WIDE, _HEADS | {"enc_hidden_dim": 4, "axes_dims_rope": _ROPE}),
    "Ideogram4": Recipe(_WIDE, _HEADS | {
        "intermediate_size": 32, "adaln_dim": 16, "llm_features_dim": 16, "mrope_section": [4, 2, 2],
    }),
    "ErnieImage": Recipe(_WIDE, {
        "hidden_size": 32, "num_attention_heads": 2, "num_layers": 1, "ffn_hidden_size": 32, "text_in_dim": 16,
        "rope_axes_dim": _ROPE,
    }),
    "Krea2": Recipe((16, 1, 4, 4), {
        "features": 32, "txtdim": 16, "heads": 2, "kvheads": 1, "layers": 1, "txtlayers": 2, "txtheads": 1,
        "txtkvheads": 1,
    }, width=32),
    "JoyImage": Recipe((16, 1, 4, 4), {
        "hidden_size": 32, "num_attention_heads": 2, "text_dim": 16, "num_layers": 1, "rope_dim_list": _ROPE,
    }),
    "PixelDiTT2I": Recipe((3, 8, 8), _PIXEL),
    "Kandinsky5": Recipe(_VIDEO, _KANDINSKY, _POOLED),
    "Kandinsky5Image": Recipe(_IMAGE, _KANDINSKY, _POOLED),
    "HunyuanVideo": Recipe(_VIDEO, _HUNYUAN, _POOLED),
    "HunyuanVideo15": Recipe((32, 2, 2, 2), _HUNYUAN | {
        "in_channels": 65, "out_channels": 32, "patch_size": [1, 1, 1], "vec_in_dim": None,
    }, _POOLED),
    "HunyuanImage21": Recipe((64, 2, 2), _HUNYUAN | {
        "in_channels": 64, "out_channels": 64, "patch_size": [1, 1], "axes_dim": [8, 8], "vec_in_dim": None,
    }),
    "WAN21_T2V": Recipe(_VIDEO, _WAN),
    "WAN21_I2V": Recipe(_VIDEO, _WAN | {"in_dim": 36}, {"concat_latent_image": (1, *_VIDEO)}),
    "WAN22_T2V": Recipe((48, 2, 4, 4), _WAN | {"in_dim": 48}),
    "WAN21_Vace": Recipe(_VIDEO, _WAN | {"vace_layers": 1, "vace_in_dim": 96}),
    "WAN21_Camera": Recipe(_VIDEO, _WAN | {
        "in_dim": 32, "in_dim_control_adapter": 1,
    }, {"camera_conditions": (1, 1, 2, 32, 32)}),
    "WAN22_S2V": Recipe(_VIDEO, _WAN | {"audio_dim": 8, "audio_inject_layers": [0]}, {"audio_embed": (1, 25, 8, 8)}),
    "WAN21_HuMo": Recipe(_VIDEO, _WAN, cut=("audio_proj",)),
    "WAN22_Animate": Recipe(_VIDEO, _WAN | {
        "in_dim": 36,
    }, {"pose_video_latent": (1, 16, 1, 4, 4)}, cut=("motion_encoder", "face_encoder")),
    "WAN_Animate2": Recipe(_VIDEO, _WAN | {"in_dim": 36}, {"pose_video_latent": (1, 16, 1, 4, 4)}),
    "WAN21_SCAIL": Recipe(_VIDEO, _WAN | {"in_dim": 20}),
    "WAN22_WanDancer": Recipe(_VIDEO, _WAN | {"in_dim": 36, "audio_inject_layers": [0]}),
    "WAN21_CausalAR_T2V": Recipe(_VIDEO, _WAN),
    "SeedVR2": Recipe(_VIDEO, {
        "norm_eps": 1e-5, "num_layers": 2, "mlp_type": "normal", "vid_dim": 48, "txt_in_dim": 16, "heads": 2,
        "head_dim": 24, "rope_dim": 24,
    }, {"condition": torch.ones(1, 17, 2, 4, 4)}),
    "LTXV": Recipe((128, 2, 2, 2), _LTX, _MASK),
    "LTXAV": Recipe([(128, 2, 2, 2), (8, 3, 16)], _LTXAV, _MASK, width=32),
    # Its blocks assert the width of their MLP.
    "GenmoMochi": Recipe((12, 2, 4, 4), {
        "depth": 1, "num_heads": 2, "hidden_size_x": 32, "hidden_size_y": 32, "in_channels": 12, "learn_sigma": False,
        "qk_norm": True, "use_t5": True, "t5_feat_dim": 16, "t5_token_length": 4, "posenc_preserve_area": True,
        "mlp_ratio_x": 12288 / 32,
    }, _MASK),
    "CosmosT2V": Recipe(_VIDEO, _COSMOS | {
        "block_x_format": "THWBD", "extra_per_block_abs_pos_emb": True, "extra_per_block_abs_pos_emb_type": "learnable",
    }),
    "CosmosT2IPredict2": Recipe((16, 1, 4, 4), _COSMOS),
    "Anima": Recipe((16, 1, 4, 4), _COSMOS, cut=("llm_adapter",)),
    "CogVideoX_T2V": Recipe(_VIDEO, _HEADS | {
        "time_embed_dim": 16, "text_embed_dim": 16, "use_rotary_positional_embeddings": True,
    }),
    "Hunyuan3Dv2": Recipe((64, 4), _SMALL | {"context_in_dim": 16, "depth_single_blocks": 1}),
    "Hunyuan3Dv2_1": Recipe((64, 4), _SMALL | {
        "context_dim": 16, "num_moe_layers": 1, "num_experts": 2, "guidance_cond_proj_dim": 16,
    }),
    "StableAudio": Recipe((64, 8), {
        "embed_dim": 64, "depth": 1, "num_heads": 1, "project_cond_tokens": True,
    }, width=768),
    "ACEStep": Recipe((8, 16, 4), _HEADS | {
        "text_embedding_dim": 16, "lyric_encoder_vocab_size": 4, "max_position": 64,
    }, {"conditioning_lyrics": torch.arange(4)[None]}, cut=("lyric_encoder.encoders", "projectors")),
    "ACEStep15": Recipe((64, 10), {
        "hidden_size": 32, "text_hidden_dim": 16, "num_dit_layers": 1, "num_lyric_layers": 1, "num_timbre_layers": 1,
        "num_tokenizer_layers": 1, "num_heads": 2, "num_kv_heads": 1, "head_dim": 16, "intermediate_size": 32,
        "fsq_dim": 32, "encoder_hidden_size": 32, "encoder_intermediate_size": 32, "encoder_num_heads": 2,
    }, {"conditioning_lyrics": (1, 4, 16)}),
}
# fmt: on


@cache
def family(name):
    """Skips the test where this ComfyUI lacks the family. The result is shared, so change only copies."""
    if not hasattr(supported_models, name):
        pytest.skip(f"this ComfyUI has no {name}")
    recipe, kind = RECIPES[name], getattr(supported_models, name)
    config = kind(kind.unet_config | recipe.config)
    config.unet_config |= recipe.config  # over the family's full-size extras
    config.set_inference_dtype(torch.float32, None)
    model = config.get_model(_duration_weights() if name == "StableAudio" else {})
    for path in recipe.cut:
        owner, _, stack = path.rpartition(".")
        setattr(model.diffusion_model.get_submodule(owner), stack, torch.nn.ModuleList())
    randomise(model, 0)
    saved = model.diffusion_model.state_dict()
    for key, buffer in model.diffusion_model.named_buffers():
        if key in saved and buffer.is_floating_point():  # a checkpoint would fill it
            buffer.data.uniform_(generator=torch.Generator().manual_seed(0))
    return Family(patcher(model), partial(_latent, recipe.latent), _conditioning(recipe, 1), _conditioning(recipe, 2))


def _latent(shape, *images):
    images = list(images or [0])
    if isinstance(shape, list):
        return {"samples": NestedTensor([torch.zeros(len(images), *part) for part in shape]), "batch_index": images}
    return {"samples": torch.zeros(len(images), *shape), "batch_index": images}


def _conditioning(recipe, seed):
    generator = torch.Generator().manual_seed(seed)

    def draw(value):
        if isinstance(value, tuple):
            return torch.randn(value, generator=generator)
        return value(generator=generator) if callable(value) else value

    return [[draw((1, 4, recipe.width)), {key: draw(value) for key, value in (recipe.extras or {}).items()}]]


def _duration_weights():
    """Stable Audio loads these as it is built."""
    weights = NumberConditioner(768).state_dict()
    return {
        f"conditioner.conditioners.seconds_{end}.{key}": weights[key] for end in ("start", "total") for key in weights
    }
