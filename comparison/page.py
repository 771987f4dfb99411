"""A comparison as a page of its own, which needs no server."""

import base64
import json
import mimetypes
from pathlib import Path
from string import Template

from . import Refusal
from .plan import Record
from .report import report
from .results import Results, write_whole

MOST_EMBEDDED_BYTES = 250_000_000  # a browser's longest text is not far above
_VIEW = Path(__file__).parent.parent / "web" / "compare"
_SCRIPTS = ("elements.js", "media.js", "tally.js", "figures.js", "view.js")  # each after those that it imports


def page(record: Record, results: Results, holds_media: bool) -> str:
    """Unless it `holds_media`, it belongs in the results' folder."""
    state = report(record, results)
    sides = [side for pair in state["pairs"] for side in pair["sides"]] if holds_media else []
    if sum((results.folder / name).stat().st_size for side in sides for name in side["files"]) > MOST_EMBEDDED_BYTES:
        raise Refusal(
            f"These pairs are over {MOST_EMBEDDED_BYTES // 1_000_000} MB, which is too much for one page. Share their "
            f"folder, {results.folder.name}, whose index.html shows the same."
        )
    state["media"] = {name: _as_address(results.folder / name) for side in sides for name in side["files"]}
    lines = (line for name in _SCRIPTS for line in (_VIEW / name).read_text("utf-8").splitlines(keepends=True))
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        style=(_VIEW / "view.css").read_text("utf-8"),
        script="".join(line for line in lines if not line.startswith("import ")),
        state=json.dumps(state).replace("<", "\\u003c"),  # so that no prompt can end the script
    )


def write_page(record: Record, results: Results) -> Path:
    write_whole(results.folder / "index.html", page(record, results, holds_media=False))
    return results.folder / "index.html"


def _as_address(path: Path) -> str:
    kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
