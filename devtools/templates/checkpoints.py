"""Templates for real checkpoints. File names and sampler settings are those of ComfyUI's official templates."""

from .template import OUR_GROUP, Template

_WIDE = 350  # shows a file's name


def _finished(graph: Template) -> Template:
    graph.note += f" It has not been tried on this model. {graph.files()} Then press Run, and read what guidance did."
    return graph


def sdxl() -> Template:
    note = "Feedback Guidance goes between the checkpoint and the sampler, which keeps its usual cfg."
    graph = Template("06_sdxl_ksampler", "SDXL", note, 2, runs_here=False)
    graph.group("Model and prompt", width=_WIDE)
    files = ("checkpoints", "stabilityai/stable-diffusion-xl-base-1.0", "sd_xl_base_1.0.safetensors")
    checkpoint = graph.loader("CheckpointLoaderSimple", "ckpt_name", *files)
    prompts = graph.prompts(checkpoint.out(1), "a lighthouse of stained glass on a stormy coast", "blurry, lettering")
    latent = graph.add("EmptyLatentImage", width=1024, height=1024)
    graph.group("Guide and sample", OUR_GROUP, 290)
    sampler = graph.add(
        "KSampler", model=graph.add("FBGAuto", model=checkpoint), latent_image=latent, steps=25, cfg=8.0,
        sampler_name="euler", scheduler="normal", **prompts,
    )  # fmt: skip
    graph.trace(latent=sampler)
    graph.group("Picture", width=290)
    picture = graph.add_folded("VAEDecode", samples=sampler, vae=checkpoint.out(2))
    graph.add("SaveImage", images=picture, filename_prefix="fbg/sdxl")
    return _finished(graph)


def qwen_image() -> Template:
    note = "Leave out Lightning LoRAs: they run at cfg 1, where Feedback Guidance does nothing."
    graph = Template("07_qwen_image", "Qwen-Image", note, 2, runs_here=False)

    def files(folder: str, name: str) -> tuple[str, str, str]:
        return folder, "Comfy-Org/Qwen-Image_ComfyUI", f"split_files/{folder}/{name}.safetensors"

    graph.group("Prompt and size", width=_WIDE)
    encoder = files("text_encoders", "qwen_2.5_vl_7b_fp8_scaled")
    clip = graph.loader("CLIPLoader", "clip_name", *encoder, type="qwen_image")
    prompts = graph.prompts(clip, 'A bakery at dawn, with a chalkboard that reads "Fresh today"', "")
    latent = graph.add("EmptySD3LatentImage", "Picture size", width=1328, height=1328)
    graph.group("Model", OUR_GROUP, _WIDE)
    model = graph.loader("UNETLoader", "unet_name", *files("diffusion_models", "qwen_image_fp8_e4m3fn"))
    model = graph.add(
        "FBGAuto", model=graph.add_folded("ModelSamplingAuraFlow", "Model sampling", model=model, shift=3.1)
    )
    sampler = graph.add(
        "KSampler", model=model, latent_image=latent, steps=20, cfg=4.0, sampler_name="euler", scheduler="simple",
        **prompts,
    )  # fmt: skip
    graph.trace(latent=sampler)
    graph.group("Picture", width=290)
    vae = graph.loader("VAELoader", "vae_name", *files("vae", "qwen_image_vae"))
    graph.add("SaveImage", images=graph.add_folded("VAEDecode", samples=sampler, vae=vae), filename_prefix="fbg/qwen")
    return _finished(graph)


def wan() -> Template:
    note = "The second sampler continues the first, and each model has its own Feedback Guidance."
    graph = Template("08_wan22_two_samplers", "Wan 2.2", note, 3, runs_here=False)

    def files(folder: str, name: str, repository: str = "Wan_2.2_ComfyUI_Repackaged") -> tuple[str, str, str]:
        return folder, f"Comfy-Org/{repository}", f"split_files/{folder}/{name}.safetensors"

    graph.group("Prompt and size", width=260)
    encoder = files("text_encoders", "umt5_xxl_fp8_e4m3fn_scaled", "Wan_2.1_ComfyUI_repackaged")
    clip = graph.loader("CLIPLoader", "clip_name", *encoder, type="wan")
    prompts = graph.prompts(clip, "A paper boat drifts down a rainy street at night", "still, blurry, overexposed")
    latent = graph.add("EmptyHunyuanLatentVideo", "Video size", width=640, height=640, length=81)
    halves = {"high": ("enable", 0, 10, "enable"), "low": ("disable", 10, 10_000, "disable")}
    for noise, (add_noise, start, end, leftover) in halves.items():
        graph.group(f"{noise.title()} noise", OUR_GROUP, 295)
        weights = files("diffusion_models", f"wan2.2_t2v_{noise}_noise_14B_fp8_scaled")
        model = graph.loader("UNETLoader", "unet_name", *weights)
        model = graph.add("FBGAuto", model=graph.add_folded("ModelSamplingSD3", model=model, shift=5.0))
        latent = graph.add(
            "KSamplerAdvanced", model=model, latent_image=latent, add_noise=add_noise, steps=20, cfg=3.5,
            sampler_name="euler", scheduler="simple", start_at_step=start, end_at_step=end,
            return_with_leftover_noise=leftover, **prompts,
        )  # fmt: skip
    graph.trace(latent=latent)
    graph.group("Video")
    vae = graph.loader("VAELoader", "vae_name", *files("vae", "wan_2.1_vae"))
    frames = graph.add_folded("VAEDecode", samples=latent, vae=vae)
    graph.add("SaveVideo", video=graph.add_folded("CreateVideo", images=frames, fps=16), filename_prefix="fbg/wan")
    return _finished(graph)


def templates() -> list[Template]:
    return [sdxl(), qwen_image(), wan()]
