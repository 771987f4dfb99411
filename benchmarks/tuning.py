"""The one search that every method gets, with the same number of trials."""

import random
from collections.abc import Callable, Mapping
from typing import NamedTuple

Values = dict[str, float]


class Knob(NamedTuple):
    start: float
    low: float
    high: float


def tune(knobs: Mapping[str, Knob], cost: Callable[[Values], float], trials: int) -> Values:
    """Seeded hill climbing: each trial nudges the best values so far by about an eighth of their range."""
    luck, best = random.Random(0), {name: knob.start for name, knob in knobs.items()}
    if not knobs:
        return best
    lowest = cost(best)
    for _ in range(trials - 1):
        trial = {
            name: round(min(max(luck.gauss(best[name], (high - low) / 8), low), high), 2)
            for name, (_, low, high) in knobs.items()
        }
        if (value := cost(trial)) < lowest:
            best, lowest = trial, value
    return best
