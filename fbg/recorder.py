"""Collects a run's trace, and says where guidance could not act."""

import logging

import numpy as np

from .laws import Law
from .plan import Source
from .settings import Guidance
from .trace import Row, Stage, Trace


class Recorder:
    def __init__(self, name: str, guidance: Guidance, cfg: float, batch: int, earlier: Trace | None) -> None:
        self.name, self.broken = name, np.zeros(batch, bool)
        self.model_passes = self.saved_passes = 0
        self.notes: list[str] = []
        self._on_passes: dict[str, None] = {}
        self._earlier, self._stages = earlier, [Stage(0, cfg, guidance)]

    def begin_stage(self, step: int) -> None:
        self._stages.append(self._stages[0]._replace(first_step=step))

    def warn(self, note: str) -> None:
        if note not in self.notes:
            logging.getLogger("fbg").warning("Feedback Guidance: %s", note)
            self.notes.append(note)

    def remark(self, words: str) -> None:
        self.warn(f"{self.name} {words}")

    def explain_passes(self, words: str) -> None:
        """Said at the end, unless there was no guidance to save on."""
        self._on_passes[words] = None

    def finish(self, rows: list[Row], law: Law, reached_end: bool) -> Trace:
        remarks = [*self._on_passes, *law.remarks()]
        guidance = self._stages[0].guidance
        if rows and all(row.cfg <= 1 for row in rows) and guidance != Guidance():
            remedy = "Give it the model's usual cfg, or bypass the node."
            remarks = [f"did nothing in a sampler at cfg 1 or less, where there is no guidance to control. {remedy}"]
        for remark in remarks:
            self.remark(remark)
        if self.broken.any():
            images = np.flatnonzero(self.broken) + 1
            self.warn(
                f"The model gave NaN or infinity for image {', '.join(map(str, images[:8]))}"
                f"{' and more' if len(images) > 8 else ''}. Try a higher precision or another sampler."
            )
        trace = Trace.of(rows, len(self.broken), self._stages, self.model_passes, self.saved_passes)
        trace = self._earlier.then(trace) if self._earlier else trace
        if reached_end and rows and guidance.interval and not trace.in_interval.any():
            self.warn("LIG Interval covers none of the steps. Widen it, or check its unit.")
        if reached_end and rows and guidance.weak and Source.WEAK.value not in trace.negatives:
            self.warn("Weak-Model Guide never ran its weak model: no step from its start_percent on was guided.")
        return trace.noting(self.notes)
