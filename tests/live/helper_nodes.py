"""Nodes that the tests install beside the pack, to bring about what no stock node can."""

import time
from pathlib import Path

import torch
from comfy import model_management, model_patcher, supported_models

from nodes import common_ksampler


class Helper:
    FUNCTION, CATEGORY = "run", "tests"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": cls.INPUTS}


class WanPrompt(Helper):
    INPUTS, RETURN_TYPES = {"seed": ("INT", {})}, ("CONDITIONING",)

    def run(self, seed):
        return ([[torch.randn(1, 4, 4096, generator=torch.Generator().manual_seed(seed)), {}]],)


class SeedList(Helper):
    INPUTS, RETURN_TYPES, OUTPUT_IS_LIST = {}, ("INT",), (True,)

    def run(self):
        return ([101, 102, 101],)


class Trouble(Helper):
    """Half way through a run it fails, or else it is slow enough to cancel."""

    INPUTS, RETURN_TYPES = {"model": ("MODEL",), "fail": ("BOOLEAN", {})}, ("MODEL",)

    def run(self, model, fail):
        def hook(args):
            time.sleep(0 if fail else 0.2)
            if fail and args["sigma"][0] < 0.75:
                raise RuntimeError("out of luck")
            return args["denoised"]

        model = model.clone()
        model.set_model_sampler_post_cfg_function(hook)
        return (model,)


class Gate(Helper):
    """Holds the run back until a file exists."""

    INPUTS, RETURN_TYPES = {"model": ("MODEL",), "path": ("STRING", {})}, ("MODEL",)

    def run(self, model, path):
        deadline = time.monotonic() + 120
        while not Path(path).exists():
            assert time.monotonic() < deadline, "The gate was never opened"
            time.sleep(0.05)
        return (model,)


class WeightShift(Helper):
    """Patches weights as a LoRA does."""

    INPUTS, RETURN_TYPES = {"model": ("MODEL",)}, ("MODEL",)

    def run(self, model):
        model = model.clone()
        model.add_patches({"diffusion_model.head.head.bias": (torch.full((64,), 0.5),)})
        return (model,)


class TiledUpscaler(Helper):
    """Samples three tiles inside, and returns only an image, as upscalers and detailers do."""

    INPUTS = {"model": ("MODEL",), "positive": ("CONDITIONING",), "negative": ("CONDITIONING",), "seed": ("INT", {})}
    RETURN_TYPES = ("IMAGE",)

    def run(self, model, positive, negative, seed):
        tile = {"samples": torch.full((1, 3, 32, 32), 0.2)}
        for index in range(3):
            common_ksampler(model, seed + index, 6, 4.0, "euler", "simple", positive, negative, tile, denoise=0.4)
        return (torch.rand(1, 8, 8, 3),)


class Hum(Helper):
    INPUTS, RETURN_TYPES = {"image": ("IMAGE",)}, ("AUDIO",)

    def run(self, image):
        return ({"waveform": (torch.arange(64_000.0) * image.mean()).sin().view(1, 1, -1) / 9, "sample_rate": 8_000},)


class Numbers(Helper):
    INPUTS, RETURN_TYPES, OUTPUT_NODE = {"latent": ("LATENT",)}, (), True

    def run(self, latent):
        return {"ui": {"values": latent["samples"].flatten()[:256].tolist()}}


class TinyCheckpoint(Helper):
    """A tiny network that a test saved, in its family's real model class. It is its own text encoder and VAE."""

    INPUTS, RETURN_TYPES = {"path": ("STRING", {})}, ("MODEL", "CLIP", "VAE")

    def run(self, path):
        saved = torch.load(path)
        config = getattr(supported_models, saved["family"])(saved["config"])
        config.unet_config |= saved["config"]
        config.set_inference_dtype(torch.float32, None)
        model = config.get_model({})
        model.diffusion_model.load_state_dict(saved["weights"])
        self.conditioning = saved["conditioning"]
        return model_patcher.ModelPatcher(model, model_management.get_torch_device(), torch.device("cpu")), self, self

    def tokenize(self, text):
        return torch.Generator().manual_seed(len(text))

    def encode_from_tokens_scheduled(self, generator):
        return [[torch.randn(context.shape, generator=generator), extras] for context, extras in self.conditioning]

    def decode(self, latent):
        pixels = latent[:, :3].repeat_interleave(8, -1).repeat_interleave(8, -2)
        return (pixels / pixels.std()).sigmoid().movedim(1, -1)


NODE_CLASS_MAPPINGS = {node.__name__: node for node in Helper.__subclasses__()}
