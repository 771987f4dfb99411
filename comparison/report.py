"""A comparison's state, as web/compare/view.js draws it."""

from collections.abc import Iterable
from itertools import zip_longest
from statistics import fmean
from typing import Any

from .plan import Record
from .prompts import NO_LEVEL
from .results import Pair, Results, Run
from .sides import SIDES


def report(record: Record, results: Results, is_blind: bool = False) -> dict[str, Any]:
    """If it `is_blind`, a pair says which side is which only once it has a vote."""
    complete = [pair for pair in record.pairs if results.is_complete(pair)]
    levels: dict[str, list[Pair]] = {}
    for pair in complete:
        levels.setdefault(pair.prompt.level, []).append(pair)
    notes = (note for pair in complete for run in results.finished(pair).values() for note in run.notes)
    return {
        "id": record.identity,
        "title": record.title,
        "facts": record.facts,
        "strength": record.strength,
        "notes": list(dict.fromkeys([*record.notes, *notes])),
        "planned": len(record.pairs),
        "means": means(results, complete),
        "levels": [
            {"name": name, "pairs": len(group), "means": means(results, group)}
            for name, group in levels.items()
            if len(levels) > 1
        ],
        "pairs": [_pair(results, pair, is_blind) for pair in complete],
        "failures": [_named(pair) | {"error": error} for pair in record.pairs if (error := results.error(pair))],
    }


def means(results: Results, pairs: list[Pair]) -> dict[str, dict[str, Any]]:
    def of(runs: list[Run]) -> dict[str, Any]:
        return {
            "seconds": _middle_mean(run.seconds for run in runs),
            "seconds_to_file": _middle_mean(run.seconds_to_file for run in runs),
            "passes": _mean(run.passes for run in runs),
            "scale": _mean(_mean(run.scales) for run in runs),
            "scales": [_mean(step) or 0 for step in zip_longest(*(run.scales for run in runs))],
        }

    return {side: of([results.finished(pair)[side] for pair in pairs]) for side in SIDES}


def _named(pair: Pair) -> dict[str, Any]:
    level = "" if pair.prompt.level == NO_LEVEL else pair.prompt.level
    return {"prompt": pair.prompt.for_seed(pair.seed), "seed": pair.seed, "level": level}


def _pair(results: Results, pair: Pair, is_blind: bool) -> dict[str, Any]:
    id = results.key(pair, "")
    vote = results.votes.get(id)
    # Keys are hashes, so their order is a coin's toss that stays the same whenever it is asked.
    runs = sorted(results.finished(pair).items(), key=lambda item: results.key(pair, item[0]))
    sides = [
        {"files": run.files}
        | ({"side": side, "seconds": run.seconds, "passes": run.passes} if vote or not is_blind else {})
        for side, run in runs
    ]
    return _named(pair) | {"id": id, "vote": vote, "sides": sides}


def _middle_mean(values: Iterable[float | None]) -> float | None:
    """Of the middle half. A server stalls now and then, and a median would jump when half the runs reload the model."""
    known = sorted(value for value in values if value is not None)
    return _mean(known[len(known) // 4 : len(known) - len(known) // 4])


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
