"""Posterior Tracer on the page."""

import pytest
from comparing import Demo
from pages import EMPTY, EXECUTE, LOAD
from playwright.sync_api import expect

from devtools import browser

FILLED = """(text) => {
    const tracer = app.rootGraph.nodes.find((node) => node.type === "FBGTracer");
    const prefix = tracer.widgets.find((widget) => widget.name === "filename_prefix");
    prefix.value = text;
    return prefix.serializeValue();
}"""
MOVE = """() => {
    window.dispatchEvent(new MouseEvent("mouseup"));
    app.canvas.emitBeforeChange();
    app.rootGraph.nodes[0].pos = [7, 900];
    app.canvas.emitAfterChange();
}"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return tmp_path_factory.mktemp("gate") / "open"


@pytest.fixture(scope="module")
def page(server, missing, gate):
    if not browser.find_chromium():
        missing("needs Chromium, Chrome or Edge")
    graph = Demo()
    graph.sample(model=graph.add("FBGAuto", model=graph.add("Gate", model=graph.loader, path=str(gate))))
    graph.add("FBGTracer", latent=graph.sampler)
    with browser.opened(server) as page:
        page.evaluate(LOAD, EMPTY)
        page.evaluate("async (prompt) => { await app.loadApiJson(prompt, 'traced'); }", server.filled(graph))
        yield page


def test_its_text_stays_through_undo_and_a_change_of_tab(page, gate):
    # 0.3.75 keeps no node's output that arrives before the reply to Run, and a run this quick can overtake the reply.
    page.evaluate("() => app.queuePrompt(0)")
    gate.touch()
    page.wait_for_function("() => Object.keys(app.nodeOutputs).length === 2")
    box = page.get_by_placeholder("Run to see what guidance did.")
    said = box.input_value()
    assert "of the cfg's push" in said.split(". ")[0]
    page.evaluate(MOVE)
    page.evaluate(EXECUTE, "Comfy.Undo")
    page.wait_for_function("() => app.rootGraph.nodes[0].pos[0] !== 7")
    expect(box).to_have_value(said)
    page.evaluate(EXECUTE, "Comfy.NewBlankWorkflow")
    expect(box).to_have_count(0)
    page.get_by_text("traced", exact=True).first.click()
    expect(box).to_have_value(said)


def test_its_file_name_takes_dates_and_other_nodes_values(page):
    page.clock.set_fixed_time("2031-02-03T04:05:06")
    text = "%date:yyyy-MM-dd h.mm.ss yy%/%KSampler.steps%_%width%_%Absent.seed%"
    assert page.evaluate(FILLED, text) == "2031-02-03 4.05.06 31/8_%width%_%Absent.seed%"
