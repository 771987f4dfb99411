// The command that opens the Compare panel for the workflow on the canvas.
import { app } from "../../scripts/app.js";
import { addUnlessRunning } from "./add_to_workflow.js";
import { currentPrompt } from "./canvas/graph.js";
import { element } from "./compare/elements.js";
import { Panel } from "./compare/panel.js";

const COMMAND = "FBG.Compare";
const LABEL = "Compare with plain CFG";

async function compare() {
  // Built once, so that both sides get the same choice of each wildcard.
  const prompt = await currentPrompt(app);
  if (document.querySelector("dialog.fbg-compare")) return;
  const title = app.extensionManager.workflow.activeWorkflow?.filename;
  await new Panel(prompt, title, (strength) => addUnlessRunning({ strength })).open();
}

app.registerExtension({
  name: "FeedbackGuidance.compare",
  commands: [{ id: COMMAND, label: LABEL, icon: "pi pi-images", function: compare }],
  menuCommands: [{ path: ["Edit"], commands: [COMMAND] }],
  getCanvasMenuItems: () => [{ content: LABEL, callback: () => void app.extensionManager.command.execute(COMMAND) }],
  setup: () => document.head.append(element("link", { rel: "stylesheet", href: new URL("compare/view.css", import.meta.url) })),
});
