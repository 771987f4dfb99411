"""Draws a method's pictures through KSampler and scores them. The functions here run in worker processes."""

import hashlib
import json
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from devtools.environment import ROOT

from . import judges
from .methods import Method
from .subjects import SUBJECTS, Painted, Photos, Subject

SEED = 3  # no constant was chosen on it
_BATCH = 50
# For each figure: its value, then its value without each block of the pictures in turn.
Scores = dict[str, Any]


class Plan(NamedTuple):
    data: Path
    saved: Path  # finished runs, for resuming
    reference: int = 4_000
    pictures: int = 800
    memorised: int = 32
    blocks: int = 8
    features: int = 384  # all of DINOv2's
    most_steps: int = 50


class Drawn(NamedTuple):
    pictures: Tensor
    passes: float
    curves: dict[str, list[float]]  # each step's mean push and lead, for our own methods


def evaluate(plan: Plan, name: str, method: Method, part: str) -> Scores:
    """Scores one of `PARTS`. A run that has been scored with this code is read back."""
    key = json.dumps([plan[2:], name, method, part, _code(method.is_ours)])
    path = plan.saved / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"
    if not path.exists():
        with torch.inference_mode():
            scores = PARTS[part](plan, _subject(name, plan.data), method, Generator().manual_seed(SEED))
        unfinished = path.with_suffix(".part")
        unfinished.write_text(json.dumps(scores), "utf-8")
        unfinished.replace(path)
    return json.loads(path.read_text("utf-8"))


def _usual(plan: Plan, subject: Subject, method: Method, generator: Generator) -> Scores:
    labels = subject.prompts(plan.pictures, generator, False)
    drawn = draw(plan, subject, method, labels, 2 * SEED)
    features, reference = judges.features(drawn.pictures, SEED), _reference(subject, plan.reference)
    scores: Scores = {"passes": drawn.passes, "curves": drawn.curves}
    if isinstance(subject, Photos):
        scores["follows"] = _with_errors(plan, torch.mean, subject.probe(features, labels).float())
    else:
        scores["follows usual"] = _with_errors(plan, torch.mean, subject.shows(drawn.pictures, labels).float())
        precision, recall = judges.precision_and_recall(reference[: plan.pictures], features)
        scores |= {"precision": [precision], "recall": [recall]}
    real, features = reference[:, : plan.features], features[:, : plan.features]
    return scores | {"distance": _with_errors(plan, lambda kept: judges.frechet_distance(real, kept), features)}


def _hard(plan: Plan, subject: Subject, method: Method, generator: Generator) -> Scores:
    labels = subject.prompts(plan.pictures, generator, True)
    drawn = draw(plan, subject, method, labels, 2 * SEED + 1)
    follows = _with_errors(plan, torch.mean, subject.shows(drawn.pictures, labels).float())
    return {"passes": drawn.passes, "follows": follows}


def _opposed(plan: Plan, subject: Subject, method: Method, generator: Generator) -> Scores:
    positives, negatives = subject.opposed(plan.pictures, generator)
    drawn = draw(plan, subject, method, positives, 2 * SEED + 2, negatives)
    return {"leaks": _with_errors(plan, torch.mean, subject.shows(drawn.pictures, negatives).float())}


def _famous(plan: Plan, subject: Painted, method: Method, generator: Generator) -> Scores:
    # Repeated in a row, so that each block holds all of the famous pictures.
    true, labels = (each.repeat_interleave(plan.memorised // len(each), 0) for each in subject.famous())
    errors = (draw(plan, subject, method, labels, 0).pictures - true).square().flatten(1).mean(1)
    return {"memorised error": _with_errors(plan, lambda kept: 127.5 * kept.mean().sqrt(), errors)}


PARTS: dict[str, Callable[..., Scores]] = {"usual": _usual, "hard": _hard, "opposed": _opposed, "famous": _famous}


def draw(
    plan: Plan, subject: Subject, method: Method, labels: Tensor, seed: int, negatives: Tensor | None = None
) -> Drawn:
    from devtools.in_process import node, pack_module

    logging.disable(logging.WARNING)
    stock, pictures, traces, passes = _model(subject), [], [], []
    negatives = torch.full_like(labels, -1) if negatives is None else negatives
    with stock.model.diffusion_model.network.register_forward_hook(lambda _, __, output: passes.append(len(output))):
        for index, batches in enumerate(zip(labels.split(_BATCH), negatives.split(_BATCH), strict=True)):
            (model, rival), (positive, negative) = method.patched(stock), ([[subject.context(b), {}]] for b in batches)
            latent = node(
                "KSampler", model=model, positive=positive, negative=negative, seed=10_000 * seed + index,
                latent_image={"samples": torch.zeros(len(batches[0]), *subject.shape)}, cfg=method.cfg,
                steps=min(method.steps_taken, plan.most_steps), sampler_name=method.sampler, scheduler="simple",
            )  # fmt: skip
            pictures.append(subject.decode(latent["samples"]))
            passes.append(-rival.unneeded if rival else 0)
            traces += [pack_module("nodes.tracer").trace_of("latent", latent)] if method.is_ours else []
    curves = {}
    if traces:
        scales, leads = (np.hstack([getattr(each, name) for each in traces]).mean(1) for name in ("scales", "leads"))
        curves = {"pushes": (scales - 1 - leads).round(3).tolist(), "leads": leads.round(3).tolist()}
    return Drawn(torch.cat(pictures), sum(passes) / len(labels), curves)


def _with_errors(plan: Plan, statistic: Callable[[Tensor], Any], values: Tensor) -> list[float]:
    block = torch.arange(len(values)) % plan.blocks
    return [float(statistic(values[block != left])) for left in range(-1, plan.blocks)]


@cache
def _code(with_law: bool) -> str:
    """Changes with whatever decides a run's pictures or scores. The other nodes' pictures never change."""
    patterns = [f"benchmarks/quality/{name}.*" for name in ("classifier", "judges", "lab", "rivals", "subjects")]
    patterns += ["benchmarks/*/*.safetensors", "benchmarks/*/network.py", "benchmarks/scenes/data.py"]
    patterns += ["fbg/playground/fashion/*.*", "nodes/models/small_model.py"]
    core = [f"fbg/{name}.py" for name in ("laws/*", "measure", "noise", "plan", "reuse", "run", "steps")]
    host = [f"nodes/host/{name}.py" for name in ("caches", "calls", "seam", "situation")]
    patterns += [*core, *host, "benchmarks/quality/controls.py"] * with_law
    paths = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _subject(name: str, data: Path) -> Subject:
    return SUBJECTS[name](data)


@cache
def _model(subject: Subject) -> Any:
    return subject.model()


@cache
def _reference(subject: Subject, count: int) -> Tensor:
    return subject.reference(count)
