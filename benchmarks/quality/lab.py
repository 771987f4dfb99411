"""Draws a method's pictures through KSampler and scores them. The functions here run in worker processes."""

import hashlib
import json
import logging
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from devtools.environment import ROOT

from ..tuning import converge
from . import judges
from .methods import EVERY_NEGATIVE, GRIDS, OURS, Method
from .subjects import SUBJECTS, Subject

TUNING_SEED, REFERENCE_SEED, HELD_OUT_SEED = 1, 2, 3
_BATCH = 100
# For each figure: its value, then its value without each block of the pictures in turn.
Scores = dict[str, Any]


class Plan(NamedTuple):
    data: Path
    saved: Path  # finished runs, for resuming
    reference: int = 4_000
    pictures: int = 800
    hard: int = 400
    memorised: int = 32
    tuning: int = 600
    blocks: int = 8
    steps: int = 20
    features: int = 384  # all of DINOv2's


class Drawn(NamedTuple):
    pictures: Tensor
    passes: float
    curve: list[float]


def evaluate(
    plan: Plan, name: str, method: Method | None, everything: bool = True, seed: int = HELD_OUT_SEED
) -> Scores:
    """A method of None scores real pictures. A run that has been scored with this code is read back."""
    key = json.dumps(
        [plan[2:], name, method, everything, seed, _code(bool(method and method.name in (OURS, EVERY_NEGATIVE)))]
    )
    path = plan.saved / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"
    if not path.exists():
        unfinished = path.with_suffix(".part")
        unfinished.write_text(json.dumps(_scored(plan, name, method, everything, seed)), "utf-8")
        unfinished.replace(path)
    return json.loads(path.read_text("utf-8"))


def tuned(plan: Plan, name: str, method: Method) -> tuple[Method, Scores]:
    """The settings with the lowest distance on the tuning seed, and their scores on the held-out one."""

    def distance(values: dict[str, float]) -> float:
        if values.get("start", 0) >= values.get("end", 1):
            return math.inf
        trial = method._replace(values=values)
        return evaluate(plan._replace(pictures=plan.tuning, blocks=0), name, trial, False, TUNING_SEED)["distance"][0]

    method = method._replace(values=converge(GRIDS[method.name], distance))
    return method, evaluate(plan, name, method)


@torch.inference_mode()
def _scored(plan: Plan, name: str, method: Method | None, everything: bool, seed: int) -> Scores:
    subject, generator = _subject(name, plan.data), torch.Generator().manual_seed(seed)

    def draw(count: int, hard: bool) -> tuple[Drawn, Tensor]:
        if method is None:
            pictures, labels = subject.real(count, generator, hard, "t10k")
            return Drawn(pictures, math.nan, []), labels
        labels = subject.prompts(count, generator, hard)
        return _draw(subject, method, labels, plan.steps, 2 * seed + hard), labels

    def with_errors(statistic: Callable[..., Any], *columns: Tensor) -> list[Any]:
        block = torch.arange(len(columns[0])) % max(plan.blocks, 1)
        return [
            torch.as_tensor(statistic(*(each[block != left] for each in columns))).tolist()
            for left in range(-1, plan.blocks)
        ]

    usual, labels = draw(plan.pictures, False)
    reference, features = _reference(name, plan.data, plan.reference), judges.features(usual.pictures, seed)
    reference, features = reference[:, : plan.features], features[:, : plan.features]
    scores: Scores = {"passes": usual.passes, "curves": {"usual": usual.curve}}
    scores["distance"] = with_errors(lambda kept: judges.frechet_distance(reference, kept), features)
    if not plan.blocks:
        return scores
    both = with_errors(lambda kept: judges.precision_and_recall(reference[: plan.pictures], kept), features)
    scores["precision"], scores["recall"] = zip(*both, strict=True)
    followed, common = subject.judge.follows(usual.pictures, labels), subject.is_common(labels)
    scores["common"] = with_errors(lambda followed, common: followed[common].float().mean(), followed, common)
    if everything:
        hard, labels = draw(plan.hard, True)
        scores["hard"] = with_errors(torch.mean, subject.judge.follows(hard.pictures, labels).float())
        # Repeated in a row, so that each block holds all of the famous pictures.
        true, labels = (each.repeat_interleave(plan.memorised // len(each), 0) for each in subject.famous())
        famous = _draw(subject, method, labels, plan.steps, 0) if method else Drawn(true, math.nan, [])
        errors = (famous.pictures - true).square().flatten(1).mean(1)
        scores["memorised"] = with_errors(lambda kept: 127.5 * kept.mean().sqrt(), errors)
        scores["curves"] |= {"hard": hard.curve, "memorised": famous.curve}
    return scores


def _draw(subject: Subject, method: Method, labels: Tensor, steps: int, seed: int) -> Drawn:
    from devtools.in_process import node, pack_module

    logging.disable(logging.WARNING)
    stock, pictures, scales, passes = _model(subject), [], [], []
    negative = [[subject.context(torch.full_like(labels[:1], -1)), {}]]
    with stock.model.diffusion_model.register_forward_hook(lambda _, __, output: passes.append(len(output))):
        for index, batch in enumerate(labels.split(_BATCH)):
            model, rival = method.patched(stock)
            latent = node(
                "KSampler", model=model, positive=[[subject.context(batch), {}]], negative=negative,
                latent_image={"samples": torch.zeros(len(batch), *subject.shape)}, seed=10_000 * seed + index,
                steps=method.steps(steps), cfg=method.values["cfg"], sampler_name=method.sampler, scheduler="simple",
            )  # fmt: skip
            pictures.append(subject.decode(latent["samples"]))
            passes.append(-rival.unneeded if rival else 0)
            if method.name == OURS:
                scales.append(torch.tensor(pack_module("nodes.tracer").trace_of("latent", latent).scales))
    curve = torch.cat(scales, dim=1).mean(1).round(decimals=3).tolist() if scales else []
    return Drawn(torch.cat(pictures), sum(passes) / len(labels), curve)


@cache
def _code(with_law: bool) -> str:
    """Changes with whatever decides a run's pictures or scores. The released nodes' pictures never change."""
    patterns = [f"benchmarks/quality/{name}.*" for name in ("classifier", "judges", "lab", "rivals", "subjects")]
    patterns += ["benchmarks/scenes/*.*", "fbg/playground/fashion/*.*"]
    patterns += ["fbg/*.py", "fbg/laws/*.py", "nodes/host/*.py", "nodes/feedback.py"] * with_law
    paths = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _subject(name: str, data: Path) -> Subject:
    return SUBJECTS[name](data)


@cache
def _model(subject: Subject) -> Any:
    return subject.model()


@cache
def _reference(name: str, data: Path, count: int) -> Tensor:
    pictures, _ = _subject(name, data).real(count, torch.Generator().manual_seed(REFERENCE_SEED), False, "train")
    return judges.features(pictures, REFERENCE_SEED)
