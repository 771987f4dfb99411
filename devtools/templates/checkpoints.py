"""Templates for real checkpoints. File names and sampler settings are those of ComfyUI's official templates."""

from ..graph import Node
from .template import OUR_GROUP, Template


def _finished(graph: Template, latent: Node) -> Template:
    graph.group("What guidance did", 3, OUR_GROUP)
    graph.add("FBGTracer", latent=latent)
    graph.note += f" It has not been tried on this model.\n\n{graph.files()}"
    return graph


def sdxl() -> Template:
    note = "### SDXL\nFeedback Guidance goes between the checkpoint and the sampler, which keeps its usual cfg."
    graph = Template("06_sdxl_ksampler", note, runs_here=False)
    graph.group("Model and prompt", 0)
    files = ("checkpoints", "stabilityai/stable-diffusion-xl-base-1.0", "sd_xl_base_1.0.safetensors")
    checkpoint = graph.loader("CheckpointLoaderSimple", "ckpt_name", *files)
    prompts = graph.prompts(checkpoint.out(1), "a lighthouse of stained glass on a stormy coast", "blurry, lettering")
    graph.group("Guide and sample", 1, OUR_GROUP)
    model, latent = graph.add("FBGAuto", model=checkpoint), graph.add("EmptyLatentImage", width=1024, height=1024)
    sampler = graph.add(
        "KSampler", model=model, latent_image=latent, steps=25, cfg=8.0, sampler_name="euler", scheduler="normal",
        **prompts,
    )  # fmt: skip
    graph.group("Picture", 2)
    picture = graph.add_folded("VAEDecode", samples=sampler, vae=checkpoint.out(2))
    graph.add("SaveImage", images=picture, filename_prefix="fbg/sdxl")
    return _finished(graph, sampler)


def qwen_image() -> Template:
    note = "### Qwen-Image\nLeave out Lightning LoRAs: they run at cfg 1, where Feedback Guidance does nothing."
    graph = Template("07_qwen_image", note, runs_here=False)

    def files(folder: str, name: str) -> tuple[str, str, str]:
        return folder, "Comfy-Org/Qwen-Image_ComfyUI", f"split_files/{folder}/{name}.safetensors"

    graph.group("Model", 0)
    model = graph.loader("UNETLoader", "unet_name", *files("diffusion_models", "qwen_image_fp8_e4m3fn"))
    encoder = files("text_encoders", "qwen_2.5_vl_7b_fp8_scaled")
    clip = graph.loader("CLIPLoader", "clip_name", *encoder, type="qwen_image")
    vae = graph.loader("VAELoader", "vae_name", *files("vae", "qwen_image_vae"))
    graph.folded += [clip.id, vae.id]
    model = graph.add_folded("ModelSamplingAuraFlow", model=model, shift=3.1)
    graph.group("Prompt and guidance", 1, OUR_GROUP)
    prompts = graph.prompts(clip, 'A bakery at dawn, with a chalkboard that reads "Fresh today"', "")
    model, latent = graph.add("FBGAuto", model=model), graph.add("EmptySD3LatentImage", width=1328, height=1328)
    graph.group("Picture", 2)
    sampler = graph.add(
        "KSampler", model=model, latent_image=latent, steps=20, cfg=4.0, sampler_name="euler", scheduler="simple",
        **prompts,
    )  # fmt: skip
    graph.add("SaveImage", images=graph.add_folded("VAEDecode", samples=sampler, vae=vae), filename_prefix="fbg/qwen")
    return _finished(graph, sampler)


def wan() -> Template:
    note = "### Wan 2.2\nEach model gets its own Feedback Guidance, and the second sampler continues the first."
    graph = Template("08_wan22_two_samplers", note, runs_here=False)

    def files(folder: str, name: str, repository: str = "Wan_2.2_ComfyUI_Repackaged") -> tuple[str, str, str]:
        return folder, f"Comfy-Org/{repository}", f"split_files/{folder}/{name}.safetensors"

    graph.group("Text encoder and VAE", 0)
    encoder = files("text_encoders", "umt5_xxl_fp8_e4m3fn_scaled", "Wan_2.1_ComfyUI_repackaged")
    clip = graph.loader("CLIPLoader", "clip_name", *encoder, type="wan")
    vae = graph.loader("VAELoader", "vae_name", *files("vae", "wan_2.1_vae"))
    graph.folded += [clip.id, vae.id]
    latent = graph.add("EmptyHunyuanLatentVideo", width=640, height=640, length=81)
    graph.group("Prompt and video", 2)
    prompts = graph.prompts(clip, "A paper boat drifts down a rainy street at night", "still, blurry, overexposed")
    video = graph.groups.pop()
    halves = {"high": ("enable", 0, 10, "enable"), "low": ("disable", 10, 10_000, "disable")}
    for noise, (add_noise, start, end, leftover) in halves.items():
        graph.group(f"{noise.title()} noise", 1, OUR_GROUP)
        weights = files("diffusion_models", f"wan2.2_t2v_{noise}_noise_14B_fp8_scaled")
        model = graph.loader("UNETLoader", "unet_name", *weights)
        graph.folded.append(model.id)
        model = graph.add("FBGAuto", model=graph.add_folded("ModelSamplingSD3", model=model, shift=5.0))
        latent = graph.add_folded(
            "KSamplerAdvanced", model=model, latent_image=latent, add_noise=add_noise, steps=20, cfg=3.5,
            sampler_name="euler", scheduler="simple", start_at_step=start, end_at_step=end,
            return_with_leftover_noise=leftover, **prompts,
        )  # fmt: skip
    graph.groups.append(video)
    frames = graph.add_folded("VAEDecode", samples=latent, vae=vae)
    graph.add("SaveVideo", video=graph.add_folded("CreateVideo", images=frames, fps=16), filename_prefix="fbg/wan")
    return _finished(graph, latent)


def templates() -> list[Template]:
    return [sdxl(), qwen_image(), wan()]
