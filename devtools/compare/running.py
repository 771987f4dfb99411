"""Works through the pairs that are not done yet."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from tqdm import tqdm

from ..server import Client, Rejected, WorkflowError
from . import Refusal
from .connection import explain_rejection
from .measuring import execute, measure
from .reading import Prompt
from .results import Pair, Results, Run
from .sides import FEEDBACK, SIDES, Sides

MOST_FAILED_PROMPTS = 5  # in a row
Schedule = dict[Pair, tuple[str, ...]]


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


def run_pairs(client: Client, sides: Sides, results: Results, pairs: Schedule, after_pair: Callable[[], Any]) -> None:
    # Earlier failures come last, so that they cannot keep the rest from ever running.
    waiting = sorted((pair for pair in pairs if not results.is_complete(pair)), key=lambda p: bool(results.error(p)))
    failing: set[Prompt] = set()
    is_warm = False
    with tqdm(total=len(pairs), initial=len(pairs) - len(waiting), unit="pair", dynamic_ncols=True) as bar:

        def show(doing: str, step: int, steps: int) -> None:
            if sys.stderr.isatty():
                bar.set_postfix_str(f"{doing}, step {step}/{steps}")

        for pair in waiting:
            for side in (side for side in pairs[pair] if side not in results.finished(pair)):
                try:
                    if not is_warm:  # the first run loads and compiles the model
                        execute(client, sides, pair, FEEDBACK, partial(show, "warming up"))
                        is_warm = True
                    run = measure(client, sides, results, pair, side, partial(show, f"{side} FBG"))
                except Rejected as error:
                    raise Refusal(explain_rejection(str(error))) from None
                except WorkflowError as error:
                    results.put(pair, side, Run(error=str(error).strip()[:1000]))
                    bar.write(f"Failed: {pair.prompt.text[:60]!r}, seed {pair.seed}. {str(error).strip()[:300]}")
                    is_warm = is_warm and "memory" not in str(error).lower()  # ComfyUI then unloads every model
                    break
                results.put(pair, side, run)
            failing = set() if results.is_complete(pair) else failing | {pair.prompt}
            bar.update()
            after_pair()
            if len(failing) == MOST_FAILED_PROMPTS:
                raise Refusal(f"Stopped, since {len(failing)} prompts in a row failed. See why above.")
