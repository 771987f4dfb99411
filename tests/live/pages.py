"""What the tests in a browser share."""

import json
import os
from importlib.metadata import distributions

from playwright.sync_api import expect

expect.set_options(timeout=60_000)

OFFICIAL = {
    file.stem: file.locate()
    for package in distributions()
    if package.name.replace("-", "_").startswith("comfyui_workflow_templates")
    for file in package.files
    if file.suffix == ".json" and file.parent.name == "templates"
}
# Each version has only some of these.
SAMPLE = [
    "image_qwen_image",
    "flux_schnell",
    "hidream_e1_1",
    "02_qwen_Image_edit_subgraphed",
    "04_hunyuan_3d_2.1_subgraphed",
    "05_audio_ace_step_1_t2a_song_subgraphed",
    "video_wan21_scail2_character_replacement",
    "video_wan2_2_14B_s2v",
    "video_wan2_2_14B_t2v",
]

# Into the tab that is open, since each further tab slows the page.
LOAD = """async (workflow) => {
    const quietly = {showMissingNodesDialog: false, showMissingModelsDialog: false, silentAssetErrors: true};
    if (!app.canvas.graph.isRootGraph) app.canvas.setGraph(app.graph);
    await app.loadGraphData(workflow, true, true, app.extensionManager.workflow.activeWorkflow, quietly);
}"""
EXECUTE = "(command) => app.extensionManager.command.execute(command)"
TO_SUBGRAPH = """(ids) => {
    const nodes = ids.map((id) => app.graph.getNodeById(id));
    for (const node of nodes) node.updateArea(app.canvas.ctx);
    return app.graph.convertToSubgraph(new Set(nodes)).node.id;
}"""
TOAST = ".p-toast-message, [data-testid=toast]"  # the second in newer frontends
EMPTY = {"nodes": [], "links": [], "groups": [], "last_node_id": 0, "last_link_id": 0, "version": 0.4}


def official(name):
    return json.loads(OFFICIAL[name].read_text("utf-8"))


def installed(names):
    found = [name for name in names if name in OFFICIAL]
    assert found, "ComfyUI's templates are not installed"
    return found


def chosen_templates():
    if not os.environ.get("FBG_ALL_TEMPLATES"):
        return installed(SAMPLE)
    return [name for name in sorted(OFFICIAL) if "nodes" in official(name)]


def shot(page, name):
    """For looking at, with FBG_SCREENSHOTS set to a folder."""
    if folder := os.environ.get("FBG_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", animations="disabled")


def definition(name, title, inputs, outputs):
    """Another pack's node, as the page registers it."""
    return {
        "name": name,
        "display_name": title,
        "description": "",
        "category": "tests",
        "python_module": "custom_nodes.other",
        "input": {"required": inputs},
        "output": outputs,
        "output_name": outputs,
        "output_is_list": [False] * len(outputs),
        "output_node": False,
    }
