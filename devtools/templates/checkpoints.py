"""Templates for real checkpoints. File names and sampler settings are those of ComfyUI's official templates."""

from typing import Any

from ..graph import Node
from .template import OURS, Template

_LOADER = 370  # shows a file's name
_INPUTS, _SAMPLERS, _TRACER, _RESULT = 410, 755, 1075, 1510  # where each column starts


class Checkpoint(Template):
    """From left to right: the note and the loaders, what the sampler takes, the sampler, the Tracer and the result."""

    def __init__(self, name: str, heading: str, note_height: int = 335) -> None:
        super().__init__(name, heading, "", runs_here=False)
        self.place_note(0, 0, _LOADER, note_height)

    def explain(self, files: str, advice: str) -> Template:
        self.note = f"{files} Then press Run.\n\n{advice} It has not been tried on this model."
        return self

    def prompts(self, y: int, clip: Any, **texts: str) -> dict[str, Any]:
        nodes = {side: self.add("CLIPTextEncode", side.title(), clip=clip, text=text) for side, text in texts.items()}
        return {
            side: self.place(node, _INPUTS, y + 140 * row, height=128) for row, (side, node) in enumerate(nodes.items())
        }

    def guide(self, model: Node, y: int) -> Node:
        return self.place(self.add("FBGAuto", model=model), _INPUTS, y, colour=OURS)

    def trace(self, latent: Node, y: int) -> None:
        self.place(self.add("FBGTracer", latent=latent), _TRACER, y, 410, 890 - y, OURS)

    def finish(self, sampler: Node, vae: Any, prefix: str) -> Node:
        self.trace(sampler, 60)
        picture = self.fold(self.add("VAEDecode", samples=sampler, vae=vae), _RESULT, 0)
        self.route(picture, "samples", (_TRACER - 15, 28), (_RESULT - 50, 28))
        self.place(self.add("SaveImage", images=picture, filename_prefix=f"fbg/{prefix}"), _RESULT + 35, 62, 300, 425)
        return picture


def sdxl() -> Template:
    graph = Checkpoint("06_sdxl_ksampler", "SDXL", note_height=300)
    files = ("checkpoints", "stabilityai/stable-diffusion-xl-base-1.0", "sd_xl_base_1.0.safetensors")
    checkpoint = graph.place(graph.loader("CheckpointLoaderSimple", "ckpt_name", *files), 0, 360, _LOADER - 20)
    model = graph.guide(checkpoint, 150)
    texts = {"positive": "a lighthouse of stained glass on a stormy coast", "negative": "blurry, lettering"}
    prompts = graph.prompts(310, checkpoint.out(1), **texts)
    latent = graph.place(graph.add("EmptyLatentImage", "Picture size", width=1024, height=1024), _INPUTS, 595)
    sampler = graph.add(
        "KSampler", model=model, latent_image=latent, steps=25, cfg=8.0, sampler_name="euler", scheduler="normal",
        **prompts,
    )  # fmt: skip
    picture = graph.finish(graph.place(sampler, _SAMPLERS, 290), checkpoint.out(2), "sdxl")
    graph.route(picture, "vae", (_LOADER + 20, 400), (_LOADER + 20, 8), (_RESULT - 50, 8))
    return graph.explain(
        f"Put {graph.link(checkpoint, 'the checkpoint')} in models/checkpoints.",
        "Feedback Guidance goes between the checkpoint and the sampler, which keeps its usual cfg.",
    )


def qwen_image() -> Template:
    graph = Checkpoint("07_qwen_image", "Qwen-Image")

    def files(folder: str, name: str) -> tuple[str, str, str]:
        return folder, "Comfy-Org/Qwen-Image_ComfyUI", f"split_files/{folder}/{name}.safetensors"

    weights = graph.loader("UNETLoader", "unet_name", *files("diffusion_models", "qwen_image_fp8_e4m3fn"))
    clip = graph.loader(
        "CLIPLoader", "clip_name", *files("text_encoders", "qwen_2.5_vl_7b_fp8_scaled"), type="qwen_image"
    )
    vae = graph.loader("VAELoader", "vae_name", *files("vae", "qwen_image_vae"))
    graph.place(weights, 0, 360, _LOADER)
    graph.place(clip, 0, 540, _LOADER)
    graph.place(vae, _SAMPLERS - 60, 0, 324)
    shifted = graph.fold(graph.add("ModelSamplingAuraFlow", "Model sampling", model=weights, shift=3.1), _INPUTS, 165)
    model = graph.guide(shifted, 235)
    prompts = graph.prompts(
        395, clip, positive='A bakery at dawn, with a chalkboard that reads "Fresh today"', negative=""
    )
    latent = graph.place(graph.add("EmptySD3LatentImage", "Picture size", width=1328, height=1328), _INPUTS, 680)
    sampler = graph.add(
        "KSampler", model=model, latent_image=latent, steps=20, cfg=4.0, sampler_name="euler", scheduler="simple",
        **prompts,
    )  # fmt: skip
    picture = graph.finish(graph.place(sampler, _SAMPLERS, 360), vae, "qwen")
    graph.route(picture, "vae", (_TRACER - 15, 8), (_RESULT - 50, 8))
    return graph.explain(
        f"Put {graph.link(weights, 'the model')} in models/diffusion_models, {graph.link(clip, 'the text encoder')} in "
        f"models/text_encoders and {graph.link(vae, 'the VAE')} in models/vae.",
        "Feedback Guidance does nothing with a Lightning LoRA, at cfg 1.",
    )


def wan() -> Template:
    """The official template's shift for 20 steps is 8, which is the model's own and needs no node."""
    graph = Checkpoint("08_wan22_two_samplers", "Wan 2.2")

    def files(folder: str, name: str, repository: str = "Wan_2.2_ComfyUI_Repackaged") -> tuple[str, str, str]:
        return folder, f"Comfy-Org/{repository}", f"split_files/{folder}/{name}.safetensors"

    encoder = files("text_encoders", "umt5_xxl_fp8_e4m3fn_scaled", "Wan_2.1_ComfyUI_repackaged")
    clip = graph.place(graph.loader("CLIPLoader", "clip_name", *encoder, type="wan"), 0, 520, _LOADER)
    texts = {"positive": "A paper boat drifts down a rainy street at night", "negative": "still, blurry, overexposed"}
    prompts = graph.prompts(395, clip, **texts)
    latent = graph.add("EmptyHunyuanLatentVideo", "Video size", width=640, height=640, length=81)
    graph.place(latent, _INPUTS, 0)
    halves, models = {"high": ("enable", 0, 10, "enable"), "low": ("disable", 10, 10_000, "disable")}, []
    for row, (noise, (add_noise, start, end, leftover)) in enumerate(halves.items()):
        weights = files("diffusion_models", f"wan2.2_t2v_{noise}_noise_14B_fp8_scaled")
        models.append(graph.place(graph.loader("UNETLoader", "unet_name", *weights), 0, 350 + 370 * row, _LOADER))
        latent = graph.add(
            "KSamplerAdvanced", f"{noise.title()} noise sampler", model=graph.guide(models[-1], 235 + 485 * row),
            latent_image=latent, add_noise=add_noise, steps=20, cfg=3.5, sampler_name="euler", scheduler="simple",
            start_at_step=start, end_at_step=end, return_with_leftover_noise=leftover, **prompts,
        )  # fmt: skip
        graph.place(latent, _SAMPLERS - 5, 480 * row, 250)
    graph.route(latent, "latent_image", (_SAMPLERS + 245, 440), (_SAMPLERS, 440))
    graph.trace(latent, 170)
    vae = graph.place(graph.loader("VAELoader", "vae_name", *files("vae", "wan_2.1_vae")), _TRACER, 0, 270)
    frames = graph.fold(graph.add("VAEDecode", samples=latent, vae=vae), 1385, 25)
    graph.route(frames, "samples", (_TRACER - 8, 125), (1355, 125))
    video = graph.fold(graph.add("CreateVideo", images=frames, fps=16), 1620, 25)
    graph.place(graph.add("SaveVideo", video=video, filename_prefix="fbg/wan"), _RESULT, 90, 330, 400)
    return graph.explain(
        f"Put the {graph.link(models[0], 'high')} and {graph.link(models[1], 'low')} noise models in "
        f"models/diffusion_models, {graph.link(clip, 'the text encoder')} in models/text_encoders and "
        f"{graph.link(vae, 'the VAE')} in models/vae.",
        "Each model has its own Feedback Guidance.",
    )


def templates() -> list[Template]:
    return [sdxl(), qwen_image(), wan()]
