"""One call of the model: what its caller knows, what is planned for it, and the push that comes of it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .laws import Moment
from .measure import Floats


class Source(Enum):
    """Where the prediction to steer away from comes from. The values are the trace's words."""

    NONE = "left out"
    NEGATIVE = "measured"
    WEAK = "weak model"
    ESTIMATE = "estimated"


class Context(NamedTuple):
    """What a caller knows of a model call, beyond its latent, sigma and cfg."""

    mask: Tensor | None = None
    prompts: Hashable = True  # a negative is estimated only from a call with equal prompts, and never for None
    trial: bool = False  # as Heun's look at the next sigma
    has_negative: bool = True
    may_guide: bool = True
    may_lead: bool = True
    may_estimate: bool = True
    opening_only: bool = False  # the graph guides no more than the run's first steps


class Held(NamedTuple):
    """The last real positive - negative. Each image keeps its own count, so its neighbours never change its picture."""

    difference: Tensor
    time: float
    kind: Hashable  # of the calls that it may stand in for; None for none
    since: Floats  # the step of each image's last real negative
    due: Floats  # and of its next
    turned: NDArray[np.bool_]  # whether the last one pointed against its estimate


@dataclass(frozen=True)
class Plan:
    input: Tensor  # the latent for every pass of this call: the sampler's own, moved by the lead
    source: Source
    x: Tensor
    moment: Moment
    context: Context
    most: Floats  # the guidance that each image can get, as scale - 1
    repeats: bool = False  # it keeps its step's push, and is no evidence
    state: Any = None  # the law's, brought up to this call
    step: int = 0  # in this sampler's schedule
    on_time: bool = False  # at its step's own sigma
    kind: Hashable = None  # calls of one kind can stand in for each other
    estimate: Held | None = None  # if one is held for this kind
    fresher: Held | None = None  # that of an earlier call in this step, such as Heun's trial

    def put_off(self) -> "Plan":
        """With an estimate in place of a negative that is due, if there is one. The negative stays due."""
        if not self.estimate or self.source is Source.NONE:
            return self
        estimate = self.fresher if self.fresher and self.fresher.kind == self.kind else self.estimate
        return replace(self, source=Source.ESTIMATE, estimate=estimate)

    @property
    def time(self) -> float:
        return self.moment.level.time


class Push(NamedTuple):
    """How far to go beyond the positive prediction, in multiples of its difference from another."""

    amount: float | Tensor  # a float where all images agree
    difference: Tensor | None = None  # where that was held from an earlier call
    rescale: float = 1.0  # from that call's noise level to this one's

    def pull(self, positive: Tensor, other: Tensor | None, cfg: float) -> Tensor:
        """The other prediction, moved toward the positive so that mixing the two at `cfg` gives this push.

        At cfg 0 a mix is the other prediction alone, so the result is then the guided prediction itself.
        """
        amount, difference = self.amount, self.difference
        if difference is None:
            if other is None or (isinstance(amount, float) and amount == 0):
                return positive.clone()  # other patches edit these in place
            if isinstance(amount, float) and amount == cfg - 1:
                return other  # stock's result, to the last bit
            difference = positive.float() - other.float()
        return plus(positive, difference, amount, self.rescale / (1 - cfg))


def plus(start: Tensor, direction: Tensor, amount: float | Tensor, factor: float) -> Tensor:
    if isinstance(amount, float):
        return torch.add(start, direction, alpha=amount * factor).to(start.dtype)
    return torch.addcmul(start, direction, amount, value=factor).to(start.dtype)


def time_of(sigma: Tensor | float) -> float:
    """Samplers give the same sigma for each image."""
    return sigma.flatten()[0].item() if isinstance(sigma, Tensor) else float(sigma)
