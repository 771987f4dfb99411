"""The methods compared, each as the MODEL that a user would give KSampler."""

from typing import Any, NamedTuple

from . import controls, rivals

OURS, CFG, FEWER_STEPS = "Feedback Guidance", "CFG", "CFG, fewer steps"
NO_LEAD, REPLAY, EVERY_NEGATIVE = "lead switched off", "mean curves replayed", "save_passes off"
PAPER, TUNED_LIG = "Apply FBG (Paper)", "LIG, tuned"
_NODES = {OURS: "FBGAuto", EVERY_NEGATIVE: "FBGAuto", PAPER: "FBGPaper"}
_STOCK = ("APG", "RescaleCFG", "CFGZeroStar")
_OWN: dict[str, Any] = {
    "MAMBO-G": rivals.MamboG,
    "Adaptive Guidance": rivals.AdaptiveGuidance,
    "held negative": rivals.HeldNegative,
}
_CONTROLS: dict[str, Any] = {NO_LEAD: controls.without_lead, REPLAY: controls.replayed}
RIVALS = (TUNED_LIG, PAPER, *_STOCK, *_OWN, FEWER_STEPS)

# The intervals with the lowest distance that a search on other seeds found.
TUNED_INTERVALS = {
    "demo": {"start": 0.39, "end": 0.69},
    "scenes": {"start": 0.34, "end": 0.54},
    "photos": {"start": 0.29, "end": 0.79},
}


class Method(NamedTuple):
    name: str
    cfg: float
    knobs: dict[str, Any] = {}  # noqa: RUF012
    sampler: str = "euler"
    steps: int = 20

    @property
    def is_ours(self) -> bool:
        return self.name in (OURS, EVERY_NEGATIVE, *_CONTROLS)

    @property
    def steps_taken(self) -> int:
        """Fewer steps get 70% of the passes, which is a little more than Feedback Guidance takes."""
        return round(0.7 * self.steps) if self.name == FEWER_STEPS else self.steps

    def patched(self, model: Any) -> tuple[Any, rivals.Rival | None]:
        from devtools.in_process import node, pack_module

        if self.name in _OWN:
            rival = _OWN[self.name]()
            return rival.added_to(model), rival
        if self.name in _CONTROLS:
            settings = _CONTROLS[self.name](**self.knobs)
            return pack_module("nodes.host.patch").with_guidance(model, self.name, "feedback", settings), None
        knobs = dict(self.knobs)
        if "reuse_threshold" in knobs:
            model = node("EasyCache", model=model, reuse_threshold=knobs.pop("reuse_threshold"))
        if "start" in knobs:
            model = node("FBGInterval", model=model, start=knobs.pop("start"), end=knobs.pop("end"))
        kind = self.name if self.name in _STOCK else "FBGPaper" if knobs.keys() >= {"t0"} else _NODES.get(self.name)
        return node(kind, model=model, **knobs) if kind else model, None


def _paper(name: str, sampler: str, cfg: float, *values: float) -> Method:
    knobs = dict(zip(("t0", "t1", "base_cfg", "start", "end"), values, strict=False))
    return Method(name, cfg, {"pi": 0.999, **knobs}, sampler)


# As the paper's Table 1. Each row's settings are the best of a ten-trial search on the demo model.
PAPER_TABLE = [
    Method(CFG, 2.0, {}, "euler_ancestral"),
    Method("LIG", 8.29, {"start": 0.42, "end": 0.57}, "euler_ancestral"),
    _paper("FBG_pure", "euler_ancestral", 7.68, 0.59, 0.38, 1.0),
    _paper("FBG_CFG", "euler_ancestral", 5.39, 0.71, 0.44, 1.12),
    _paper("FBG_LIG", "euler_ancestral", 7.18, 0.67, 0.35, 3.05, 0.52, 0.62),
    Method("LIG", 10.26, {"start": 0.44, "end": 0.57}),
    _paper("FBG_pure", "euler", 6.27, 0.66, 0.42, 1.0),
    _paper("FBG_CFG", "euler", 6.91, 0.71, 0.43, 1.27),
    _paper("FBG_LIG", "euler", 7.68, 0.59, 0.38, 3.49, 0.34, 0.48),
]
