"""Feedback Guidance (Koulischer et al., arXiv 2506.06085) for any pair of denoisers."""

from .guide import Guide
from .laws.automatic import Automatic
from .laws.portable import Portable
from .laws.published import Published
from .noise import NoiseLevels
from .settings import Guidance, Interval, SettingError, WeakGuide
from .trace import Trace

__all__ = [
    "Automatic",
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
