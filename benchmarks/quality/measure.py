"""Which runs the benchmark makes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

from ..report import each
from .lab import Plan, Scores, evaluate
from .methods import CFG, EVERY_NEGATIVE, NO_LEAD, OURS, PAPER_TABLE, REPLAY, RIVALS, TUNED_INTERVALS, TUNED_LIG, Method
from .subjects import SUBJECTS, Painted

CFGS = (4.0, 8.0)
STRENGTHS = (0.25, 0.5, 2.0, 4.0)
SAMPLERS = ("euler", "dpmpp_2m")
# Samplers and step counts at which only following is measured.
OTHER_SETTINGS = (("euler", 8), ("euler", 50), ("euler_ancestral", 20), ("dpmpp_2m_sde", 20))
OPPOSED_CFGS = (2.0, 4.0)
QUICK = {"reference": 500, "pictures": 100, "memorised": 16, "blocks": 4}
SMOKE = {"reference": 8, "pictures": 8, "memorised": 4, "blocks": 2, "features": 2, "most_steps": 3}
_BOTH, _WHOLE = ("usual", "hard"), ("usual", "hard", "famous")


class Result(NamedTuple):
    subject: str
    method: Method
    scores: Scores


Wanted = tuple[Method, tuple[str, ...]]


def main_runs(samplers: tuple[str, ...]) -> Iterator[Wanted]:
    """The curves of Feedback Guidance and CFG. CFG at 1 is no guidance."""
    curves = {CFG: (1.0, 1.5, 2.0, 2.5, 3.0, *CFGS), OURS: (2.0, 3.0, *CFGS)}
    for sampler, (name, cfgs) in product(samplers, curves.items()):
        yield from ((Method(name, cfg, {}, sampler), _WHOLE) for cfg in cfgs)


def further_runs(subject: str) -> Iterator[Wanted]:
    for name, cfg in product(RIVALS, (2.0, *CFGS)):
        yield Method(name, cfg, TUNED_INTERVALS[subject] if name == TUNED_LIG else {}), _WHOLE
    for name, cfg in [(CFG, 1.0), *product((CFG, OURS), OPPOSED_CFGS)]:
        yield Method(name, cfg), ("opposed",)
    for cfg in CFGS:
        yield Method(NO_LEAD, cfg), _WHOLE
        yield Method(EVERY_NEGATIVE, cfg, {"save_passes": False}), _WHOLE
    yield from ((Method(OURS, CFGS[-1], {"strength": strength}), _BOTH) for strength in STRENGTHS)
    for setting, (name, cfg) in product(OTHER_SETTINGS, [(CFG, 1.0), *product((CFG, OURS), CFGS)]):
        yield Method(name, cfg, {}, *setting), ("hard",)
    yield from ((method, ("usual",)) for method in PAPER_TABLE if subject == "demo")


def measure(pool: ProcessPoolExecutor, plan: Plan, only_main: bool) -> list[Result]:
    wanted = [(subject, *run) for subject in SUBJECTS for run in main_runs(SAMPLERS[: 1 if only_main else None])]
    if only_main:
        return scored(pool, plan, wanted)
    results = scored(pool, plan, wanted + [(s, *run) for s in SUBJECTS for run in further_runs(s)])
    replays = [
        (subject, Method(REPLAY, method.cfg, scores["curves"]), _WHOLE)
        for subject, method, scores in results
        if method in [Method(OURS, cfg) for cfg in CFGS]
    ]
    return results + scored(pool, plan, replays)


def scored(
    pool: ProcessPoolExecutor, plan: Plan, wanted: Sequence[tuple[str, Method, tuple[str, ...]]]
) -> list[Result]:
    """One result for each subject and method, with all of its parts."""
    jobs = [(plan, subject, method, part) for subject, method, parts in wanted for part in _drawable(subject, parts)]
    results: dict[str, Result] = {}
    for (_, subject, method, _), scores in zip(jobs, each(pool, "Runs", evaluate, jobs), strict=True):
        results.setdefault(f"{subject} {method}", Result(subject, method, {})).scores.update(scores)
    return list(results.values())


def _drawable(subject: str, parts: tuple[str, ...]) -> list[str]:
    """Photographs have no famous pictures and no hard prompts, so their usual ones show following."""
    if issubclass(SUBJECTS[subject], Painted):
        return list(parts)
    return list(dict.fromkeys("usual" if part == "hard" else part for part in parts if part != "famous"))
