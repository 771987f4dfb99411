// Shows nodes to the artist: opens their graph, selects them and brings them into view.
import { around, nodeBox } from "./boxes.js";

const LEAST_ZOOM = 0.7; // the classic canvas draws no text much below this
const SHARE_OF_VIEW = 0.7; // menus and messages cover the edges

const nextFrame = () => new Promise(requestAnimationFrame);

/** The page sets a view of its own for a graph that it has just opened. */
export const pageHasSetItsView = () => nextFrame().then(nextFrame);

function bringIntoView(canvas, nodes) {
  const { width, height } = canvas.canvas.getBoundingClientRect();
  const zoomFor = ({ left, top, right, bottom }) =>
    Math.min(1, (SHARE_OF_VIEW * width) / (right - left), (SHARE_OF_VIEW * height) / (bottom - top));
  const whole = around(nodes.map(nodeBox));
  const { left, top, right, bottom } = zoomFor(whole) < LEAST_ZOOM ? nodeBox(nodes[0]) : whole;
  const zoom = Math.max(LEAST_ZOOM, Math.min(canvas.ds.scale, zoomFor(whole)));
  canvas.ds.scale = zoom;
  canvas.ds.offset[0] = (width / zoom - left - right) / 2;
  canvas.ds.offset[1] = (height / zoom - top - bottom) / 2;
  canvas.setDirty(true, true);
}

/** One graph can be shown: the open one if it has any of `nodes`. There, `alsoSelected` join the selection. */
export async function show(canvas, nodes, alsoSelected) {
  if (!nodes.length) return;
  const { graph } = nodes.find((node) => node.graph === canvas.graph) ?? nodes[0];
  if (graph !== canvas.graph) {
    canvas.setGraph(graph);
    // A subgraph's ends settle on being arranged twice. Left to later frames, that can become a step to undo.
    const ends = [graph.inputNode, graph.outputNode].filter(Boolean);
    for (const end of [...ends, ...ends]) end.arrange();
    await pageHasSetItsView();
  }
  const isHere = (node) => node.graph === canvas.graph;
  if (!nodes.some(isHere)) return;
  canvas.selectItems([...new Set([...nodes, ...alsoSelected])].filter(isHere));
  bringIntoView(canvas, nodes.filter(isHere));
}
