"""The definitions from which workflows/ is written."""

from . import checkpoints, demos, toys
from .template import Template

__all__ = ["Template", "all_templates"]


def all_templates() -> list[Template]:
    # Those that only show their graph come first, before a run's notice can cover it.
    return [*checkpoints.templates(), *demos.templates(), *toys.templates()]
