// The command that puts Feedback Guidance before every sampler that can use it.
import { app } from "../../scripts/app.js";
import { message } from "./add_to_workflow/message.js";
import { FEEDBACK_NODES, findSamplers } from "./add_to_workflow/samplers.js";
import { insertOn, switchedOffNodes, wiresFor } from "./add_to_workflow/wires.js";

const COMMAND = "FBG.AddToWorkflow";
const LABEL = "Add Feedback Guidance";
const definitions = new Map();
let isRunning = false;

// Only the prompt has subgraphs, promoted widgets, reroutes and bypasses resolved as they will run.
const samplersInPrompt = async () => findSamplers((await app.graphToPrompt()).output, definitions);

/** Templates keep whole variants bypassed, so these are judged as they will run once they are turned on. */
async function switchedOffSamplers(running) {
  const modes = new Map(switchedOffNodes(app.graph).map((node) => [node, node.mode]));
  for (const node of modes.keys()) if (!FEEDBACK_NODES.includes(node.comfyClass)) node.mode = LiteGraph.ALWAYS;
  try {
    const all = modes.size ? await samplersInPrompt() : [];
    const runs = ({ id }) => running.some((sampler) => sampler.id === id);
    // While it is bypassed, one that hands its model on would give a running sampler a second node.
    return all.filter((each) => !runs(each) && !all.some((other) => runs(other) && other.path.includes(each.id)));
  } finally {
    for (const [node, mode] of modes) node.mode = mode;
  }
}

async function addToWorkflow(settings) {
  const running = await samplersInPrompt();
  const samplers = [...running, ...(await switchedOffSamplers(running))];
  const { wires, unreachable } = wiresFor(app.graph, samplers);
  app.canvas.emitBeforeChange();
  try {
    for (const wire of wires) insertOn(wire, settings);
  } finally {
    app.canvas.emitAfterChange();
  }
  app.canvas.setDirty(true, true);
  app.extensionManager.toast.add(message({ samplers, wires, unreachable }));
}

// A second click while the prompt is being built would work from a stale one.
export async function addUnlessRunning(settings) {
  if (isRunning) return;
  isRunning = true;
  try {
    await addToWorkflow(settings);
  } finally {
    isRunning = false;
  }
}

app.registerExtension({
  name: "FeedbackGuidance.addToWorkflow",
  commands: [{ id: COMMAND, label: LABEL, icon: "pi pi-plus-circle", function: () => addUnlessRunning({}) }],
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
