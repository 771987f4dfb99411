// The page fills in %date:...% and %Node.widget% only for its own save nodes; this does it for the Tracer.
import { app } from "../../scripts/app.js";

app.registerExtension({
  name: "FeedbackGuidance.filename",
  nodeCreated(node) {
    if (node.comfyClass !== "FBGTracer") return;
    const prefix = node.widgets.find((widget) => widget.name === "filename_prefix");
    prefix.serializeValue = () => window.comfyAPI.utils.applyTextReplacements(app, prefix.value);
  },
});
