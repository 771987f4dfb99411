import base64
import json
import re

import pytest

from devtools import browser
from devtools.environment import ROOT
from devtools.server import PACK_NAME
from devtools.templates import all_templates

TEMPLATES = {template.name: template for template in all_templates()}
FROZEN = sorted((ROOT / "tests" / "data" / "frozen").glob("*.json"))
DROP = """async (content) => {
    const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
    await app.handleFile(new File([bytes], "picture.png", {type: "image/png"}));
}"""
# A thumbnail loads only while it is in view, and the list may be drawn again at any moment.
THUMBNAIL_SHOWN = """(name) => {
    const title = [...document.querySelectorAll("[role=dialog] h3")].find((each) => each.textContent.trim() === name);
    title?.scrollIntoView({block: "end"});
    return document.querySelector(`img[alt="${name}"]`)?.naturalWidth === 640;
}"""
TYPE = """([kind, name, value]) => {
    const node = app.graph.nodes.find((node) => node.type === kind);
    node.widgets.find((widget) => widget.name === name).setValue(value, {e: {}, node, canvas: app.canvas});
}"""
SHOWN = """([kind, name]) =>
    app.graph.nodes.find((node) => node.type === kind).widgets.find((widget) => widget.name === name)._displayValue"""


@pytest.fixture(scope="module")
def page(server, missing):
    if not browser.find_chromium():
        missing("needs Chromium, Chrome or Edge")
    # Empty stand-ins, so that the loaders offer the templates' file names.
    for download in (download for template in TEMPLATES.values() for download in template.downloads.values()):
        path = server.base / "models" / download["directory"] / download["name"]
        path.parent.mkdir(exist_ok=True)
        path.touch()
    with browser.opened(server) as opened:
        yield opened


def served(server, name):
    return server.get(f"/api/workflow_templates/{PACK_NAME}/{name}.json").json()


def assert_holds(prompt, expected):
    assert prompt.keys() == expected.keys()
    for id, node in expected.items():
        assert prompt[id]["class_type"] == node["class_type"]
        assert {name: prompt[id]["inputs"].get(name) for name in node["inputs"]} == node["inputs"]


def test_the_templates_are_in_the_template_browser_with_thumbnails(page):
    page.evaluate("() => app.extensionManager.command.execute('Comfy.BrowseTemplates')")
    page.get_by_role("dialog").get_by_text(re.compile("feedback.guidance", re.I)).first.click()
    for name in TEMPLATES:
        page.wait_for_function(THUMBNAIL_SHOWN, arg=name, polling=200)
    page.get_by_text("01_cfg_against_fbg", exact=True).first.click()
    page.wait_for_function("() => app.graph.nodes.some((node) => node.type === 'FBGTracer')")
    assert_holds(browser.prompt(page), TEMPLATES["01_cfg_against_fbg"].nodes)


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_loads_whole_and_runs(page, server, name):
    template = TEMPLATES[name]
    browser.load(page, served(server, name))
    prompt = browser.prompt(page)
    assert_holds(prompt, template.nodes)
    assert not page.get_by_text("Invalid workflow").count()
    if not template.runs_here:
        # The server accepts every link and value, and only then finds that the checkpoint is an empty file.
        with pytest.raises(Exception, match=r"(?i)header|empty|safetensors"):
            browser.run(page)
        return
    plots = [id for id, node in prompt.items() if node["class_type"] in ("FBGTracer", "FBGToyPlot")]
    assert set(plots) <= browser.run(page).keys()
    page.wait_for_function(
        "(ids) => ids.every((id) => app.graph.getNodeById(id).imgs?.[0]?.naturalWidth >= 800)", arg=plots
    )


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_workflows_that_a_release_saved_still_mean_the_same(page, path):
    for frozen in json.loads(path.read_text("utf-8")).values():
        browser.load(page, frozen["workflow"])
        assert_holds(browser.prompt(page), frozen["prompt"])


def test_a_workflow_saved_before_a_node_gained_an_input(page, server):
    workflow = served(server, "01_cfg_against_fbg")
    (node,) = (node for node in workflow["nodes"] if node["type"] == "FBGApply")
    node["widgets_values"] = [2.0, 1.25, 0.4, 0.9, 0.03, 1.2, True]
    browser.load(page, workflow)
    inputs = browser.prompt(page)[str(node["id"])]["inputs"]
    names = [
        "strength",
        "base_cfg",
        "ramp_percent",
        "pi",
        "typical_gap",
        "skip_below",
        "share_across_batch",
        "end_percent",
    ]
    assert [inputs[name] for name in names] == [*node["widgets_values"], 1.0]


def test_fine_values_show_in_full_and_survive_saving(page, server):
    browser.load(page, served(server, "01_cfg_against_fbg"))
    assert page.evaluate(SHOWN, ["FBGApply", "typical_gap"]) == "0.0160"
    values = {"pi": 0.9999, "typical_gap": 0.0075}
    for name, value in values.items():
        page.evaluate(TYPE, ["FBGApply", name, value])
    browser.load(page, browser.saved(page))
    assert [page.evaluate(SHOWN, ["FBGApply", name]) for name in values] == ["0.9999", "0.0075"]
    (inputs,) = (node["inputs"] for node in browser.prompt(page).values() if node["class_type"] == "FBGApply")
    assert inputs.items() >= values.items()


def test_a_saved_png_brings_its_workflow_back(page, server):
    browser.load(page, served(server, "04_paper_settings"))
    page.evaluate(TYPE, ["FBGPaper", "t0", 0.625])
    expected, files = browser.prompt(page), [output["images"][0] for output in browser.run(page).values()]
    (file,) = (file for file in files if file["type"] == "output")
    # The line that showed the scale is no input.
    assert browser.prompt(page) == expected
    browser.load(page, served(server, "09_leaves"))
    page.evaluate(
        DROP, base64.b64encode((server.base / "output" / file["subfolder"] / file["filename"]).read_bytes()).decode()
    )
    assert_holds(browser.prompt(page), expected)


def test_the_tracer_fills_in_the_date_as_save_image_does(page, server):
    browser.load(page, served(server, "04_paper_settings"))
    page.evaluate(TYPE, ["FBGTracer", "save", True])
    page.evaluate(TYPE, ["FBGTracer", "filename_prefix", "dated/%date:yyyy%"])
    browser.run(page)
    (saved,) = (server.base / "output" / "dated").glob("*.csv")
    assert re.fullmatch(r"\d{4}_00001_\.csv", saved.name)


def test_every_node_has_help_and_tooltips_in_one_category(server):
    ours = {
        kind: info for kind, info in server.get("/object_info").json().items() if PACK_NAME in info["python_module"]
    }
    assert len(ours) == 12
    for kind, info in ours.items():
        inputs = info["input"].get("required", {}) | info["input"].get("optional", {})
        help_page = server.get(f"/extensions/{PACK_NAME}/docs/{kind}.md")
        assert (info["category"], help_page.ok) == ("Feedback Guidance", True)
        assert all(options["tooltip"] for _, options in inputs.values()), kind
        assert all(info["output_tooltips"]), kind
        assert [name for name in inputs if f"`{name}`" not in help_page.text] == [], kind
