// Finds the prompt's samplers on the canvas, and splices the node into their wires.
import { connectLike, isOff, linkOf, nodesAlong } from "../canvas/graph.js";
import { place } from "./placement.js";

/** The same model's wire into the enclosing subgraph node, if that is where it comes from. */
function wireOutside(wire, subgraphNode) {
  const seen = new Set();
  for (let link = linkOf(wire); link && !seen.has(link); ) {
    if (link.originIsIoNode) return { node: subgraphNode, slot: link.origin_slot };
    seen.add(link);
    const node = wire.node.graph.getNodeById(link.origin_id);
    link = linkOf({ node, slot: node.inputs.findIndex(({ type }) => type === "MODEL" || type === "*") });
  }
}

/** All uses of a subgraph share its inside, so if one is guided already, the others get the node outside. */
function wireFor(root, sampler, guidedUses) {
  const nodes = nodesAlong(root, sampler.id);
  if (!nodes.every(Boolean)) return;
  let wire = { node: nodes.at(-1), slot: nodes.at(-1).findInputSlot(sampler.input) };
  const twins = guidedUses.filter((use) => use.input === sampler.input && use.nodes.at(-1) === wire.node);
  while (wire && twins.some((twin) => twin.nodes.includes(wire.node))) {
    nodes.pop();
    wire = wireOutside(wire, nodes.at(-1));
  }
  return wire && linkOf(wire) ? wire : undefined;
}

/** Each wire comes with the samplers that it serves. */
export function wiresFor(root, samplers) {
  const guidedUses = samplers
    .filter(({ state }) => ["guided", "guide off", "inherits"].includes(state))
    .map(({ id, input }) => ({ input, nodes: nodesAlong(root, id) }));
  const wires = [];
  const unreachable = [];
  for (const sampler of samplers.filter(({ state }) => state === "lacking")) {
    const wire = wireFor(root, sampler, guidedUses);
    const known = wires.find(({ node, slot }) => node === wire?.node && slot === wire.slot);
    if (!wire) unreachable.push(sampler);
    else if (known) known.samplers.push(sampler);
    else wires.push({ ...wire, samplers: [sampler] });
  }
  return { wires, unreachable };
}

export function insertOn(wire, settings) {
  const { graph } = wire.node;
  const added = LiteGraph.createNode("FBGAuto");
  // Only what is asked for: beside an old Impact Pack, setting any toggle throws.
  for (const widget of added.widgets) if (widget.name in settings) widget.value = settings[widget.name];
  const missedGroups = place(added, wire.node);
  graph.add(added);
  // Ctrl+B turns a selection on only if all of it is off.
  if (isOff(wire.node)) added.mode = wire.node.mode;
  // The new link takes over the reroutes first, or they would be left dangling with the old one.
  connectLike(linkOf(wire), { node: added, slot: 0 });
  added.connect(0, wire.node, wire.slot);
  // Left stale, the order would change at the next run and become a second step to undo.
  graph.updateExecutionOrder();
  return { ...wire, added, missedGroups };
}
