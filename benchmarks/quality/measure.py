"""Which runs the benchmark makes."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import Any

from ..report import each
from .lab import GROUPS, HELD_OUT_SEEDS, Options, Plan, evaluate, tuned
from .methods import DEFAULTS, ENDLESS, PURE, TABLE, Run

# Section, then a row for each run: its fields and its scores.
Results = dict[str, list[dict[str, Any]]]
RIVALS = ("CFG", "LIG", PURE)


def measure(pool: ProcessPoolExecutor, plan: Plan, sweeps: bool) -> Results:
    steps = plan.steps
    runs = [Run(method, {}, steps, ancestral) for ancestral, method in product((False, True), TABLE)]
    runs += [Run(ENDLESS, {}, steps), Run(DEFAULTS, {}, steps)]
    # About a third of CFG's passes.
    runs += [Run("CFG", {}, round(steps / 3)), Run("LIG", {}, steps // 2), Run(PURE, {}, steps // 2)]
    runs += [Run(ENDLESS, {}, steps // 2)]
    runs = each(pool, "Tuning", tuned, [(plan, run) for run in runs])
    best = {run.method: run for run in runs if run.steps == steps and not run.ancestral}

    def scored(title: str, jobs: list[tuple[Any, Options]]) -> list[dict[str, Any]]:
        scores = each(pool, title, evaluate, [(plan, *job) for job in jobs])
        return [
            (run or Run("real pictures", {}, 0))._asdict() | {"group": options.group} | score._asdict()
            for (run, options), score in zip(jobs, scores, strict=True)
        ]

    held_out = Options(HELD_OUT_SEEDS, plan.images_per_seed, neighbours=True)
    also_plain = [None, *(best[method] for method in ("unguided", *RIVALS))]
    results = {
        "table": scored("Held-out seeds", [(run, held_out._replace(plain=run in also_plain)) for run in [None, *runs]])
    }
    one_seed, small = Options(HELD_OUT_SEEDS[:1], plan.images_per_seed), Options(HELD_OUT_SEEDS[:1], plan.sweep_images)
    most = None if sweeps else 2

    fewer = product(RIVALS, (0.3, 0.5, 0.7, 1)[:most])
    results["passes"] = scored(
        "Steps", [(best[method]._replace(steps=round(steps * share)), one_seed) for method, share in fewer]
    )
    stronger = [
        best[method].changed(cfg=round(1 + share * (best[method].values["cfg"] - 1), 2))
        for method, share in product(RIVALS, (0.1, 0.5, 1, 2.5)[:most])
    ]
    results["trade-off"] = scored(
        "Precision and recall", [(run, one_seed._replace(neighbours=True)) for run in stronger]
    )
    timings = [
        best["published FBG, pure"].changed(t0=t0, t1=t1)
        for t0, t1 in product((0.5, 0.6, 0.7, 0.8)[:most], (0.35, 0.5, 0.65)[:most])
    ] + [
        best[PURE].changed(ramp_percent=ramp, end_percent=end)
        for ramp, end in product((0.15, 0.25, 0.35, 0.45)[:most], (0.5, 0.7, 1.0)[:most])
    ]
    results["timing"] = scored("Timing settings", [(run, small) for run in timings])
    fixed = [best["CFG"], best["CFG"].changed(cfg=4), best["LIG"], best[PURE], best[DEFAULTS]]
    results["difficulty"] = scored(
        "Prompt difficulty", [(run, small._replace(group=group)) for run, group in product(fixed, GROUPS)]
    )
    return results
