"""From model calls to steps.

Samplers call a model at, between and beyond their steps, and may try a step again. So each call is planned from
the last one that a step was built on, and only such a call is learnt from.
"""

import math
from typing import NamedTuple

import numpy as np

from .call import Call, Source
from .noise import Level


class Row(NamedTuple):
    level: Level
    call: Call
    fresh: bool  # false where a cache answered for the model, and the last call's scale holds


def same_time(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=2e-4)


class Steps:
    """`on_schedule` is false for a sampler that chooses its own steps."""

    def __init__(self, schedule: list[Level], on_schedule: bool) -> None:
        self.schedule, self.on_schedule = schedule, on_schedule
        self.rows: list[Row] = []
        self.last: Call | None = None
        self.index = 0  # of the step under way, in the schedule
        self._calls: list[Call] = []

    def time(self, ahead: int = 0) -> float:
        return self.schedule[min(max(self.index + ahead, 0), len(self.schedule) - 1)].time

    @property
    def done(self) -> bool:
        return self.on_schedule and (self.index >= len(self.schedule) - 1 or (self.index > 0 and not self.time()))

    def seek(self, time: float) -> bool:
        """Follows a sampler that enters its schedule part way. True where it starts over, for a video's next block."""
        if self.on_schedule and not (self.index or self._calls):
            entries = (at for at, level in enumerate(self.schedule[:-1]) if time and same_time(time, level.time))
            del self.schedule[: next(entries, 0)]
        if not (same_time(time, self.schedule[0].time) and self.done):
            return False
        self.forget()
        self.index = 0
        return True

    def propose(self, call: Call) -> None:
        own = self._own()
        self._calls = [own, call] if own else [call]

    def accept(self) -> Call | None:
        """Takes the step's own call as the one to learn from."""
        call, last, self._calls = self._own(), self.last, []
        if call and not call.applied:  # the guider ran no negative
            call.scale, call.ceiling, call.source = np.ones_like(call.scale), 1.0, Source.NONE
        # An adaptive sampler tries a rejected step again, which must not count twice.
        if call and not call.held and (self.on_schedule or not last or call.level.sigma < last.level.sigma):
            self.last = call
        for spent in (call, last):
            if spent and spent is not self.last:
                spent.release()
        return call

    def commit(self) -> Call | None:
        """Ends a step, and gives its own call."""
        if self.done:  # some samplers report once more at the end
            return None
        call = self.accept()
        if self.last:
            level = self.schedule[self.index] if self.on_schedule else self.last.level
            self.rows.append(Row(level, self.last, call is self.last or bool(call and not call.held)))
        self.index += 1
        return call

    def forget(self) -> None:
        self.release()
        self.last, self._calls = None, []

    def release(self) -> None:
        for call in filter(None, (self.last, *self._calls)):
            call.release()

    def _own(self) -> Call | None:
        """The latest call, unless an earlier one was at the step's own sigma, or was guided where this was not."""
        if len(self._calls) < 2:
            return self._calls[0] if self._calls else None
        return max(reversed(self._calls), key=lambda call: (call.on_time, call.applied))
