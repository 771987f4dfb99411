"""The server's side of the page's Compare panel."""

import sys


def add_routes() -> None:
    """Nothing where ComfyUI is used as a library, without its server."""
    if server := getattr(getattr(sys.modules.get("server"), "PromptServer", None), "instance", None):
        from .routes import Routes

        Routes(server).add_to(server.routes)
