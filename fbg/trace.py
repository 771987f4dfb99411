"""The record of a run, and its JSON and CSV."""

import csv
import io
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .call import Source
from .measure import Floats
from .settings import Guidance
from .steps import Row

FORMAT = 1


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

    @classmethod
    def of(cls, rows: Sequence[Row], batch: int, stages: Sequence[Stage], passes: int, saved: int) -> "Trace":
        unknown = np.full(batch, np.nan)
        steps = [
            (at.time, at.percent, call.ceiling, call.in_interval, fresh and call.skipped) for at, call, fresh in rows
        ]
        images = [(call.scale, call.state, call.gap if fresh else unknown) for _, call, fresh in rows]
        negatives = tuple((call.source if fresh else Source.NONE).value for _, call, fresh in rows)
        columns = *np.array(steps, float).reshape(-1, 5).T, *np.array(images).reshape(-1, 3, batch).swapaxes(0, 1)
        fields: list[Any] = [*columns, tuple(stages), passes, saved, (), negatives]
        return cls(*fields)

    def then(self, later: "Trace") -> "Trace":
        """One trace of two samplers."""
        stages = tuple(stage._replace(first_step=stage.first_step + len(self.sigmas)) for stage in later.stages)
        pairs = zip(vars(self).values(), vars(replace(later, stages=stages)).values(), strict=True)
        fields: list[Any] = [np.concatenate([a, b]) if isinstance(a, np.ndarray) else a + b for a, b in pairs]
        return Trace(*fields)

    @staticmethod
    def beside(traces: Sequence["Trace"]) -> "Trace":
        """Runs on one schedule, as one batch. Where each negative came from is the first run's."""
        names = ("scales", "log_posteriors", "gaps")
        fields: dict[str, Any] = {name: np.hstack([getattr(trace, name) for trace in traces]) for name in names}
        fields |= {name: sum(getattr(trace, name) for trace in traces) for name in ("model_passes", "saved_passes")}
        return replace(traces[0], **fields).noting([note for trace in traces for note in trace.notes])

    def noting(self, notes: Sequence[str]) -> "Trace":
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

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
        samples = zip(self.scales.T, self.log_posteriors.T, self.gaps.T, strict=True)
        content = {
            "format": FORMAT,
            "sigmas": _listed(self.sigmas),
            "model_passes": self.model_passes,
            "samples": [
                {"scale": _listed(scale), "log_posterior": _listed(posterior), "gap": _listed(gap)}
                for scale, posterior, gap in samples
            ],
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
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["image", "step", "sigma", "percent", "ceiling", "scale", "log_posterior", "gap", "negative"])
        for image, columns in enumerate(zip(self.scales.T, self.log_posteriors.T, self.gaps.T, strict=True), 1):
            table = np.stack([self.sigmas, self.percents, self.ceilings, *columns], axis=1)
            writer.writerows([image, step + 1, *_listed(row), self.negatives[step]] for step, row in enumerate(table))
        return text.getvalue()


def _listed(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
