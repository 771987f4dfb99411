// Reads the graph on the canvas, through the calls that every frontend has. A wire is named by its end.
export const MUTED = 2;
export const BYPASSED = 4;

export const isOff = ({ mode }) => mode === MUTED || mode === BYPASSED;

/** Every node once, inside subgraphs too. The graph's own list of subgraphs also holds those that nothing uses. */
export function allNodes(root) {
  const graphs = new Set([root]);
  for (const graph of graphs) for (const node of graph.nodes) if (node.isSubgraphNode()) graphs.add(node.subgraph);
  return [...graphs].flatMap((graph) => graph.nodes);
}

/** The prompt's "3:7" is node 7 inside subgraph node 3. Gives those nodes, outermost first. */
export function nodesAlong(root, id) {
  const nodes = [];
  for (const part of id.split(":")) {
    nodes.push((nodes.length ? nodes.at(-1)?.subgraph : root)?.getNodeById(part));
  }
  return nodes;
}

/** A subgraph node's own getInputLink() answers with a link from its inside. */
export function linkOf({ node, slot }) {
  return node.inputs[slot] ? LGraphNode.prototype.getInputLink.call(node, slot) : null;
}

/** Gives `wire` the source of `link`, by way of the reroutes up to `lastReroute`. Nothing comes back if it is refused. */
export function connectLike(link, { node, slot }, lastReroute = link.parentId) {
  const { graph } = node;
  if (link.originIsIoNode) return graph.inputs[link.origin_slot].connect(node.inputs[slot], node, lastReroute);
  return graph.getNodeById(link.origin_id)?.connect(link.origin_slot, node, slot, lastReroute);
}

export async function inOneUndoStep(canvas, change) {
  canvas.emitBeforeChange();
  try {
    return await change();
  } finally {
    canvas.emitAfterChange();
    canvas.setDirty(true, true);
  }
}

/** Anything Everywhere's wrapper of this call fails unless the graph is named. */
export const currentPrompt = async (app) => (await app.graphToPrompt(app.rootGraph)).output;
