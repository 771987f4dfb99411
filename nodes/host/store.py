"""Finished runs, found again by the content of their latent.

Node outputs are cached and one model may feed many samplers, so a handle from the FBG node would find the
wrong run; and an attribute on the tensor would be lost when ComfyUI moves or casts it.
"""

import hashlib
import math
import threading
from collections import OrderedDict
from typing import Any, NamedTuple

import torch

from ...fbg.controller import Handover
from ...fbg.noise import Level

MOST_LATENTS = 1_000  # a run stores its output and its denoised_output
MOST_SCALES = 4_000_000  # steps times images, over all of them


class Record(NamedTuple):
    run: Handover
    can_continue: bool

    def continued_at(self, start: Level) -> Handover | None:
        """The run, if a sampler that starts here would carry it on."""
        return self.run if self.can_continue and math.isclose(self.run.level.sigma, start.sigma, rel_tol=1e-3) else None


_records: OrderedDict[bytes, Record] = OrderedDict()
_lock = threading.Lock()
_scales = 0


def fingerprint(samples: Any) -> bytes:
    """The same for a latent packed or nested, on any device, in float32 or float16."""
    parts = samples.unbind() if samples.is_nested else [samples]
    flat = [part.detach().flatten(1).to("cpu", torch.float16) for part in parts]
    packed = torch.cat(flat, dim=1) if len(flat) > 1 else flat[0].contiguous()
    return hashlib.sha256(packed.numpy().data).digest() + len(packed).to_bytes(4, "big")


def remember(key: bytes, record: Record) -> None:
    global _scales
    with _lock:
        if key in _records:
            _scales -= _records.pop(key).run.trace.scales.size
        _records[key] = record
        _scales += record.run.trace.scales.size
        while len(_records) > MOST_LATENTS or (_scales > MOST_SCALES and len(_records) > 2):
            _scales -= _records.popitem(last=False)[1].run.trace.scales.size


def recall(samples: Any) -> Record | None:
    key = fingerprint(samples)
    with _lock:
        if key in _records:
            _records.move_to_end(key)
        return _records.get(key)
