"""The runs beside EasyCache, and their table."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

from ..report import table
from .lab import Plan
from .measure import CFGS, Result, scored
from .methods import CFG, EVERY_NEGATIVE, OURS, Method
from .reading import Runs, error
from .subjects import SUBJECTS

_CACHE = {"reuse_threshold": 0.2}  # its default


def _methods(cfg: float) -> list[Method]:
    every = Method(EVERY_NEGATIVE, cfg, _CACHE | {"save_passes": False})
    return [Method(CFG, cfg, _CACHE), every, Method(OURS, cfg, _CACHE)]


def measure_cached(pool: ProcessPoolExecutor, plan: Plan) -> list[Result]:
    methods = [method for cfg in CFGS for method in _methods(cfg)]
    return scored(pool, plan, [(subject, method, ("usual", "hard")) for subject, method in product(SUBJECTS, methods)])


def cached_table(subjects: list[Runs]) -> str:
    def row(runs: Runs, cfg: float) -> list[str]:
        passes, distances, follows = (
            [runs.figure(method, name) for method in _methods(cfg)] for name in ("passes", "distance", "follows")
        )
        cells = [f"{p:.1f}, {d[0]:.0f}, {f[0]:.0%}" for p, d, f in zip(passes, distances, follows, strict=True)]
        changes = (distances[2] - distances[1], 100 * (follows[2] - follows[1]))
        return [f"{runs.subject.title()}, cfg {cfg:g}", *cells, *(f"{c[0]:+.1f} ± {error(c):.1f}" for c in changes)]

    header = ["", "EasyCache alone", "`save_passes` off", OURS, "Change in distance", "In following, points"]
    return table(header, (row(*each) for each in product(subjects, CFGS)))
