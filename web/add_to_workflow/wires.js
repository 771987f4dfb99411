// Finds the prompt's samplers on the canvas, and splices the node into their wires. A wire is named by its end.
import { freePosition } from "./placement.js";

const MUTED = 2;
const BYPASSED = 4;

/** The prompt's "3:7" is node 7 inside subgraph node 3. Gives those nodes, outermost first. */
function nodesAlong(root, id) {
  const nodes = [];
  for (const part of id.split(":")) {
    nodes.push((nodes.length ? nodes.at(-1)?.subgraph : root)?.getNodeById(part));
  }
  return nodes;
}

function linkOf({ node, slot }) {
  return node.graph.getLink(node.inputs[slot]?.link);
}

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

export function wiresFor(root, samplers) {
  const guidedUses = samplers
    .filter(({ state }) => state === "guided" || state === "inherits")
    .map(({ id, input }) => ({ input, nodes: nodesAlong(root, id) }));
  const wires = [];
  const unreachable = [];
  for (const sampler of samplers.filter(({ state }) => state === "lacking")) {
    const wire = wireFor(root, sampler, guidedUses);
    if (!wire) unreachable.push(sampler);
    else if (!wires.some(({ node, slot }) => node === wire.node && slot === wire.slot)) wires.push(wire);
  }
  return { wires, unreachable };
}

export function insertOn(wire, settings) {
  const { graph } = wire.node;
  const link = linkOf(wire);
  const added = LiteGraph.createNode("FBGAuto");
  for (const widget of added.widgets) widget.value = settings[widget.name] ?? widget.value;
  added.pos = freePosition(added, wire.node);
  graph.add(added);
  // The new link takes over the reroutes first, or they would be left dangling with the old one.
  if (link.originIsIoNode) graph.inputs[link.origin_slot].connect(added.inputs[0], added, link.parentId);
  else graph.getNodeById(link.origin_id).connect(link.origin_slot, added, 0, link.parentId);
  added.connect(0, wire.node, wire.slot);
  // Left stale, the order would change at the next run and become a second step to undo.
  graph.updateExecutionOrder();
}

/** Muted and bypassed nodes, inside subgraphs too. */
export function switchedOffNodes(root) {
  const nodes = [root, ...root.subgraphs.values()].flatMap((graph) => graph.nodes);
  return nodes.filter(({ mode }) => mode === MUTED || mode === BYPASSED);
}
