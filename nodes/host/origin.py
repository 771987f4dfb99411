"""Whose code a patch is, and what to call it."""

import inspect
import os
from functools import partial
from pathlib import Path
from typing import Any

import comfy.samplers
import torch

_COMFY = Path(comfy.samplers.__file__).parent
_FOLDERS = (_COMFY, _COMFY.with_name("comfy_extras"), _COMFY.with_name("comfy_api"), Path(torch.__file__).parent)
_STOCK = tuple(f"{folder}{os.sep}" for folder in _FOLDERS)


def is_stock(code: Any) -> bool:
    """Whether a function or a class is ComfyUI's or torch's, both itself and under its decorators."""
    return all(_file(each).startswith(_STOCK) for each in (code, inspect.unwrap(_bare(code))))


def is_ours(code: Any) -> bool:
    return is_our_file(_file(code))


def is_our_file(file: str) -> bool:
    """Whether it holds this pack's hooks."""
    return Path(file).parent == Path(__file__).parent


def names(code: Any) -> list[str]:
    """What a table can know it by: the class or function that it was written in, and an object's base classes."""
    code = _bare(code)
    if inspect.isfunction(code):
        return [code.__qualname__.split(".")[0]]
    return [kind.__name__ for kind in (code if inspect.isclass(code) else type(code)).__mro__]


def label(code: Any, key: Any = None) -> str:
    """For a note. An artist knows a pack by its folder."""
    parts = getattr(_bare(code), "__qualname__", names(code)[0]).split(".")
    name = ".".join(dict.fromkeys([parts[0], parts[-1]])) + (f" ({key})" if key else "")
    return f"{name} of {pack}" if (pack := pack_of(Path(_file(code)))) else name


def pack_of(file: Path) -> str | None:
    return next((folder.name for folder in file.parents if folder.parent.name == "custom_nodes"), None)


def _bare(code: Any) -> Any:
    while isinstance(code, partial) or inspect.ismethod(code):
        code = code.func if isinstance(code, partial) else code.__func__
    return code


def _file(code: Any) -> str:
    code = _bare(code)
    if inspect.isfunction(code):
        return os.path.normpath(code.__code__.co_filename)
    # A pack's module need not be in sys.modules, so a class is placed by its own methods.
    kinds = (code if inspect.isclass(code) else type(code)).__mro__
    methods = (each for kind in kinds for each in vars(kind).values() if inspect.isfunction(each))
    return next(map(_file, methods), "")
