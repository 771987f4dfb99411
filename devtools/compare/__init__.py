"""Runs a workflow with and without Feedback Guidance on a running ComfyUI. It imports neither ComfyUI nor torch."""


class Refusal(Exception):
    """Ends the command. Its text says what is wrong and what to do."""
