"""A graph with a note, and where each of its nodes and wires lies on the page."""

from pathlib import Path
from typing import Any

from ..graph import Graph, Node

Point = tuple[int, int]
FITS_BADGE = 264  # the width at which "Feedback Guidance" and its badge fit one title bar
PLAIN, OURS = "#432", "#1b3447"  # for title bars
SUBGRAPH = Node("subgraph")


class Template(Graph):
    """To open at 70% on a laptop, it stays within 1840 x 890, and clear of the minimap beyond (1480, 530)."""

    def __init__(self, name: str, heading: str, note: str, runs_here: bool = True) -> None:
        super().__init__()
        self.name, self.heading, self.note, self.runs_here = name, heading, note, runs_here
        self.places: dict[str, dict[str, Any]] = {}
        self.routes: list[dict[str, Any]] = []
        self.subgraph: dict[str, Any] | None = None
        self.downloads: dict[str, dict[str, str]] = {}

    def place(self, node: Node, x: int, y: int, width: int = FITS_BADGE, height: int = 0, colour: str = "") -> Node:
        """By the corner of its title bar. Without a height, it is as short as it can be."""
        self.places[node.id] = {"x": x, "y": y, "width": width, "height": height, "colour": colour}
        return node

    def fold(self, node: Node, x: int, y: int) -> Node:
        """Shown as its title alone."""
        self.place(node, x, y, 225)
        self.places[node.id]["folded"] = True
        return node

    def place_note(self, x: int, y: int, width: int, height: int) -> None:
        self.place(Node("note"), x, y, width, height)

    def route(self, node: Node, name: str, *points: Point) -> None:
        """Leads an input's wire around other nodes. Wires from one output share the points that they start with."""
        self.routes.append({"node": node.id, "input": name, "points": points})

    def enclose(self, title: str, nodes: list[str], inputs: list[str], outputs: list[str]) -> None:
        """Makes SUBGRAPH of these nodes. Its slots are named in the order in which the nodes use them."""
        self.subgraph = {"title": title, "nodes": nodes, "inputs": inputs, "outputs": outputs}

    def loader(self, kind: str, widget: str, folder: str, repository: str, path: str, **inputs: Any) -> Node:
        """A loader whose file the page offers to download."""
        name = Path(path).name
        node = self.add(kind, **{widget: name}, **inputs)
        url = f"https://huggingface.co/{repository}/resolve/main/{path}"
        self.downloads[node.id] = {"name": name, "directory": folder, "url": url}
        return node

    def link(self, loader: Node, words: str) -> str:
        """For the note: where a loader's file comes from."""
        return f"[{words}]({self.downloads[loader.id]['url']})"
