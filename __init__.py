"""ComfyUI's entry point."""

from typing import Any

WEB_DIRECTORY = "web"


def comfy_entrypoint() -> Any:
    # Imported here because pytest imports this file too, without ComfyUI.
    from .nodes import FeedbackGuidance

    return FeedbackGuidance()
