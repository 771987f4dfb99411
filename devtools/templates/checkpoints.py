"""Templates for real checkpoints. File names and sampler settings are those of ComfyUI's official templates."""

from .template import OUR_GROUP, Template

_CALIBRATE = (
    "\n\nFBG's defaults have not been tried on this model. Run an ordinary prompt once; if the Tracer names another "
    "**typical_gap**, type it in."
)


def sdxl() -> Template:
    note = (
        "### SDXL with KSampler\nApply FBG goes between the checkpoint and the sampler, whose cfg becomes the ceiling."
    )
    graph = Template("06_sdxl_ksampler", note + _CALIBRATE, runs_here=False)
    graph.group("Model and prompt", 0)
    files = ("checkpoints", "stabilityai/stable-diffusion-xl-base-1.0", "sd_xl_base_1.0.safetensors")
    checkpoint = graph.loader("CheckpointLoaderSimple", "ckpt_name", *files)
    prompts = graph.prompts(checkpoint.out(1), "a lighthouse of stained glass on a stormy coast", "blurry, lettering")
    latent = graph.add("EmptyLatentImage", width=1024, height=1024)
    graph.group("Guide and sample", 1, OUR_GROUP)
    sampler = graph.add(
        "KSampler", model=graph.add("FBGApply", model=checkpoint), latent_image=latent, steps=25, cfg=8.0,
        sampler_name="euler", scheduler="normal", **prompts,
    )  # fmt: skip
    graph.group("Picture", 2)
    graph.add(
        "SaveImage", images=graph.add("VAEDecode", samples=sampler, vae=checkpoint.out(2)), filename_prefix="fbg/sdxl"
    )
    graph.group("What guidance did", 3, OUR_GROUP)
    graph.add("FBGTracer", latent=sampler)
    return graph


def qwen_image() -> Template:
    note = (
        "### A flow model with FBG Guider\nFBG Guider takes CFGGuider's place. Leave out Lightning LoRAs: "
        "they run at cfg 1, where FBG does nothing."
    )
    graph = Template("07_qwen_image_guider", note + _CALIBRATE, runs_here=False)

    def files(folder: str, name: str) -> tuple[str, str, str]:
        return folder, "Comfy-Org/Qwen-Image_ComfyUI", f"split_files/{folder}/{name}.safetensors"

    graph.group("Model", 0)
    model = graph.loader("UNETLoader", "unet_name", *files("diffusion_models", "qwen_image_fp8_e4m3fn"))
    model = graph.add("ModelSamplingAuraFlow", model=model, shift=3.1)
    clip = graph.loader(
        "CLIPLoader", "clip_name", *files("text_encoders", "qwen_2.5_vl_7b_fp8_scaled"), type="qwen_image"
    )
    vae = graph.loader("VAELoader", "vae_name", *files("vae", "qwen_image_vae"))
    graph.group("Prompt and steps", 1)
    prompts = graph.prompts(clip, 'A bakery at dawn, with a chalkboard that reads "Fresh today"', "")
    inputs = {
        "latent_image": graph.add("EmptySD3LatentImage", width=1328, height=1328),
        "noise": graph.add("RandomNoise"),
        "sampler": graph.add("KSamplerSelect", sampler_name="euler"),
        "sigmas": graph.add("BasicScheduler", model=model, scheduler="simple", steps=20),
    }
    graph.group("Guide and sample", 2, OUR_GROUP)
    guider = graph.add("FBGGuider", model=model, cfg=2.5, **prompts)
    sampler = graph.add("SamplerCustomAdvanced", None, guider=guider, **inputs)
    graph.add("SaveImage", images=graph.add("VAEDecode", samples=sampler, vae=vae), filename_prefix="fbg/qwen")
    graph.group("What guidance did", 3, OUR_GROUP)
    graph.add("FBGTracer", latent=sampler)
    return graph


def wan() -> Template:
    note = (
        "### Wan 2.2's two samplers\nGive each model an Apply FBG with the same settings. The second sampler continues "
        "the first one's posterior, and the Tracer shows one curve. The 4-step LoRAs run at cfg 1, so leave them out."
    )
    graph = Template("08_wan22_two_samplers", note + _CALIBRATE, runs_here=False)

    def files(folder: str, name: str, repository: str = "Wan_2.2_ComfyUI_Repackaged") -> tuple[str, str, str]:
        return folder, f"Comfy-Org/{repository}", f"split_files/{folder}/{name}.safetensors"

    graph.group("Prompt", 0)
    encoder = files("text_encoders", "umt5_xxl_fp8_e4m3fn_scaled", "Wan_2.1_ComfyUI_repackaged")
    clip = graph.loader("CLIPLoader", "clip_name", *encoder, type="wan")
    prompts = graph.prompts(clip, "A paper boat drifts down a rainy street at night", "still, blurry, overexposed")
    latent = graph.add("EmptyHunyuanLatentVideo", width=640, height=640, length=81)
    halves = {"high": ("enable", 0, 10, "enable"), "low": ("disable", 10, 10_000, "disable")}
    for column, (noise, (add_noise, start, end, leftover)) in enumerate(halves.items(), 1):
        graph.group(f"{noise.title()} noise", column, OUR_GROUP)
        model = graph.loader(
            "UNETLoader", "unet_name", *files("diffusion_models", f"wan2.2_t2v_{noise}_noise_14B_fp8_scaled")
        )
        model = graph.add("FBGApply", model=graph.add("ModelSamplingSD3", model=model, shift=8.0))
        latent = graph.add(
            "KSamplerAdvanced", model=model, latent_image=latent, add_noise=add_noise, steps=20, cfg=3.5,
            sampler_name="euler", scheduler="simple", start_at_step=start, end_at_step=end,
            return_with_leftover_noise=leftover, **prompts,
        )  # fmt: skip
    graph.group("Video", 3)
    frames = graph.add(
        "VAEDecode", samples=latent, vae=graph.loader("VAELoader", "vae_name", *files("vae", "wan_2.1_vae"))
    )
    graph.add("SaveVideo", video=graph.add("CreateVideo", images=frames, fps=16), filename_prefix="fbg/wan")
    graph.group("What guidance did", 4, OUR_GROUP)
    graph.add("FBGTracer", latent=latent)
    return graph


def templates() -> list[Template]:
    return [sdxl(), qwen_image(), wan()]
