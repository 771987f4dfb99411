"""A ComfyUI model's noise levels."""

from typing import Any
from weakref import WeakKeyDictionary

from comfy.model_sampling import CONST

from ...fbg import NoiseLevels

# Tabulating percent_to_sigma takes as long as a small model's whole run.
_tables: WeakKeyDictionary[Any, tuple[tuple[float, float], NoiseLevels]] = WeakKeyDictionary()


def is_flow(model_sampling: Any) -> bool:
    return isinstance(model_sampling, CONST)


def noise_levels(model_sampling: Any) -> NoiseLevels:
    noise_scale = getattr(model_sampling, "noise_scale", 1.0)
    probe = (float(model_sampling.percent_to_sigma(0.5)), noise_scale)  # shows a shift that was changed in place
    if model_sampling not in _tables or _tables[model_sampling][0] != probe:
        levels = NoiseLevels(model_sampling.percent_to_sigma, is_flow(model_sampling), noise_scale)
        _tables[model_sampling] = (probe, levels)
    return _tables[model_sampling][1]
