"""What one sampler's guider, patches and prompts leave guidance free to do."""

from typing import Any

from torch import Tensor

from ...fbg.plan import Context
from ...fbg.run import FEW_STEPS, Run
from . import guiders, neighbours, origin, quirks
from .caches import known_cache
from .coverage import Coverage
from .errors import NotUnderstoodError
from .quirks import POST_CFG, WANTS_NEGATIVE, Options


class Situation:
    def __init__(
        self, run: Run, guider: Any, sampler: Any, options: Options, coverage: Coverage, shape: tuple[int, ...],
        only_weak: bool,
    ) -> None:  # fmt: skip
        """`only_weak` is for a run in which the negative is never wanted, so that its passes never change."""
        self.guider, self.coverage, self.shape, self._run = guider, coverage, shape, run
        self._always_read, self._post_functions = bool(options.get(WANTS_NEGATIVE)), _post_functions(options)
        self._why_both_run = neighbours.why_both_passes_run(guider, sampler, options, shape[0])
        self.may_skip = self._may_estimate = True
        self._suspects = neighbours.suspects(guider, options)
        self.cache = known_cache(self._suspects, guider.inner_model.diffusion_model, options)
        self._is_guided_unevenly = guiders.rests_a_stream(guider)
        times = [level.time for level in run.steps.schedule[:-1]]
        self._guides_opening_only = guiders.guided_steps(guider, times) <= FEW_STEPS < len(times)
        self._only_weak, self._has_looked = only_weak, False

    def context(self, x: Tensor, timestep: Tensor, time: float, options: Options) -> Context:
        if not self._has_looked:
            self._look_around(options)
        may_lead = x.shape == self.shape and not self._is_guided_unevenly
        if self._reads_negative(options):
            may_lead = False
            self._forgo_estimates("the sampler reads the negative itself, as the cfg_pp samplers do")
        elif x.shape != self.shape and self._may_estimate and self._run.law.estimates:
            # A part of the latent, such as a tile, says nothing about the next part.
            self._run.recorder.explain_passes("runs a real negative wherever the sampler resizes or cuts the latent.")
        if self.cache and not self.cache.is_understood():
            self._run_passes_for(self._suspects[0])
        is_overridden = self._run.law.setup.cfg <= 1 < guiders.ceiling(self.guider)
        return Context(
            self.coverage.mask(x, timestep), self.coverage.prompts(time) if may_lead and self._may_estimate else None,
            has_negative=self.coverage.negative.runs(time), may_lead=may_lead,
            opening_only=self._guides_opening_only or is_overridden,
        )  # fmt: skip

    @property
    def parts_passes(self) -> bool:
        """Whether the positive runs by itself, for a cache."""
        return bool(self.cache and self.may_skip and self._may_estimate and self.cache.takes_passes_apart())

    def run_every_pass(self, reason: str) -> None:
        if not self._run.recorder.model_passes:
            self._refuse_to_slow()
        if self.may_skip:
            self._run.recorder.explain_passes(f"skips no pass here, since {reason}.")
        self.may_skip = self._may_estimate = False

    def _look_around(self, options: Options) -> None:
        """At the first call, since a sampler or a guider may put its patches on only then."""
        self._has_looked, guider, law = True, self.guider, self._run.law
        suspects = neighbours.suspects(guider, options)
        if self._why_both_run:
            self.run_every_pass(self._why_both_run)
        elif suspects and not (self.cache and suspects == self._suspects):
            self._run_passes_for(suspects[0])
        elif not guiders.mixes_one_pair(guider) or quirks.has_perp_neg(options):
            self._forgo_estimates("this guider steers in more than one direction")
        elif self._is_guided_unevenly:
            self._forgo_estimates("this guider's skip_step rests the video or the audio")
        elif not self._run.steps.on_schedule:
            self._forgo_estimates("the sampler chooses its own steps")
        elif self.cache and not (law.estimates and self.coverage.is_steady):
            self._may_estimate = False
            self._run_passes_for_cache()

    def _run_passes_for(self, suspect: neighbours.Suspect) -> None:
        self.run_every_pass(
            f"another patch, {suspect}, may need both passes at every step, as most caches do. "
            "If it is a cache, the count may include passes that it answered"
        )

    def _run_passes_for_cache(self) -> None:
        """Without an estimate, the negative of a step that the cache answers has to come from the cache too."""
        (cache,) = self._suspects
        if not (self._only_weak and cache.name == quirks.EASYCACHE):
            self.run_every_pass(f"the cache {cache} needs both passes wherever the negative cannot be estimated")

    def _refuse_to_slow(self) -> None:
        """Any change to the picture can make such a cache answer fewer steps, and no saving would make up for that."""
        for cache in self._suspects:
            if cache.name in quirks.WATCH_THE_LATENT and self._run.law.estimates and self._run.law.setup.cfg > 1:
                raise NotUnderstoodError(
                    f"it can save no pass beside the cache {cache} in this graph, and might cost some. "
                    "To guide all the same, turn save_passes off"
                )

    def _reads_negative(self, options: Options) -> bool:
        """LTXV's guider asks for it too, but only to mix it. A sampler that reads it adds a post-CFG function."""
        if guiders.stream_cfgs(self.guider) and not self._always_read:
            return _post_functions(options) > self._post_functions
        return bool(options.get(WANTS_NEGATIVE))

    def _forgo_estimates(self, reason: str) -> None:
        if self._may_estimate and self._run.law.estimates:
            self._run.recorder.explain_passes(f"runs a real negative at every guided step here, since {reason}.")
        self._may_estimate = False
        if self.cache:
            self._run_passes_for_cache()


def _post_functions(options: Options) -> int:
    return sum(not origin.is_ours(each) for each in options.get(POST_CFG, ()))
