"""What is known of the request that a sampler has under way."""

from dataclasses import dataclass, field

from torch import Tensor

from ...fbg.plan import Plan, Push


@dataclass
class Request:
    """Guiders and patches may call the model several times for one."""

    timestep: Tensor
    cfg: float
    plan: Plan
    positive: Tensor | None = None
    others: tuple[Tensor | None, ...] = ()  # the tensors that the model gave
    weak: Tensor | None = None  # and the weak model's, kept in case the call is planned again
    push: Push | None = None  # once it is known
    given: list[Tensor] = field(default_factory=list)  # to a guider in doubt: its negative, then any further positive
    mixed: bool = False  # whether its mix has been seen, and understood
    prompt_passes: float | None = None  # what one prompt cost, once the positive has run
    spared: int = 0  # passes
    is_parted: bool = False  # the guider asked for a pair, and the positive ran alone
