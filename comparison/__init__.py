"""Runs a workflow with and without Feedback Guidance. The page's panel and `dev.py compare` both drive this.

It imports neither ComfyUI nor torch, and reaches a server only through a `Host`.
"""


class Refusal(Exception):
    """Ends a comparison, or keeps it from starting. Its text says what is wrong and what to do."""


class ChoosePromptNode(Refusal):
    def __init__(self, text: str, choices: dict[str, str]) -> None:
        """`choices` describes each node that holds text, by its id."""
        super().__init__(text)
        self.choices = choices


class RunFailed(Exception):
    """One run failed, and the next may not."""


class Stopped(Exception):
    """The user cancelled a run."""
