"""Add and Remove Feedback Guidance, judged by the prompts that the page builds before and after them.

With FBG_ALL_TEMPLATES=1, every official template is tried in place of a sample.
"""

import re

import pytest
from pages import EMPTY, EXECUTE, LOAD, TO_SUBGRAPH, TOAST, chosen_templates, definition, installed, official, shot

from devtools import browser
from devtools.environment import ROOT

FEEDBACK = {"FBGAuto", "FBGApply", "FBGPaper", "FBGGuider"}
CFGS = {
    **dict.fromkeys(
        ["KSampler", "KSamplerAdvanced", "SamplerCustom", "CFGGuider", "PerpNegGuider", "DualModelGuider", "FBGGuider"],
        ("cfg",),
    ),
    "DualCFGGuider": ("cfg_conds", "cfg_cond2_negative"),
    "LTXVDualCFGGuider": ("video_cfg", "audio_cfg"),
    "BasicGuider": (),
    "OtherPackSampler": ("cfg_scale",),
    "UpscalerProvider": ("cfg",),
}
# The page notes the state to undo to whenever a mouse button is released.
RELEASE_MOUSE = "() => window.dispatchEvent(new MouseEvent('mouseup'))"
LAYOUT = """() => {
    const boxes = {};
    for (const graph of [app.rootGraph, ...app.rootGraph.subgraphs.values()]) {
        const note = (kind, id, box) => { boxes[`${graph.id} ${kind} ${id}`] = [...box]; };
        for (const node of graph.nodes) {
            node.updateArea(app.canvas.ctx);
            note(node.type, node.id, node.boundingRect);
        }
        for (const group of graph.groups) note("group", group.id, group.boundingRect);
        for (const reroute of graph.reroutes.values()) note("reroute", reroute.id, reroute.boundingRect);
        for (const end of [graph.inputNode, graph.outputNode]) if (end) note("end", end.id, end.boundingRect);
        for (const link of graph.floatingLinks.values()) note("dangling", link.id, [0, 0, 0, 0]);
    }
    return boxes;
}"""

PROMPT_WITH_ALL_ON = """async () => {
    const nodes = [app.rootGraph, ...app.rootGraph.subgraphs.values()].flatMap((graph) => graph.nodes);
    const off = nodes.filter((node) => node.mode).map((node) => [node, node.mode]);
    for (const [node] of off) node.mode = 0;
    const {output} = await app.graphToPrompt();
    for (const [node, mode] of off) node.mode = mode;
    return output;
}"""

BUILD = """(nodes) => {
    Object.entries(nodes).forEach(([id, [kind]], index) => {
        const node = LiteGraph.createNode(kind);
        node.id = Number(id);
        node.pos = [100 + 330 * (index % 4), 200 + 420 * Math.floor(index / 4)];
        app.rootGraph.add(node);
    });
    for (const [id, [, inputs]] of Object.entries(nodes)) {
        const node = app.rootGraph.getNodeById(id);
        for (const [name, value] of Object.entries(inputs)) {
            if (name === "mode") node.mode = value;
            else if (!Array.isArray(value)) node.widgets.find((widget) => widget.name === name).value = value;
            else app.rootGraph.getNodeById(value[0]).connect(value[1], node, node.findInputSlot(name));
        }
    }
}"""
USE_AGAIN = """([id, source]) => {
    const twin = LiteGraph.createNode(app.rootGraph.getNodeById(id).type);
    twin.pos = [1500, 800];
    app.rootGraph.add(twin);
    app.rootGraph.getNodeById(source).connect(0, twin, twin.findInputSlot("model"));
    return twin.id;
}"""
ENTER = "(id) => app.canvas.setGraph(app.rootGraph.getNodeById(id).subgraph)"
GROUP = """([title, bounding]) => {
    const group = new LiteGraph.LGraphGroup();
    group.configure({title, bounding});
    app.rootGraph.add(group);
}"""
REROUTE = """([id, pos]) => void app.rootGraph.createReroute(pos, app.rootGraph.getNodeById(id).getInputLink(0))"""
# Each selected node's kind, and whether all of it is on the screen, large enough to read.
SELECTED = """() => [...app.canvas.selectedItems].map((node) => {
    const {scale, offset} = app.canvas.ds, {width, height} = app.canvas.canvas.getBoundingClientRect();
    const fits = (room, axis) => {
        const start = (node.pos[axis] + offset[axis]) * scale;
        return start > 0 && start + node.size[axis] * scale < room;
    };
    return [node.type, node.graph === app.canvas.graph && scale > 0.6 && [width, height].every(fits)];
})"""
# Each new node's mode and groups, beside those of the node that it feeds.
COMPANY = """() => [app.rootGraph, ...app.rootGraph.subgraphs.values()].flatMap((graph) => {
    for (const node of graph.nodes) node.updateArea(app.canvas.ctx);
    const holds = ({pos, size}, {boundingRect: box}) =>
        [0, 1].every((axis) => Math.abs(box[axis] + box[axis + 2] / 2 - pos[axis] - size[axis] / 2) < size[axis] / 2);
    const company = (node) => [node.mode, graph.groups.filter((group) => holds(group, node)).map(({id}) => id)];
    return graph.findNodesByType("FBGAuto").map((node) => [node, node.getOutputNodes(0)[0]].map(company));
})"""
CFG = ["FLOAT", {"default": 5}]
# The shapes of other packs' nodes: a title, inputs and outputs.
OTHER_PACKS = {
    "OtherPackSampler": ("Other Pack's Sampler", {"model": ["MODEL", {}], "cfg_scale": CFG}, ["MODEL", "LATENT"]),
    "UpscalerProvider": ("Upscaler Provider", {"model": ["MODEL", {}], "cfg": CFG}, ["UPSCALER"]),
    "ToBasicPipe": ("ToBasicPipe", {"model": ["MODEL", {}]}, ["BASIC_PIPE"]),
    "PipeSampler": ("KSampler (pipe)", {"basic_pipe": ["BASIC_PIPE", {}], "cfg": CFG}, ["BASIC_PIPE", "LATENT"]),
    "Anything Everywhere": ("Anything Everywhere", {"anything": ["*", {}]}, []),
}
MUTED, BYPASSED = 2, 4


@pytest.fixture(scope="module")
def page(server, missing):
    if not browser.find_chromium():
        missing("needs Chromium, Chrome or Edge")
    with browser.opened(server) as opened:
        for name, shape in OTHER_PACKS.items():
            opened.evaluate("(each) => app.registerNodeDef(each.name, each)", definition(name, *shape))
        yield opened


def said(page, act, screenshot=None):
    """The message that `act` brings up, which is then closed."""
    act()
    toasts = page.locator(f":is({TOAST}):not([data-read])").filter(has_text="Feedback Guidance")
    if screenshot:
        toasts.wait_for()
        shot(page, screenshot)
    return toasts.evaluate(
        "(toast) => { toast.dataset.read = ''; toast.querySelector('button').click(); return toast.textContent; }"
    )


def add(page, screenshot=None):
    page.evaluate(RELEASE_MOUSE)
    return said(page, lambda: page.evaluate(EXECUTE, "FBG.AddToWorkflow"), screenshot)


def remove(page):
    page.evaluate(RELEASE_MOUSE)
    return said(page, lambda: page.evaluate(EXECUTE, "FBG.RemoveFromWorkflow"))


def values(prompt, value):
    if not isinstance(value, list):
        return [value]
    kind, inputs = prompt[value[0]]["class_type"], prompt[value[0]]["inputs"]
    names = {"ComfySwitchNode": ["on_true", "on_false"], "PrimitiveFloat": ["value"]}[kind]
    return [each for name in names for each in values(prompt, inputs[name])]


def samplers(prompt):
    return {id: node for id, node in prompt.items() if node.get("class_type") in CFGS}


def above_one(prompt):
    return {
        id
        for id, node in samplers(prompt).items()
        if "model" in node["inputs"]
        and any(cfg > 1 for name in CFGS[node["class_type"]] for cfg in values(prompt, node["inputs"][name]))
    }


def feedback_counts(prompt, id):
    """How many feedback nodes lie on each path by which a model can reach this node."""
    node = prompt[id]
    links = [node["inputs"].get(name) for name in ("model", "model1", "on_true", "on_false")]
    upstream = {count for link in links if isinstance(link, list) for count in feedback_counts(prompt, link[0])}
    return {count + (node.get("class_type") in FEEDBACK) for count in upstream or {0}}


def without(prompt, ids):
    def source(value):
        return prompt[value[0]]["inputs"]["model"] if isinstance(value, list) and value[0] in ids else value

    return {
        id: node | {"inputs": {name: source(value) for name, value in node["inputs"].items()}}
        for id, node in prompt.items()
        if id not in ids
    }


def overlap(a, b):
    return all(a[axis] < b[axis] + b[axis + 2] and b[axis] < a[axis] + a[axis + 2] for axis in (0, 1))


def within(a, b):
    return all(b[axis] <= a[axis] and a[axis] + a[axis + 2] <= b[axis] + b[axis + 2] for axis in (0, 1))


def assert_placed_freely(before, after):
    for key, box in before.items():
        # A full group grows, and the page sizes a subgraph's ends when it first shows them.
        kind = key.split()[1]
        assert after[key] == box or kind == "end" or (kind == "group" and within(box, after[key])), key
    for new in after.keys() - before.keys():
        graph, kind, _ = new.split()
        assert kind == "FBGAuto"
        for other, box in after.items():
            if other != new and other.startswith(graph) and overlap(after[new], box):
                assert other.split()[1] == "group" and within(after[new], box), other


def add_and_check(page):
    """Runs the command twice. Returns its first message, and the ids of the nodes that the new ones feed."""
    before, layout = browser.prompt(page), page.evaluate(LAYOUT)
    message = add(page)
    after, new_layout = browser.prompt(page), page.evaluate(LAYOUT)
    new = after.keys() - before.keys()
    assert without(after, new) == before
    assert all(feedback_counts(after, id) == {1} for id in above_one(before)) or "already there, but" in message
    assert_placed_freely(layout, new_layout)
    assert ("Added Feedback Guidance" in message) == (new_layout != layout)
    if new_layout != layout:
        selected = page.evaluate(SELECTED)
        assert ["FBGAuto", True] in selected and {kind for kind, _ in selected} == {"FBGAuto"}
    all_on = page.evaluate(PROMPT_WITH_ALL_ON)
    assert all(feedback_counts(all_on, id) == {1} for id in above_one(all_on))
    assert "nothing added" in add(page)
    assert (browser.prompt(page), page.evaluate(LAYOUT)) == (after, new_layout)
    links = [(id, value[0]) for id, node in after.items() for value in node["inputs"].values() if type(value) is list]
    return message, sorted(id for id, source in links if source in new)


def prompts(page):
    return browser.prompt(page), page.evaluate(PROMPT_WITH_ALL_ON)


@pytest.mark.parametrize("name", chosen_templates())
def test_an_official_template(page, name, record_property):
    page.evaluate(LOAD, official(name))
    before, all_on = prompts(page)
    message, fed = add_and_check(page)
    record_property("guided", " ".join(fed))
    record_property("message", message)
    assert fed == sorted(above_one(before))
    if above_one(before) or above_one(all_on):
        assert all(ours == theirs for ours, theirs in page.evaluate(COMPANY)) or "had no room" in message
        added = prompts(page)
        assert "Removed Feedback Guidance" in remove(page)
        assert prompts(page) == (before, all_on)
        for expected in (added, (before, all_on)):
            page.evaluate(EXECUTE, "Comfy.Undo")
            assert prompts(page) == expected
    else:
        assert ("runs at cfg 1 and would gain nothing" if samplers(all_on) else "no sampler") in message


def on(source, kind="KSampler", **inputs):
    return kind, {"model": [source, 0], **inputs}


def build(page, nodes):
    """Node 1 is a model loader."""
    known = page.evaluate("() => Object.keys(LiteGraph.registered_node_types)")
    if absent := {kind for kind, _ in nodes.values()} - set(known):
        pytest.skip(f"this ComfyUI has no {absent.pop()}")
    page.evaluate(LOAD, EMPTY)
    page.evaluate(BUILD, {str(id): list(node) for id, node in ({1: ("UNETLoader", {})} | nodes).items()})


def number(value):
    return "PrimitiveFloat", {"value": value}


def switch(on_false, on_true, **inputs):
    return "ComfySwitchNode", {"on_false": [on_false, 0], "on_true": [on_true, 0], **inputs}


def piped(source):
    return "PipeSampler", {"basic_pipe": [source, 0]}


LORA = "LoraLoaderModelOnly"
# The nodes, those of them that get the new node, and part of the message.
CASES = {
    "scheduler on the same model": ({2: on(1, "CFGGuider"), 3: on(1, "BasicScheduler")}, [2], "now before CFG"),
    "one of two bypassed": ({2: on(1), 3: on(1, mode=BYPASSED)}, [2], "nothing for KSampler until you turn on"),
    "one of two at cfg 1": ({2: on(1), 3: on(1, cfg=1)}, [2], "At cfg 1, KSampler would gain nothing"),
    "no cfg": ({2: on(1, "BasicGuider")}, [], "runs at cfg 1"),
    "linked cfg of 1": ({2: number(1), 3: on(1, cfg=[2, 0])}, [], "runs at cfg 1"),
    "second cfg": ({2: on(1, "DualCFGGuider", cfg_conds=1, cfg_cond2_negative=2)}, [2], "Added"),
    "audio cfg": ({2: on(1, "LTXVDualCFGGuider", video_cfg=1, audio_cfg=7)}, [2], "Added"),
    "two models": ({2: on(1, "DualModelGuider", model_negative=[1, 0])}, [2], "Added"),
    **{
        f"cfg on a switch that is {state}": (
            {2: number(1), 3: number(4), 4: switch(2, 3, switch=state), 5: on(1, cfg=[4, 0])},
            [5],
            words,
        )
        for state, words in ((False, "Nothing gains until you turn on “"), (True, "GuidanceThe node is now before"))
    },
    "cfg 1 either way": ({2: number(1), 3: number(1), 4: switch(2, 3), 5: on(1, cfg=[4, 0])}, [], "runs at cfg 1"),
    "cfg overridden": ({2: on(1, "CFGOverride", cfg=3), 3: on(2, cfg=1)}, [3], "Added"),
    "another pack": ({2: on(1, "OtherPackSampler")}, [2], "Other Pack's Sampler"),
    "model handed on": ({2: on(1, "OtherPackSampler"), 3: on(2)}, [2], "Added"),
    "reroute node": ({2: ("Reroute", {"": [1, 0]}), 3: on(2)}, [3], "Added"),
    "switched off": ({2: on(1, mode=MUTED), 3: on(1, mode=BYPASSED)}, [], "now before KSampler (2 times)"),
    "unconnected": ({2: ("KSampler", {})}, [], "No model is connected to KSampler"),
    **{
        f"{kind} before a LoRA": ({2: on(1, kind), 3: on(2, LORA), 4: on(3), 5: on(1)}, [5], "already on KSampler")
        for kind in ("FBGAuto", "FBGApply", "FBGPaper")
    },
    "guided before a switch": ({2: on(1, "FBGAuto"), 3: on(2, LORA), 4: switch(2, 3), 5: on(4)}, [], "already"),
    "guidance bypassed": ({2: on(1, "FBGApply", mode=BYPASSED), 3: on(2)}, [], "“Apply FBG” is already there, but byp"),
    "guidance muted": ({2: on(1, "FBGAuto", mode=MUTED), 3: on(2, LORA), 4: on(3), 5: on(1)}, [5], "but muted"),
    "an upscaler's provider": ({2: on(1, "UpscalerProvider")}, [2], "now before Upscaler Provider"),
    "a pipe": ({2: on(1, "ToBasicPipe"), 3: piped(2), 4: piped(3)}, [], "by hand on the model wire into ToBasicPipe"),
    "a guided pipe": ({2: on(1, "FBGAuto"), 3: on(2, "ToBasicPipe"), 4: piped(3)}, [], "already on KSampler (pipe)"),
    "a model sent without wires": (
        {2: ("Anything Everywhere", {"anything": [1, 0]}), 3: ("KSampler", {})},
        [],
        "by hand on the model wire into Anything Everywhere",
    ),
    "a guided model sent without wires": (
        {2: on(1, "FBGAuto"), 3: ("Anything Everywhere", {"anything": [2, 0]}), 4: ("KSampler", {})},
        [],
        "already on KSampler",
    ),
    "guidance merged away": (
        {2: on(1, "FBGAuto"), 3: ("ModelMergeSimple", {"model1": [1, 0], "model2": [2, 0]}), 4: on(3)},
        [4],
        "Added",
    ),
    "FBG Guider": ({2: on(1, "FBGGuider")}, [], "already on FBG Guider"),
}


@pytest.mark.parametrize("case", CASES)
def test_which_nodes_get_it(page, case):
    nodes, expected, words = CASES[case]
    build(page, nodes)
    message, fed = add_and_check(page)
    assert fed == [str(id) for id in expected]
    assert words in message


@pytest.mark.parametrize(("sent", "words"), [(1, "now before KSampler"), (2, "already on KSampler")])
def test_a_model_sent_without_wires_to_a_lora_gets_one_node(page, sent, words):
    build(page, {2: on(1, "FBGAuto"), 3: ("Anything Everywhere", {"anything": [sent, 0]}), 4: (LORA, {}), 5: on(4)})
    assert words in add(page)


def test_a_cfg_that_is_known_only_in_the_run_counts(page):
    build(page, {2: ("GetVideoComponents", {}), 3: on(1, cfg=[2, 2])})
    assert browser.prompt(page)["3"]["inputs"]["cfg"] == ["2", 2]
    assert "Added" in add(page)
    assert feedback_counts(browser.prompt(page), "3") == {1}


def test_a_nested_subgraph_that_is_used_twice_gets_one_node(page):
    build(page, {2: on(1)})
    outer = page.evaluate(TO_SUBGRAPH, [page.evaluate(TO_SUBGRAPH, [2])])
    page.evaluate(USE_AGAIN, [outer, 1])
    message, fed = add_and_check(page)
    assert [id.count(":") for id in fed] == [2, 2]
    assert "now before KSampler in subgraph “New Subgraph”." in message


def test_where_one_use_of_a_subgraph_is_guided_the_other_gets_it_outside(page):
    build(page, {2: on(1, "FBGApply"), 3: on(2, LORA), 4: on(3)})
    outer = page.evaluate(TO_SUBGRAPH, [page.evaluate(TO_SUBGRAPH, [3, 4])])
    twin = page.evaluate(USE_AGAIN, [outer, 1])
    _, (fed,) = add_and_check(page)
    assert fed.startswith(f"{twin}:")


@pytest.mark.parametrize(("inner", "outer"), [(1, 4), (4, 1)])
def test_a_subgraphs_own_cfg_widget_counts(page, inner, outer):
    build(page, {2: number(inner), 3: on(1, cfg=[2, 0])})
    page.evaluate(
        """([id, inner, outer]) => {
            const node = app.rootGraph.getNodeById(id);
            node.subgraph.nodes[0].widgets.find((widget) => widget.name === "cfg").value = inner;
            node.disconnectInput(node.findInputSlot("cfg"));
            node.widgets.find((widget) => widget.name === "cfg").value = outer;
        }""",
        [page.evaluate(TO_SUBGRAPH, [3]), inner, outer],
    )
    assert [node["inputs"]["cfg"] for node in samplers(browser.prompt(page)).values()] == [outer]
    assert len(add_and_check(page)[1]) == (outer > 1)


def reroutes(page):
    """How many links pass through each."""
    return page.evaluate("() => [...app.rootGraph.reroutes.values()].map((reroute) => reroute.linkIds.size)")


def test_reroutes_stay_on_the_wire_and_the_node_joins_the_samplers_group(page):
    build(page, {2: on(1)})
    group = [400, 100, 400, 700]
    page.evaluate(GROUP, ["Sampling", group])
    page.evaluate(REROUTE, [2, [380, 60]])
    before = browser.prompt(page)
    add_and_check(page)
    (box,) = (box for key, box in page.evaluate(LAYOUT).items() if "FBGAuto" in key)
    assert within(box, group)
    assert reroutes(page) == [1]
    page.evaluate(REROUTE, [2, [400, 60]])
    remove(page)
    assert (browser.prompt(page), reroutes(page)) == (before, [1, 1])
    assert not any("dangling" in key for key in page.evaluate(LAYOUT))


def test_a_full_group_grows_to_hold_the_node(page):
    build(page, {2: on(1, mode=MUTED)})
    page.evaluate(GROUP, ["<b>Tight</b>", [420, 120, 300, 360]])
    assert "turn on the muted nodes in “<b>Tight</b>”" in add_and_check(page)[0]
    ((ours, theirs),) = page.evaluate(COMPANY)
    assert ours == theirs and ours[0] == MUTED and ours[1]


def test_a_bypassed_variant_gains_once_its_group_is_turned_on(page):
    page.evaluate(LOAD, official("video_wan2_2_14B_fun_inpaint"))
    message = add(page, "add-variant")
    assert "nothing gains yet" in message and "All that runs now is at cfg 1" in message
    assert "until you turn on the bypassed nodes in “Wan2.2_fun_Inp fp8_scaled”" in message
    page.evaluate(
        """() => {
            const group = app.rootGraph.groups.find(({title}) => title === "Wan2.2_fun_Inp fp8_scaled");
            for (const node of app.rootGraph.nodes) node.updateArea(app.canvas.ctx);
            group.recomputeInsideNodes();
            app.canvas.selectItems(group.nodes);
        }"""
    )
    page.evaluate(EXECUTE, "Comfy.Canvas.ToggleSelectedNodes.Bypass")
    after = browser.prompt(page)
    assert [feedback_counts(after, id) for id in above_one(after)] == [{1}, {1}]


def test_a_turbo_switch_is_named_as_the_artist_sees_it(page):
    workflow = official("image_qwen_image_edit_2509")
    if "enable_turbo_mode" not in str(workflow):
        pytest.skip("this version of the template has no switch")
    page.evaluate(LOAD, workflow)
    message = add(page, "add-turbo")
    assert "nothing gains yet" in message and "until you turn off “enable_turbo_mode”" in message


def test_a_bypassed_node_is_shown_in_place_of_a_twin(page):
    build(page, {2: on(1, "FBGAuto", mode=BYPASSED), 3: on(2)})
    page.evaluate(TO_SUBGRAPH, [2, 3])
    assert "press Ctrl+B" in add(page)
    assert page.evaluate(SELECTED) == [["FBGAuto", True]]


def from_the_menu(page, label):
    page.locator(".comfy-menu-button-wrapper, [data-testid=comfy-menu-button]").first.click()
    page.get_by_role("menuitem", name="Edit", exact=True).hover()
    page.get_by_role("menuitem", name=label).click()


def from_the_canvas(page, label):
    page.mouse.click(300, 750, button="right")
    page.get_by_role("menuitem", name=label).click()


@pytest.mark.parametrize("click", [from_the_menu, from_the_canvas])
def test_clicked_inside_a_subgraph_each_command_does_everything_in_one_step_to_undo(page, click):
    build(page, {2: on(1), 3: on(1)})
    page.evaluate(ENTER, page.evaluate(TO_SUBGRAPH, [3]))
    before = browser.prompt(page)
    page.evaluate(RELEASE_MOUSE)
    assert "Added" in said(page, lambda: click(page, "Add Feedback Guidance"))
    after = browser.prompt(page)
    assert [feedback_counts(after, id) for id in samplers(after)] == [{1}, {1}]
    assert not page.evaluate("() => app.canvas.graph.isRootGraph")
    assert "Removed" in said(page, lambda: click(page, "Remove Feedback Guidance"))
    assert browser.prompt(page) == before
    for command, expected in (("Comfy.Undo", after), ("Comfy.Undo", before), ("Comfy.Redo", after)):
        page.evaluate(EXECUTE, command)
        assert browser.prompt(page) == expected


@pytest.mark.parametrize("inside", [[], [3], [2, 3, 4], [5]])
def test_remove_takes_out_every_feedback_node_and_leaves_other_guidance(page, inside):
    chain = {2: on(1, "FBGInterval"), 3: on(2, "FBGApply"), 4: on(3, "FBGPaper"), 5: on(4), 6: on(4)}
    build(page, chain | {7: on(4, "FBGAuto", mode=MUTED), 8: on(7)})
    if inside:
        page.evaluate(TO_SUBGRAPH, inside)
    message = remove(page)
    after = browser.prompt(page)
    assert not FEEDBACK & {node["class_type"] for node in after.values()}
    assert [after[node["inputs"]["model"][0]]["class_type"] for node in samplers(after).values()] == ["FBGInterval"] * 3
    assert "stays as it is: LIG Interval" in message
    assert ("Bypassed Apply FBG" in message) == (inside == [3])


def guider(kind, cfg):
    return {
        2: ("CLIPTextEncode", {}),
        3: ("CLIPTextEncode", {}),
        4: number(3),
        5: on(1, kind, positive=[2, 0], negative=[3, 0], cfg=cfg),
        6: ("SamplerCustomAdvanced", {"guider": [5, 0]}),
    }


@pytest.mark.parametrize("cfg", [4.5, [4, 0]])
def test_remove_puts_a_cfg_guider_in_place_of_fbg_guider(page, cfg):
    build(page, guider("CFGGuider", cfg))
    expected = browser.prompt(page)["5"]
    build(page, guider("FBGGuider", cfg))
    assert "stands in for FBG Guider" in remove(page)
    after = browser.prompt(page)
    assert after[after["6"]["inputs"]["guider"][0]] == expected
    assert "nothing removed" in remove(page)


def test_an_fbg_guider_whose_cfg_comes_from_outside_its_subgraph_is_replaced_or_left_whole(page):
    build(page, guider("FBGGuider", [4, 0]))
    page.evaluate(TO_SUBGRAPH, [5])
    message = remove(page)
    after = browser.prompt(page)
    node = after[after["6"]["inputs"]["guider"][0]]
    assert list(samplers(after).values()) == [node]
    assert [node["inputs"][name][0] for name in ("model", "positive", "negative", "cfg")] == ["1", "2", "3", "4"]
    assert ("by hand" in message) == (node["class_type"] == "FBGGuider")


def test_the_scripts_use_nothing_that_newer_frontends_deprecate():
    files = list(ROOT.glob("web/**/*.js"))
    deprecated = re.compile(r"app\.graph\b|\.link\b|(?<!graph)\.links\b|selected_nodes|comfyAPI")
    assert files and not [file.name for file in files if deprecated.search(file.read_text("utf-8"))]


def test_two_clicks_at_once_add_one_node(page):
    build(page, {2: on(1)})
    twice = "() => Promise.all([1, 2].map(() => app.extensionManager.command.execute('FBG.AddToWorkflow')))"
    assert "Added" in said(page, lambda: page.evaluate(twice))
    assert feedback_counts(browser.prompt(page), "2") == {1}


@pytest.fixture
def vue_nodes(page):
    turn = "(on) => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', on)"
    page.evaluate(LOAD, EMPTY)
    page.evaluate(turn, True)
    yield
    page.evaluate(turn, False)


def overlapped_as_drawn(page, id):
    inner = id.split(":")[-1]
    page.locator(f".lg-node[data-node-id='{inner}']").get_by_text("save_passes").wait_for(state="attached")
    boxes = page.locator(".lg-node").evaluate_all(
        """(nodes) => Object.fromEntries(nodes.map((node) => {
            const {x, y, width, height} = node.getBoundingClientRect();
            return [node.dataset.nodeId, [x, y, width, height]];
        }))"""
    )
    assert len(boxes) > 1
    return [other for other, box in boxes.items() if other != inner and overlap(box, boxes[inner])]


@pytest.mark.usefixtures("vue_nodes")
@pytest.mark.parametrize("name", installed(["image_qwen_image", "04_hunyuan_3d_2.1_subgraphed"]))
def test_vue_nodes_do_not_overlap_as_drawn(page, name):
    page.evaluate(LOAD, official(name))
    assert "Added" in add(page)
    (id,) = (id for id, node in browser.prompt(page).items() if node.get("class_type") == "FBGAuto")
    assert overlapped_as_drawn(page, id) == []
