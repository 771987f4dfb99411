"""Importing this starts ComfyUI inside this process, with the pack loaded as ComfyUI loads it."""

import asyncio
import atexit
import importlib
import shutil
import sys
import tempfile
from types import ModuleType
from typing import Any

import torch

from .environment import ROOT, comfyui_folder
from .graph import default_inputs

_EXTRAS = (
    "apg", "cfg", "context_windows", "custom_sampler", "easycache", "model_advanced", "pag", "perpneg", "sag", "slg",
    "advanced_samplers", "differential_diffusion", "lt", "tcfg", "video_model", "chroma_radiance", "flux",
)  # fmt: skip


def _start() -> dict[str, Any]:
    sys.path.insert(0, str(comfyui_folder()))  # ahead of our own nodes/
    base = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, base, ignore_errors=True)
    arguments = importlib.import_module("comfy.cli_args").args
    arguments.cpu = not (torch.cuda.is_available() or torch.backends.mps.is_available())
    arguments.base_directory = base
    importlib.import_module("utils.install_util")  # before nodes.py hides it behind comfy/utils.py
    host = importlib.import_module("nodes")
    importlib.import_module("comfy.utils").set_progress_bar_enabled(False)
    for path in [*(comfyui_folder() / "comfy_extras" / f"nodes_{name}.py" for name in _EXTRAS), ROOT]:
        if not asyncio.run(host.load_custom_node(str(path))):
            raise RuntimeError(f"ComfyUI could not load {path}")
    return host.NODE_CLASS_MAPPINGS


NODES = _start()


def pack_module(name: str) -> ModuleType:
    """ComfyUI imports the pack under a name made from its path."""
    return importlib.import_module(f"{NODES['FBGApply'].__module__.removesuffix('.nodes.feedback')}.{name}")


def outputs(kind: str, **inputs: Any) -> tuple[Any, ...]:
    """Runs one node, with defaults for the widgets that are left out."""
    node = NODES[kind]
    with torch.inference_mode():
        result = getattr(node(), node.FUNCTION)(**default_inputs(node.INPUT_TYPES()) | inputs)
    return result if isinstance(result, tuple) else result.result


def node(kind: str, **inputs: Any) -> Any:
    return outputs(kind, **inputs)[0]
