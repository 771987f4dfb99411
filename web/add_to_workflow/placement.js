// Finds room for a new node near another, and moves nothing.
const GAP = 30; // also clears the badges over a title
const COST_OF_LEAVING_A_GROUP = 400;
const VUE_MIN_WIDTH = 225;
const VUE_GROWTH = 1.5;

const box = (left, top, width, height) => ({ left, top, right: left + width, bottom: top + height });
const grown = (a, by) => ({ left: a.left - by, top: a.top - by, right: a.right + by, bottom: a.bottom + by });
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const holds = (a, x, y) => a.left <= x && x <= a.right && a.top <= y && y <= a.bottom;

/** Not from getBounding(), which is stale in a subgraph that has not been drawn. */
function nodeBox(node) {
  let [width, height] = node.size;
  if (LiteGraph.vueNodesMode && node.type !== "Reroute") {
    // Vue nodes have taller rows, and learn their size only when they are shown.
    width = Math.max(width, VUE_MIN_WIDTH);
    height = Math.max(height, node.computeSize()[1] * VUE_GROWTH);
  }
  const title = LiteGraph.NODE_TITLE_HEIGHT;
  return box(node.pos[0], node.pos[1] - title, width, title + (node.flags.collapsed ? 0 : height));
}

const itemBox = ({ pos, size }) => box(pos[0], pos[1], size[0], size[1]);

/** A group's title bar and edges: a node may be inside it or outside it, but not across. */
function frameOf(group) {
  const { left, top, right, bottom } = itemBox(group);
  return [
    { left, top, right, bottom: top + group.titleHeight },
    { left, top: bottom, right, bottom },
    { left, top, right: left, bottom },
    { left: right, top, right, bottom },
  ];
}

/** Other groups are avoided whole, since muting one would mute the new node too. */
function obstaclesIn(graph, ownGroups) {
  const boundaries = [graph.inputNode, graph.outputNode].filter(Boolean);
  const reroutes = [...graph.reroutes.values()].map(({ pos }) => box(pos[0], pos[1], 0, 0));
  const groups = graph.groups.flatMap((group) => (ownGroups.includes(group) ? frameOf(group) : [itemBox(group)]));
  return [
    ...[...graph.nodes.map(nodeBox), ...boundaries.map(itemBox), ...reroutes].map((each) => grown(each, GAP)),
    ...groups.map((each) => grown(each, GAP / 3)),
  ];
}

/** The free place nearest to the left of `neighbour`, in its groups if they have room close by. */
export function freePosition(node, neighbour) {
  const { graph } = neighbour;
  const own = nodeBox(node);
  const [width, height] = [Math.ceil(own.right - own.left), Math.ceil(own.bottom - own.top)];
  const beside = nodeBox(neighbour);
  const centre = [(beside.left + beside.right) / 2, (beside.top + beside.bottom) / 2];
  const ownGroups = graph.groups.filter((group) => holds(itemBox(group), ...centre));
  const obstacles = obstaclesIn(graph, ownGroups);
  const ideal = { left: beside.left - 2 * GAP - width, top: beside.top };
  const costOf = ({ left, top }) =>
    Math.hypot(left - ideal.left, top - ideal.top) +
    COST_OF_LEAVING_A_GROUP * ownGroups.filter((group) => !holds(itemBox(group), left, top)).length;

  // The best place is in line with the ideal one or touches an obstacle, on each axis.
  let best = { cost: Infinity };
  for (const left of [ideal.left, ...obstacles.flatMap((a) => [Math.floor(a.left - width), Math.ceil(a.right)])]) {
    const column = obstacles.filter((a) => a.left < left + width && left < a.right);
    for (const top of [ideal.top, ...column.flatMap((a) => [Math.floor(a.top - height), Math.ceil(a.bottom)])]) {
      const place = box(left, top, width, height);
      const cost = costOf(place);
      if (cost < best.cost && !column.some((a) => overlap(a, place))) best = { cost, left, top };
    }
  }
  return [best.left, best.top + LiteGraph.NODE_TITLE_HEIGHT];
}
