"""What one sampler's guider, patches and prompts leave guidance free to do."""

from typing import Any

from torch import Tensor

from ...fbg.plan import Context
from ...fbg.run import FEW_STEPS, Run
from . import guiders, quirks
from .coverage import Coverage

_WANTS_NEGATIVE = "disable_cfg1_optimization"


class Situation:
    def __init__(
        self, run: Run, guider: Any, sampler: Any, options: quirks.Options, coverage: Coverage,
        shape: tuple[int, ...], only_weak: bool,
    ) -> None:  # fmt: skip
        self.guider, self.coverage, self.shape = guider, coverage, shape
        self._run, self._always_read = run, bool(options.get(_WANTS_NEGATIVE))
        self.may_skip = self._may_estimate = True
        self.post_functions = 0  # as many as the sampler is given
        if reason := quirks.why_every_pass_runs(options, sampler, only_weak):
            self.may_skip = self._may_estimate = False
            run.recorder.remark(f"skips no pass here, since {reason}.")
        elif reason := quirks.why_no_estimates(guider, options, sampler):
            self._forgo_estimates(reason)
        steps = len(run.steps.schedule) - 1
        self._guides_opening_only = guiders.guided_steps(guider, steps) <= FEW_STEPS < steps

    def context(self, x: Tensor, timestep: Tensor, time: float, options: quirks.Options) -> Context:
        # A part of the latent, such as a tile, says nothing about the next part.
        may_lead = x.shape == self.shape
        if self._reads_negative(options):
            may_lead = False
            self._forgo_estimates("the sampler reads the negative itself, as the cfg_pp samplers do")
        is_overridden = self._run.law.setup.cfg <= 1 < guiders.ceiling(self.guider)
        return Context(
            self.coverage.mask(x, timestep), self.coverage.prompts(time) if may_lead and self._may_estimate else None,
            has_negative=self.coverage.negative.runs(time), may_lead=may_lead,
            opening_only=self._guides_opening_only or is_overridden,
        )  # fmt: skip

    def _reads_negative(self, options: quirks.Options) -> bool:
        """LTXV's guider asks for it too, but only to mix it. A sampler that reads it adds a post-CFG function."""
        if guiders.splits_audio(self.guider) and not self._always_read:
            return len(options.get(quirks.POST_CFG, ())) > self.post_functions
        return bool(options.get(_WANTS_NEGATIVE))

    def _forgo_estimates(self, reason: str) -> None:
        if self._may_estimate and self._run.law.estimates:
            self._run.recorder.remark(f"runs a real negative at every guided step here, since {reason}.")
        self._may_estimate = False
