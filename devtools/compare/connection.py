"""What the command asks of the server before it runs anything."""

import json
from typing import Any
from urllib.parse import quote, urldefrag

import requests

from ..server import Client
from . import Refusal
from .sides import NEEDED
from .wiring import Nodes


def connect(address: str) -> tuple[Client, str]:
    """A client, and the ComfyUI version and devices that answer there."""
    url = urldefrag(address if "://" in address else f"http://{address}").url.rstrip("/")
    client = Client(url)
    try:
        answer = client.get("/system_stats")
        answer.raise_for_status()
        stats = answer.json()
        devices = ", ".join(device["name"].split(" : ")[0] for device in stats["devices"])
        return client, f"ComfyUI {stats['system']['comfyui_version']} on {devices}"
    except requests.HTTPError:
        reason = f"it answers with HTTP {answer.status_code}"
    except (requests.JSONDecodeError, KeyError, TypeError):
        reason = "something else answers"
    except requests.RequestException:
        reason = "nothing answers"
    raise Refusal(f"Found no ComfyUI at {url}: {reason}. Start it, and give the address that your browser shows.")


def fetch_schemas(client: Client, nodes: Nodes) -> dict[str, Any]:
    kinds = sorted({*NEEDED, *(node["class_type"] for node in nodes.values())})
    schemas: dict[str, Any] = {}
    for kind in kinds:
        schemas |= client.get(f"/object_info/{quote(kind, safe='')}").json()
    if "FBGAuto" not in schemas:
        state = "has an older Feedback Guidance" if "FBGTracer" in schemas else "does not have Feedback Guidance"
        raise Refusal(
            f"The ComfyUI at {client.url} {state}. Put this version of the pack in its custom_nodes folder, "
            "as the README says, and restart it."
        )
    if missing := [kind for kind in kinds if kind not in schemas]:
        raise Refusal(f"The ComfyUI at {client.url} lacks these nodes: {', '.join(missing)}. Install their packs.")
    return schemas


def explain_rejection(answer: str) -> str:
    try:
        content = json.loads(answer)
        reasons = [
            f"{node['class_type']} (node {id}): {error['message']}: {error['details']}"
            for id, node in content["node_errors"].items()
            for error in node["errors"]
        ] or [content["error"]["message"]]
    except (ValueError, LookupError, TypeError):
        reasons = [answer]
    return "ComfyUI will not run this workflow:" + "".join(f"\n  {reason[:300]}" for reason in reasons)
