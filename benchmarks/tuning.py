"""Searches for a method's best settings."""

import random
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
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


def converge(grids: Mapping[str, tuple[Sequence[float], float]], cost: Callable[[Values], float]) -> Values:
    """Walks along each knob's values from its start, until no neighbour on any knob is better."""
    costs = cache(lambda places: cost(values(places)))

    def values(places: tuple[int, ...]) -> Values:
        return {name: grid[place] for (name, (grid, _)), place in zip(grids.items(), places, strict=True)}

    best, before = tuple(grid.index(start) for grid, start in grids.values()), None
    while best != before:
        before = best
        for (knob, (grid, _)), move in product(enumerate(grids.values()), (1, -1)):
            while 0 <= best[knob] + move < len(grid):
                trial = (*best[:knob], best[knob] + move, *best[knob + 1 :])
                if not costs(trial) < costs(best):
                    break
                best = trial
    return values(best)
