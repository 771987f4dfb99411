"""The runs of the prompt in progress, by the node that made them. This is how upscalers and detailers are traced."""

from collections import deque
from typing import Any

from comfy_execution.utils import get_executing_context
from torch.utils.weak import WeakIdKeyDictionary

from ...fbg import Trace
from .graph import upstream

MOST_RUNS = 1_000

_runs: deque[tuple[str, str, Trace]] = deque(maxlen=MOST_RUNS)  # prompt, node, trace
# While ComfyUI caches a node's image, the node does not run again.
_by_image: WeakIdKeyDictionary = WeakIdKeyDictionary()


def record(trace: Trace) -> None:
    if now := get_executing_context():
        if _runs and _runs[-1][0] != now.prompt_id:
            _runs.clear()
        if _runs and trace.stages[1:] and _runs[-1][2].stages == trace.stages[:-1]:
            _runs.pop()  # this trace goes on from that one, and holds it
        # A node that expands into others lends them its id, and a dot.
        _runs.append((now.prompt_id, str(now.node_id).split(".")[0], trace))


def behind(image: Any, prompt: Any, link: Any) -> list[Trace]:
    """The runs of the nearest node that made any, from the one that gave this image upward."""
    if image not in _by_image and (now := get_executing_context()):
        for node in upstream(prompt, link):
            if traces := [trace for *made_by, trace in _runs if made_by == [now.prompt_id, node]]:
                _by_image[image] = traces
                break
    return _by_image.get(image, [])
