"""From a log-posterior to a guidance scale, as in the paper."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from ..measure import Floats
from ..noise import Level
from ..settings import require
from . import Decision, Evidence, Law, Moment, Setup

CAP = 3.0


def require_feedback(pi: float, base_cfg: float) -> None:
    require("pi", pi, 1 / 3 < pi < 1, "a number above 1/3 and below 1, such as 0.85")
    require("base_cfg", base_cfg, base_cfg >= 1, "1 or more")


def require_shape(strength: float, ramp_percent: float, skip_below: float, end_percent: float) -> None:
    require("strength", strength, strength >= 0, "0 or more")
    require("ramp_percent", ramp_percent, 0 < ramp_percent <= 1, "a number above 0, up to 1")
    require("skip_below", skip_below, skip_below >= 1, "1 (never skip) or more")
    require("end_percent", end_percent, 0 < end_percent <= 1, "a number above 0, up to 1")


def why_idle(cfg: float, base_cfg: float, skip_below: float = 1.0) -> list[str]:
    if 1 < cfg < skip_below:
        return ["guides no step, since skip_below is above the sampler's cfg. Lower skip_below."]
    return ["has no room for feedback. Set base_cfg below the sampler's cfg."] * (1 < cfg <= base_cfg)


def feedback(log_posterior: Floats, pi: float) -> Floats:
    """Eq. 8."""
    return 1 / (1 - (1 - pi) * np.exp(-log_posterior))


def depth(pi: float) -> float:
    """How far the log-posterior falls from 0 before feedback reaches 3."""
    return -math.log(1.5 * (1 - pi))


class Posterior(NamedTuple):
    """An image's log-posterior at a call, and what that call went on to do."""

    log: Floats
    moment: Moment
    scale: Floats
    learnt: Any  # from the predictions, by each law in its own way


class PosteriorLaw(Law):
    """Feedback on top of `base_cfg`, with the log-posterior held above the value at which that reaches cfg."""

    def __init__(self, setup: Setup, pi: float, base_cfg: float) -> None:
        super().__init__(setup)
        self._pi, self._base = pi, base_cfg

    @abstractmethod
    def drifted(self, step: int, level: Level) -> float:
        """Where a run without evidence would be by now."""

    @abstractmethod
    def learn(self, state: Posterior | None, evidence: Evidence | None) -> Any:
        """What `change` will need of a call. Without evidence, what is left of the call before."""

    @abstractmethod
    def change(self, last: Posterior, step: int, level: Level, x: Tensor) -> Floats | float: ...

    def scale(self, log_posterior: Floats, moment: Moment) -> Floats:
        return np.minimum(feedback(log_posterior, self._pi) + (self._base - 1) * moment.in_interval, moment.cfg)

    def expect(self, state: Posterior | None, moment: Moment, x: Tensor) -> tuple[Posterior, Floats]:
        log = self._advanced(state, moment.step, moment.level, moment.cfg, x)
        unguided = Posterior(log, moment._replace(cfg=1.0), self.filled(1), self.learn(state, None))
        return unguided, self._push(log, moment)

    def step(self, state: Posterior, moment: Moment, evidence: Evidence) -> Decision:
        push = self._push(state.log, moment)
        return Decision(Posterior(state.log, moment, 1 + push, self.learn(state, evidence)), push, self.filled(0))

    def log_posterior(self, state: Posterior) -> Floats:
        return state.log

    def hand_over(self, state: Posterior | None, step: int, x: Tensor) -> Floats:
        if self._lowest(self.setup.cfg) < 0:
            return self._advanced(state, step, self.setup.schedule[-1], self.setup.cfg, x)
        # A cfg this close to base_cfg pinned the posterior above its start, so it says nothing about the image.
        return self.filled(self.drifted(step, self.setup.schedule[-1]))

    def remarks(self) -> list[str]:
        return why_idle(self.setup.cfg, self._base)

    def _push(self, log_posterior: Floats, moment: Moment) -> Floats:
        return (self.scale(log_posterior, moment) - 1) * moment.may_guide

    def _advanced(self, last: Posterior | None, step: int, level: Level, cfg: float, x: Tensor) -> Floats:
        if last:
            moved = last.log + self.change(last, step, level, x)
        elif isinstance(self.setup.inherited, np.ndarray):
            moved = self.pooled(self.setup.inherited)
        else:
            moved = self.filled(self.drifted(0, self.setup.schedule[0]))
        # A ceiling lowered for a few steps caps the scale, but must not erase the posterior.
        return np.minimum(np.maximum(moved, self._lowest(max(cfg, self.setup.cfg))), CAP)

    def _lowest(self, cfg: float) -> float:
        # At cfg 1 nothing is guided, so it falls freely, ready for a later sampler that does guide.
        headroom = cfg - self._base if cfg > 1 else 100.0
        return math.log((1 - self._pi) * (1 + 1 / headroom)) if headroom > 0 else CAP
