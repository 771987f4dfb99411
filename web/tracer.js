// Posterior Tracer on the page: a size that its plot can be read at, its summary as text, and dates in its file names.
import { app } from "../../scripts/app.js";

const SIZE = [520, 800], SUMMARY_HEIGHT = 124;

function addSummary(node) {
  const box = document.createElement("textarea");
  Object.assign(box, { readOnly: true, className: "comfy-multiline-input", placeholder: "Run to see what guidance did." });
  Object.assign(box.style, { font: "13px sans-serif", width: "100%", height: "100%", minHeight: `${SUMMARY_HEIGHT - 20}px` });
  const widget = node.addDOMWidget("summary", "fbg_summary", box, {
    serialize: false,
    getMinHeight: () => SUMMARY_HEIGHT,
    getMaxHeight: () => SUMMARY_HEIGHT,
  });
  widget.serialize = false;
  const onExecuted = node.onExecuted;
  node.onExecuted = function (output) {
    onExecuted?.call(this, output);
    box.value = (output?.text ?? []).join("\n\n");
  };
}

app.registerExtension({
  name: "FeedbackGuidance.tracer",
  nodeCreated(node) {
    if (node.comfyClass !== "FBGTracer") return;
    // The page fills in %date:...% and %Node.widget% only for its own save nodes.
    const prefix = node.widgets.find((widget) => widget.name === "filename_prefix");
    prefix.serializeValue = () => window.comfyAPI.utils.applyTextReplacements(app, prefix.value);
    addSummary(node);
    node.setSize([...SIZE]);
  },
});
