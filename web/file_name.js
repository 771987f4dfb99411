// Fills in %date:...% and %Node.widget% in a file name. The page does that only for its own save nodes.
import { allNodes } from "./canvas/graph.js";

const UNSAFE = /[/?<>\\:*|"\x00-\x1f\x7f]/g;

function dated(form, now) {
  const parts = { d: now.getDate(), M: now.getMonth() + 1, h: now.getHours(), m: now.getMinutes(), s: now.getSeconds() };
  return form.replace(/yyyy|yy|dd?|MM?|hh?|mm?|ss?/g, (mark) =>
    mark[0] === "y" ? String(now.getFullYear()).slice(-mark.length) : String(parts[mark[0]]).padStart(mark.length, "0"),
  );
}

/** Anything else, such as %width%, is left for the server. */
export function filledIn(text, root) {
  const nodes = allNodes(root);
  return text.replace(/%([^%]+)%/g, (whole, mark) => {
    if (mark.startsWith("date:")) return dated(mark.slice("date:".length), new Date());
    const [name, input] = mark.split(".");
    const node = nodes.find((each) => each.properties["Node name for S&R"] === name) ?? nodes.find((each) => each.title === name);
    const widget = node?.widgets?.find((each) => each.name === input);
    return widget ? String(widget.value ?? "").replace(UNSAFE, "_") : whole;
  });
}
