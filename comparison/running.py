"""Works through the pairs that are not done yet."""

from functools import partial
from typing import Protocol

from . import Refusal, RunFailed
from .host import Host
from .measuring import execute, measure
from .prompts import Prompt
from .results import Pair, Results, Run
from .sides import FEEDBACK, SIDES, Sides

MOST_FAILURES = 5  # prompts in a row, or seeds of a lone prompt
Schedule = dict[Pair, tuple[str, ...]]


class Watcher(Protocol):
    """It is never told the side, so it cannot give that away."""

    def step(self, is_warm: bool, step: int, steps: int) -> None: ...

    def pair_ended(self, pair: Pair) -> None: ...


def schedule(prompts: list[Prompt], seeds: range) -> Schedule:
    """Each pair, with the order of its sides.

    Levels take turns, so that a run cut short covers them all. The side that goes first may have to bring the model
    back to the GPU after the text encoder, so the sides take turns within each level too.
    """
    levels: dict[str, list[Prompt]] = {}
    for prompt in prompts:
        levels.setdefault(prompt.level, []).append(prompt)
    turns = sorted(
        (rank, level, prompt) for level, group in enumerate(levels.values()) for rank, prompt in enumerate(group)
    )
    return {
        Pair(prompt, seed): SIDES[::-1] if (rank + level + seed) % 2 else SIDES
        for rank, level, prompt in turns
        for seed in seeds
    }


def run_pairs(host: Host, sides: Sides, results: Results, pairs: Schedule, watcher: Watcher) -> None:
    # Earlier failures come last, so that they cannot keep the rest from ever running.
    waiting = sorted((pair for pair in pairs if not results.is_complete(pair)), key=lambda p: bool(results.error(p)))
    is_lone, is_warm = len({pair.prompt for pair in pairs}) == 1, False
    failing: set[Pair | Prompt] = set()
    for pair in waiting:
        for side in (side for side in pairs[pair] if side not in results.finished(pair)):
            try:
                if not is_warm:  # the first run loads and compiles the model
                    execute(host, sides, pair, FEEDBACK, partial(watcher.step, False))
                    is_warm = True
                results.put(pair, side, measure(host, sides, results, pair, side, partial(watcher.step, True)))
            except RunFailed as error:
                results.put(pair, side, Run(error=str(error).strip()[:1000]))
                is_warm = is_warm and "memory" not in str(error).lower()  # ComfyUI then unloads every model
                break
        failing = set() if results.is_complete(pair) else failing | {pair if is_lone else pair.prompt}
        watcher.pair_ended(pair)
        if len(failing) == MOST_FAILURES:
            kind = "seeds" if is_lone else "prompts"
            raise Refusal(f"Stopped, since {MOST_FAILURES} {kind} in a row failed. {results.error(pair)}")
