"""What the nodes' schemas share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from comfy_api.latest import io

CATEGORY = "Feedback Guidance"


def number(name: str, default: float, low: float, high: float, step: float, tooltip: str, **options: Any) -> Any:
    """The page shows and keeps as many decimals as `step` has."""
    return io.Float.Input(name, default=default, min=low, max=high, step=step, round=step, tooltip=tooltip, **options)


def expert(widget: Any) -> Any:
    """Folded away where ComfyUI can. Older versions have no `advanced` argument, but ignore the key."""
    widget.extra_dict["advanced"] = True
    return widget


def model_input() -> Any:
    return io.Model.Input("model", tooltip="The model to guide. LoRAs and other patches may come before or after.")


def model_output() -> Any:
    return io.Model.Output(
        display_name="MODEL", tooltip="The guided model. Connect it to a sampler whose cfg is above 1."
    )


@contextmanager
def errors_from(node: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{node}: {error}") from None


def validated(node: str, make: Callable[..., Any], **settings: Any) -> bool | str:
    """For validate_inputs, so that other branches still run. A wired value is None there, and must wait."""
    try:
        return None in settings.values() or bool(make(**settings))
    except ValueError as error:
        return f"{node}: {error}"


def needs_matplotlib(node: str, error: Exception) -> str:
    return (
        f"{node} draws with matplotlib, which failed ({error}). With the Python that runs ComfyUI, run "
        r"'python -m pip install --upgrade matplotlib' (portable Windows: python_embeded\python.exe in place of "
        "python), then restart ComfyUI."
    )
