"""Which runs the benchmark makes."""

from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from itertools import product
from typing import Any, NamedTuple

from tqdm import tqdm

from .lab import Plan, Scores, evaluate, tuned
from .methods import EVERY_NEGATIVE, OURS, PAPER_TABLE, REPLAY, RIVALS, UNGUIDED, Method
from .subjects import SUBJECTS

CFGS = (4.0, 8.0)
QUICK = {"reference": 500, "pictures": 100, "hard": 48, "memorised": 16, "blocks": 4}
SMOKE = {
    "reference": 16,
    "pictures": 16,
    "hard": 2,
    "memorised": 4,
    "tuning": 2,
    "blocks": 2,
    "steps": 2,
    "features": 8,
}
REAL = Method("real pictures", {})


class Result(NamedTuple):
    table: str
    subject: str
    method: Method
    scores: Scores


def measure(pool: ProcessPoolExecutor, plan: Plan, cfgs: tuple[float, ...], only_main: bool) -> list[Result]:
    jobs: list[tuple[str, str, Method | None, Future[Any]]] = []

    def run(table: str, subject: str, method: Method, everything: bool = True) -> Future[Scores]:
        job = pool.submit(evaluate, plan, subject, None if method is REAL else method, everything)
        jobs.append((table, subject, method, job))
        return job

    def tune(table: str, subject: str, name: str, sampler: str = "euler") -> None:
        jobs.append((table, subject, None, pool.submit(tuned, plan, subject, Method(name, {}, sampler))))

    ours = {(s, cfg): run("main", s, Method(OURS, {"cfg": cfg})) for s, cfg in product(SUBJECTS, cfgs)}
    if not only_main:
        for name, subject in product(("LIG", "CFG"), SUBJECTS):  # the longest jobs first
            tune("ceilings", subject, name)
        tune("samplers", "demo", "CFG", "dpmpp_2m")
    for subject, cfg, name in product(SUBJECTS, cfgs, RIVALS):
        run("main", subject, Method(name, {"cfg": cfg}))
    if not only_main:
        for (subject, cfg), job in ours.items():
            run("controls", subject, Method(EVERY_NEGATIVE, {"cfg": cfg}))
            run("controls", subject, Method(REPLAY, {"cfg": cfg, "scales": job.result()["curves"]["usual"]}))
        for subject, method in product(SUBJECTS, (Method(UNGUIDED, {"cfg": 1.0}), REAL)):
            run("controls", subject, method)
        for sampler, cfg in (("euler", 9.0), ("dpmpp_2m", 4.0), ("dpmpp_2m", 9.0)):
            run("samplers", "demo", Method(OURS, {"cfg": cfg}, sampler))
        for sampler, rows in PAPER_TABLE.items():
            for name, values in rows.items():
                run("paper", "demo", Method(name, values, sampler), everything=False)
    for done in tqdm(as_completed(job for *_, job in jobs), "Runs", total=len(jobs)):
        done.result()
    return [
        Result(table, subject, *((method, job.result()) if method else job.result()))
        for table, subject, method, job in jobs
    ]
