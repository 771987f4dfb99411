"""Recent traces, found by the content of their latent. They are only ever shown, and never decide a picture."""

import hashlib
import threading
from collections import OrderedDict
from typing import Any

import torch

from ...fbg import Trace

MOST_LATENTS = 1_000  # a run stores its output and its denoised_output
MOST_SCALES = 4_000_000  # steps times images, over all of them

_traces: OrderedDict[bytes, Trace] = OrderedDict()
_lock = threading.Lock()
_scales = 0


def fingerprint(samples: Any) -> bytes:
    """The same for a latent packed or nested, on any device, in float32 or float16."""
    packed = torch.cat([part.flatten(1) for part in samples.unbind()], dim=1) if samples.is_nested else samples
    values = packed.detach().to("cpu", torch.float16).contiguous()
    return hashlib.sha256(values.numpy().data).digest() + f"{len(packed)} {packed.numel()}".encode()


def remember(key: bytes, trace: Trace) -> None:
    global _scales
    with _lock:
        _scales += trace.scales.size - (_traces.pop(key).scales.size if key in _traces else 0)
        _traces[key] = trace
        while len(_traces) > MOST_LATENTS or (_scales > MOST_SCALES and len(_traces) > 2):
            _scales -= _traces.popitem(last=False)[1].scales.size


def recall(samples: Any) -> Trace | None:
    key = fingerprint(samples)
    with _lock:
        if key in _traces:
            _traces.move_to_end(key)
        return _traces.get(key)
