"""From one sampler to the next. A run travels with the very tensor that its sampler returned, and dies with it.

Equal content is not enough: two runs can end in one latent with different posteriors.
"""

import math
import traceback
from typing import Any
from weakref import WeakKeyDictionary

import torch
from comfy import model_management
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...fbg.noise import Level
from ...fbg.run import Handover
from ...fbg.steps import Memory
from . import store

# By storage, since ComfyUI hands on views: of a packed latent's parts, or with a dimension added.
_runs: WeakKeyDictionary[torch.UntypedStorage, tuple[bytes, Handover]] = WeakKeyDictionary()
# The run that last used each noise tensor.
_by_noise: WeakIdKeyDictionary = WeakIdKeyDictionary()


def attach(output: Tensor, run: Handover, noise: Tensor | None = None) -> Tensor:
    """The output as the sampler node would move and cast it, so that the node has no cause to copy it."""
    casts = run.level.sigma > 0 and hasattr(model_management, "intermediate_dtype")
    output = output.to(model_management.intermediate_device(), model_management.intermediate_dtype() if casts else None)
    key = store.fingerprint(output)
    _runs[output.untyped_storage()] = (key, run)
    if noise is not None:
        _by_noise[noise] = run
    store.remember(key, run.trace)
    return output


def carried_by(samples: Any) -> Handover | None:
    """The run that returned these samples, unless they have been edited since."""
    given = _before_packing() if samples.ndim == 3 and samples.shape[1] == 1 and not samples.is_nested else None
    given = samples if given is None else given
    key, run = _runs.get((given.unbind()[0] if given.is_nested else given).untyped_storage(), (None, None))
    return run if run and key == store.fingerprint(samples) else None


def continued_at(run: Handover | None, start: Level, noise: Tensor) -> Handover | None:
    """The run, if a sampler that starts here and adds this noise carries it on."""
    if not run or not len(run.trace.sigmas) or run.trace.scales.shape[1] != len(noise):
        return None
    left_noise = 0 < run.level.time <= run.trace.sigmas[0]
    return run if left_noise and math.isclose(run.level.sigma, start.sigma, rel_tol=1e-3) and not noise.any() else None


def of_same_node(run: Handover | None, noise: Tensor) -> Handover | None:
    """The run's trace alone, if it used this very noise. So a node that runs two experts shows both."""
    return run._replace(steps=[], memory=Memory()) if run and _by_noise.get(noise) is run else None


def _before_packing() -> Any:
    """ComfyUI packs audio with video into a new tensor before any hook runs. Only its callers hold the one given."""
    latents = (frame.f_locals.get("latent_image") for frame, _ in traceback.walk_stack(None))
    return next((latent for latent in latents if getattr(latent, "is_nested", False)), None)
