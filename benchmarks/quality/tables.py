"""The benchmark's tables. Every ± is the jackknife error of a comparison on the same noise."""

import csv
from itertools import product
from pathlib import Path

from fbg.measure import Floats

from ..report import settings_text, table
from .measure import CFGS, OPPOSED_CFGS, OTHER_SETTINGS, SAMPLERS, STRENGTHS
from .methods import CFG, EVERY_NEGATIVE, NO_LEAD, OURS, REPLAY, RIVALS, Method
from .reading import Runs, error

_FIGURES = ("distance", "follows", "follows usual", "leaks", "memorised error", "precision", "recall")


def main_table(subjects: list[Runs], samplers: tuple[str, ...]) -> str:
    def row(runs: Runs, sampler: str, cfg: float) -> list[str]:
        ours, plain = Method(OURS, cfg, {}, sampler), Method(CFG, cfg, {}, sampler)
        distance, equal = runs.figure(ours, "distance"), runs.distance_of(CFG, ours)
        best = runs.best_of_cfg(sampler)
        return [
            f"{runs.subject.title()}, `{sampler}`, cfg {cfg:g}",
            " / ".join(f"{100 * runs.figure(each, 'follows')[0]:.0f}" for each in (ours, plain)),
            _percent(runs.kept(ours)),
            f"{distance[0]:.1f}",
            f"{runs.figure(plain, 'distance')[0]:.1f}",
            *(f"{other[0]:.1f} ± {error(other - distance):.1f}" for other in (equal, best)),
        ]

    header = [
        "",
        "Follows, %: ours / CFG",
        "Gain kept, %",
        "Our distance",
        "CFG's: same cfg",
        "Equal following",
        "Best",
    ]
    return table(header, (row(*each) for each in product(subjects, samplers, CFGS)))


def sections(subjects: list[Runs]) -> dict[str, str]:
    """By the name of their place in the docs."""
    return {
        "headline": _headline(subjects),
        "main": main_table(subjects, SAMPLERS),
        "elsewhere": _elsewhere(subjects),
        "controls": _controls(subjects),
        "wins": _wins(subjects),
    }


def save_csv(subjects: list[Runs], path: Path) -> None:
    """Every run, with each figure's own standard error."""
    columns = ["model", "method", "cfg", "settings", "sampler", "steps", "passes"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*columns, *(name + ending for name in _FIGURES for ending in ("", " error"))])
        for subject, method, scores in (result for runs in subjects for result in runs.results):
            settings = "" if method.name == REPLAY else settings_text(method.knobs)
            cells = [subject, method.name, method.cfg, settings, method.sampler, method.steps_taken]
            cells.append(f"{scores['passes']:.4g}")
            for figure in (scores.get(name, []) for name in _FIGURES):
                cells += [f"{figure[0]:.4g}" if figure else "", f"{error(figure):.2g}" if figure[1:] else ""]
            writer.writerow(cells)


def _percent(figure: Floats) -> str:
    return f"{100 * figure[0]:.0f} ± {100 * error(figure):.0f}"


def _pair(runs: Runs, method: Method) -> str:
    return f"{runs.figure(method, 'distance')[0]:.0f}, {runs.figure(method, 'follows')[0]:.0%}"


def _by_subject_and_cfg(subjects: list[Runs]) -> list[str]:
    return [f"{runs.subject.title()}, cfg {cfg:g}" for runs, cfg in product(subjects, CFGS)]


def _at(runs: Runs, name: str, cfg: float) -> Method:
    return next(method for method in runs.curve(name) if method.cfg == cfg)


def _line(subjects: list[Runs], label: str, name: str) -> list[str]:
    methods = [(runs, _at(runs, name, cfg)) for runs, cfg in product(subjects, CFGS)]
    passes = sorted(round(float(runs.figure(method, "passes"))) for runs, method in methods)
    return [label, " to ".join(map(str, dict.fromkeys([passes[0], passes[-1]]))), *(_pair(*each) for each in methods)]


def _headline(subjects: list[Runs]) -> str:
    """Ours and CFG, and on each model the rival that comes nearest to our distance at our following."""
    nearest = [
        min(_reaching(runs, ours) or [CFG], key=lambda name: runs.distance_of(name, ours)[0])
        for runs in subjects
        for ours in [Method(OURS, CFGS[0])]
    ]
    lines = [_line(subjects, name, name) for name in dict.fromkeys([OURS, CFG, *nearest])]
    return table(["", "Model passes", *_by_subject_and_cfg(subjects)], lines)


def _reaching(runs: Runs, ours: Method) -> list[str]:
    """The rivals that follow as often as this run at some cfg, within the error."""
    own = runs.figure(ours, "follows")
    leads = {name: [runs.figure(each, "follows") - own for each in runs.curve(name)] for name in RIVALS}
    return [name for name, by_cfg in leads.items() if any(lead[0] >= -error(lead) for lead in by_cfg)]


def _elsewhere(subjects: list[Runs]) -> str:
    """Sentences on following under other settings, and on negative prompts."""
    settings = {"at cfg 2": [Method(OURS, 2.0, {}, sampler) for sampler in SAMPLERS]}
    for sampler, steps in OTHER_SETTINGS:
        words = f"with `{sampler}`" if steps == 20 else f"at {steps} steps"
        settings[words] = [Method(OURS, cfg, {}, sampler, steps) for cfg in CFGS]
    lines = []
    for words, methods in settings.items():
        kept, runs = min(((runs.kept(m), runs) for runs in subjects for m in methods), key=lambda each: each[0][0])
        lines.append(f"- The least gain kept {words} is {_percent(kept)}%, on {runs.subject}.")
    for runs in subjects:
        own, plain = (
            " and ".join(f"{100 * runs.figure(Method(name, cfg), 'leaks')[0]:.1f}%" for cfg in OPPOSED_CFGS)
            for name in (OURS, CFG)
        )
        lines.append(
            f"- On {runs.subject}, what a negative prompt names still shows in {own} of pictures at cfg 2 and 4. "
            f"Under CFG that is {plain}, and with no guidance {runs.figure(Method(CFG, 1.0), 'leaks')[0]:.1%}."
        )
    return "\n".join(lines) + "\n\n"


def _controls(subjects: list[Runs]) -> str:
    lines = [_line(subjects, name, name) for name in (OURS, NO_LEAD, REPLAY, EVERY_NEGATIVE)]
    for strength in STRENGTHS:
        method = Method(OURS, CFGS[-1], {"strength": strength})
        cells = [_pair(runs, method) if cfg == method.cfg else "" for runs, cfg in product(subjects, CFGS)]
        lines.append([f"`strength` {strength:g}", f"{subjects[0].figure(method, 'passes'):.0f}", *cells])
    return table(["", "Passes", *_by_subject_and_cfg(subjects)], lines)


def _wins(subjects: list[Runs]) -> str:
    """Each rival that is ahead at the same cfg by more than twice the error, or at any cfg on both counts."""
    lines = []
    for runs, cfg in product(subjects, CFGS):
        ours = Method(OURS, cfg)

        def ahead(method: Method, figure: str, sign: int, by: float, runs: Runs = runs, ours: Method = ours) -> bool:
            lead = sign * (runs.figure(method, figure) - runs.figure(ours, figure))
            return bool(lead[0] > by * error(lead))

        rivals = [method for name in (CFG, *RIVALS) for method in runs.curve(name)]
        same = [method for method in rivals if method.cfg == cfg]
        cells = (
            [method.name for method in same if ahead(method, "follows", 1, 2)],
            [method.name for method in same if ahead(method, "distance", -1, 2)],
            [f"{m.name} at {m.cfg:g}" for m in rivals if ahead(m, "follows", 1, 0) and ahead(m, "distance", -1, 0)],
        )
        lines.append([f"{runs.subject.title()}, cfg {cfg:g}", *("; ".join(names) or "none" for names in cells)])
    return table(["", "Follows more often", "Has a lower distance", "Both, at any cfg and by any margin"], lines)
