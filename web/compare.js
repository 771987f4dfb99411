// The command that opens the Compare panel for the workflow on the canvas.
import { app } from "../../scripts/app.js";
import { addUnlessRunning } from "./add_to_workflow.js";
import { isSender } from "./add_to_workflow/samplers.js";
import { toast } from "./add_to_workflow/words.js";
import { currentPrompt } from "./canvas/graph.js";
import { element } from "./compare/elements.js";
import { Panel } from "./compare/panel.js";

const COMMAND = "FBG.Compare";
const LABEL = "Compare with plain CFG";
const LAYS_WIRES = "Use Everywhere.Options.always_modify_graph";
const UNLAID = [
  "Anything Everywhere lays its wires only when you press Run, so both sides would lack them.",
  "Turn on Settings > Use Everywhere > Always modify graph, and try again.",
];

async function compare() {
  // Built once, so that both sides get the same choice of each wildcard.
  const prompt = await currentPrompt(app);
  if (document.querySelector("dialog.fbg-compare")) return;
  // The server would miss only a required input, and run without an optional one.
  if (app.extensionManager.setting.get(LAYS_WIRES) === false && Object.values(prompt).some(isSender)) {
    return app.extensionManager.toast.add(toast("warn", `${LABEL} needs every wire`, UNLAID));
  }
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
