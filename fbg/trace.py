"""The record of a run, and its JSON and CSV."""

import csv
import io
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .measure import Floats
from .noise import Level
from .plan import Source
from .settings import Guidance

FORMAT = 1
_COLUMNS = ("image", "step", "sigma", "percent", "ceiling", "scale", "log_posterior", "gap", "negative", "lead")


class Row(NamedTuple):
    """One step. The arrays hold a number for each image; of packed streams, that of the first."""

    level: Level
    cfg: float
    in_interval: bool
    source: Source
    skipped: bool
    scale: Floats
    lead: Floats
    log_posterior: Floats
    gap: Floats
    fresh: bool = True  # false where a cache answered for the model

    @classmethod
    def unguided(cls, level: Level, in_interval: bool, log_posterior: Floats) -> "Row":
        scale, lead, gap = (np.full(len(log_posterior), value) for value in (1.0, 0.0, np.nan))
        return cls(level, 1.0, in_interval, Source.NONE, False, scale, lead, log_posterior, gap)


class Stage(NamedTuple):
    """One sampler's part of a run."""

    first_step: int
    cfg: float
    guidance: Guidance


@dataclass(frozen=True)
class Trace:
    sigmas: Floats  # [steps], as the sampler counts them
    percents: Floats
    ceilings: Floats
    in_interval: Floats  # 1 or 0
    skipped: Floats  # 1 where the negative pass was saved
    scales: Floats  # [steps, B]
    log_posteriors: Floats
    gaps: Floats  # NaN where nothing was measured
    stages: tuple[Stage, ...]
    model_passes: int
    saved_passes: int
    notes: tuple[str, ...]
    negatives: tuple[str, ...]  # for each step, where the prediction to steer away from came from
    leads: Floats  # [steps, B]: the part of each scale that was a lead

    @classmethod
    def of(cls, rows: Sequence[Row], batch: int, stages: Sequence[Stage], passes: int, saved: int) -> "Trace":
        steps = [(row.level.time, row.level.percent, row.cfg, row.in_interval, row.skipped) for row in rows]
        sigmas, percents, ceilings, in_interval, skipped = np.array(steps, float).reshape(-1, 5).T
        images = np.array([(row.scale, row.log_posterior, row.gap, row.lead) for row in rows]).reshape(-1, 4, batch)
        scales, log_posteriors, gaps, leads = images.swapaxes(0, 1)
        return cls(
            sigmas, percents, ceilings, in_interval, skipped, scales, log_posteriors, gaps, tuple(stages), passes,
            saved, (), tuple(row.source.value for row in rows), leads,
        )  # fmt: skip

    def then(self, later: "Trace") -> "Trace":
        """One trace of two samplers."""
        stages = tuple(stage._replace(first_step=stage.first_step + len(self.sigmas)) for stage in later.stages)
        pairs = zip(vars(self).values(), vars(replace(later, stages=stages)).values(), strict=True)
        fields: list[Any] = [np.concatenate([a, b]) if isinstance(a, np.ndarray) else a + b for a, b in pairs]
        return Trace(*fields)

    @staticmethod
    def beside(traces: Sequence["Trace"]) -> "Trace":
        """Runs on one schedule, as one batch. Where each negative came from is the first run's."""
        names = ("scales", "log_posteriors", "gaps", "leads")
        fields: dict[str, Any] = {name: np.hstack([getattr(trace, name) for trace in traces]) for name in names}
        fields |= {name: sum(getattr(trace, name) for trace in traces) for name in ("model_passes", "saved_passes")}
        return replace(traces[0], **fields).noting([note for trace in traces for note in trace.notes])

    def noting(self, notes: Sequence[str]) -> "Trace":
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

    @property
    def is_plain_cfg(self) -> bool:
        """Whether plain CFG, at a cfg or at 1 for each step, could have drawn the same."""
        is_own = self.leads.any() or {Source.ESTIMATE.value, Source.WEAK.value} & set(self.negatives)
        return not (is_own and np.nansum(self.gaps)) and len(set(self.scales.flat) - {1, *self.ceilings}) <= 1

    @property
    def gap(self) -> float:
        """The RMS gap from 20% to 80%, the median over the batch. Failing that, of any step; 0 if none measured."""
        middle = (self.percents > 0.1999) & (self.percents < 0.8001)
        for gaps in (self.gaps[middle], self.gaps):
            measured = [image[~np.isnan(image)] for image in gaps.T]
            if rms := [math.sqrt(np.mean(image**2)) for image in measured if len(image)]:
                return float(np.median(rms))
        return 0.0

    def to_json(self) -> str:
        content = {
            "format": FORMAT,
            "sigmas": _listed(self.sigmas),
            "model_passes": self.model_passes,
            "samples": self._images(),
            "percent": _listed(self.percents),
            "ceiling": _listed(self.ceilings),
            "in_interval": self.in_interval.astype(bool).tolist(),
            "skipped": self.skipped.astype(bool).tolist(),
            "saved_passes": self.saved_passes,
            "samplers": [{"first_step": step, "cfg": cfg, **asdict(guidance)} for step, cfg, guidance in self.stages],
            "notes": self.notes,
            "negative": self.negatives,
        }
        return json.dumps(content, allow_nan=False)

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n")
        writer.writeheader()
        shared = {"sigma": self.sigmas, "percent": self.percents, "ceiling": self.ceilings}
        steps = {name: _listed(values) for name, values in shared.items()} | {"negative": self.negatives}
        for image, own in enumerate(self._images(), 1):
            for step in range(len(self.sigmas)):
                cells = {name: values[step] for name, values in (steps | own).items()}
                writer.writerow({"image": image, "step": step + 1, **cells})
        return text.getvalue()

    def _images(self) -> list[dict[str, Any]]:
        named = {"scale": self.scales, "log_posterior": self.log_posteriors, "gap": self.gaps, "lead": self.leads}
        return [
            {name: _listed(values[:, image]) for name, values in named.items()} for image in range(self.scales.shape[1])
        ]


def _listed(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
