// Says what Add Feedback Guidance did, what will gain in the next run, and what is left to do.
import { allNodes, linkOf, MUTED, nodesAlong } from "../canvas/graph.js";
import { groupsOf } from "./placement.js";
import { SENDER } from "./samplers.js";
import { gainsNow } from "./survey.js";
import { listed, placeOf, toast } from "./words.js";

const titles = (samplers) => listed(samplers.map(({ title }) => title));
const modeOf = ({ mode }) => (mode === MUTED ? "muted" : "bypassed");

/** One sentence for all the samplers that have the same `reason`. */
function byReason(samplers, reason, sentence) {
  const reasons = [...new Set(samplers.map(reason))];
  return reasons.map((each) => sentence(titles(samplers.filter((sampler) => reason(sampler) === each)), each));
}

/** A widget that a subgraph shows on its outside is turned there, under the name it has there. */
function switchName(root, { id, input }) {
  const nodes = nodesAlong(root, id);
  let node = nodes.pop();
  let slot = node.findInputSlot(input);
  let name = `“${node.title}”`;
  for (let link; (link = linkOf({ node, slot }))?.originIsIoNode; ) {
    [node, slot] = [nodes.pop(), link.origin_slot];
    name = `“${node.inputs[slot].label ?? node.inputs[slot].name}” on ${node.title}`;
  }
  return name;
}

function whatItWaitsFor(root, { offNode, switches: [widget] }) {
  const group = offNode && groupsOf(offNode).at(-1);
  const steps = [
    offNode && (group ? `turn on the ${modeOf(offNode)} nodes in “${group.title}”` : `turn on what is ${modeOf(offNode)}`),
    widget && `turn ${widget.value ? "off" : "on"} ${switchName(root, widget)}`,
  ];
  return steps.filter(Boolean).join(" and ");
}

function aboutCfgOne(samplers) {
  const isAtOne = ({ state }) => state === "cfg 1";
  const isHeldAtOne = (sampler) => isAtOne(sampler) || sampler.switches.length > 0;
  const running = samplers.filter(({ offNode }) => !offNode);
  if (samplers.length && samplers.every(isAtOne)) return "This workflow runs at cfg 1 and would gain nothing.";
  if (!running.some(isHeldAtOne)) return;
  if (running.every(isHeldAtOne)) return "All that runs now is at cfg 1, where it does nothing.";
  return `At cfg 1, ${titles(running.filter(isHeldAtOne))} would gain nothing.`;
}

function turnOn(node) {
  const keys = node.mode === MUTED ? "Ctrl+M" : "Ctrl+B";
  return `“${node.title}” is already there, but ${modeOf(node)}. Select it and press ${keys} to turn it on.`;
}

function putOnPipe(names, packer) {
  const where = packer ? `on the model wire into ${packer}` : "on the model before it goes into that pipe";
  return `The model of ${names} comes in a pipe: put Feedback Guidance by hand ${where}.`;
}

/** Anything Everywhere sends a model without wires. */
function withoutWires(root, unconnected, unreachable) {
  const typeAt = (node, slot) => linkOf({ node, slot })?.resolve(node.graph).output?.type;
  const sendsModel = (node) => node.inputs.some((_, slot) => typeAt(node, slot) === "MODEL");
  const sender = allNodes(root).find((node) => node.type?.startsWith(SENDER) && sendsModel(node));
  const samplers = [...unconnected, ...unreachable];
  if (sender && samplers.length) {
    return [`No model wire leads to ${titles(samplers)}. Feedback Guidance goes by hand on the model wire into ${placeOf(sender)}.`];
  }
  return [
    unconnected.length && `No model is connected to ${titles(unconnected)}.`,
    unreachable.length && `The model wire of ${titles(unreachable)} could not be reached: put Feedback Guidance by hand after the model's loader.`,
  ];
}

export function message(root, { samplers, insertions, unreachable }) {
  const [guided, unconnected, piped] = ["guided", "unconnected", "piped"].map((wanted) =>
    samplers.filter(({ state }) => state === wanted),
  );
  const served = insertions.flatMap((each) => each.samplers);
  const withNode = [...served, ...guided];
  const toDo = [
    ...samplers.flatMap(({ offGuides }) => offGuides).map(turnOn),
    ...byReason(piped, ({ packer }) => packer, putOnPipe),
    ...withoutWires(root, unconnected, unreachable),
    ...insertions.flatMap((each) => each.missedGroups).map(({ title }) => `Group “${title}” had no room, so the new node is outside it.`),
  ];
  const waiting = withNode.filter((sampler) => !gainsNow(sampler));
  const isAllWaiting = waiting.length > 0 && waiting.length === withNode.length;
  const stepsFor = (sampler) => whatItWaitsFor(root, sampler);
  const sentences = [
    isAllWaiting && `Nothing gains until you ${[...new Set(waiting.map(stepsFor))].join(", or ")}.`,
    insertions.length && `The node is now before ${listed(insertions.map(({ node }) => placeOf(node)))}.`,
    guided.length && `The node was already on ${titles(guided)}.`,
    aboutCfgOne(samplers),
    ...byReason(isAllWaiting ? [] : waiting, stepsFor, (names, steps) => `The node does nothing for ${names} until you ${steps}.`),
    ...toDo,
    !samplers.length && "This workflow has no sampler with a model and a cfg.",
  ];
  const needsAttention = toDo.some(Boolean);
  if (!insertions.length) return toast(needsAttention ? "warn" : "info", "Feedback Guidance: nothing added", sentences);
  if (isAllWaiting) return toast("warn", "Added Feedback Guidance, but nothing gains yet", sentences);
  return toast(needsAttention ? "warn" : "success", "Added Feedback Guidance", sentences);
}
