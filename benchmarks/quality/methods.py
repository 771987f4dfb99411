"""The methods compared, each as the MODEL that a user would give KSampler."""

from typing import Any, NamedTuple

from . import rivals

OURS, EVERY_NEGATIVE, REPLAY = "Feedback Guidance", "the same, save_passes off", "its mean curve, replayed"
FEWER_STEPS, UNGUIDED = "CFG, fewer steps", "no guidance"
_NODES: dict[str, tuple[str, dict[str, Any]]] = {
    OURS: ("FBGAuto", {}),
    EVERY_NEGATIVE: ("FBGAuto", {"save_passes": False}),
    "APG": ("APG", {}),
    "RescaleCFG": ("RescaleCFG", {}),
    "CFGZeroStar": ("CFGZeroStar", {}),
    "Apply FBG (Paper)": ("FBGPaper", {}),
}
_OWN: dict[str, Any] = {
    "MAMBO-G": rivals.MamboG,
    "Adaptive Guidance": rivals.AdaptiveGuidance,
    "held negative": rivals.HeldNegative,
}
RIVALS = ("CFG", FEWER_STEPS, "APG", "RescaleCFG", "CFGZeroStar", *_OWN, "Apply FBG (Paper)")

# Each knob's values, and where the search starts.
_SCALES = (1.2, 1.4, 1.6, 1.8, 2.0, 2.3, 2.6, 3.0, 3.5, 4.0, 5.0, 6.0, 8.0, 10.0, 13.0, 17.0, 22.0)
_TWENTIETHS = tuple(round(step / 20 - 0.01, 2) for step in range(1, 21))
GRIDS: dict[str, dict[str, tuple[tuple[float, ...], float]]] = {
    "CFG": {"cfg": (_SCALES, 2.0)},
    "LIG": {"cfg": (_SCALES, 6.0), "start": ((0.0, *_TWENTIETHS[:-1]), 0.34), "end": (_TWENTIETHS, 0.59)},
}

# As the paper's Table 1. Each row's settings are the best of a ten-trial search on the demo model.
PAPER_TABLE = {
    "euler_ancestral": {
        "CFG": {"cfg": 2.0},
        "LIG": {"cfg": 8.29, "start": 0.42, "end": 0.57},
        "FBG_pure": {"cfg": 7.68, "t0": 0.59, "t1": 0.38, "base_cfg": 1.0},
        "FBG_CFG": {"cfg": 5.39, "t0": 0.71, "t1": 0.44, "base_cfg": 1.12},
        "FBG_LIG": {"cfg": 7.18, "t0": 0.67, "t1": 0.35, "base_cfg": 3.05, "start": 0.52, "end": 0.62},
    },
    "euler": {
        "CFG": {"cfg": 2.14},
        "LIG": {"cfg": 10.26, "start": 0.44, "end": 0.57},
        "FBG_pure": {"cfg": 6.27, "t0": 0.66, "t1": 0.42, "base_cfg": 1.0},
        "FBG_CFG": {"cfg": 6.91, "t0": 0.71, "t1": 0.43, "base_cfg": 1.27},
        "FBG_LIG": {"cfg": 7.68, "t0": 0.59, "t1": 0.38, "base_cfg": 3.49, "start": 0.34, "end": 0.48},
    },
}


class Method(NamedTuple):
    name: str
    values: dict[str, Any]  # cfg, and the knobs of a tuned method
    sampler: str = "euler"

    def steps(self, usual: int) -> int:
        """Fewer steps get 70% of the passes, which is a little more than Feedback Guidance takes."""
        return round(0.7 * usual) if self.name == FEWER_STEPS else usual

    def patched(self, model: Any) -> tuple[Any, rivals.Rival | None]:
        from devtools.in_process import node

        values = self.values
        if self.name in _OWN or self.name == REPLAY:
            rival = rivals.Replay(values["scales"], values["cfg"]) if self.name == REPLAY else _OWN[self.name]()
            return rival.added_to(model), rival
        if self.name in _NODES:
            model = node(_NODES[self.name][0], model=model, **_NODES[self.name][1])
        if "t0" in values:
            model = node("FBGPaper", model=model, pi=0.999, **{knob: values[knob] for knob in ("t0", "t1", "base_cfg")})
        if "start" in values:
            model = node("FBGInterval", model=model, start=values["start"], end=values["end"])
        return model, None
