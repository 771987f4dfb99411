// Finds every sampler, whether it runs now or is switched off, and the nodes of ours that are switched off before it.
import { allNodes, isOff, MUTED, nodesAlong, currentPrompt } from "../canvas/graph.js";
import { findSamplers } from "./samplers.js";

export const gainsNow = ({ offNode, switches }) => !offNode && !switches.length;

export async function survey(app, definitions) {
  const root = app.rootGraph;
  // Only the prompt has subgraphs, promoted widgets, reroutes and bypasses resolved as they will run.
  const inPrompt = async () => findSamplers(await currentPrompt(app), definitions);
  const running = await inPrompt();

  // Templates keep whole variants bypassed, so these are judged as they will run once they are turned on.
  const modes = new Map(allNodes(root).filter(isOff).map((node) => [node, node.mode]));
  let all = running;
  try {
    for (const node of modes.keys()) node.mode = LiteGraph.ALWAYS;
    if (modes.size) all = await inPrompt();
  } finally {
    for (const [node, mode] of modes) node.mode = mode;
  }

  const offNodeAt = (id) => nodesAlong(root, id).find((node) => node && isOff(node));
  const withOffGuides = (sampler) => {
    const guides = all.find(({ id, input }) => id === sampler.id && input === sampler.input)?.guides ?? [];
    // Beside one that works, a bypassed one is a spare, but a muted one cuts the wire.
    const matters = (node) => node && (sampler.state !== "guided" || node.mode === MUTED);
    const offGuides = sampler.state === "cfg 1" ? [] : guides.map(offNodeAt).filter(matters);
    return { ...sampler, offGuides, state: offGuides.length ? "guide off" : sampler.state };
  };
  const runs = ({ id }) => running.some((sampler) => sampler.id === id);
  // While it is bypassed, one that hands its model on would give a running sampler a second node.
  const waiting = all.filter((each) => !runs(each) && !all.some((other) => runs(other) && other.path.includes(each.id)));
  return [...running.map(withOffGuides), ...waiting.map((each) => ({ ...each, offGuides: [], offNode: offNodeAt(each.id) }))];
}
