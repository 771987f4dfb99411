"""Collects a run's trace as it goes."""

import logging

import numpy as np

from .posterior import Floats
from .settings import Guidance
from .trace import Stage, Trace


class Recorder:
    def __init__(self, guidance: Guidance, cfg: float, batch: int, earlier: Trace | None) -> None:
        self.rows = earlier.rows() if earlier else []
        self.gaps: dict[int, Floats] = {}  # by step; each arrives a call later than its row
        self.model_passes = earlier.model_passes if earlier else 0
        self.saved_passes = earlier.saved_passes if earlier else 0
        self.notes = list(earlier.notes) if earlier else []
        self._stages = (*(earlier.stages if earlier else ()), Stage(len(self.rows), cfg, guidance))
        self._broken = np.zeros(batch, bool)

    def add_broken(self, images: np.ndarray) -> None:
        self._broken |= images

    def warn(self, note: str) -> None:
        logging.getLogger("fbg").warning("Feedback Guidance: %s", note)
        self.notes.append(note)

    def finish(self, reached_end: bool) -> Trace:
        if self._broken.any():
            images = np.flatnonzero(self._broken) + 1
            self.warn(
                f"The model gave NaN or infinity for image {', '.join(map(str, images[:8]))}"
                f"{' and more' if len(images) > 8 else ''}. Try a higher precision or another sampler."
            )
        has_interval = self._stages[-1].guidance.interval is not None
        if reached_end and has_interval and self.rows and not any(row.in_interval for row in self.rows):
            self.warn("LIG Interval covers none of the steps. Widen it, or check its unit.")
        rows = [row._replace(gap=self.gaps.get(step, row.gap)) for step, row in enumerate(self.rows)]
        return Trace.of(rows, len(self._broken), self._stages, self.model_passes, self.saved_passes, self.notes)
