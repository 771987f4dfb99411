"""A list of prompts, as it is typed or pasted."""

import random
import re
from pathlib import Path
from typing import NamedTuple

from . import Refusal
from .wiring import Nodes

MOST_PROMPT_BYTES = 1_000_000
NO_LEVEL = "no level"
BUILT_IN = "The prompts are built in, and their levels are model-labelled."
_LIST_MARK = re.compile(r"^(\d{1,4}[.)]|[-*+\u2022\u2013])(\s+|$)")
_WILDCARD = re.compile(r"(?<!\\)\{((?:[^{}\\|]|\\.)*\|(?:[^{}\\]|\\.)*)\}")
_MOST_NESTING = 20
_NOT_PROMPTS = {
    r"(?i)neg(ative)?( prompt)?\s*:": "is a negative prompt. The workflow's own negative is used, so remove this line",
    r"(?i)steps: \d+, ": "holds settings. The workflow's own are used, so remove this line",
    r".*[:\uff1a]$": "looks like a heading. Start it with '# ' to name a level, or remove it",
    r"#+[^#\s]": "could be a level or a prompt. Put a space after the # for a level, or take the # away for a prompt",
}


class Prompt(NamedTuple):
    level: str
    text: str

    def for_seed(self, seed: int) -> str:
        """With one choice made in each {this|that}, the same whenever it is asked."""
        text, choices = self.text, random.Random(f"{seed} {self.text}")
        for _ in range(_MOST_NESTING):
            text = _WILDCARD.sub(lambda found: choices.choice(found[1].split("|")), text)
        return text.replace("\\{", "{").replace("\\}", "}")


def parse_prompts(text: str, source: str) -> list[Prompt]:
    """One prompt on each line. A line such as '# easy' names the level of those under it."""
    if len(text) > MOST_PROMPT_BYTES:
        raise Refusal(f"{source} is over the limit of {MOST_PROMPT_BYTES // 1_000_000} MB.")
    level = NO_LEVEL
    prompts: dict[str, Prompt] = {}
    for number, written in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        line = _LIST_MARK.sub("", written.strip())
        if re.match(r"#+(\s|$)", line):
            level = line.strip("#: \t") or level
        elif fault := next((fault for form, fault in _NOT_PROMPTS.items() if re.match(form, line)), None):
            raise Refusal(f"{source}, line {number}: '{line[:60]}' {fault}.")
        elif line and prompts.setdefault(line, Prompt(level, line)).level != level:
            raise Refusal(f"{source}, line {number}: this prompt is under '{prompts[line].level}' too. Remove one.")
    if not prompts:
        raise Refusal(f"{source} holds no prompt. Write one on each line.")
    return list(prompts.values())


def built_in_prompts(nodes: Nodes) -> list[Prompt]:
    is_demo = any(node["class_type"] == "FBGDemoLoader" for node in nodes.values())  # it knows some 30 words
    path = Path(__file__).with_name("demo-prompts.txt" if is_demo else "prompts.txt")
    return parse_prompts(path.read_text("utf-8"), path.name)
