"""Guidance for a sampling loop of your own."""

from collections.abc import Callable, Sequence

from torch import Tensor

from .controller import Controller
from .measure import broadcastable
from .noise import NoiseLevels
from .settings import Guidance, Portable, SettingError
from .trace import Trace

Denoiser = Callable[[Tensor, float], Tensor]

_DEFAULT = Guidance(Portable())


class Guide:
    """A guided denoiser for one run. A denoiser takes `x` and `sigma` (a flow's `t`) and returns its guess of x0."""

    def __init__(
        self,
        positive: Denoiser,
        negative: Denoiser,
        sigmas: Sequence[float] | Tensor,
        levels: NoiseLevels,
        cfg: float,
        guidance: Guidance = _DEFAULT,
        weak: Denoiser | None = None,
    ) -> None:
        if (weak is None) != (guidance.weak is None):
            raise SettingError("A weak denoiser and Guidance(weak=WeakGuide()) go together. Pass both or neither.")
        self._positive, self._negative, self._weak = positive, negative, weak or negative
        self._setup = (guidance, cfg, [float(sigma) for sigma in sigmas], levels)
        self._cfg = cfg
        self._controller: Controller | None = None

    def __call__(self, x: Tensor, sigma: Tensor | float, trial: bool = False) -> Tensor:
        """Call it once for each step. Mark any further call within a step, such as Heun's second, as a `trial`."""
        controller = self._started(x)
        call = controller.propose(x.detach(), sigma, self._cfg, trial=trial)
        denoised = self._positive(x, float(sigma))
        controller.recorder.model_passes += len(x)
        if (call.scale == 1).all():
            controller.skip()
        else:
            negative = (self._weak if call.uses_weak else self._negative)(x, float(sigma))
            controller.recorder.model_passes += len(x)
            difference = denoised.float() - negative.float()
            controller.observe(x.detach(), denoised.detach(), difference.detach())
            denoised = (negative + difference * broadcastable(call.scale, x)).to(denoised.dtype)
        if not trial:
            if call.held:
                raise ValueError(f"sigma {float(sigma):.4g} is not the next of `sigmas`. Pass trial=True for it.")
            controller.commit()
        return denoised

    def finish(self, x: Tensor) -> Trace:
        return self._started(x).finish(x).trace

    def _started(self, x: Tensor) -> Controller:
        self._controller = self._controller or Controller(*self._setup, batch=len(x))
        return self._controller
