"""The user's two files: a workflow and a list of prompts."""

import json
from pathlib import Path
from typing import NamedTuple

from . import Refusal
from .wiring import Nodes, links

MOST_WORKFLOW_BYTES = 20_000_000
MOST_PROMPT_BYTES = 1_000_000
OWN_PROMPTS = Path(__file__).with_name("prompts.txt")
DEMO_PROMPTS = Path(__file__).with_name("demo-prompts.txt")
_EXPORT = "Open it in ComfyUI, choose Export (API) in the File or Workflow menu, and give that file."


class Prompt(NamedTuple):
    level: str
    text: str


def read_prompts(path: Path) -> list[Prompt]:
    """One prompt on each line. A line such as '# easy' names the level of those under it."""
    if path.suffix.lower() in (".csv", ".tsv", ".json", ".jsonl", ".rtf", ".xlsx", ".docx"):
        raise Refusal(f"{path} is not a plain list. Save the prompts as .txt, one on each line.")
    level = "no level"
    prompts: dict[str, Prompt] = {}
    for number, line in enumerate(map(str.strip, _text(path, MOST_PROMPT_BYTES).splitlines()), 1):
        if line.startswith("#"):
            level = line.strip("# \t") or level
        elif line and prompts.setdefault(line, Prompt(level, line)).level != level:
            raise Refusal(f"{path}, line {number}: this prompt is under '{prompts[line].level}' too. Remove one.")
    if not prompts:
        raise Refusal(f"{path} holds no prompt. Write one on each line.")
    return list(prompts.values())


def read_workflow(path: Path) -> Nodes:
    if path.suffix.lower() in (".png", ".webp", ".mp4"):
        raise Refusal(f"{path} is not a workflow's JSON. {_EXPORT}")
    try:
        content = json.loads(_text(path, MOST_WORKFLOW_BYTES))
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not JSON ({error}). Export the workflow again, with Export (API).") from None
    nodes = content.get("prompt", content) if isinstance(content, dict) else None  # a request's body wraps it
    if not nodes or not isinstance(nodes, dict):
        raise Refusal(f"{path} holds no workflow. Give a file that ComfyUI's Export (API) wrote.")
    if isinstance(nodes.get("nodes"), list):
        raise Refusal(f"{path} is in the UI's format, which a server cannot run. {_EXPORT}")
    for id, node in nodes.items():
        if not (isinstance(node, dict) and isinstance(node.get("inputs"), dict)):
            raise Refusal(f"{path} is not a workflow exported for the API: '{id}' is not a node. {_EXPORT}")
        if not isinstance(node.get("class_type"), str):
            raise Refusal(f"{path}: node {id} has no type, as when its pack is missing. Install it and export again.")
        for name, (source, _) in links(node).items():
            if source not in nodes:
                raise Refusal(f"{path}: {name} of node {id} comes from node {source}, which is not there. {_EXPORT}")
    return nodes


def _text(path: Path, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise Refusal(f"{path} is over the limit of {most_bytes // 1_000_000} MB.")
        return content.decode(json.detect_encoding(content))  # UTF-8, 16 or 32, with or without a BOM
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Refusal(f"{path}, line {line}: this is neither UTF-8 nor UTF-16. Save the file as UTF-8.") from None
