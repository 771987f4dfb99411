"""Finds what else in the graph would go wrong if a pass were left out. What is not known to be safe counts."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

from comfy.controlnet import T2IAdapter
from comfy.patcher_extension import WrappersMP
from torch import nn

from . import origin, quirks
from .coverage import controls
from .quirks import Options

_AROUND = (WrappersMP.CALC_COND_BATCH, WrappersMP.APPLY_MODEL, WrappersMP.DIFFUSION_MODEL)
_METHODS = ("apply_model", "_apply_model", "forward", "_forward", "forward_orig")


class Suspect(NamedTuple):
    """Code around the network or in it, which could answer for it, or take its batch for a pair of passes."""

    code: Any
    key: Any = None

    @property
    def name(self) -> str:
        return origin.names(self.code)[0]

    def __str__(self) -> str:
        return origin.label(self.code, self.key)


def suspects(guider: Any, options: Options) -> list[Suspect]:
    blocks = options["transformer_options"].get("patches_replace", {}).get("dit", {})
    found = [Suspect(each) for each in _chain(options.get("model_function_wrapper"))]
    found += [Suspect(*each) for each in quirks.other_wrappers(options, *_AROUND)]
    parts = [each for path, each in guider.model_patcher.object_patches.items() if path.startswith("diffusion_model")]
    inside = filter(callable, (*blocks.values(), *parts, *_replaced_methods(guider.inner_model)))
    found += [Suspect(each) for each in inside if not origin.is_stock(each)]
    return [
        each
        for each in found
        if not any(name.startswith(quirks.STATELESS) for name in (*origin.names(each.code), str(each.key)))
    ]


def why_both_passes_run(guider: Any, sampler: Any, options: Options, images: int) -> str | None:
    attention = options["transformer_options"].get("patches", {}).get("attn1_patch", [])
    names = [name for each in (guider.inner_model, *attention) for name in origin.names(each)]
    for name in (*names, quirks.sampler_name(sampler)):
        if name in quirks.NEED_BOTH_PASSES:
            return quirks.NEED_BOTH_PASSES[name]
    if options.get(quirks.WANTS_NEGATIVE):
        return "another patch, such as Self-Attention Guidance, asks for the negative pass"
    if options.get("multigpu_clones"):
        return "MultiGPU runs both passes at once, so leaving one out would save no time"
    for control in (each for parts in guider.conds.values() for part in parts for each in controls(part)):
        if quirks.TILED_DIFFUSION in origin.names(options.get("model_function_wrapper")):
            return "Tiled Diffusion keeps a ControlNet's tiles at the size of both passes"
        hints = getattr(getattr(control, "cond_hint_original", None), "shape", (1,))[0]
        if hints > 1 and isinstance(control, T2IAdapter):
            return "a T2I-Adapter with more than one hint keeps its features for both passes"
        if hints == 2 * images:
            return "a ControlNet with two hints for each image gives one to each pass"
    return None


def _chain(wrapper: Any, depth: int = 8) -> Iterator[Any]:
    """ComfyUI keeps one function wrapper, so a node that respects an earlier one holds it in its closure."""
    if wrapper is not None and depth:
        yield wrapper
        if inspect.isfunction(wrapper) and wrapper.__qualname__.startswith(quirks.STATELESS):
            for held in filter(callable, inspect.getclosurevars(wrapper).nonlocals.values()):
                yield from _chain(held, depth - 1)


def _replaced_methods(model: Any) -> Iterator[Any]:
    """Of the model, its network and that network's blocks. Another author's own network is taken as it comes."""
    network = getattr(model.diffusion_model, "_orig_mod", model.diffusion_model)  # under torch.compile
    lists = [each for each in getattr(network, "children", list)() if isinstance(each, nn.ModuleList)]
    for owner, parts in ((model, [model]), (network, [network, *(block for each in lists for block in each)])):
        is_stock = origin.is_stock(type(owner))
        for part, name in ((part, name) for part in parts for name in _METHODS if hasattr(part, name)):
            method = getattr(part, name)
            if is_stock or getattr(method, "__func__", method) is not getattr(type(part), name, None):
                yield method
