"""What a comparison needs of a ComfyUI, and what it reads from that ComfyUI's answers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from . import Refusal
from .wiring import Nodes

Event = dict[str, Any]
ENDINGS = ("execution_success", "execution_error", "execution_interrupted")
_NEEDED = ("FBGAuto", "FBGInterval", "FBGTracer", "PreviewAny", "CFGGuider")


class Host(Protocol):
    version: str  # of the pack that it runs

    def system_stats(self) -> dict[str, Any]: ...

    def object_info(self, kind: str) -> dict[str, Any]: ...

    def execute(self, graph: Nodes, on_event: Callable[[Event], Any]) -> None:
        """Queues the graph, and passes its events on, up to one of `ENDINGS`."""

    def fetch(self, file: dict[str, Any], target: Path) -> None:
        """Copies a file that a node has shown."""


def machine(host: Host) -> str:
    stats = host.system_stats()
    devices = ", ".join(device["name"].split(" : ")[0] for device in stats["devices"])
    return f"ComfyUI {stats['system']['comfyui_version']} on {devices}"


def schemas_for(host: Host, nodes: Nodes) -> dict[str, Any]:
    kinds = sorted({*_NEEDED, *(node["class_type"] for node in nodes.values())})
    schemas = {name: schema for kind in kinds for name, schema in host.object_info(kind).items()}
    if missing := [kind for kind in kinds if kind not in schemas]:
        raise Refusal(f"This ComfyUI lacks these nodes: {', '.join(missing)}. Install their packs.")
    return schemas


def rejection(answer: Any) -> Refusal:
    """From the server's answer to a prompt that it would not queue."""
    try:
        reasons = [
            f"{node['class_type']} (node {id}): {error['message']}: {error['details']}"
            for id, node in answer["node_errors"].items()
            for error in node["errors"]
        ] or [answer["error"]["message"]]
    except (LookupError, TypeError):
        reasons = [str(answer)]
    return Refusal("ComfyUI will not run this workflow:" + "".join(f"\n  {reason[:300]}" for reason in reasons))
