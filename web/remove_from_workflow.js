// Takes every feedback node out of the workflow, and joins the wires that it stood in.
import { app } from "../../scripts/app.js";
import { allNodes, BYPASSED, connectLike, inOneUndoStep, linkOf } from "./canvas/graph.js";
import { FEEDBACK_NODES } from "./add_to_workflow/samplers.js";
import { listed, placeOf, toast } from "./add_to_workflow/words.js";

const OTHER_GUIDANCE = ["FBGInterval", "FBGWeakGuide"];

const wireAt = (graph, link) => ({ node: graph.getNodeById(link.target_id), slot: link.target_slot });

function linksFrom({ graph, id }) {
  // Saved workflows may hold links that no input uses any more.
  const isLive = (link) => link.targetIsIoNode || (wireAt(graph, link).node && linkOf(wireAt(graph, link))?.id === link.id);
  return [...graph.links.values()].filter((link) => link.origin_id === id && isLive(link));
}

/** Gives the end of `link` another source, and keeps its reroutes. */
function redirect(graph, link, source, lastReroute) {
  if (!link.targetIsIoNode) return connectLike(source, wireAt(graph, link), lastReroute);
  const node = graph.getNodeById(source.origin_id);
  return graph.outputs[link.target_slot].connect(node.outputs[source.origin_slot], node, lastReroute);
}

function takeOut(node) {
  const { graph } = node;
  const source = linkOf({ node, slot: node.findInputSlot("model") });
  const links = source ? linksFrom(node) : [];
  // A subgraph's input cannot be wired straight to its output.
  if (source?.originIsIoNode && links.some((link) => link.targetIsIoNode)) {
    node.mode = BYPASSED;
    return "bypassed";
  }
  const firstReroutes = links.map((link) => graph.reroutes.get(link.parentId)?.getReroutes()[0]);
  for (const reroute of firstReroutes) if (reroute) reroute.parentId = source.parentId;
  for (const link of links) redirect(graph, link, source, link.parentId ?? source.parentId);
  graph.remove(node);
  return "removed";
}

/** FBG Guider also does a CFGGuider's work, so one takes its place. */
function replaceGuider(node) {
  const { graph } = node;
  const plain = LiteGraph.createNode("CFGGuider");
  const cfgOf = ({ widgets }) => widgets.find(({ name }) => name === "cfg");
  plain.pos = [...node.pos];
  graph.add(plain);
  plain.mode = node.mode;
  cfgOf(plain).value = cfgOf(node).value;
  const isWired = plain.inputs.every(({ name }, slot) => {
    const source = linkOf({ node, slot: node.findInputSlot(name) });
    return !source || connectLike(source, { node: plain, slot });
  });
  if (isWired) for (const link of linksFrom(node)) redirect(graph, link, { origin_id: plain.id, origin_slot: 0 }, link.parentId);
  graph.remove(isWired ? node : plain);
  return isWired ? "replaced" : "kept";
}

function message(outcomes, others) {
  const [removed, replaced, bypassed, kept] = ["removed", "replaced", "bypassed", "kept"].map((wanted) =>
    listed(outcomes.filter(({ outcome }) => outcome === wanted).map(({ name }) => name)),
  );
  const hasChanged = removed || replaced || bypassed;
  const sentences = [
    removed && `Took out ${removed}, and joined the wires again.`,
    replaced && `A CFGGuider with the same cfg now stands in for ${replaced}.`,
    bypassed && `Bypassed ${bypassed}, since nothing else joins that subgraph's input to its output.`,
    kept && `Replace ${kept} with a CFGGuider by hand: one of its wires could not be moved.`,
    !outcomes.length && "This workflow has no Feedback Guidance.",
    others.length && `Other guidance stays as it is: ${listed(others.map(placeOf))}.`,
    hasChanged && "One undo brings it back.",
  ];
  const severity = kept ? "warn" : hasChanged ? "success" : "info";
  return toast(severity, hasChanged ? "Removed Feedback Guidance" : "Feedback Guidance: nothing removed", sentences);
}

export async function removeFromWorkflow() {
  const ofKinds = (kinds) => allNodes(app.rootGraph).filter(({ type }) => kinds.includes(type));
  const outcomes = await inOneUndoStep(app.canvas, () =>
    ofKinds(FEEDBACK_NODES).map((node) => ({
      name: placeOf(node),
      outcome: node.type === "FBGGuider" ? replaceGuider(node) : takeOut(node),
    })),
  );
  app.extensionManager.toast.add(message(outcomes, ofKinds(OTHER_GUIDANCE)));
}
