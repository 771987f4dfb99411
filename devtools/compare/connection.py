"""A ComfyUI at an address, as a comparison's host."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urldefrag

import requests

from comparison import Refusal, RunFailed
from comparison.host import Event, machine, rejection
from comparison.wiring import Nodes

from ..server import Client, Rejected, WorkflowError


class RemoteHost:
    def __init__(self, address: str) -> None:
        self._client = Client(urldefrag(address if "://" in address else f"http://{address}").url.rstrip("/"))
        url = self._client.url
        if reason := self._why_absent():
            raise Refusal(
                f"Found no ComfyUI at {url}: {reason}. Start it, and give the address that your browser shows."
            )
        if not (answer := self._client.get("/fbg/compare")).ok:
            state = (
                "has an older Feedback Guidance" if self.object_info("FBGTracer") else "does not have Feedback Guidance"
            )
            raise Refusal(
                f"The ComfyUI at {url} {state}. Put this version of the pack in its custom_nodes folder, "
                "as the README says, and restart it."
            )
        self.version: str = answer.json()["version"]

    def system_stats(self) -> dict[str, Any]:
        answer = self._client.get("/system_stats")
        answer.raise_for_status()
        return answer.json()

    def object_info(self, kind: str) -> dict[str, Any]:
        return self._client.get(f"/object_info/{quote(kind, safe='')}").json()

    def execute(self, graph: Nodes, on_event: Callable[[Event], Any]) -> None:
        try:
            self._client.execute(graph, on_event)
        except Rejected as error:
            answer = str(error)
            with suppress(ValueError):
                answer = json.loads(answer)
            raise rejection(answer) from None
        except WorkflowError as error:
            raise RunFailed(str(error)) from None

    def fetch(self, file: dict[str, Any], target: Path) -> None:
        address = {key: file.get(key) for key in ("filename", "subfolder", "type")}
        with self._client.get("/view", params=address, stream=True) as answer:
            if not answer.ok:
                raise RunFailed(f"The server would not hand over {file['filename']} (HTTP {answer.status_code}).")
            with target.open("wb") as output:
                output.writelines(answer.iter_content(1 << 20))

    def _why_absent(self) -> str | None:
        try:
            machine(self)
        except requests.HTTPError as error:
            return f"it answers with HTTP {getattr(error.response, 'status_code', '')}"
        except (requests.JSONDecodeError, KeyError, TypeError):
            return "something else answers"
        except requests.RequestException:
            return "nothing answers"
        return None
