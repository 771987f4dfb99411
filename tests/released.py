"""Graphs with the settings that releases saved. `data/frozen/VERSION.safetensors` holds what each drew for them."""

from functools import partial
from itertools import product

import torch
from comfy.nested_tensor import NestedTensor
from comfy.samplers import KSampler, ksampler
from graphs import NEGATIVE, POSITIVE, auto, custom, empty, fbg, first_half, lively, node, sample, second_half

from devtools.in_process import outputs
from devtools.tiny_models import closed_form, prompt

RECIPE = {"strength": 0.71, "base_cfg": 1.0, "pi": 0.999, "skip_below": 1.76, "end_percent": 0.63}


def paper(model):
    return node("FBGPaper", model=model, pi=0.85, t0=0.75, t1=0.5, base_cfg=1.5, offset=0.0, temperature=0.0)


def lig(model):
    return node("FBGInterval", model=model, unit="percent", start=0.15, end=0.8)


def weak(model, start_percent=0.0, weak_cfg=0.0):
    kind = model.model.diffusion_model.kind
    second = closed_form(lambda x, sigma, _: x / (1 + 1.1 * sigma**2) - 0.02 * sigma.clamp(max=3), kind)
    return node("FBGWeakGuide", model=model, weak_model=second, start_percent=start_percent, weak_cfg=weak_cfg)


FIRST_SETTINGS = {
    "apply": fbg,
    "recipe": partial(fbg, **RECIPE),
    "shared": partial(fbg, share_across_batch=True),
    "held": partial(fbg, strength=0.0, base_cfg=2.5),
    "paper": paper,
    "lig": lig,
    "apply+lig": lambda model: lig(fbg(model, base_cfg=3.0)),
    "paper+lig": lambda model: lig(paper(model)),
    "weak": weak,
    "segmented": partial(weak, start_percent=0.4, weak_cfg=9.0),
    "apply+segmented": lambda model: fbg(weak(model, 0.3, 2.0)),
}
KNOBS = {
    "strength": 0.6, "base_cfg": 1.4, "ramp_percent": 0.3, "pi": 0.95, "typical_gap": 0.0, "skip_below": 1.5,
    "share_across_batch": True, "end_percent": 0.8, "save_passes": False,
}  # fmt: skip
DEFAULT = partial(auto, strength=1.0, save_passes=True)
RELEASES = {
    "0.1.0": FIRST_SETTINGS,
    "0.3.0": {
        "default": DEFAULT,
        "knobs": lambda model: node("FBGApply", model=model, **KNOBS),
        "default+segmented": lambda model: DEFAULT(weak(model, 0.3, 2.0)),
    },
}
SETTINGS = {name: patch for settings in RELEASES.values() for name, patch in settings.items()}


def pair():
    return empty(2, 4, 4, 4)


def picture():
    return {"samples": torch.linspace(-1, 1, 128).view(2, 4, 4, 4)}


def masked():
    return node("SetLatentNoiseMask", samples=picture(), mask=torch.linspace(0, 1, 32).expand(1, 32, 32))


def packed():
    return {"samples": NestedTensor([torch.zeros(2, 4, 3, 2, 2), torch.zeros(2, 4, 5)])}


def left(conditioning):
    return node("ConditioningSetAreaPercentage", conditioning=conditioning, width=0.5, height=1.0)


def limited(conditioning):
    return node("ConditioningSetTimestepRange", conditioning=conditioning, start=0.12, end=0.62)


def under(kind, **settings):
    return lambda model: sample(node(kind, model=model, **settings), pair())


GRAPHS = {
    "plain": lambda model: sample(model, pair()),
    "karras": lambda model: sample(model, pair(), scheduler="karras", steps=13),
    "cfg 0.6": lambda model: sample(model, pair(), cfg=0.6),
    "cfg 1": lambda model: sample(model, pair(), cfg=1.0),
    "cfg 1.6": lambda model: sample(model, pair(), cfg=1.6),
    "img2img": lambda model: sample(model, picture(), denoise=0.45, steps=8),
    "inpainting": lambda model: sample(model, masked()),
    "regions": lambda model: sample(model, pair(), positive=POSITIVE + left(prompt(3))),
    "regional negative": lambda model: sample(model, pair(), negative=left(NEGATIVE), cfg=2.0),
    "limited negative": lambda model: sample(model, pair(), negative=limited(NEGATIVE), cfg=2.0),
    "split": lambda model: second_half(model, first_half(model, pair())),
    "split, 3 then 7": lambda model: second_half(model, first_half(model, pair(), cfg=3.0)),
    "split, 1 then 7": lambda model: second_half(model, first_half(model, pair(), cfg=1.0)),
    "split, packed": lambda model: second_half(model, first_half(model, packed())),
    "odd schedule": lambda model: custom(model, [0.9, 0.9, 0.4, 0.7, 0.2, 0.0], pair()),
    "RescaleCFG": under("RescaleCFG", multiplier=0.7),
    "CFGNorm": under("CFGNorm", strength=1.0),
    "LazyCache": under("LazyCache", reuse_threshold=0.3, start_percent=0.15, end_percent=0.95),
    "VideoLinearCFGGuidance": under("VideoLinearCFGGuidance", min_cfg=1.0),
}
SAMPLERS = [
    "euler_ancestral", "heun", "heunpp2", "dpm_2", "lms", "dpm_fast", "dpm_adaptive", "dpmpp_2s_ancestral",
    "dpmpp_2m", "ddim", "uni_pc", "res_multistep", "sa_solver_pece",
]  # fmt: skip
assert set(SAMPLERS) <= set(KSampler.SAMPLERS)


def on_demo_model(settings):
    model, clip, _ = outputs("FBGDemoLoader")
    positive, negative = (node("CLIPTextEncode", clip=clip, text=text) for text in ("red sneaker on blue", ""))
    return sample(SETTINGS[settings](model), empty(1, 3, 32, 32), positive=positive, negative=negative, cfg=5.0)


def in_windows(settings):
    model = node("ContextWindowsManual", model=lively("flow"), context_length=3, context_overlap=1, dim=2)
    return sample(SETTINGS[settings](model), empty(1, 4, 7, 2, 2))


def cases(settings):
    """For one of SETTINGS, each graph's name and the function that draws it."""
    found = {}
    for kind, graph in product(("eps", "flow"), GRAPHS):
        found[f"{kind}, {graph}"] = lambda kind=kind, graph=graph: GRAPHS[graph](SETTINGS[settings](lively(kind)))
    for name in SAMPLERS:
        if not ("paper" in settings and name in ("dpm_fast", "dpm_adaptive")):
            found[name] = lambda name=name: sample(SETTINGS[settings](lively()), pair(), sampler_name=name, steps=9)
    if settings == "apply+lig":  # its base_cfg is 3, and a first half with no room above that held back the second
        del found["eps, split, 3 then 7"], found["flow, split, 3 then 7"]
    if "paper" not in settings:
        churning = ksampler("euler", {"s_churn": 1.0})
        found["churn"] = lambda: custom(SETTINGS[settings](lively()), [9.0, 5, 3, 2, 1, 0.4, 0], pair(), churning)
    if "weak" not in settings and "segmented" not in settings:
        found |= {"demo model": partial(on_demo_model, settings), "windows": partial(in_windows, settings)}
    return found


def flat(latent):
    samples = latent["samples"]
    return torch.cat([part.flatten() for part in (samples.unbind() if samples.is_nested else [samples])])
