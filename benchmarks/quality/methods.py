"""The methods compared, each with the knobs that tuning may turn."""

from typing import NamedTuple

from fbg import Guidance, Interval, Portable, Published

from ..tuning import Knob, Values

TYPICAL_GAP = 0.02  # the Tracer's gap for the demo model's common prompts

_INTERVAL = {"start": Knob(0.35, 0, 0.6), "width": Knob(0.2, 0.1, 0.7)}
_PUBLISHED = {"cfg": Knob(6, 2, 14), "t0": Knob(0.7, 0.5, 0.9), "t1": Knob(0.5, 0.2, 0.7)}
_ENDLESS = {"cfg": Knob(5, 2, 14), "strength": Knob(1.2, 0.2, 3), "ramp_percent": Knob(0.3, 0.1, 0.6)}
_PORTABLE = _ENDLESS | {"cfg": Knob(9, 2, 14), "end_percent": Knob(0.6, 0.4, 1)}
_WITH_CFG, _WITH_LIG = {"base_cfg": Knob(1.3, 1.1, 2.5)}, {"base_cfg": Knob(3, 1.1, 8), **_INTERVAL}

PURE, ENDLESS, DEFAULTS = "portable FBG, pure", "portable FBG, pure, without end_percent", "Apply FBG's defaults"
TABLE = {
    "unguided": {},
    "CFG": {"cfg": Knob(2, 1, 4)},
    "LIG": {"cfg": Knob(8, 2, 14), **_INTERVAL},
    "published FBG, pure": _PUBLISHED,
    "published FBG with CFG": _PUBLISHED | _WITH_CFG,
    "published FBG with LIG": _PUBLISHED | _WITH_LIG,
    PURE: _PORTABLE | {"skip_below": Knob(2, 1.1, 3)},
    "portable FBG with CFG": _PORTABLE | _WITH_CFG,
    "portable FBG with LIG": _PORTABLE | _WITH_LIG,
}
KNOBS = TABLE | {ENDLESS: _ENDLESS | {"skip_below": Knob(2, 1.1, 3)}, DEFAULTS: {}}


class Run(NamedTuple):
    method: str
    values: Values
    steps: int = 20
    ancestral: bool = False

    def changed(self, **values: float) -> "Run":
        return self._replace(values=self.values | values)

    def settings(self) -> tuple[float, Guidance]:
        """cfg, and the rest."""
        values = dict(self.values)
        cfg, start, width = values.pop("cfg", 1.0), values.pop("start", 0), values.pop("width", 0)
        interval = Interval("percent", start, min(start + width, 1)) if width else None
        if self.method == DEFAULTS:
            return self.values.get("cfg", 4.0), Guidance(Portable())
        values = {"pi": 0.999, "base_cfg": 1.0} | values
        if self.method.startswith("published"):
            return cfg, Guidance(Published(**values), interval)
        if self.method.startswith("portable"):
            return cfg, Guidance(Portable(typical_gap=TYPICAL_GAP, share_across_batch=False, **values), interval)
        return cfg, Guidance(None, interval)
