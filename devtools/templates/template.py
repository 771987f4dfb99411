"""A graph with a note, whose nodes stand in titled groups."""

from pathlib import Path
from typing import Any

from ..graph import Graph, Node

FITS_BADGE = 264  # the width at which "Feedback Guidance" and its badge fit one title bar
CFG_GROUP, OUR_GROUP, PLAIN_GROUP = "#b58b2a", "#4a9bcc", "#999999"


class Template(Graph):
    """A page fits this to three quarters of a laptop's screen, so it must stay under about 1750 x 960.

    To keep clear of the minimap, it is at most 1.47 times as wide as tall, or else its last column is short.
    """

    def __init__(self, name: str, heading: str, note: str, note_columns: int, runs_here: bool = True) -> None:
        super().__init__()
        self.name, self.heading, self.note, self.runs_here = name, heading, note, runs_here
        self.note_columns = note_columns  # the note lies above this many groups
        self.groups: list[dict[str, Any]] = []
        self.folded: list[str] = []  # nodes shown as their title alone
        self.downloads: dict[str, dict[str, str]] = {}

    def group(self, title: str, colour: str = PLAIN_GROUP, width: int = 240, level: bool = False) -> None:
        """The next column, for the nodes added from now on. Those that are `level` end at the same height."""
        self.groups.append({"title": title, "colour": colour, "width": width, "level": level, "nodes": []})

    def add(self, kind: str, title: str | None = None, **inputs: Any) -> Node:
        node = super().add(kind, title, **inputs)
        self.groups[-1]["nodes"].append(node.id)
        return node

    def trace(self, **inputs: Any) -> None:
        self.group("What guidance did", OUR_GROUP, 500)
        self.add("FBGTracer", **inputs)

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
        *others, last = (
            f"[{Path(file['name']).stem}]({file['url']}) in models/{file['directory']}"
            for file in self.downloads.values()
        )
        return f"Put {', '.join(others)}{' and ' * bool(others)}{last}."

    def prompts(self, clip: Any, positive: str, negative: str) -> dict[str, Any]:
        texts = {"positive": positive, "negative": negative}
        return {side: self.add("CLIPTextEncode", side.title(), clip=clip, text=text) for side, text in texts.items()}
