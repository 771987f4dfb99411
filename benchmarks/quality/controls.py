"""The default law with one of its parts taken out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fbg import Automatic
from fbg.laws import Decision, Evidence, Moment, Setup

Change = Callable[[Decision, int], Decision]


class Altered(NamedTuple):
    """Settings whose law is the default one, with `change` made to each step's decision."""

    change: Change

    def law(self, setup: Setup) -> Any:
        return _AlteredLaw(Automatic().law(setup), self.change)


def without_lead() -> Altered:
    return Altered(lambda decision, _: decision._replace(lead=0 * decision.lead))


def replayed(pushes: list[float], leads: list[float]) -> Altered:
    """The same push and lead for every image, so with no feedback."""
    return Altered(lambda old, step: Decision(old.state, *(np.full_like(old.push, c[step]) for c in (pushes, leads))))


class _AlteredLaw:
    def __init__(self, law: Any, change: Change) -> None:
        self._law, self._change = law, change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._law, name)

    def step(self, state: Any, moment: Moment, evidence: Evidence) -> Decision:
        return self._change(self._law.step(state, moment, evidence), moment.step)
