// Rectangles on the canvas, in the graph's units.
const VUE_MIN_WIDTH = 225;
const VUE_GROWTH = 1.5;

export const box = (left, top, width, height) => ({ left, top, right: left + width, bottom: top + height });
export const grown = (a, by) => ({ left: a.left - by, top: a.top - by, right: a.right + by, bottom: a.bottom + by });
export const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
export const holds = (a, x, y) => a.left <= x && x <= a.right && a.top <= y && y <= a.bottom;
export const covers = (a, b) => holds(a, b.left, b.top) && holds(a, b.right, b.bottom);

export function around(boxes) {
  const [left, top, right, bottom] = ["left", "top", "right", "bottom"].map((side) => boxes.map((each) => each[side]));
  return { left: Math.min(...left), top: Math.min(...top), right: Math.max(...right), bottom: Math.max(...bottom) };
}

/** Not from getBounding(), which is stale in a subgraph that has not been drawn. */
function boxOfSize({ pos, flags }, width, height) {
  const title = LiteGraph.NODE_TITLE_HEIGHT;
  return box(pos[0], pos[1] - title, width, title + (flags.collapsed ? 0 : height));
}

export const savedBox = (node) => boxOfSize(node, ...node.size);

/** Vue nodes have taller rows, and learn their size only when they are shown. This errs on the large side. */
export function nodeBox(node) {
  if (!LiteGraph.vueNodesMode || node.type === "Reroute") return savedBox(node);
  const [width, height] = node.size;
  return boxOfSize(node, Math.max(width, VUE_MIN_WIDTH), Math.max(height, node.computeSize()[1] * VUE_GROWTH));
}

export const itemBox = ({ pos, size }) => box(pos[0], pos[1], size[0], size[1]);

export const rerouteBoxes = (graph) => [...graph.reroutes.values()].map(({ pos }) => box(pos[0], pos[1], 0, 0));
