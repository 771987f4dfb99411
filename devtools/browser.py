"""ComfyUI's page in a headless Chromium."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from .server import Server

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_PLACES = (
    Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft/Edge/Application/msedge.exe"),
    Path("/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"),
)
# Only what keeps dialogs from covering the page. All else is as a new user finds it.
_SETTINGS = {
    "Comfy.TutorialCompleted": True,
    "Comfy.Workflow.ShowMissingModelsWarning": False,
    "Comfy.Notification.ShowVersionUpdates": False,
}
# A quick run can end before the page has read the reply to Run, which names the nodes that were refused.
_RUN = """() => new Promise((resolve, reject) => {
    const outputs = {}, listening = new AbortController();
    const on = (name, act) => app.api.addEventListener(name, (event) => act(event.detail), {signal: listening.signal});
    on("executed", (detail) => { outputs[detail.node] = detail.output; });
    on("execution_success", () => { listening.abort(); queued.then(() => resolve(outputs)); });
    on("execution_error", (detail) => reject(new Error(detail.exception_message)));
    setTimeout(() => reject(new Error("The workflow did not finish")), 300000);
    const queued = app.queuePrompt(0).then(() => {
        if (Object.keys(app.lastNodeErrors ?? {}).length) reject(new Error(JSON.stringify(app.lastNodeErrors)));
    });
})"""


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, (*_NAMES, *map(str, _PLACES)))), None)


@contextmanager
def opened(server: Server) -> Iterator[Page]:
    server.post("/settings", _SETTINGS).raise_for_status()
    with sync_playwright() as playwright:
        # Only loopback resolves, so neither the browser nor the page reaches another host.
        arguments = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=arguments)
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(90_000)
        page.goto(server.url)
        page.wait_for_function("() => window.app?.vueAppReady && app.extensionManager?.workflow?.activeWorkflow")
        yield page
        browser.close()


def load(page: Page, workflow: dict[str, Any]) -> None:
    page.evaluate("async (workflow) => { await app.loadGraphData(workflow, true, true); }", workflow)


def prompt(page: Page) -> dict[str, Any]:
    return page.evaluate("async () => (await app.graphToPrompt()).output")


def saved(page: Page) -> dict[str, Any]:
    return page.evaluate("async () => JSON.parse(JSON.stringify((await app.graphToPrompt()).workflow))")


def run(page: Page) -> dict[str, Any]:
    """Presses Run, and returns what each node showed."""
    return page.evaluate(_RUN)
