"""Writes workflows/: each template as the page saves it, with a thumbnail."""

import argparse
import io
import json
import tempfile
import uuid
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps
from playwright.sync_api import FloatRect, Page, ViewportSize

from fbg.canvas import BACKGROUND

from . import browser
from .environment import ROOT
from .server import Server, serving
from .templates import Template, all_templates

_LAY_OUT = (Path(__file__).parent / "templates" / "lay_out.js").read_text("utf-8")
_SIDE = 640
_WINDOW = ViewportSize(width=1920, height=1100)  # keeps the minimap and the notices off the graph
_GRAPH = FloatRect(x=62, y=126, width=1306, height=644)  # in the view that a template is saved with


def results(server: Server, outputs: dict[str, Any]) -> Image.Image:
    """The first picture of each node that showed one, in a square."""
    files = [outputs[node]["images"][0] for node in sorted(outputs, key=int) if "images" in outputs[node]]
    pictures = [
        Image.open(server.base / file["type"] / file["subfolder"] / file["filename"]).convert("RGB") for file in files
    ]
    columns = 1 if pictures[0].width > 2 * pictures[0].height else 2  # strips lie one above the other
    rows = [pictures[start : start + columns] for start in range(0, len(pictures), columns)]
    sheet, width, height = Image.new("RGB", (_SIDE, _SIDE), BACKGROUND), _SIDE // columns, _SIDE // 2
    for row, abreast in enumerate(rows):
        left, top = (_SIDE - width * len(abreast)) // 2, (_SIDE - height * len(rows)) // 2 + height * row
        for column, picture in enumerate(abreast):
            sheet.paste(ImageOps.pad(picture, (width, height), color=BACKGROUND), (left + width * column, top))
    return sheet


def write(server: Server, page: Page, template: Template, screenshots: Path | None) -> None:
    browser.load(page, {"nodes": [], "links": [], "last_node_id": 0, "last_link_id": 0, "version": 0.4})
    page.evaluate(_LAY_OUT, vars(template))
    workflow = browser.saved(page) | {"id": str(uuid.uuid5(uuid.NAMESPACE_OID, template.name))}
    path = ROOT / "workflows" / f"{template.name}.json"
    path.write_text(json.dumps(workflow, indent=1) + "\n", "utf-8")
    outputs = browser.run(page) if template.runs_here else None
    page.wait_for_timeout(1500)  # for the previews to be drawn
    graph = Image.open(io.BytesIO(page.screenshot(clip=_GRAPH))).convert("RGB")
    thumbnail = results(server, outputs) if outputs else ImageOps.pad(graph, (_SIDE, _SIDE), color=BACKGROUND)
    thumbnail.save(path.with_suffix(".jpg"), quality=85)
    if screenshots:
        graph.save(screenshots / f"{template.name}.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py templates", description=__doc__)
    parser.add_argument("--screenshots", type=Path, metavar="FOLDER", help="also keep a full-size view of each graph")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the templates that start so, such as 08")
    arguments = parser.parse_args()
    chosen = [each for each in all_templates() if each.name.startswith(tuple(arguments.names) or "")]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as base, serving(Path(base)) as server:  # noqa: SIM117
        with browser.opened(server) as page:
            page.set_viewport_size(_WINDOW)
            for template in chosen:
                print(template.name, flush=True)
                write(server, page, template, arguments.screenshots)


if __name__ == "__main__":
    main()
