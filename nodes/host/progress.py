"""Shows the current scale on the sampler's node."""

import sys

from comfy_execution.utils import get_executing_context

from ...fbg.call import Call


def show_scale(call: Call) -> None:
    node = get_executing_context()
    # A script that drives ComfyUI's samplers has no server, and importing one would fail there.
    server = getattr(getattr(sys.modules.get("server"), "PromptServer", None), "instance", None)
    if server is None or node is None:
        return
    low, high = f"{call.scale.min():.2f}", f"{call.scale.max():.2f}"
    text = f"Guidance scale {low if low == high else f'{low} to {high}'} (cfg {call.ceiling:g})"
    server.send_progress_text(text, node.node_id, server.client_id)
