"""Writes a ComfyUI graph in its API format."""

from typing import Any, NamedTuple


class Node(NamedTuple):
    id: str

    def out(self, slot: int) -> list[Any]:
        return [self.id, slot]


class Graph:
    def __init__(self) -> None:
        self.nodes: dict[str, dict[str, Any]] = {}

    def add(self, kind: str, title: str | None = None, **inputs: Any) -> Node:
        """A node given as an input stands for its first output."""
        node = Node(str(len(self.nodes) + 1))
        linked = {name: value.out(0) if isinstance(value, Node) else value for name, value in inputs.items()}
        self.nodes[node.id] = {"class_type": kind, "inputs": linked, "_meta": {"title": title}}
        return node


def default_inputs(input_types: dict[str, Any]) -> dict[str, Any]:
    """What the page would fill in for a node's required widgets."""
    defaults = {}
    for name, (kind, *rest) in input_types.get("required", {}).items():
        options = rest[0] if rest else {}
        choices = kind if isinstance(kind, list) else options.get("options")
        if "default" in options or choices:
            defaults[name] = options["default"] if "default" in options else choices[0]  # type: ignore[index]
    return defaults
