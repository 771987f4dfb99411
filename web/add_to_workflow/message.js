// Says what the command did, or why it did nothing, as a toast.
const MILLISECONDS_SHOWN = 12000;
const MOST_NAMES = 4;

function listed(names) {
  const counted = [...new Set(names)].map((name) => {
    const count = names.filter((each) => each === name).length;
    return count > 1 ? `${name} (${count} times)` : name;
  });
  const rest = counted.length - MOST_NAMES;
  return new Intl.ListFormat("en").format(rest > 1 ? [...counted.slice(0, MOST_NAMES), `${rest} more`] : counted);
}

const titles = (samplers) => listed(samplers.map(({ title }) => title));
const placeOf = ({ node }) => (node.graph.isRootGraph ? node.title : `${node.title} in subgraph “${node.graph.name}”`);

export function message({ samplers, wires, unreachable }) {
  const [guided, atOne, unconnected] = ["guided", "cfg 1", "unconnected"].map((wanted) =>
    samplers.filter(({ state }) => state === wanted),
  );
  const isAllAtOne = atOne.length > 0 && atOne.length === samplers.length;
  const sentences = [
    wires.length && `It is now before ${listed(wires.map(placeOf))}.`,
    guided.length && `It was already on ${titles(guided)}.`,
    isAllAtOne && "This workflow runs at cfg 1 and would gain nothing.",
    !isAllAtOne && atOne.length && `At cfg 1, ${titles(atOne)} would gain nothing.`,
    unconnected.length && `No model is connected to ${titles(unconnected)}.`,
    unreachable.length && `Add it by hand for ${titles(unreachable)}, whose model wire could not be reached.`,
    !samplers.length && "This workflow has no sampler with a model and a cfg.",
  ];
  const needsAttention = unconnected.length || unreachable.length;
  return {
    severity: needsAttention ? "warn" : wires.length ? "success" : "info",
    summary: wires.length ? "Added Feedback Guidance" : "Feedback Guidance: nothing added",
    detail: sentences.filter(Boolean).join(" "),
    life: MILLISECONDS_SHOWN,
  };
}
