"""Guidance for a sampling loop of your own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from .laws.automatic import Automatic
from .noise import NoiseLevels
from .plan import Context, Source, time_of
from .run import Run
from .settings import Guidance, SettingError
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
        self._in_step = False

    def __call__(self, x: Tensor, sigma: Tensor | float, trial: bool = False, **extra: Any) -> Tensor:
        """`trial` marks a further call within a step, such as Heun's second. `extra` goes to the denoisers."""
        if self._trace:
            raise RuntimeError("This Guide has finished its run. Make a new Guide for each run.")
        run, time = self._started(x), time_of(sigma)
        if self._in_step and run.steps.ends_before(time, trial):
            run.commit()
        self._in_step = not trial
        plan = run.plan(x, time, self._cfg, Context(trial=trial))
        away = self._others.get(plan.source)
        run.recorder.model_passes += len(x) * (2 if away else 1)
        run.recorder.saved_passes += len(x) * (not away and self._cfg != 1)
        positive, other = self._positive(plan.input, time, **extra), away(plan.input, time, **extra) if away else None
        return run.guide(plan, positive, other).pull(positive, other, 0)

    def finish(self, x: Tensor) -> Trace:
        if not self._trace:
            run = self._started(x)
            if self._in_step:
                run.commit()
            self._trace = run.finish(x).trace
        return self._trace

    def _started(self, x: Tensor) -> Run:
        self._run = self._run or self._start(len(x))
        return self._run
