"""The folder of results. Each finished run is a file of its own, so a stop loses only the run under way."""

import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from . import Refusal
from .prompts import Prompt
from .sides import SIDES
from .wiring import digest

VOTES = ("left", "right", "alike")


class Pair(NamedTuple):
    prompt: Prompt
    seed: int


@dataclass(frozen=True)
class Run:
    files: list[str] = field(default_factory=list)  # under the folder
    seconds: float | None = None  # in the guided samplers
    seconds_to_file: float | None = None  # in them and in all that follows
    passes: int | None = None
    scales: list[float] = field(default_factory=list)  # for each step, the batch's mean
    notes: list[str] = field(default_factory=list)
    error: str | None = None


def write_whole(path: Path, text: str) -> None:
    partial = path.with_suffix(f".{threading.get_ident()}.partial")  # a vote and a run may both write the page
    partial.write_text(text, "utf-8", "replace")
    partial.replace(path)


class Results:
    def __init__(self, folder: Path, identity: str) -> None:
        """`identity` stands for all that makes two runs comparable, apart from their prompt and seed."""
        self.folder, self.identity = folder, identity
        marker = folder / "runs" / f"{identity}.identity"
        if not marker.exists() and (any(folder.glob("runs/*")) or (folder / "index.html").exists()):
            raise Refusal(
                f"{folder} holds results of another workflow, other settings, another server or another version of "
                "this pack. Its index.html still opens. Give a new --output, or leave it out."
            )
        for name in ("runs", "media"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        marker.touch()
        self.changes = 0
        self._keys: dict[tuple[Pair, str], str] = {}
        self.votes: dict[str, str] = {}  # by the key of a pair
        with suppress(FileNotFoundError):
            self.votes = json.loads((folder / "votes.json").read_bytes())
        self._runs: dict[str, Run] = {}
        for path in folder.glob("runs/*.json"):
            with suppress(ValueError, TypeError):  # a damaged run is made again, as is one whose file is gone
                run = Run(**json.loads(path.read_bytes()))
                if all((folder / name).is_file() for name in run.files):
                    self._runs[path.stem] = run

    def key(self, pair: Pair, side: str) -> str:
        """It names the run's files too, without giving its side away. With no side, it names the pair."""
        if (pair, side) not in self._keys:
            self._keys[pair, side] = digest(self.identity, pair.prompt.text, pair.seed, side)
        return self._keys[pair, side]

    def get(self, pair: Pair, side: str) -> Run | None:
        return self._runs.get(self.key(pair, side))

    def put(self, pair: Pair, side: str, run: Run) -> None:
        write_whole(self.folder / "runs" / f"{self.key(pair, side)}.json", json.dumps(asdict(run)))
        self._runs[self.key(pair, side)] = run
        self.changes += 1

    def vote(self, key: str, vote: str | None) -> None:
        """None takes a vote back."""
        votes = {each: cast for each, cast in (self.votes | {key: vote}).items() if cast}
        write_whole(self.folder / "votes.json", json.dumps(votes))
        self.votes = votes
        self.changes += 1

    def runs_done(self, pairs: Iterable[Pair]) -> int:
        return sum(len(self.finished(pair)) for pair in pairs)

    def finished(self, pair: Pair) -> dict[str, Run]:
        return {side: run for side in SIDES if (run := self.get(pair, side)) and not run.error}

    def is_complete(self, pair: Pair) -> bool:
        return len(self.finished(pair)) == len(SIDES)

    def error(self, pair: Pair) -> str | None:
        return next((run.error for side in SIDES if (run := self.get(pair, side)) and run.error), None)
