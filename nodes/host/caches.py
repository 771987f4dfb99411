"""Saves passes beside a cache that keeps the positive apart from the negative.

The positive runs first and alone, so the cache decides by it. Where the cache answers it, the negative is estimated.
Where the negative is measured, the cache must not answer that, or the difference would be between two steps.
"""

import math
import weakref
from collections.abc import Callable
from typing import Any

from comfy.ldm.wan.model import WanModel

from ...fbg.plan import Plan
from . import quirks
from .neighbours import Suspect
from .quirks import Options

_LATE = 0.85  # of the run


class Cache:
    """By itself it is for EasyCache, which watches the first prompt that it sees, and runs any other lone one."""

    def __init__(self) -> None:
        self._has_answered = False

    def takes_passes_apart(self) -> bool:
        return True

    def is_understood(self) -> bool:
        return True

    def bypassed(self, options: Options) -> Options:
        return options

    def watch(self) -> Callable[[], bool]:
        """Before a call of the model. Afterwards the result tells whether the cache answered where no hook sees."""
        return lambda: False

    def puts_off_negative(self, plan: Plan, has_answered: bool) -> bool:
        """A cache may leave so few real steps that each is due a negative. The late ones matter least."""
        self._has_answered |= has_answered
        return has_answered or (self._has_answered and plan.moment.level.has_reached(_LATE))


class _InNetwork(Cache):
    """TeaCache and MagCache, which keep a residual for each pass on the network itself."""

    def __init__(self, network: Any, state: str, residual: str, threshold: str) -> None:
        super().__init__()
        self._network, self._state, self._residual, self._threshold = network, state, residual, threshold
        self._saw_it_work: bool | None = None  # whether the first call, which is real, left new residuals

    def takes_passes_apart(self) -> bool:
        """They forget the last run only on a first step with both passes."""
        return bool(self._saw_it_work)

    def is_understood(self) -> bool:
        return self._saw_it_work is not False

    def bypassed(self, options: Options) -> Options:
        return options | {"transformer_options": options["transformer_options"] | {self._threshold: -math.inf}}

    def watch(self) -> Callable[[], bool]:
        def has_answered() -> bool:
            is_unchanged = [id(each()) for each in before] == list(map(id, self._residuals()))
            self._saw_it_work = not is_unchanged if self._saw_it_work is None else self._saw_it_work
            return is_unchanged and self._saw_it_work

        before = [weakref.ref(each) for each in self._residuals()]
        return has_answered

    def _residuals(self) -> list[Any]:
        slots = [slot for slot in getattr(self._network, self._state, {}).values() if isinstance(slot, dict)]
        return [slot[self._residual] for slot in slots if slot.get(self._residual) is not None]


def known_cache(suspects: list[Suspect], network: Any, options: Options) -> Cache | None:
    """Only where it is the one suspect."""
    name = suspects[0].name if len(suspects) == 1 else ""
    if name == quirks.EASYCACHE:
        return Cache()
    keys = quirks.PASS_CACHES.get(name)
    if keys and keys[-1] in options["transformer_options"] and isinstance(network, WanModel):
        return _InNetwork(network, *keys)
    return None
