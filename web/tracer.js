// Posterior Tracer on the page: a size that its plot can be read at, its summary as text, and dates in its file names.
import { app } from "../../scripts/app.js";
import { allNodes } from "./canvas/graph.js";
import { filledIn } from "./file_name.js";

const SIZE = [520, 840], SUMMARY_HEIGHT = 230;
const boxes = new WeakMap();

const show = (node, output) => (boxes.get(node).value = (output?.text ?? []).join("\n\n"));

/** Undo and a change of tab make the nodes afresh, and then hand back what they had shown. */
function showAgain(outputs) {
  for (const node of allNodes(app.rootGraph).filter((each) => boxes.has(each))) {
    show(node, outputs[node.graph.isRootGraph ? node.id : `${node.graph.id}:${node.id}`]);
  }
}

function addSummary(node) {
  const box = document.createElement("textarea");
  Object.assign(box, { readOnly: true, className: "comfy-multiline-input", placeholder: "Run to see what guidance did." });
  Object.assign(box.style, { font: "16px sans-serif", width: "100%", height: "100%", minHeight: `${SUMMARY_HEIGHT - 20}px` });
  const widget = node.addDOMWidget("summary", "fbg_summary", box, {
    serialize: false,
    getMinHeight: () => SUMMARY_HEIGHT,
    getMaxHeight: () => SUMMARY_HEIGHT,
  });
  widget.serialize = false;
  boxes.set(node, box);
  const onExecuted = node.onExecuted;
  node.onExecuted = function (output) {
    onExecuted?.call(this, output);
    show(this, output);
  };
}

app.registerExtension({
  name: "FeedbackGuidance.tracer",
  onNodeOutputsUpdated: showAgain,
  afterConfigureGraph: () => showAgain(app.nodeOutputs),
  nodeCreated(node) {
    if (node.comfyClass !== "FBGTracer") return;
    const prefix = node.widgets.find((widget) => widget.name === "filename_prefix");
    prefix.serializeValue = () => filledIn(prefix.value, app.rootGraph);
    addSummary(node);
    node.setSize([...SIZE]);
  },
});
