"""One run of one side: its files, its seconds and its trace."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import Any

from ..server import Client, Event, Result, WorkflowError
from . import Refusal
from .results import Pair, Results, Run
from .sides import AT_CFG_1, Sides

MOST_FILES = 16
_BOUNDARIES = ("executing", "execution_success")
Trace = dict[str, Any]
OnStep = Callable[[int, int], Any]


def execute(client: Client, sides: Sides, pair: Pair, side: str, on_step: OnStep) -> tuple[Result, dict[str, float]]:
    """The result, and each node's seconds. Time spent waiting in the queue belongs to no node."""
    starts: list[tuple[float, str]] = []

    def follow(event: Event) -> None:
        if event["type"] in _BOUNDARIES:
            starts.append((time.perf_counter(), event["data"].get("display_node", "")))
        elif event["type"] == "progress":
            on_step(event["data"]["value"], event["data"]["max"])

    result = client.execute(sides.graph(side, pair.prompt.text, pair.seed), follow)
    if result.data("execution_interrupted"):
        raise WorkflowError("It was cancelled on the server.")
    seconds: dict[str, float] = defaultdict(float)
    for (start, id), (end, _) in pairwise(starts):
        seconds[id] += end - start
    return result, seconds


def measure(client: Client, sides: Sides, results: Results, pair: Pair, side: str, on_step: OnStep) -> Run:
    result, seconds = execute(client, sides, pair, side, on_step)
    traces = _traces(sides, result)
    ceilings = [ceiling for trace in traces for ceiling in trace["ceiling"] if ceiling is not None]
    if ceilings and max(ceilings) <= 1 and len(sides.watchers) == len(sides.samplers):
        raise Refusal(f"This workflow turned out to run at cfg {max(ceilings):g}. {AT_CFG_1}")
    notes = [note for trace in traces for note in trace["notes"]]
    files = _files(sides, result)
    if not files:
        raise Refusal(
            "This workflow saved no picture, video or sound. Add a node such as Save Image after its sampler."
        )
    if len(files) > MOST_FILES:
        notes.append(f"Only the first {MOST_FILES} of a run's {len(files)} files are shown.")
    stem = f"media/{results.key(pair, side)}"
    steps = [step for trace in traces for step in zip(*(image["scale"] for image in trace["samples"]), strict=True)]
    sampled = any(id in seconds for id in sides.samplers)
    return Run(
        [_fetch(client, file, results.folder, f"{stem}-{index}") for index, file in enumerate(files[:MOST_FILES])],
        sum(seconds.get(id, 0) for id in sides.samplers) if sampled else None,
        sum(seconds.get(id, 0) for id in sides.unshared) if sampled else None,
        sum(trace["model_passes"] for trace in traces) if traces and all(each["sigmas"] for each in traces) else None,
        [fmean(step) for step in steps if None not in step],
        list(dict.fromkeys(notes)),
    )


def _traces(sides: Sides, result: Result) -> list[Trace]:
    """In the order of sampling. A split run's second trace holds the first, which must not count twice."""
    shown = [
        (id, json.loads(text))
        for id in sorted(sides.watchers, key=lambda id: len(sides.earlier[id]))
        for text in result.outputs.get(sides.watchers[id], {}).get("text", [])
    ]

    def is_continued(id: str, trace: Trace) -> bool:
        count = len(trace["samplers"])
        return any(
            id in sides.earlier[other]
            and len(later["samplers"]) > count
            and later["sigmas"][: later["samplers"][count]["first_step"]] == trace["sigmas"]
            for other, later in shown
        )

    return [trace for id, trace in shown if not is_continued(id, trace)]


def _files(sides: Sides, result: Result) -> list[dict[str, Any]]:
    """Packs list files under any key: images, gifs, audio. Previews count only where nothing was saved."""
    files = [
        item
        for id in sides.outputs
        for items in (result.outputs.get(id) or {}).values()
        if isinstance(items, list)
        for item in items
        if isinstance(item, dict) and "filename" in item
    ]
    return [file for file in files if file.get("type") == "output"] or files


def _fetch(client: Client, file: dict[str, Any], folder: Path, stem: str) -> str:
    suffix = PurePosixPath(file["filename"]).suffix.lower()
    name = stem + (suffix if re.fullmatch(r"\.[a-z0-9]{1,12}", suffix) else "")
    address = {key: file.get(key) for key in ("filename", "subfolder", "type")}
    with client.get("/view", params=address, stream=True) as answer:
        if not answer.ok:
            raise WorkflowError(f"The server would not hand over {file['filename']} (HTTP {answer.status_code}).")
        with (folder / name).open("wb") as target:
            target.writelines(answer.iter_content(1 << 20))
    return name
