// The commands that put Feedback Guidance before every sampler that can use it, and take it out again.
import { app } from "../../scripts/app.js";
import { inOneUndoStep } from "./canvas/graph.js";
import { message } from "./add_to_workflow/message.js";
import { gainsNow, survey } from "./add_to_workflow/survey.js";
import { show } from "./canvas/view.js";
import { insertOn, wiresFor } from "./add_to_workflow/wires.js";
import { removeFromWorkflow } from "./remove_from_workflow.js";

const definitions = new Map();
let isRunning = false;

/** New nodes that will do something come first. With none new, the artist is shown the one to turn on. */
function worthShowing(insertions, samplers) {
  const gaining = insertions.filter((each) => each.samplers.some(gainsNow));
  if (insertions.length) return (gaining.length ? gaining : insertions).map(({ added }) => added);
  return samplers.flatMap(({ offGuides }) => offGuides);
}

async function addToWorkflow(settings) {
  const root = app.rootGraph;
  const samplers = await survey(app, definitions);
  const { wires, unreachable } = wiresFor(root, samplers);
  // Opening a subgraph resizes its ends, which would otherwise be a second step to undo.
  const toast = await inOneUndoStep(app.canvas, async () => {
    const insertions = wires.map((wire) => insertOn(wire, settings));
    const outcome = message(root, { samplers, insertions, unreachable });
    await show(app.canvas, worthShowing(insertions, samplers), insertions.map(({ added }) => added));
    return outcome;
  });
  app.extensionManager.toast.add(toast);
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

const COMMANDS = [
  { id: "FBG.AddToWorkflow", label: "Add Feedback Guidance", icon: "pi pi-plus-circle", function: () => addUnlessRunning({}) },
  { id: "FBG.RemoveFromWorkflow", label: "Remove Feedback Guidance", icon: "pi pi-minus-circle", function: removeFromWorkflow },
];

// One extension has both, so that the menus keep them side by side.
app.registerExtension({
  name: "FeedbackGuidance.addToWorkflow",
  commands: COMMANDS,
  menuCommands: [{ path: ["Edit"], commands: COMMANDS.map(({ id }) => id) }],
  getCanvasMenuItems: () =>
    COMMANDS.map(({ id, label }) => ({ content: label, callback: () => void app.extensionManager.command.execute(id) })),
  beforeRegisterNodeDef(_, { name, input, output }) {
    const inputs = Object.entries({ ...input?.required, ...input?.optional });
    definitions.set(name, {
      inputTypes: Object.fromEntries(inputs.map(([input, [type]]) => [input, type])),
      outputTypes: output ?? [],
    });
  },
});
