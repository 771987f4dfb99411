"""A graph with a note, whose nodes stand in titled groups."""

from typing import Any

from ..graph import Graph, Node

CFG_GROUP, OUR_GROUP, PLAIN_GROUP = "#b58b2a", "#4a9bcc", "#999999"


class Template(Graph):
    def __init__(self, name: str, note: str, runs_here: bool = True) -> None:
        super().__init__()
        self.name, self.note, self.runs_here = name, note, runs_here
        self.groups: list[dict[str, Any]] = []
        self.folded: list[str] = []  # nodes shown as their title alone
        self.downloads: dict[str, dict[str, str]] = {}

    def group(self, title: str, column: int, colour: str = PLAIN_GROUP) -> None:
        """The nodes added from now on. Groups of one column are stacked."""
        self.groups.append({"title": title, "column": column, "colour": colour, "nodes": []})

    def add(self, kind: str, title: str | None = None, **inputs: Any) -> Node:
        node = super().add(kind, title, **inputs)
        self.groups[-1]["nodes"].append(node.id)
        return node

    def add_folded(self, kind: str, title: str | None = None, **inputs: Any) -> Node:
        node = self.add(kind, title, **inputs)
        self.folded.append(node.id)
        return node

    def loader(self, kind: str, widget: str, folder: str, repository: str, path: str, **inputs: Any) -> Node:
        """A loader whose file the page offers to download."""
        name = path.rsplit("/", 1)[-1]
        node = self.add(kind, **{widget: name}, **inputs)
        url = f"https://huggingface.co/{repository}/resolve/main/{path}"
        self.downloads[node.id] = {"name": name, "directory": folder, "url": url}
        return node

    def files(self) -> str:
        """For the note: what to download, and where it goes."""
        lines = (
            f"- [{file['name']}]({file['url']}) in `models/{file['directory']}`" for file in self.downloads.values()
        )
        return "\n".join(lines)

    def prompts(self, clip: Any, positive: str, negative: str) -> dict[str, Any]:
        texts = {"positive": positive, "negative": negative}
        return {side: self.add("CLIPTextEncode", side.title(), clip=clip, text=text) for side, text in texts.items()}
