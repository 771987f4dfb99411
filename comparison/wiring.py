"""Questions about a graph in the API format, answered with the server's own description of its nodes."""

import hashlib
import json
from collections.abc import Callable, Iterable
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from . import Refusal

MOST_WORKFLOW_BYTES = 20_000_000
Nodes = dict[str, dict[str, Any]]
Link = list[Any]  # a node's id and the index of its output


def digest(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def is_link(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], int)


def links(node: dict[str, Any]) -> dict[str, Link]:
    return {name: value for name, value in node["inputs"].items() if is_link(value)}


def check_nodes(nodes: dict[str, Any], source: str, remedy: str) -> Nodes:
    for id, node in nodes.items():
        if not (isinstance(node, dict) and isinstance(node.get("inputs"), dict)):
            raise Refusal(f"{source} is not in the API's format: '{id}' is not a node. {remedy}")
        if not isinstance(node.get("class_type"), str):
            raise Refusal(f"{source}: node {id} has no type, as when its pack is missing. Install it and try again.")
        for name, (origin, _) in links(node).items():
            if origin not in nodes:
                raise Refusal(f"{source}: {name} of node {id} comes from node {origin}, which is not there. {remedy}")
    return nodes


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

    def only(self, nodes: Nodes) -> "Wiring":
        return Wiring(nodes, self._schemas)

    def in_order(self) -> list[str]:
        """Each node after those that feed it."""
        sources = {id: [source for source, _ in links(node).values()] for id, node in self.nodes.items()}
        try:
            return list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            raise Refusal(f"{self.name(error.args[1][0])} feeds itself. Take that loop out of the workflow.") from None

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

    def behind(self, ids: Iterable[str], *types: str) -> list[str]:
        """These nodes, and those that feed them along wires of these types."""

        def sources(id: str) -> list[str]:
            found = (source for source, _ in self.live_links(id).values())
            return [each for each in found if self.gives(each, *types) or self.kind(each) == "ComfySwitchNode"]

        return sorted(reach(ids, sources))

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
