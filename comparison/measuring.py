"""One run of one side: its files, its seconds and its trace."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePosixPath
from statistics import fmean
from typing import Any

from . import Refusal, RunFailed, Stopped
from .host import Event, Host
from .results import Pair, Results, Run
from .sides import AT_CFG_1, Sides

MOST_FILES = 16
_BOUNDARIES = ("executing", "execution_success")
Trace = dict[str, Any]
Outputs = dict[str, Any]
OnStep = Callable[[int, int], Any]


def execute(host: Host, sides: Sides, pair: Pair, side: str, on_step: OnStep) -> tuple[Outputs, dict[str, float]]:
    """What each node showed, and its seconds. Time spent waiting in the queue belongs to no node."""
    starts: list[tuple[float, str]] = []
    outputs: Outputs = {}

    def follow(event: Event) -> None:
        kind, data = event["type"], event["data"]
        if kind in _BOUNDARIES:
            starts.append((event.get("time") or time.perf_counter(), data.get("display_node", "")))
        elif kind == "progress":
            on_step(data["value"], data["max"])
        elif kind == "executed":
            outputs[data["node"]] = data["output"]
        elif kind == "execution_error":
            raise RunFailed(f"{data['node_type']}: {data['exception_message']}")
        elif kind == "execution_interrupted":
            raise Stopped

    host.execute(sides.graph(side, pair.prompt.for_seed(pair.seed), pair.seed), follow)
    seconds: dict[str, float] = defaultdict(float)
    for (start, id), (end, _) in pairwise(starts):
        seconds[id] += end - start
    return outputs, seconds


def measure(host: Host, sides: Sides, results: Results, pair: Pair, side: str, on_step: OnStep) -> Run:
    outputs, seconds = execute(host, sides, pair, side, on_step)
    traces = _traces(sides, outputs)
    ceilings = [ceiling for trace in traces for ceiling in trace["ceiling"] if ceiling is not None]
    if ceilings and max(ceilings) <= 1 and len(sides.watchers) == len(sides.samplers):
        raise Refusal(f"This workflow turned out to run at cfg {max(ceilings):g}. {AT_CFG_1}")
    notes = [note for trace in traces for note in trace["notes"]]
    files = _files(sides, outputs)
    if not files:
        raise Refusal(
            "This workflow saved no picture, video or sound. Add a node such as Save Image after its sampler."
        )
    if len(files) > MOST_FILES:
        notes.append(f"Only the first {MOST_FILES} of a run's {len(files)} files are shown.")
    names = [f"media/{results.key(pair, side)}-{at}{_suffix(file)}" for at, file in enumerate(files[:MOST_FILES])]
    for file, name in zip(files, names, strict=False):
        host.fetch(file, results.folder / name)
    steps = [step for trace in traces for step in zip(*(image["scale"] for image in trace["samples"]), strict=True)]
    sampled = any(id in seconds for id in sides.samplers)
    return Run(
        names,
        sum(seconds.get(id, 0) for id in sides.samplers) if sampled else None,
        sum(seconds.get(id, 0) for id in sides.unshared) if sampled else None,
        sum(trace["model_passes"] for trace in traces) if traces and all(each["sigmas"] for each in traces) else None,
        [fmean(step) for step in steps if None not in step],
        list(dict.fromkeys(notes)),
    )


def _traces(sides: Sides, outputs: Outputs) -> list[Trace]:
    """In the order of sampling. A split run's second trace holds the first, which must not count twice."""
    shown = [
        (id, json.loads(text))
        for id in sorted(sides.watchers, key=lambda id: len(sides.earlier[id]))
        for text in outputs.get(sides.watchers[id], {}).get("text", [])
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


def _files(sides: Sides, outputs: Outputs) -> list[dict[str, Any]]:
    """Packs list files under any key: images, gifs, audio. Previews count only where nothing was saved."""
    files = [
        item
        for id in sides.outputs
        for items in (outputs.get(id) or {}).values()
        if isinstance(items, list)
        for item in items
        if isinstance(item, dict) and "filename" in item
    ]
    return [file for file in files if file.get("type") == "output"] or files


def _suffix(file: dict[str, Any]) -> str:
    suffix = PurePosixPath(file["filename"]).suffix.lower()
    return suffix if re.fullmatch(r"\.[a-z0-9]{1,12}", suffix) else ""
