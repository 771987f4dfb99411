"""The panel's comparisons: each is a folder under output/fbg-compare/, and one at a time may run."""

import json
import logging
import threading
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import folder_paths

from ...comparison import Refusal, Stopped
from ...comparison.page import write_page
from ...comparison.plan import Record
from ...comparison.report import report
from ...comparison.results import Pair, Results, write_whole
from ...comparison.running import run_pairs
from ...comparison.sides import Sides
from ...comparison.wiring import digest
from .asked import planned
from .local_host import VERSION, LocalHost

FORMAT = 1
_MOST_LISTED = 200
_MOST_OPEN = 4


class Comparison:
    def __init__(self, folder: Path) -> None:
        self.record = _read_record(folder)
        self.results = Results(folder, self.record.identity)
        self.host: LocalHost | None = None  # while it runs
        self.message, self._step, self._opened = "", [False, 0, 0], time.time_ns()

    def state(self, seen: str | None) -> dict[str, Any]:
        """The pairs are left out if the page has `seen` them as they are."""
        is_running, pairs = bool(self.host), self.record.pairs
        revision = f"{self._opened} {len(pairs)} {self.results.changes}"
        done = self.results.runs_done(pairs)
        progress = {"runs": 2 * len(pairs), "done": done, "step": self._step, "is_running": is_running}
        progress |= {"is_stopping": bool(self.host and self.host.stopping.is_set())}
        found = {"revision": revision, "message": self.message} | progress
        return found if seen == revision else found | {"report": report(self.record, self.results, is_blind=True)}

    def vote(self, key: str, vote: str | None) -> None:
        if not any(self.results.key(pair, "") == key and self.results.is_complete(pair) for pair in self.record.pairs):
            raise Refusal("That pair is not in this comparison.")
        self.results.vote(key, vote)
        write_page(self.record, self.results)

    def start(self, host: LocalHost, sides: Sides) -> None:
        self.host, self.message, self._step = host, "", [False, 0, 0]
        threading.Thread(target=self._run, args=(host, sides), name="fbg-compare", daemon=True).start()

    def stop(self) -> None:
        if host := self.host:
            host.stopping.set()

    def step(self, is_warm: bool, step: int, steps: int) -> None:
        self._step = [is_warm, step, steps]

    def pair_ended(self, _: Pair) -> None:
        write_page(self.record, self.results)

    def _run(self, host: LocalHost, sides: Sides) -> None:
        try:
            run_pairs(host, sides, self.results, self.record.pairs, self)
        except Stopped:
            self.message = "Stopped."
        except Refusal as refusal:
            self.message = str(refusal)
        except Exception as error:  # such as a full disk; the thread has nobody else to tell
            logging.getLogger("fbg").exception("Feedback Guidance: the comparison stopped.")
            self.message = f"The comparison stopped ({type(error).__name__}: {error}). What was finished is kept."
        finally:
            self.host = None


class Desk:
    def __init__(self, server: Any) -> None:
        self._server, self._lock = server, threading.RLock()
        self._open: dict[str, Comparison] = {}

    @property
    def root(self) -> Path:
        return Path(folder_paths.get_output_directory(), "fbg-compare")

    def listing(self) -> dict[str, Any]:
        files = sorted(self.root.glob("*/comparison.json"), key=lambda file: -file.stat().st_mtime)[:_MOST_LISTED]
        saved = []
        for file in files:
            with suppress(Refusal):
                record = _read_record(file.parent)
                named = {"title": record.title, "family": record.family, "strength": record.strength}
                saved.append({"id": file.parent.name, "time": file.stat().st_mtime} | named)
        return {"version": VERSION, "saved": saved, "running": self._running()}

    def plan(self, asked: dict[str, Any]) -> tuple[str, Record, Sides]:
        """The same question gives the same id, so it goes on from what is there."""
        record, sides = planned(LocalHost(self._server), asked)
        return digest(record.identity, record.prompts), record, sides

    def start(self, asked: dict[str, Any]) -> str:
        id, record, sides = self.plan(asked)
        with self._lock:
            self._require_idle()
            if earlier := self.find(id):
                record = replace(record, seeds=max(record.seeds, earlier.record.seeds))
            (self.root / id).mkdir(parents=True, exist_ok=True)
            write_whole(self.root / id / "asked.json", json.dumps(asked | {"seeds": record.seeds}))
            write_whole(self.root / id / "comparison.json", json.dumps({"format": FORMAT} | asdict(record)))
            comparison = self.get(id)
            comparison.record = record
            comparison.start(LocalHost(self._server), sides)
        return id

    def go_on(self, id: str) -> None:
        comparison = self.get(id)
        if comparison.record.version != VERSION:
            raise Refusal(
                f"These pairs were made with version {comparison.record.version} of the pack, and this is {VERSION}. "
                "You can still vote on them. Press Start for a new comparison."
            )
        _, record, sides = self.plan(json.loads((self.root / id / "asked.json").read_bytes()))
        if record.identity != comparison.record.identity:
            raise Refusal("ComfyUI or its device has changed since these pairs. Press Start for a new comparison.")
        with self._lock:
            self._require_idle()
            self.get(id).start(LocalHost(self._server), sides)

    def vote(self, id: str, key: str, vote: str | None) -> None:
        with self._lock:
            self.get(id).vote(key, vote)

    def find(self, id: str) -> Comparison | None:
        return self.get(id) if (self.root / id / "comparison.json").is_file() else None

    def get(self, id: str) -> Comparison:
        with self._lock:
            if not (self.root / id / "comparison.json").is_file() and id != self._running():
                self._open.pop(id, None)  # its folder was deleted
            self._open[id] = self._open.pop(id) if id in self._open else Comparison(self.root / id)
            for old in [each for each in list(self._open)[:-_MOST_OPEN] if not self._open[each].host]:
                del self._open[old]
            return self._open[id]

    def _running(self) -> str | None:
        return next((id for id, comparison in list(self._open.items()) if comparison.host), None)

    def _require_idle(self) -> None:
        if self._running():
            raise Refusal("A comparison is running already. Stop it, or wait for it.")


def _read_record(folder: Path) -> Record:
    try:
        content = json.loads((folder / "comparison.json").read_bytes())
        if content.pop("format") == FORMAT:
            return Record(**content)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        raise Refusal("That comparison is gone or damaged. Press Start for a new one.") from None
    raise Refusal("That comparison was made by a later version of the pack. Its index.html still opens.")
