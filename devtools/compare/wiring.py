"""Questions about a graph in the API format, answered with the server's own description of its nodes."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

Nodes = dict[str, dict[str, Any]]
Link = list[Any]  # a node's id and the index of its output


def is_link(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], int)


def links(node: dict[str, Any]) -> dict[str, Link]:
    return {name: value for name, value in node["inputs"].items() if is_link(value)}


def reach(start: Iterable[Any], neighbours: Callable[[Any], Iterable[Any]]) -> set[Any]:
    found, waiting = set(), list(start)
    while waiting:
        if (item := waiting.pop()) not in found:
            found.add(item)
            waiting += neighbours(item)
    return found


class Wiring:
    def __init__(self, nodes: Nodes, schemas: dict[str, Any]) -> None:
        self.nodes, self._schemas = nodes, schemas

    def kind(self, id: str) -> str:
        return self.nodes[id]["class_type"]

    def name(self, id: str) -> str:
        return f"{self.nodes[id].get('_meta', {}).get('title') or self.kind(id)} (node {id})"

    def schema(self, id: str) -> dict[str, Any]:
        return self._schemas[self.kind(id)]

    def inputs_of(self, id: str, *types: str, **options: Any) -> list[str]:
        """The names of the node's inputs that have one of these types, and these options."""
        groups = self.schema(id)["input"]
        declared = groups.get("required", {}) | groups.get("optional", {})
        return [
            name
            for name, (kind, *rest) in declared.items()
            if name in self.nodes[id]["inputs"] and kind in types and options.items() <= dict(*rest[:1]).items()
        ]

    def gives(self, id: str, *types: str) -> bool:
        return any(kind in types for kind in self.schema(id)["output"])

    @cached_property
    def running(self) -> set[str]:
        return self.upstream(id for id in self.nodes if self.schema(id)["output_node"])

    def upstream(self, ids: Iterable[str]) -> set[str]:
        """These nodes and all that they need, in the position that each switch is in."""
        return reach(ids, lambda id: [source for source, _ in self.live_links(id).values()])

    def downstream(self, ids: Iterable[str]) -> set[str]:
        return reach(ids, self.consumers)

    def consumers(self, source: str) -> list[str]:
        return [id for id in self.nodes if any(link[0] == source for link in self.live_links(id).values())]

    def live_links(self, id: str) -> dict[str, Link]:
        unused = {"on_true": "on_false", "on_false": "on_true", None: None}[self._branch(id)]
        return {name: link for name, link in links(self.nodes[id]).items() if name != unused}

    def value(self, id: str, name: str) -> Any:
        """What an input holds, through primitives and switches. It stays a link where only running could tell."""
        value = self.nodes[id]["inputs"].get(name)
        for _ in self.nodes:  # bounded, since a file may hold a loop
            if not is_link(value):
                break
            source, inputs = value[0], self.nodes[value[0]]["inputs"]
            if branch := self._branch(source):
                value = inputs.get(branch)
            elif list(inputs) == ["value"]:
                value = inputs["value"]
            else:
                break
        return value

    def _branch(self, id: str) -> str | None:
        if self.kind(id) != "ComfySwitchNode" or is_link(position := self.value(id, "switch")):
            return None
        return "on_true" if position else "on_false"
