// The command that puts Feedback Guidance before every sampler that can use it.
import { app } from "../../scripts/app.js";
import { message } from "./add_to_workflow/message.js";
import { findSamplers, isSampler } from "./add_to_workflow/samplers.js";
import { insertOn, switchedOffNodes, wiresFor } from "./add_to_workflow/wires.js";

const COMMAND = "FBG.AddToWorkflow";
const LABEL = "Add Feedback Guidance";
const definitions = new Map();
let isRunning = false;

async function addToWorkflow() {
  // Only the prompt has subgraphs, promoted widgets, reroutes and bypasses resolved as they will run.
  const { output: prompt } = await app.graphToPrompt();
  const samplers = findSamplers(prompt, definitions);
  const { wires, unreachable } = wiresFor(app.graph, samplers);
  app.canvas.emitBeforeChange();
  try {
    for (const wire of wires) insertOn(wire);
  } finally {
    app.canvas.emitAfterChange();
  }
  app.canvas.setDirty(true, true);
  const switchedOff = switchedOffNodes(app.graph).filter((node) => isSampler(definitions.get(node.comfyClass)));
  app.extensionManager.toast.add(message({ samplers, wires, unreachable, switchedOff }));
}

// A second click while the prompt is being built would work from a stale one.
async function addUnlessRunning() {
  if (isRunning) return;
  isRunning = true;
  try {
    await addToWorkflow();
  } finally {
    isRunning = false;
  }
}

app.registerExtension({
  name: "FeedbackGuidance.addToWorkflow",
  commands: [{ id: COMMAND, label: LABEL, icon: "pi pi-plus-circle", function: addUnlessRunning }],
  menuCommands: [{ path: ["Edit"], commands: [COMMAND] }],
  getCanvasMenuItems: () => [{ content: LABEL, callback: () => void app.extensionManager.command.execute(COMMAND) }],
  beforeRegisterNodeDef(_, { name, input, output }) {
    const inputs = Object.entries({ ...input?.required, ...input?.optional });
    definitions.set(name, {
      inputTypes: Object.fromEntries(inputs.map(([input, [type]]) => [input, type])),
      outputTypes: output ?? [],
    });
  },
});
