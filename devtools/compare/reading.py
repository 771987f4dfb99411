"""The user's two files: a workflow and a list of prompts."""

import json
from pathlib import Path

from comparison import Refusal
from comparison.prompts import MOST_PROMPT_BYTES, Prompt, parse_prompts
from comparison.wiring import MOST_WORKFLOW_BYTES, Nodes, check_nodes

_EXPORT = "Open it in ComfyUI, choose Export (API) in the File or Workflow menu, and give that file."


def read_prompts(path: Path) -> list[Prompt]:
    if path.suffix.lower() in (".csv", ".tsv", ".json", ".jsonl", ".rtf", ".xlsx", ".docx"):
        raise Refusal(f"{path} is not a plain list. Save the prompts as .txt, one on each line.")
    return parse_prompts(_text(path, MOST_PROMPT_BYTES), str(path))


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
    return check_nodes(nodes, str(path), _EXPORT)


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
