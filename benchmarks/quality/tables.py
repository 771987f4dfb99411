"""The benchmark's tables. Every figure has the jackknife error of its difference from one row, on the same noise."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ..report import settings_text, table
from .measure import Result
from .methods import EVERY_NEGATIVE, OURS, REPLAY

# Each figure's heading, format and factor, and whether more is better.
FIGURES = {
    "distance": ("Distance ↓", ".1f", 1, False),
    "common": ("Follows common, % ↑", ".1f", 100, True),
    "hard": ("Follows hard, % ↑", ".1f", 100, True),
    "memorised": ("Memorised error ↓", ".1f", 1, False),
    "recall": ("Recall, % ↑", ".0f", 100, True),
    "precision": ("Precision, % ↑", ".0f", 100, True),
}
USUAL = list(FIGURES)[:5]
_WORDS = {"distance": "distance", "common": "common prompts", "hard": "hard prompts", "memorised": "memorised error"}
_WORDS |= {"recall": "recall"}


def error(values: Sequence[float], other: Sequence[float] | None = None) -> float:
    """Of a figure, or of its difference from another on the same blocks."""
    replicates = np.array(values[1:]) - (other[1:] if other else 0)
    return float(replicates.std() * (len(replicates) - 1) ** 0.5)


def pick(results: Iterable[Result], table: str | None, subject: str, cfg: float | None = None) -> list[Result]:
    return [
        each
        for each in results
        if table in (None, each.table) and each.subject == subject and cfg in (None, each.method.values.get("cfg"))
    ]


def main_tables(results: list[Result]) -> str:
    return "".join(
        f"**{subject.title()} model, cfg {cfg:g}**\n\n" + _table([(each.method.name, each) for each in rows])
        for subject, cfg, rows in _main_groups(results)
    )


def sections(results: list[Result]) -> dict[str, str]:
    """By the name of their place in the docs."""
    ceilings = controls = ""
    for subject in dict.fromkeys(each.subject for each in results):
        ours = [each for each in pick(results, "main", subject) if each.method.name == OURS]
        others = pick(results, "controls", subject)
        ceilings += f"**{subject.title()} model**\n\n" + _named(
            [*ours, *pick(results, "ceilings", subject), *others[-2:]]
        )
        for each in ours:
            cfg = each.method.values["cfg"]
            same = {other.method.name: other for other in pick(others, None, subject, cfg)}
            rows = [("feedback", same[EVERY_NEGATIVE]), ("replayed", same[REPLAY]), ("feedback, with reuse", each)]
            controls += f"**{subject.title()} model, cfg {cfg:g}**\n\n" + _table(rows)
    both = [pick(results, "ceilings", "demo")[-1], pick(results, "main", "demo")[0], *pick(results, "samplers", "demo")]
    return {
        "headline": _headline(results),
        "main": main_tables(results),
        "wins": _wins(results),
        "ceilings": ceilings,
        "controls": controls,
        "samplers": _by_sampler(both, USUAL[:3]),
        "paper": _by_sampler(pick(results, "paper", "demo"), ["distance", "precision", "recall", "common"]),
    }


def _main_groups(results: list[Result]) -> list[tuple[str, float, list[Result]]]:
    """Feedback Guidance is each group's first row."""
    firsts = [(each.subject, each.method.values["cfg"]) for each in results if each.table == "main"]
    return [(subject, cfg, pick(results, "main", subject, cfg)) for subject, cfg in dict.fromkeys(firsts)]


def _table(rows: list[tuple[str, Result]], figures: Sequence[str] = USUAL) -> str:
    def cell(row: Result, figure: str) -> str:
        _, form, factor, _ = FIGURES[figure]
        values, first = row.scores[figure], rows[0][1]
        spread = error(values, None if row is first else first.scores[figure])
        return f"{factor * values[0]:{form}} ± {factor * spread:{form}}"

    return table(
        ["", "Passes ↓", *(FIGURES[figure][0] for figure in figures)],
        ([name, _passes(row), *(cell(row, figure) for figure in figures)] for name, row in rows),
    )


def _passes(row: Result) -> str:
    return "" if math.isnan(row.scores["passes"]) else f"{round(row.scores['passes'], 1):g}"


def _named(rows: list[Result], figures: Sequence[str] = USUAL) -> str:
    names = [", ".join(filter(None, [row.method.name, settings_text(row.method.values)])) for row in rows]
    return _table(list(zip(names, rows, strict=True)), figures)


def _by_sampler(rows: list[Result], figures: Sequence[str]) -> str:
    return "".join(
        f"**`{sampler}`**\n\n" + _named([row for row in rows if row.method.sampler == sampler], figures)
        for sampler in dict.fromkeys(row.method.sampler for row in rows)
    )


def _wins(results: list[Result]) -> str:
    """Every figure on which a rival or a ceiling is ahead by more than twice the error."""
    lines = []
    for subject, cfg, (ours, *rivals) in _main_groups(results):
        cells = []
        for figure in USUAL:
            sign, own = 1 if FIGURES[figure][3] else -1, ours.scores[figure]
            ahead = [
                "tuned " * (rival.table == "ceilings") + rival.method.name
                for rival in rivals + pick(results, "ceilings", subject)
                if sign * (rival.scores[figure][0] - own[0]) > 2 * error(rival.scores[figure], own)
            ]
            cells.append("; ".join(ahead) or "none")
        lines.append([f"{subject.title()}, cfg {cfg:g}", *cells])
    return table(["", *(_WORDS[figure].capitalize() for figure in USUAL)], lines)


def _headline(results: list[Result]) -> str:
    """Ours and CFG, with the untuned rivals that are best in distance or on hard prompts anywhere, and the ceilings."""
    groups = _main_groups(results)
    names = [OURS, "CFG"]
    names += [min(rows[1:], key=lambda row: row.scores["distance"][0]).method.name for *_, rows in groups]
    names += [max(rows[1:], key=lambda row: row.scores["hard"][0]).method.name for *_, rows in groups]

    def line(name: str, rows: list[Result]) -> list[str]:
        passes = sorted({round(row.scores["passes"]) for row in rows})
        cells = [f"{row.scores['distance'][0]:.0f}, {row.scores['hard'][0]:.0%}" for row in rows]
        return [name, " to ".join(map(str, dict.fromkeys([passes[0], passes[-1]]))), *cells]

    def named(rows: list[Result], name: str) -> Result:
        return next(row for row in rows if row.method.name == name)

    lines = [line(name, [named(rows, name) for *_, rows in groups]) for name in dict.fromkeys(names)]
    for name in ("CFG", "LIG"):
        best = [named(pick(results, "ceilings", subject), name) for subject, *_ in groups]
        lines.append(line(f"{name}, tuned for each model", best))
    return table(["", "Model passes", *(f"{subject.title()}, cfg {cfg:g}" for subject, cfg, _ in groups)], lines)
