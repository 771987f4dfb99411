"""A client for ComfyUI, and a real server on loopback with the pack in it."""

import json
import math
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import requests
from websockets.sync.client import ClientConnection, connect

from comparison.host import ENDINGS, Event

from .environment import comfyui_folder, copy_pack
from .graph import Graph, default_inputs

PACK_NAME = "feedback-guidance"
_START_SECONDS = 300
_SILENT_SECONDS = 600
_QUEUE_CHECK_SECONDS = 10


@dataclass
class Result:
    outputs: dict[str, Any] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    texts: list[tuple[str, str]] = field(default_factory=list)  # node id, and the text shown on it

    def data(self, kind: str) -> list[Any]:
        return [event["data"] for event in self.events if event["type"] == kind]


class WorkflowError(RuntimeError):
    pass


class Rejected(WorkflowError):
    """The server would not queue the prompt. The text is its answer."""


class Client:
    """Talks to any ComfyUI, which others may be using too."""

    def __init__(self, url: str, silent_seconds: float = math.inf) -> None:
        self.url, self._silent_seconds = url, silent_seconds
        self._http = requests.Session()
        self._http.trust_env = False  # a proxy must not get loopback traffic

    def get(self, path: str, **options: Any) -> requests.Response:
        return self._http.get(self.url + path, timeout=60, **options)

    def post(self, path: str, content: Any) -> requests.Response:
        return self._http.post(self.url + path, data=json.dumps(content), timeout=60)

    def execute(self, prompt: dict[str, Any], on_event: Callable[[Event], Any] = lambda event: None) -> Result:
        """Queues the prompt and waits for its end. If the wait is cut short, the prompt is cancelled."""
        id, result = str(uuid.uuid4()), Result()
        with connect(f"ws{self.url[4:]}/ws?clientId={id}", proxy=None, max_size=None, ping_interval=None) as stream:
            stream.recv(60)
            try:
                queued = self.post("/prompt", {"prompt": prompt, "client_id": id, "prompt_id": id})
                if not queued.ok or queued.json()["node_errors"]:
                    raise Rejected(queued.text)
                while not (result.events and result.events[-1]["type"] in ENDINGS):
                    message = self._receive(stream, id)
                    if isinstance(message, str):
                        event = json.loads(message)
                        if not isinstance(event["data"], dict) or event["data"].get("prompt_id", id) == id:
                            result.events.append(event)
                            on_event(event)
                    elif message[3] == 3:  # text for a node: its id's length, its id, the text
                        split = 8 + int.from_bytes(message[4:8], "big")
                        result.texts.append((message[8:split].decode(), message[split:].decode()))
            except BaseException:
                with suppress(requests.RequestException):
                    self.post("/queue", {"delete": [id]})
                    self.post("/interrupt", {"prompt_id": id})
                raise
        for error in result.data("execution_error"):
            raise WorkflowError(f"{error['node_type']}: {error['exception_message']}")
        result.outputs = {data["node"]: data["output"] for data in result.data("executed")}
        return result

    def _receive(self, stream: ClientConnection, id: str) -> str | bytes:
        """ComfyUI says nothing when a waiting prompt is deleted, so a silence is checked against its queue."""
        deadline, is_queued = time.monotonic() + self._silent_seconds, True
        while time.monotonic() < deadline:
            with suppress(TimeoutError):
                return stream.recv(_QUEUE_CHECK_SECONDS)
            if not is_queued:
                raise WorkflowError("It was taken out of the server's queue.")
            with suppress(requests.ReadTimeout):  # a server that is loading a model may not answer
                is_queued = any(item[1] == id for items in self.get("/queue").json().values() for item in items)
        raise TimeoutError(f"ComfyUI was silent for {self._silent_seconds} seconds")


class Server(Client):
    def __init__(self, port: int, base: Path) -> None:
        super().__init__(f"http://127.0.0.1:{port}", _SILENT_SECONDS)
        self.base = base

    def filled(self, graph: Graph) -> dict[str, Any]:
        """The graph as a prompt, with defaults for the widgets that it leaves out."""
        kinds = {node["class_type"] for node in graph.nodes.values()}
        defaults = {kind: default_inputs(self.get(f"/object_info/{kind}").json()[kind]["input"]) for kind in kinds}
        return {
            id: node | {"inputs": defaults[node["class_type"]] | node["inputs"]} for id, node in graph.nodes.items()
        }

    def run(self, graph: Graph, on_event: Callable[[Event], Any] = lambda event: None) -> Result:
        return self.execute(self.filled(graph), on_event)


@contextmanager
def serving(
    base: Path, arguments: Sequence[str] = ("--cpu",), port: int = 0, install: Callable[[Path], Any] = copy_pack
) -> Iterator[Server]:
    """Everything that the server writes goes under `base`, its log too."""
    for name in ("custom_nodes", "user"):
        (base / name).mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    install(base / "custom_nodes" / PACK_NAME)
    command = [
        sys.executable, str(comfyui_folder() / "main.py"), "--listen=127.0.0.1", f"--port={port}",
        "--disable-api-nodes", f"--base-directory={base}", "--database-url=sqlite:///:memory:", *arguments,
    ]  # fmt: skip
    log = base / "server.log"
    with log.open("wb") as output, subprocess.Popen(command, cwd=base, stdout=output, stderr=output) as process:
        try:
            server = Server(port, base)
            _wait(server, process, log)
            yield server
        finally:
            process.kill()


def _wait(server: Server, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if server.get("/object_info/FBGApply").json():
                return
            break
        time.sleep(0.2)
    raise RuntimeError(f"ComfyUI did not start with the pack:\n{log.read_text('utf-8', 'replace')[-3000:]}")
