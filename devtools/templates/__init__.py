"""The definitions from which workflows/ is written."""

from . import checkpoints, demos, toys
from .template import Template

__all__ = ["Template", "all_templates"]


def all_templates() -> list[Template]:
    return [*demos.templates(), *checkpoints.templates(), *toys.templates()]
