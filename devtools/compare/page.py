"""The HTML page, and the figures on it."""

from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .results import Pair, Results, Run, write_whole
from .sides import FEEDBACK, PLAIN, SIDES

_TAGS = {
    "img": (".png", ".jpg", ".jpeg", ".webp", ".gif", ".avif", ".apng"),
    "video": (".mp4", ".webm", ".mov", ".mkv", ".m4v"),
    "audio": (".flac", ".mp3", ".opus", ".ogg", ".wav", ".m4a"),
}
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


class Means(NamedTuple):
    """Of one side, over complete pairs."""

    seconds: float | None
    seconds_to_file: float | None
    passes: float | None
    scale: float | None
    scales: list[float]

    @classmethod
    def of(cls, runs: list[Run]) -> "Means":
        return cls(
            _middle_mean(run.seconds for run in runs),
            _middle_mean(run.seconds_to_file for run in runs),
            _mean(run.passes for run in runs),
            _mean(_mean(run.scales) for run in runs),
            [_mean(step) or 0 for step in zip_longest(*(run.scales for run in runs))],
        )


def summarise(results: Results, pairs: list[Pair]) -> dict[str, Means]:
    return {side: Means.of([results.finished(pair)[side] for pair in pairs]) for side in SIDES}


def write_page(results: Results, pairs: list[Pair], title: str, about: list[str]) -> Path:
    complete = [pair for pair in pairs if results.is_complete(pair)]
    levels: dict[str, list[Pair]] = {pair.prompt.level: [] for pair in pairs}
    for pair in complete:
        levels[pair.prompt.level].append(pair)
    notes = (note for pair in complete for run in results.finished(pair).values() for note in run.notes)
    means = {level: summarise(results, group) for level, group in levels.items() if group}
    content: dict[str, Any] = {
        "title": title,
        "about": [*about, *dict.fromkeys(notes)],
        "planned": len(pairs),
        "done": len(complete),
        "levels": {level: [(pair, _shuffled(results, pair)) for pair in levels[level]] for level in means},
        "means": means,
        "overall": summarise(results, complete),
        "top_scale": max([2, *(scale for each in means.values() for side in each.values() for scale in side.scales)]),
        "failures": [(pair, error) for pair in pairs if (error := results.error(pair))],
    }
    html = _TEMPLATES.get_template("page.html").render(content, PLAIN=PLAIN, FEEDBACK=FEEDBACK, tag=_tag, mean=_mean)
    write_whole(results.folder / "index.html", html)
    return results.folder / "index.html"


def _shuffled(results: Results, pair: Pair) -> list[tuple[str, Run]]:
    """Keys are hashes, so their order is a coin's toss that stays the same when the page is written again."""
    return sorted(results.finished(pair).items(), key=lambda item: results.key(pair, item[0]))


def _tag(name: str) -> str:
    return next((tag for tag, suffixes in _TAGS.items() if name.endswith(suffixes)), "a")


def _middle_mean(values: Iterable[float | None]) -> float | None:
    """Of the middle half. A server stalls now and then, and a median would jump when half the runs reload the model."""
    known = sorted(value for value in values if value is not None)
    return _mean(known[len(known) // 4 : len(known) - len(known) // 4])


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
