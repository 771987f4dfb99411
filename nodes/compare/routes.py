"""The panel's routes, under /fbg/compare. Their work is done off the server's loop."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from ...comparison import ChoosePromptNode, Refusal, finding
from ...comparison.page import page
from ...comparison.prompts import MOST_PROMPT_BYTES
from ...comparison.results import VOTES
from ...comparison.wiring import MOST_WORKFLOW_BYTES
from .desk import Desk

_ONE = "/{id:[0-9a-f]{16}}"
_MOST_BYTES = MOST_WORKFLOW_BYTES + MOST_PROMPT_BYTES
# A node may save any kind of file, and none may run as this site.
_INERT = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
Given = dict[str, Any]  # the request's JSON, its query and the parts of its path


class Routes:
    def __init__(self, server: Any) -> None:
        self._desk = Desk(server)

    def add_to(self, table: web.RouteTableDef) -> None:
        routes: dict[tuple[str, str], Callable[[Given], Any]] = {
            ("GET", ""): lambda _: self._desk.listing(),
            ("POST", "/plan"): self._plan,
            ("POST", "/start"): lambda given: {"id": self._desk.start(given)},
            ("GET", _ONE): lambda given: self._desk.get(given["id"]).state(given.get("seen")),
            ("POST", f"{_ONE}/go-on"): lambda given: self._desk.go_on(given["id"]),
            ("POST", f"{_ONE}/stop"): lambda given: self._desk.get(given["id"]).stop(),
            ("POST", f"{_ONE}/vote"): self._vote,
            ("GET", f"{_ONE}/page"): self._page,
            ("GET", _ONE + r"/media/{name:[0-9a-f]{16}-\d{1,2}(?:\.[a-z0-9]{1,12})?}"): self._media,
        }
        for (method, path), work in routes.items():
            table.route(method, f"/fbg/compare{path}")(_handler(work))

    def _plan(self, given: Given) -> dict[str, Any]:
        id, record, sides = self._desk.plan(given)
        earlier = self._desk.find(id)
        pairs = max(record.pairs, earlier.record.pairs if earlier else {}, key=len)
        done = earlier.results.runs_done(pairs) if earlier else 0
        return {
            "family": record.family, "pairs": len(pairs), "runs": 2 * len(pairs) - done, "lacks_node": sides.lacks_node,
            "own_strength": sides.own_strength, "choices": finding.choices(sides.plain),
        }  # fmt: skip

    def _vote(self, given: Given) -> None:
        if given.get("vote") not in (*VOTES, None):
            raise Refusal("A vote is left, right or alike.")
        self._desk.vote(given["id"], str(given.get("pair")), given.get("vote"))

    def _page(self, given: Given) -> web.Response:
        comparison = self._desk.get(given["id"])
        return web.Response(text=page(comparison.record, comparison.results, True), headers=_INERT)

    def _media(self, given: Given) -> web.FileResponse:
        return web.FileResponse(self._desk.root / given["id"] / "media" / given["name"], headers=_INERT)


def _handler(work: Callable[[Given], Any]) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            given = await _content(request) if request.method == "POST" else dict(request.query)
            answer = await asyncio.to_thread(work, given | dict(request.match_info))
        except Refusal as refusal:
            choices = {"choices": refusal.choices} if isinstance(refusal, ChoosePromptNode) else {}
            return web.json_response({"error": str(refusal)} | choices, status=400)
        except OSError as error:
            return web.json_response({"error": f"Cannot keep the results: {error.strerror}."}, status=500)
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.json_response(answer or {}, headers={"Cache-Control": "no-store"})

    return handle


async def _content(request: web.Request) -> Given:
    # Another site cannot send this type without the browser asking first.
    if request.content_type != "application/json":
        raise Refusal("Send JSON.")
    try:
        content = json.loads(await request.clone(client_max_size=_MOST_BYTES).read())
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(f"The workflow and the prompts are over the limit of {_MOST_BYTES // 1_000_000} MB.") from None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise Refusal("Send a JSON object.")
    return content
