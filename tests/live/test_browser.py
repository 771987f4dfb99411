import base64
import json
import re
from pathlib import Path

import pytest
import torch
from comparing import Demo
from families import family
from pages import shot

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
OPEN_AS_TEMPLATE = """async ([workflow, name]) => {
    await app.loadGraphData(workflow, true, true, name, {openSource: "template"});
}"""
REPLY_LAST = """() => {
    const ended = new Promise((resolve) => app.api.addEventListener("execution_success", resolve, {once: true}));
    app.api.queuePrompt = async (...given) => {
        delete app.api.queuePrompt;
        const reply = await app.api.queuePrompt(...given);
        return ended.then(() => new Promise((resolve) => setTimeout(resolve, 200, reply)));
    };
}"""
FAULTS = Path(__file__).with_name("tidiness.js").read_text("utf-8")
FAMILIES = {"06_sdxl_ksampler": "SDXL", "07_qwen_image": "QwenImage", "08_wan22_two_samplers": "WAN21_T2V"}
LOADER_SLOTS = {"CheckpointLoaderSimple": 0, "UNETLoader": 0, "CLIPLoader": 1, "VAELoader": 2}
# An older page has no advanced inputs to show, and no setting for them.
SET = """async ([names, value]) => {
    const {setting} = app.extensionManager;
    for (const name of names) if (setting.get(name) !== undefined) await setting.set(name, value);
}"""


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


def without_subgraphs(prompt):
    """The prompt calls node 7 inside subgraph node 3 "3:7"."""
    return json.loads(re.sub(r'"\d+:(\d+)"', r'"\1"', json.dumps(prompt)))


def test_the_templates_are_in_the_template_browser_with_thumbnails(page):
    page.evaluate("() => app.extensionManager.command.execute('Comfy.BrowseTemplates')")
    page.get_by_role("dialog").get_by_text(re.compile("feedback.guidance", re.I)).first.click()
    for name in TEMPLATES:
        page.wait_for_function(THUMBNAIL_SHOWN, arg=name, polling=200)
    page.get_by_text("01_cfg_against_fbg", exact=True).first.click()
    page.wait_for_function("() => app.graph.nodes.some((node) => node.type === 'FBGTracer')")
    assert_holds(browser.prompt(page), TEMPLATES["01_cfg_against_fbg"].nodes)


def with_tiny_models(prompt, name, path):
    """The same prompt, with a tiny network of that family behind each loader, and a small latent."""
    tiny = family(name)
    saved = {"family": name, "config": tiny.model.model.model_config.unet_config, "conditioning": tiny.positive}
    torch.save(saved | {"weights": tiny.model.model.diffusion_model.state_dict()}, path)
    slots = {id: LOADER_SLOTS[node["class_type"]] for id, node in prompt.items() if node["class_type"] in LOADER_SLOTS}
    small = {"width": 64, "height": 64, "length": 5}

    def changed(name, value):
        return [value[0], value[1] + slots.get(value[0], 0)] if isinstance(value, list) else small.get(name, value)

    return {
        id: node | {"inputs": {name: changed(name, value) for name, value in node["inputs"].items()}}
        for id, node in prompt.items()
    } | {id: {"class_type": "TinyCheckpoint", "inputs": {"path": str(path)}} for id in slots}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_checkpoint_template_runs_to_its_end_on_tiny_models(page, server, name, tmp_path):
    browser.load(page, served(server, name))
    prompt = browser.prompt(page)
    outputs = server.execute(with_tiny_models(prompt, FAMILIES[name], tmp_path / "tiny.pt")).outputs
    shown = {prompt[id]["class_type"]: output for id, output in outputs.items() if output}
    steps = next(node["inputs"]["steps"] for node in prompt.values() if "steps" in node["inputs"])
    assert re.search(rf"[1-9]\d* of {2 * steps} model passes", shown.pop("FBGTracer")["text"][0])
    ((file,),) = (output["images"] for output in shown.values())
    assert (server.base / "output" / file["subfolder"] / file["filename"]).stat().st_size > 500


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_loads_whole_and_runs(page, server, name):
    template = TEMPLATES[name]
    browser.load(page, served(server, name))
    prompt = without_subgraphs(browser.prompt(page))
    assert_holds(prompt, template.nodes)
    assert not page.get_by_text("Invalid workflow").count()
    if not template.runs_here:
        # The server accepts every link and value, and only then finds that the checkpoint is an empty file.
        with pytest.raises(Exception, match=r"(?i)header|empty|safetensors"):
            browser.run(page)
        page.keyboard.press("Escape")  # closes the error
        return
    plots = [id for id, node in prompt.items() if node["class_type"] in ("FBGTracer", "FBGToyPlot")]
    assert set(plots) <= browser.run(page).keys()
    page.wait_for_function(
        "(ids) => ids.every((id) => app.graph.getNodeById(id).imgs?.[0]?.naturalWidth >= 800)", arg=plots
    )


def test_a_refused_node_is_not_missed_when_the_rest_ends_before_the_reply(page, server):
    graph = Demo().sample()
    graph.sample(model=graph.add("FBGInterval", model=graph.loader, start=0.8, end=0.2))
    page.evaluate("async (prompt) => { await app.loadApiJson(prompt, 'refused'); }", server.filled(graph))
    page.evaluate(REPLY_LAST)
    with pytest.raises(Exception, match="FBGInterval"):
        browser.run(page)
    page.keyboard.press("Escape")  # closes the error


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_workflows_that_a_release_saved_still_mean_the_same(page, path):
    for frozen in json.loads(path.read_text("utf-8")).values():
        browser.load(page, frozen["workflow"])
        assert_holds(browser.prompt(page), frozen["prompt"])


def test_the_first_releases_dropped_templates_still_run_with_the_calibrated_law(page):
    saved = json.loads(FROZEN[0].read_text("utf-8"))
    for name in ("03_lig_alone_and_with_fbg", "05_calibrate_typical_gap"):
        browser.load(page, saved[name]["workflow"])
        prompt, outputs = browser.prompt(page), browser.run(page)
        said = [outputs[id]["text"][0] for id, node in prompt.items() if node["class_type"] == "FBGTracer"]
        assert said
        assert all("Measured gap 0.0" in text and "estimated" not in text for text in said)


def test_fine_values_show_in_full_and_survive_saving(page):
    browser.load(page, json.loads(FROZEN[0].read_text("utf-8"))["01_cfg_against_fbg"]["workflow"])
    assert page.evaluate(SHOWN, ["FBGApply", "typical_gap"]) == "0.0160"
    values = {"pi": 0.9999, "typical_gap": 0.0075}
    for name, value in values.items():
        page.evaluate(TYPE, ["FBGApply", name, value])
    browser.load(page, browser.saved(page))
    assert [page.evaluate(SHOWN, ["FBGApply", name]) for name in values] == ["0.9999", "0.0075"]
    (inputs,) = (node["inputs"] for node in browser.prompt(page).values() if node["class_type"] == "FBGApply")
    assert inputs.items() >= values.items()


@pytest.mark.parametrize("view", ["classic", "vue"])
def test_each_template_opens_tidy_and_legible_on_a_laptop(page, server, view):
    settings, size, found = ["Comfy.VueNodes.Enabled", "Comfy.Node.AlwaysShowAdvancedWidgets"], page.viewport_size, {}
    page.set_viewport_size({"width": 1366, "height": 768})
    page.evaluate(SET, [settings, view == "vue"])
    try:
        for name, template in TEMPLATES.items():
            # A new user lacks the files, and Nodes 2.0 then makes each loader taller.
            workflow = json.loads(json.dumps(served(server, name)).replace(".safetensors", ".sft"))
            page.evaluate(OPEN_AS_TEMPLATE, [workflow, name])
            drawn = len(workflow["nodes"]) if view == "vue" else 0
            page.wait_for_function("(n) => document.querySelectorAll('.lg-node').length === n", arg=drawn)
            page.wait_for_timeout(450)  # for the view to settle
            found[name] = page.evaluate(FAULTS, template.places["note"]["width"])
            shot(page, f"{name}-{view}")
        assert {name: faults for name, faults in found.items() if faults} == {}
    finally:
        page.evaluate(SET, [settings, False])
        page.set_viewport_size(size)


def test_a_template_is_fitted_to_the_window_once_and_then_the_view_is_the_artists(page, server):
    def view_of(workflow):
        browser.load(page, workflow)
        page.wait_for_timeout(300)
        return page.evaluate("() => [app.canvas.ds.scale, ...app.canvas.ds.offset]")

    workflow = served(server, "01_cfg_against_fbg")
    assert view_of(workflow)[0] > workflow["extra"]["ds"]["scale"] + 0.05  # this window is larger than a laptop's
    page.evaluate("() => void Object.assign(app.canvas.ds, {scale: 1.25, offset: [-40, 30]})")
    assert view_of(browser.saved(page)) == [1.25, -40, 30]


def search(page, words):
    browser.load(page, {"nodes": [], "links": [], "last_node_id": 0, "last_link_id": 0, "version": 0.4})
    page.evaluate("() => app.extensionManager.command.execute('Workspace.SearchBox.Toggle')")
    page.locator("input:focus").press_sequentially(words, timeout=20_000)
    page.wait_for_timeout(700)
    shot(page, f"search-{words}")


def test_a_search_for_guidance_lists_our_node(page):
    """The page ranks a word within a name by how much each node is used, so its own nodes come first."""
    search(page, "guidance")
    listed = page.get_by_role("option").all_inner_texts()
    page.keyboard.press("Escape")
    page.wait_for_timeout(700)
    assert any(re.match(r"\s*Feedback\s+Guidance", text) for text in listed)


@pytest.mark.parametrize(("words", "kind"), [("feedback", "FBGAuto"), ("tracer", "FBGTracer")])
def test_a_search_finds_our_node_first(page, words, kind):
    search(page, words)
    page.keyboard.press("Enter")
    page.wait_for_function("() => app.graph.nodes.length", timeout=20_000)
    page.wait_for_timeout(700)  # for the search box to close
    found, width = page.evaluate("() => [app.graph.nodes[0].type, app.graph.nodes[0].size[0]]")
    page.mouse.click(500, 200)  # a newer page holds the node under the pointer until then
    assert (found, width >= 500) == (kind, kind == "FBGTracer")


def test_the_tracer_shows_its_summary_as_text_and_the_two_sides_are_saved_apart(page, server):
    browser.load(page, served(server, "01_cfg_against_fbg"))
    page.evaluate(TYPE, ["FBGTracer", "label", "<b>ours</b>"])
    expected = browser.prompt(page)
    browser.run(page)
    said = page.get_by_placeholder("Run to see what guidance did.").input_value()
    assert said.startswith("<b>ours</b>: ")
    assert "Saved 52 of 160 model passes (32%)" in said
    assert browser.prompt(page) == expected
    assert "summary" not in json.dumps(expected)
    assert [node["inputs"]["filename_prefix"] for node in expected.values() if node["class_type"] == "SaveImage"] == [
        "fbg/cfg",
        "fbg/fbg",
    ]
    page.wait_for_timeout(1500)
    shot(page, "ran")


@pytest.mark.parametrize("name", [name for name, template in TEMPLATES.items() if template.downloads])
def test_a_checkpoint_template_links_each_file_and_names_its_folder(server, name):
    (note,) = (node["widgets_values"][0] for node in served(server, name)["nodes"] if node["type"] == "MarkdownNote")
    for file in TEMPLATES[name].downloads.values():
        assert re.search(r" in models/(\w+)", note.split(f"]({file['url']})")[1])[1] == file["directory"]


def test_a_saved_png_brings_its_workflow_back(page, server):
    browser.load(page, served(server, "05_paper_settings"))
    page.evaluate(TYPE, ["FBGPaper", "t0", 0.625])
    expected, files = browser.prompt(page), [output["images"][0] for output in browser.run(page).values()]
    (file,) = (file for file in files if file["type"] == "output")
    browser.load(page, served(server, "09_leaves"))
    page.evaluate(
        DROP, base64.b64encode((server.base / "output" / file["subfolder"] / file["filename"]).read_bytes()).decode()
    )
    assert_holds(browser.prompt(page), expected)


def test_the_tracer_fills_in_the_date_as_save_image_does(page, server):
    browser.load(page, served(server, "05_paper_settings"))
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
        assert "|---" not in help_page.text, kind  # the side panel is too narrow for a table
