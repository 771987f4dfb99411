"""This very ComfyUI as a comparison's host. From a thread, it calls the handlers that any client reaches."""

import asyncio
import json
import queue
import re
import shutil
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import folder_paths

from ...comparison import RunFailed, Stopped
from ...comparison.host import ENDINGS, Event, rejection
from ...comparison.wiring import Nodes

_PROJECT = (Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8")
VERSION = re.findall(r'^version = "(.+)"', _PROJECT, re.MULTILINE)[0]
_STOP_CHECK_SECONDS = 0.2
_QUEUE_CHECK_SECONDS = 2


class _Request:
    """As much of a request as those handlers read."""

    def __init__(self, content: Any, **match_info: str) -> None:
        self._content, self.match_info = content, match_info
        self.headers: dict[str, str] = {}

    async def json(self) -> Any:
        return self._content


class _Listener:
    """Takes a websocket's place, so that a run's messages and previews reach no page."""

    def __init__(self) -> None:
        self.events: queue.Queue[Event] = queue.Queue()

    async def send_json(self, event: Event) -> None:
        self.events.put(event | {"time": time.perf_counter()})

    async def send_bytes(self, _: bytes) -> None:
        pass


class LocalHost:
    version = VERSION

    def __init__(self, server: Any) -> None:
        self._server, self.stopping = server, threading.Event()

    def system_stats(self) -> dict[str, Any]:
        return self._ask("GET", "/system_stats")

    def object_info(self, kind: str) -> dict[str, Any]:
        return self._ask("GET", "/object_info/{node_class}", node_class=kind)

    def execute(self, graph: Nodes, on_event: Callable[[Event], Any]) -> None:
        if self.stopping.is_set():
            raise Stopped
        id, listener, event = str(uuid.uuid4()), _Listener(), {"type": ""}
        self._server.sockets[id] = listener
        try:
            answer = self._ask("POST", "/prompt", {"prompt": graph, "client_id": id, "prompt_id": id})
            if answer.get("error") or answer["node_errors"]:
                raise rejection(answer)
            while event["type"] not in ENDINGS:
                on_event(event := self._next_event(listener, id))
        finally:
            if event["type"] not in ENDINGS:
                self._cancel(id)
            del self._server.sockets[id]

    def fetch(self, file: dict[str, Any], target: Path) -> None:
        kind = file.get("type") or "output"
        root = Path(folder_paths.get_directory_by_type(kind) or folder_paths.get_output_directory())
        name = Path(file.get("subfolder") or "", file["filename"])
        if name.anchor or ".." in name.parts or not (root / name).is_file():
            raise RunFailed(f"{file['filename']} is not in ComfyUI's {kind} folder.")
        shutil.copyfile(root / name, target)

    def _next_event(self, listener: _Listener, id: str) -> Event:
        """ComfyUI says nothing when a waiting prompt is deleted, so a silence is checked against its queue."""
        checked, is_queued = time.monotonic(), True
        while not self.stopping.is_set():
            with suppress(queue.Empty):
                event = listener.events.get(timeout=_STOP_CHECK_SECONDS)
                if isinstance(event["data"], dict) and event["data"].get("prompt_id") == id:
                    return event
                continue
            if not is_queued:
                break
            if time.monotonic() > checked + _QUEUE_CHECK_SECONDS:
                checked, is_queued = time.monotonic(), self._is_queued(id)
        raise Stopped

    def _is_queued(self, id: str) -> bool:
        return any(item[1] == id for items in self._server.prompt_queue.get_current_queue_volatile() for item in items)

    def _cancel(self, id: str) -> None:
        """A run that is only starting forgets an interrupt, so it is asked until it has gone."""
        while self._is_queued(id):
            self._ask("POST", "/queue", {"delete": [id]})
            self._ask("POST", "/interrupt", {"prompt_id": id})
            time.sleep(5 * _STOP_CHECK_SECONDS if self._is_queued(id) else 0)

    def _ask(self, method: str, path: str, content: Any = None, **match_info: str) -> Any:
        route = next(
            each
            for each in self._server.routes
            if (getattr(each, "method", ""), getattr(each, "path", "")) == (method, path)
        )
        answer = asyncio.run_coroutine_threadsafe(route.handler(_Request(content, **match_info)), self._server.loop)
        return json.loads(answer.result().text or "null")
