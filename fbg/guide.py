"""Guidance for a sampling loop of your own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from .call import Source
from .laws.automatic import Automatic
from .measure import fetch
from .noise import NoiseLevels
from .run import Run
from .settings import Guidance, SettingError
from .steps import same_time
from .trace import Trace

Denoiser = Callable[..., Tensor]

_DEFAULT = Guidance(Automatic())


class Guide:
    """A guided denoiser for one run. A denoiser takes `x` and `sigma` (a flow's `t`) and returns its guess of x0."""

    def __init__(
        self, positive: Denoiser, negative: Denoiser, sigmas: Sequence[float] | Tensor, levels: NoiseLevels,
        cfg: float, guidance: Guidance = _DEFAULT, weak: Denoiser | None = None,
    ) -> None:  # fmt: skip
        if (weak is None) != (guidance.weak is None):
            raise SettingError("A weak denoiser and Guidance(weak=WeakGuide()) go together. Pass both or neither.")
        self._positive, self._others, self._cfg = positive, {Source.NEGATIVE: negative, Source.WEAK: weak}, cfg
        self._start = partial(Run, guidance, cfg, [float(sigma) for sigma in sigmas], levels)
        self._run: Run | None = None
        self._trace: Trace | None = None
        self._in_step = self._each_call_is_a_step = False

    def __call__(self, x: Tensor, sigma: Tensor | float, trial: bool = False, **extra: Any) -> Tensor:
        """`trial` marks a further call within a step, such as Heun's second. `extra` goes to the denoisers."""
        if self._trace:
            raise RuntimeError("This Guide has finished its run. Make a new Guide for each run.")
        run, (time, _) = self._started(x), fetch(sigma, {})
        if self._in_step and self._ends_step(run, time, trial):
            run.steps.commit()
        self._in_step = not trial
        call = run.plan(x, time, self._cfg, trial=trial)
        away = self._others.get(call.source)
        run.recorder.model_passes += len(x) * (2 if away else 1)
        return run.resolve(call, x, self._positive(x, time, **extra), away(x, time, **extra) if away else None, 0)

    def finish(self, x: Tensor) -> Trace:
        if not self._trace:
            run = self._started(x)
            if self._in_step:
                run.steps.commit()
            self._trace = run.finish(x).trace
        return self._trace

    def _started(self, x: Tensor) -> Run:
        self._run = self._run or self._start(len(x))
        return self._run

    def _ends_step(self, run: Run, time: float, trial: bool) -> bool:
        """Without marks, a step's own call is the last one at or above its sigma. Churn goes far above it."""
        steps = run.steps
        self._each_call_is_a_step |= trial or (time > steps.time(-1) and not same_time(time, steps.time(-1)))
        is_past = time < steps.time() and not same_time(time, steps.time())
        return self._each_call_is_a_step or is_past or same_time(time, steps.time(1))
