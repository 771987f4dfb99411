"""Around a whole sampler. If guidance meets what it does not understand, the sampler runs again without it."""

import logging
from typing import Any

import torch
from comfy.model_patcher import create_model_options_clone
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...fbg import Trace
from ...fbg.noise import Level
from ...fbg.run import Handover
from ...fbg.steps import Memory
from . import handover, quirks, recent
from .denoised import LastDenoised
from .errors import describe, may_be_ours
from .quirks import KEY
from .sampling import Patch, Sampling


def outer_sample(executor: Any, *args: Any, **kwargs: Any) -> Tensor:
    guider = executor.class_obj
    conds = {name: [*map(dict, parts)] for name, parts in guider.conds.items()}
    generators = {each: each.get_state() for each in (torch.default_generator, *torch.cuda.default_generators)}
    patch = guider.model_options.get(KEY, Patch())
    try:
        return _guided(patch, executor, *args, **kwargs)
    except Exception as error:
        if not may_be_ours(error):
            raise
        reason = describe(error, guider)
        logging.getLogger("fbg").debug("Feedback Guidance steps aside.", exc_info=True)
    guider.conds = conds
    for generator, state in generators.items():
        generator.set_state(state)
    denoised = LastDenoised()
    output = _with_hooks([denoised.sample], executor, *args, **kwargs)  # an error now is the graph's own
    note = f"{patch.name} did nothing, since {reason}. The picture is the same as with the node bypassed."
    logging.getLogger("fbg").warning("Feedback Guidance: %s", note)
    recent.record(trace := Trace.of([], 1, [], 0, 0).noting([note]))
    denoised.remember(trace)
    return handover.attach(output, Handover(trace, [], Level(0, 0, 1, 1), Memory()))


def _guided(patch: Patch, executor: Any, noise: Tensor, latent: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    earlier, denoised = handover.carried_by(latent), LastDenoised()
    sampling = Sampling(patch, earlier, handover.of_same_node(earlier, noise), kwargs.get("latent_shapes"))
    output = _with_hooks([denoised.sample, sampling.sample], executor, noise, latent, *args, **kwargs)
    if not sampling.finished:
        return output
    denoised.remember(sampling.finished.trace)
    return handover.attach(output, sampling.finished, noise)


def _with_hooks(hooks: list[Any], executor: Any, *args: Any, **kwargs: Any) -> Tensor:
    """On a copy of the options, since wrappers further in add to them too."""
    guider, options = executor.class_obj, executor.class_obj.model_options
    guider.model_options = create_model_options_clone(options)
    quirks.wrappers(guider.model_options).setdefault(WrappersMP.SAMPLER_SAMPLE, {})[KEY] = hooks
    try:
        return executor(*args, **kwargs)
    finally:
        guider.model_options = options
