"""From model calls to steps. Only this file decides where a step ends, and only it keeps what a run has learnt.

Samplers call a model at, between and beyond their steps, and may try a step again. So each call is planned from
the last one that a step was built on, and only such a call is learnt from.
"""

import math
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .measure import Floats
from .noise import Level
from .plan import Held, Source
from .trace import Row

# A step this much shorter than the next one is a sliver.
_SLIVER = 0.1


class Memory(NamedTuple):
    """All that one step leaves for the next."""

    state: Any = None
    lead: Floats = np.zeros((1, 1))
    held: Held | None = None


class Outcome(NamedTuple):
    """What a call would leave, if its step is built on it."""

    row: Row
    memory: Memory
    on_time: bool
    guided: bool  # false where the guider ran no negative
    repeats: bool = False
    pushed: Floats | None = None  # the RMS of its push


def same_time(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=2e-4)


class Steps:
    """`on_schedule` is false for a sampler that chooses its own steps."""

    def __init__(self, schedule: list[Level], on_schedule: bool, first: Memory) -> None:
        self.schedule, self.on_schedule, self._first = schedule, on_schedule, first
        self.rows: list[Row] = []
        self.index = 0  # of the step under way, in the schedule
        self.last: Outcome | None = None
        self.own: Outcome | None = None  # the call that the step under way would be built on
        self._each_call_is_a_step = False

    @property
    def memory(self) -> Memory:
        return self.last.memory if self.last else self._first

    def time(self, ahead: int = 0) -> float:
        return self.schedule[min(max(self.index + ahead, 0), len(self.schedule) - 1)].time

    def past_slivers(self) -> int:
        """A multistep sampler magnifies any change across a sliver, so it counts as the step that follows it."""
        ahead = 0
        while self.on_schedule and self.time(ahead + 2) > 0:
            sliver, following = (self.time(at) - self.time(at + 1) for at in (ahead, ahead + 1))
            if not 0 <= sliver < _SLIVER * following:
                break
            ahead += 1
        return self.index + ahead

    def after(self, level: Level) -> Level:
        """Where the step of a call at this level ends."""
        later = islice(self.schedule, self.past_slivers() + 1 if self.on_schedule else 0, None)
        return next((each for each in later if _is_below(each.time, level.time)), self.schedule[-1])

    def is_lost(self, level: Level) -> bool:
        """Whether the sampler has gone on without reporting any step."""
        return not self.index and _is_below(level.time, self.after(self.schedule[0]).time)

    def ends_before(self, time: float, trial: bool) -> bool:
        """For a loop that reports no steps: a step's own call is its last at or above its sigma. Churn is far above."""
        self._each_call_is_a_step |= trial or _is_below(self.time(-1), time)
        return self._each_call_is_a_step or _is_below(time, self.time()) or same_time(time, self.time(1))

    def arrive(self, time: float) -> bool:
        """Finds a call's place in the schedule. True where the sampler starts over, for a video's next block."""
        if not self.on_schedule:
            self._learn()  # such a sampler's steps are long, so learn from the calls within them
        elif not (self.index or self.own):  # it may enter its schedule part way
            entries = (at for at, level in enumerate(self.schedule[:-1]) if time and same_time(time, level.time))
            del self.schedule[: next(entries, 0)]
        elif self.time(-1) > self.time() and _is_below(self.time(), time) and same_time(time, self.time(1)):
            self.index += 1  # restart sampling goes back up by adding noise, which is no step
        elif self._is_done() and same_time(time, self.schedule[0].time):
            self.forget()
            self.index = 0
            return True
        return False

    def propose(self, outcome: Outcome) -> None:
        """The latest call counts, unless an earlier one was at the step's own sigma, or guided where it was not."""
        if not self.own or (outcome.on_time, outcome.guided) >= (self.own.on_time, self.own.guided):
            self.own = outcome

    def withdraw(self) -> None:
        self.own = None

    def commit(self) -> Outcome | None:
        """Ends a step, and gives its own call."""
        if self._is_done():  # some samplers report once more at the end
            return None
        own = self._learn()
        if self.last:
            row = self.last.row
            if not (own is self.last or (own and not own.repeats)):  # a cache answered, so the last scale holds
                row = row._replace(source=Source.NONE, skipped=False, gap=row.gap * np.nan, fresh=False)
            self.rows.append(row._replace(level=self.schedule[self.index]) if self.on_schedule else row)
        self.index += 1
        return own

    def drop_closing_report(self) -> None:
        """RES4LYF's samplers report once more as they close, before the schedule's end and with no call."""
        if self.rows and not self.rows[-1].fresh:
            self.rows.pop()

    def forget(self) -> None:
        """Also lets go of every tensor."""
        self.last, self.own, self._first = None, None, Memory()

    def _is_done(self) -> bool:
        return self.on_schedule and (self.index >= len(self.schedule) - 1 or (self.index > 0 and not self.time()))

    def _learn(self) -> Outcome | None:
        own, last, self.own = self.own, self.last, None
        # An adaptive sampler tries a rejected step again, which must not count twice.
        if own and not own.repeats and (self.on_schedule or not last or own.row.level.sigma < last.row.level.sigma):
            self.last = own
        return own


def _is_below(time: float, other: float) -> bool:
    return time < other and not same_time(time, other)
