"""Puts guidance on a MODEL. All parts share one wrapper, so the order of the nodes does not matter."""

from dataclasses import replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrappersMP

from ...fbg import Guidance
from .run import KEY, outer_sample


def with_guidance(model: ModelPatcher, **parts: Any) -> ModelPatcher:
    """A clone on which `parts` replace those of their kind."""
    patched = model.clone()
    patched.model_options[KEY] = replace(patched.model_options.get(KEY, Guidance()), **parts)
    patched.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, KEY)
    patched.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, outer_sample)
    return patched
