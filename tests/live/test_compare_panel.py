"""The Compare panel, used as an artist would. With FBG_ALL_TEMPLATES=1, every official template is tried."""

import json
from math import comb

import pytest
from comparing import MARKUP, Demo, wan_video
from pages import EMPTY, EXECUTE, LOAD, TO_SUBGRAPH, TOAST, chosen_templates, definition, official, shot
from playwright.sync_api import expect

from comparison import Refusal
from comparison.facts import facts
from comparison.host import schemas_for
from comparison.sides import SIDES, Settings, make_sides
from comparison.wiring import check_nodes
from devtools import browser
from devtools.compare.connection import RemoteHost
from devtools.environment import ROOT
from devtools.server import PACK_NAME

OURS = {"FBGAuto", "FBGInterval"}


@pytest.fixture(scope="module")
def opened(server, missing):
    if not browser.find_chromium():
        missing("needs Chromium, Chrome or Edge")
    with browser.opened(server) as page:
        page.set_viewport_size({"width": 1366, "height": 768})
        yield page


@pytest.fixture
def page(opened):
    yield opened
    opened.evaluate("() => document.querySelector('dialog.fbg-compare')?.close()")


def put(page, server, graph):
    page.evaluate(LOAD, EMPTY)
    page.evaluate("async (prompt) => { await app.loadApiJson(prompt, 'mine'); }", server.filled(graph))


def panel(page):
    page.evaluate(EXECUTE, "FBG.Compare")
    return page.locator("dialog.fbg-compare")


def press(panel, name):
    panel.get_by_role("button", name=name, exact=True).click()


def run(panel, seeds):
    panel.get_by_label("Seeds").fill(str(seeds))
    expect(panel.locator(".fbg-count")).to_contain_text(f": {2 * seeds} runs")
    press(panel, "Start")
    expect(panel.locator(".fbg-count")).to_contain_text("Every pair is done.")


def test_wires_that_anything_everywhere_has_not_laid_stop_the_panel_with_the_remedy(page, server):
    setting = "Use Everywhere.Options.always_modify_graph"
    sender = definition("Anything Everywhere", "Anything Everywhere", {"anything": ["*", {}]}, [])
    page.evaluate("(each) => app.registerNodeDef(each.name, each)", sender)
    page.evaluate("(id) => app.ui.settings.addSetting({id, name: id, type: 'boolean', defaultValue: false})", setting)
    put(page, server, Demo().sample())
    expect(panel(page)).to_be_visible()
    press(page.locator("dialog.fbg-compare"), "Close")
    page.evaluate("() => void app.rootGraph.add(LiteGraph.createNode('Anything Everywhere'))")
    expect(panel(page)).to_have_count(0)
    advice = page.locator(TOAST).filter(has_text="Always modify graph")
    advice.get_by_role("button").click()
    page.evaluate("(id) => app.extensionManager.setting.set(id, true)", setting)
    expect(panel(page)).to_be_visible()


def test_from_template_01_to_a_verdict_that_survives_a_reload(page, server, tmp_path):
    page.evaluate(LOAD, json.loads((ROOT / "workflows" / "01_cfg_against_fbg.json").read_text("utf-8")))
    page.evaluate(
        "() => app.graph.nodes.flatMap((n) => n.widgets ?? []).forEach((w) => w.name === 'steps' && (w.value = 4))"
    )
    before, shown = browser.saved(page), panel(page)
    expect(shown.locator(".fbg-count")).to_contain_text("8 pairs: 16 runs")
    shot(page, "compare-start")
    run(shown, 6)
    assert not any(word in pair.inner_html() for pair in shown.locator(".fbg-pair").all() for word in ("CFG", "with"))
    shot(page, "compare-pairs")
    for _ in range(6):
        page.keyboard.press("ArrowLeft")
    expect(shown.locator("figcaption b")).to_have_count(12)
    for pair in shown.locator(".fbg-pair").all():
        if pair.locator("figure:last-child .fbg-with").count():
            pair.get_by_text("Right").click()
    expect(shown.locator(".fbg-verdict")).to_contain_text("is better than plain CFG here: it won 6 of the 6")
    shot(page, "compare-verdict")
    page.keyboard.press("Backspace")
    expect(shown.locator(".fbg-verdict")).to_contain_text("too few votes to tell")
    expect(shown.locator("figcaption b")).to_have_count(10)
    page.keyboard.press("ArrowDown")
    expect(shown.locator(".fbg-score")).to_contain_text("5 wins, 0 losses, 1 tie")
    expect(shown.get_by_text("The workflow has the node already.")).to_be_visible()
    assert shown.locator(".fbg-pair img").count() == 6 * 2 * 4  # the template's two samplers are one here
    shown.locator(".fbg-pair img").first.click()
    shot(page, "compare-full-size")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".fbg-full-size b")).to_have_text("Right")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        press(shown, "Save as a page")
    download.value.save_as(tmp_path / "shared.html")
    press(shown, "Close")
    assert (browser.saved(page)["nodes"], page.evaluate("() => Object.keys(app.nodeOutputs)")) == (before["nodes"], [])

    page.reload()
    page.wait_for_function("() => window.app?.vueAppReady && app.extensionManager?.workflow?.activeWorkflow")
    page.evaluate(LOAD, before)
    expect(panel(page).locator(".fbg-score")).to_contain_text("5 wins, 0 losses, 1 tie")
    with page.context.browser.new_context(offline=True, viewport=page.viewport_size) as elsewhere:
        (shared := elsewhere.new_page()).goto((tmp_path / "shared.html").as_uri())
        shared.wait_for_function("() => document.querySelector('img').naturalWidth > 0")
        about = dict(zip(*(shared.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))
        assert [about[name] for name in ("Model", "Steps", "cfg")] == ["FBG Demo Model", "4", "7"]
        assert ("euler" in about["Sampler"], about["Feedback Guidance"][0]) == (True, "0")
        expect(shared.locator(".fbg-score")).to_contain_text("5 wins, 0 losses, 1 tie")
        shot(shared, "compare-shared")


def test_a_sampler_in_a_subgraph_is_compared_with_sound_and_then_gets_the_node(page, server):
    graph = Demo()
    graph.sample(positive=graph.encode("{red|blue|white} dress"), steps=4)
    graph.add("SaveAudio", audio=graph.add("Hum", image=graph.decoder))
    put(page, server, graph)
    page.evaluate(TO_SUBGRAPH, [graph.sampler.id])
    page.evaluate("() => app.extensionManager.setting.set('Comfy.ColorPalette', 'light')")
    shown = panel(page)
    shown.get_by_label("Strength").fill("2")
    run(shown, 1)
    queued = [json.dumps(each["prompt"][2]) for each in server.get("/history?max_items=2").json().values()]
    assert all(f'"{shown.locator(".fbg-prompt").inner_text()}"' in each and "|" not in each for each in queued)
    left, right = shown.locator("audio").all()
    for player in (left, right):
        player.evaluate("(audio) => audio.play()")
    page.wait_for_function(
        "() => { const [a, b] = document.querySelectorAll('.fbg-pair audio'); return a.paused && b.currentTime > 0; }"
    )
    shown.get_by_text("Alike", exact=False).last.click()
    expect(shown.locator(".fbg-score")).to_contain_text("1 tie")
    shot(page, "compare-light")
    press(shown, "Add to the workflow")
    page.wait_for_function("async () => JSON.stringify((await app.graphToPrompt()).output).includes('FBGAuto')")
    expect(page.locator(TOAST).last).to_contain_text("Added Feedback Guidance")
    assert [
        each["inputs"]["strength"] for each in browser.prompt(page).values() if each["class_type"] == "FBGAuto"
    ] == [2]
    page.evaluate("() => app.extensionManager.setting.set('Comfy.ColorPalette', 'dark')")


def test_a_tiny_wans_videos_play_in_step(page, server):
    put(page, server, wan_video()[0])
    run(shown := panel(page), 1)
    times = "[...document.querySelectorAll('.fbg-pair video')].map((video) => video.paused ? -1 : video.currentTime)"
    page.wait_for_function(f"() => {{ const [a, b] = {times}; return a > 0.3 && Math.abs(a - b) < 0.1; }}")
    shot(page, "compare-video")
    shown.locator("video").last.evaluate("(video) => { video.pause(); video.currentTime = 1.2; }")
    page.wait_for_function(
        "() => [...document.querySelectorAll('.fbg-pair video')].every((v) => v.paused && v.currentTime === 1.2)"
    )
    expect(shown.locator("dd").first).to_have_text("high.safetensors, low.safetensors")


def test_it_shows_progress_stops_and_goes_on(page, server):
    graph = Demo()
    put(page, server, graph.sample(model=graph.add("Trouble", model=graph.loader, fail=False), steps=4))
    shown = panel(page)
    shown.get_by_label("Prompts", exact=False).first.select_option("pasted")
    shown.get_by_label("Pasted prompts").fill(f"- red bag\n{MARKUP}")
    shown.get_by_label("Seeds").fill("1")
    press(shown, "Start")
    expect(shown.locator(".fbg-status")).to_contain_text("of 4, step")
    shot(page, "compare-running")
    press(shown, "Stop")
    press(shown, "Continue")
    expect(shown.locator(".fbg-failures")).to_contain_text(f"1 pair failed{MARKUP}, seed 0: CLIPTextEncode")
    assert shown.locator(".fbg-prompt").all_inner_texts() == ["red bag"]
    shot(page, "compare-failed")


@pytest.mark.parametrize(
    ("graph", "message"),
    [(Demo().sample(cfg=1.0), "does nothing at cfg 1"), (Demo(), "Connect a sampler to a node such as Save Image")],
    ids=["cfg 1", "no sampler"],
)
def test_what_cannot_be_compared_gets_a_plain_message(page, server, graph, message):
    put(page, server, graph)
    shown = panel(page)
    expect(shown.locator(".fbg-count")).to_contain_text(message)
    expect(shown.get_by_role("button", name="Start")).to_be_disabled()


def test_the_verdict_is_the_sign_tests(page):
    counts = [(wins, losses) for wins in range(14) for losses in range(14)] + [(1045, 955), (1040, 960)]
    script = """async ([path, counts]) => {
        const {verdict} = await import(path);
        return counts.map(([wins, losses]) => verdict({wins, losses}));
    }"""
    said = page.evaluate(script, [f"/extensions/{PACK_NAME}/compare/tally.js", counts])
    for (wins, losses), sentence in zip(counts, said, strict=True):
        is_clear = 40 * sum(comb(wins + losses, k) for k in range(min(wins, losses) + 1)) < 2 ** (wins + losses)
        assert (("better" if wins > losses else "worse") if is_clear else "too few votes") in sentence


@pytest.mark.parametrize("name", chosen_templates())
def test_an_official_templates_sides_differ_only_in_guidance(page, server, name, record_property):
    page.evaluate(LOAD, official(name))
    nodes, sides = browser.prompt(page), None
    try:
        check_nodes(nodes, name, "")
        sides = make_sides(nodes, schemas_for(RemoteHost(server.url), nodes), Settings(), None)
    except Refusal as refusal:
        said = str(refusal)
    record_property("outcome", str(facts(sides)) if sides else said)
    if not sides:
        assert any(reason in said for reason in ("at cfg 1", "Found no sampler", "has no type", "lacks these nodes"))
        return
    plain, guided = (sides.graphs[side] for side in SIDES)
    assert plain.keys() == guided.keys()
    changed = [{plain[id]["class_type"], guided[id]["class_type"]} for id in plain if plain[id] != guided[id]]
    assert changed == [OURS] * len(sides.guided)
    for id in nodes.keys() & plain.keys():
        edited = {key for key, value in nodes[id]["inputs"].items() if plain[id]["inputs"][key] != value}
        assert edited <= {"seed", "noise_seed", "filename_prefix", *["model"] * (id in sides.guided)}
