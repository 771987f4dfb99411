"""Feedback Guidance (Koulischer et al., arXiv 2506.06085) for any pair of denoisers."""

from .guide import Guide
from .noise import NoiseLevels
from .settings import Guidance, Interval, Portable, Published, SettingError, WeakGuide
from .trace import Trace

__all__ = [
    "Guidance",
    "Guide",
    "Interval",
    "NoiseLevels",
    "Portable",
    "Published",
    "SettingError",
    "Trace",
    "WeakGuide",
]
