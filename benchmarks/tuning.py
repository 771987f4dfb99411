"""The search for a method's best settings."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product

Values = dict[str, float]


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
