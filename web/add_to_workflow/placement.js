// Finds room for a new node near another, in its groups. It moves nothing, but a full group may grow.
import { around, box, covers, grown, holds, itemBox, nodeBox, overlap, rerouteBoxes } from "../canvas/boxes.js";

const GAP = 30; // also clears the badges over a title
const MARGIN = 10;
const COST_OF_GROWING_A_GROUP = 1000;
const COST_OF_LEAVING_A_GROUP = 100000;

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

/** The groups that a node is in, smallest first. */
export function groupsOf(node) {
  const { left, top, right, bottom } = nodeBox(node);
  const groups = node.graph.groups.filter((group) => holds(itemBox(group), (left + right) / 2, (top + bottom) / 2));
  return groups.sort((a, b) => a.size[0] * a.size[1] - b.size[0] * b.size[1]);
}

function itemsIn(graph) {
  const boundaries = [graph.inputNode, graph.outputNode].filter(Boolean);
  return [...graph.nodes.map(nodeBox), ...boundaries.map(itemBox), ...rerouteBoxes(graph)];
}

/** The new bounds of the groups that must grow to hold `spot`, or nothing if one would take in something else. */
function growthFor(spot, groups, others) {
  const growth = new Map();
  let inner = spot;
  for (const group of groups) {
    const old = itemBox(group);
    if (covers(old, inner)) continue;
    const padded = grown(inner, MARGIN);
    inner = around([old, { ...padded, top: padded.top - group.titleHeight }]);
    if (others.some((other) => overlap(inner, other) && !overlap(old, other))) return;
    growth.set(group, inner);
  }
  return growth;
}

/** Puts `node` at the free place nearest to the left of `neighbour`. Gives those of its groups that had no room. */
export function place(node, neighbour) {
  const { graph } = neighbour;
  const own = nodeBox(node);
  const [width, height] = [Math.ceil(own.right - own.left), Math.ceil(own.bottom - own.top)];
  const beside = nodeBox(neighbour);
  const ownGroups = groupsOf(neighbour);
  const items = itemsIn(graph);
  // Other groups are avoided whole, since muting one would mute the new node too.
  const otherGroups = graph.groups.filter((group) => !ownGroups.includes(group)).map(itemBox);
  const obstacles = [
    ...items.map((each) => grown(each, GAP)),
    ...[...otherGroups, ...ownGroups.flatMap(frameOf)].map((each) => grown(each, MARGIN)),
  ];
  const others = [...items, ...otherGroups];
  const ideal = { left: beside.left - 2 * GAP - width, top: beside.top };

  // The best place is in line with the ideal one or touches an obstacle, on each axis.
  let best = { cost: Infinity };
  for (const left of [ideal.left, ...obstacles.flatMap((a) => [Math.floor(a.left - width), Math.ceil(a.right)])]) {
    const column = obstacles.filter((a) => a.left < left + width && left < a.right);
    for (const top of [ideal.top, ...column.flatMap((a) => [Math.floor(a.top - height), Math.ceil(a.bottom)])]) {
      const spot = box(left, top, width, height);
      const distance = Math.hypot(left - ideal.left, top - ideal.top);
      if (distance >= best.cost || column.some((a) => overlap(a, spot))) continue;
      const growth = growthFor(spot, ownGroups, others);
      const missed = growth ? [] : ownGroups.filter((group) => !covers(itemBox(group), spot));
      const cost = distance + COST_OF_GROWING_A_GROUP * (growth?.size ?? 0) + COST_OF_LEAVING_A_GROUP * missed.length;
      if (cost < best.cost) best = { cost, spot, growth, missed };
    }
  }
  node.pos = [best.spot.left, best.spot.top + LiteGraph.NODE_TITLE_HEIGHT];
  for (const [group, { left, top, right, bottom }] of best.growth ?? []) {
    group.pos = [left, top];
    group.size = [right - left, bottom - top];
  }
  return best.missed;
}
