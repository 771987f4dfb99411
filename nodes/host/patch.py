"""Puts guidance on a MODEL. All parts share one wrapper, so the order of the nodes does not matter."""

from dataclasses import replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrappersMP

from .outer import outer_sample
from .quirks import KEY
from .sampling import Patch


def with_guidance(model: ModelPatcher, node: str, part: str, settings: Any) -> ModelPatcher:
    """A clone on which `settings` are that `part` of the guidance."""
    patched = model.clone()
    guidance, nodes, notes = patched.model_options.get(KEY, Patch())
    if part in dict(nodes):
        notes += (f"{node}, nearer the sampler, counts. The {dict(nodes)[part]} before it does nothing: remove one.",)
    patched.model_options[KEY] = Patch(replace(guidance, **{part: settings}), (*nodes, (part, node)), notes)
    # Outermost, so that it sees the latent that the sampler node is given, and the one that it returns.
    others = patched.wrappers.get(WrappersMP.OUTER_SAMPLE, {})
    patched.wrappers[WrappersMP.OUTER_SAMPLE] = {KEY: [outer_sample], **others}
    return patched
