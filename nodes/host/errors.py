"""Which failures this pack may have caused."""

import traceback
from pathlib import Path
from typing import Any

import torch
from comfy.model_management import InterruptProcessingException

from ...fbg.settings import SettingError
from . import origin

_ROOT = Path(__file__).parents[2]
# A failure under these is the model's or the sampler node's own. The first is reached with every pass in the end.
_NOT_OURS = {"_calc_cond_batch", "prepare_sampling", "pass_on_report"}


class NotUnderstoodError(Exception):
    """Its message goes on from "since"."""


def is_fatal(error: Exception) -> bool:
    """Cancel, a lack of memory or a refused setting, which a second try must not hide."""
    return isinstance(error, InterruptProcessingException | torch.cuda.OutOfMemoryError | SettingError)


def may_be_ours(error: Exception) -> bool:
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_from_our_hook = origin.is_our_file(codes[-1].co_filename)
    return not is_fatal(error) and (is_from_our_hook or _NOT_OURS.isdisjoint(code.co_name for code in codes))


def describe(error: Exception, guider: Any) -> str:
    """Why guidance gave up, in words that go on from "since"."""
    if isinstance(error, NotUnderstoodError):
        return str(error)
    files = (Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__))
    packs = dict.fromkeys(pack for file in files if not file.is_relative_to(_ROOT) and (pack := origin.pack_of(file)))
    beside = " and ".join([f"the guider {type(guider).__name__}", *packs])
    return f"it failed beside {beside} ({type(error).__name__}: {str(error)[:200]}). Try CFGGuider or KSampler"
