"""The record of a run, and its JSON and CSV."""

import csv
import io
import json
import math
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from .posterior import Floats
from .settings import Guidance

FORMAT = 1


class Row(NamedTuple):
    """One step. The arrays are [B], with NaN where nothing was measured."""

    sigma: float
    percent: float
    ceiling: float
    in_interval: bool
    skipped: bool
    scale: Floats
    log_posterior: Floats
    gap: Floats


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
    gaps: Floats
    stages: tuple[Stage, ...]
    model_passes: int
    saved_passes: int
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, rows: list[Row], batch: int, stages: tuple[Stage, ...], passes: int, saved: int, notes: list[str]
    ) -> "Trace":
        sigmas, percents, ceilings, inside, skipped = np.array([row[:5] for row in rows], float).reshape(-1, 5).T
        scales, posteriors, gaps = np.array([row[5:] for row in rows], float).reshape(-1, 3, batch).swapaxes(0, 1)
        return cls(
            sigmas, percents, ceilings, inside, skipped, scales, posteriors, gaps, stages, passes, saved, tuple(notes)
        )

    def rows(self) -> list[Row]:
        steps = (self.sigmas, self.percents, self.ceilings, self.in_interval, self.skipped)
        return [Row(*row) for row in zip(*steps, self.scales, self.log_posteriors, self.gaps, strict=True)]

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
        }
        return json.dumps(content, allow_nan=False)

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["image", "step", "sigma", "percent", "ceiling", "scale", "log_posterior", "gap"])
        for image, columns in enumerate(zip(self.scales.T, self.log_posteriors.T, self.gaps.T, strict=True), 1):
            table = np.stack([self.sigmas, self.percents, self.ceilings, *columns], axis=1)
            writer.writerows([image, step, *_listed(row)] for step, row in enumerate(table, 1))
        return text.getvalue()


def _listed(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
