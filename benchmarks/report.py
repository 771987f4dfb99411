"""What every benchmark shares: two single-threaded workers, progress, and Markdown."""

import multiprocessing
import os
import platform
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import torch
from tqdm import tqdm

from devtools.environment import ROOT

Result = TypeVar("Result")


def workers() -> ProcessPoolExecutor:
    """Small networks run faster as one process for each core than as one process on all of them."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(min(os.cpu_count() or 1, 8), context, torch.set_num_threads, (1,))


def each(pool: ProcessPoolExecutor, title: str, work: Callable[..., Result], jobs: Sequence[Any]) -> list[Result]:
    """`work(*job)` for each job, in order."""
    return list(tqdm(pool.map(work, *zip(*jobs, strict=True)), title, total=len(jobs)))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines) + "\n"


def settings_text(values: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in values.items())


def write_sections(texts: dict[str, str]) -> None:
    """Into the README and the docs, each between `<!-- name -->` and `<!-- end -->`."""

    def filled(place: re.Match[str]) -> str:
        return f"<!-- {place[1]} -->\n\n{texts[place[1]]}<!-- end -->" if place[1] in texts else place[0]

    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        page = re.sub(r"<!-- ([\w-]+) -->.*?<!-- end -->", filled, path.read_text("utf-8"), flags=re.DOTALL)
        path.write_text(page, "utf-8", newline="\n")


def machine() -> str:
    return f"{os.cpu_count()} {platform.machine()} cores, torch {torch.__version__}"
