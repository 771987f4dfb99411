// What a comparison measured: the tally, seconds and passes, and the details behind them.
import { counted, element } from "./elements.js";
import { tally, verdict } from "./tally.js";

export const SIDE_NAMES = { without: "Plain CFG", with: "Feedback Guidance" };
const FIGURES = [
  ["Seconds sampling", "seconds", 2],
  ["Seconds to the file", "seconds_to_file", 2],
  ["Model passes", "passes", 1],
  ["Guidance scale", "scale", 1],
];
const SVG = "http://www.w3.org/2000/svg";

export const number = (value, digits) => (value == null ? "–" : String(Number(value.toFixed(digits))));

function table(means) {
  const heads = ["", "CFG", "FBG", ""].map((name) => element("th", {}, name));
  const rows = FIGURES.map(([name, key, digits]) => {
    const [before, after] = [means.without[key], means.with[key]];
    const change = before && after ? Math.round((100 * after) / before - 100) : null;
    const cells = [number(before, digits), number(after, digits), change === null ? "" : `${change > 0 ? "+" : ""}${change}%`];
    return element("tr", {}, element("th", {}, name), ...cells.map((cell) => element("td", {}, cell)));
  });
  return element("table", {}, element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...rows));
}

function drawn(tag, attributes, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function plot(means) {
  const top = Math.max(2, ...Object.values(means).flatMap(({ scales }) => scales));
  const curves = Object.entries(means).map(([side, { scales }]) => {
    const point = (scale, step) => `${32 + (233 * step) / (scales.length - 1 || 1)},${80 - (70 * (scale - 1)) / (top - 1)}`;
    return drawn("polyline", { class: `fbg-${side}`, points: scales.map(point).join(" ") });
  });
  const labels = [[27, 14, number(top, 1)], [27, 84, 1], [66, 96, "step 1"], [265, 96, means.with.scales.length]];
  const texts = labels.map(([x, y, text]) => drawn("text", { x, y, "text-anchor": "end" }, text));
  const frame = { viewBox: "0 0 270 100", role: "img", "aria-label": "The mean scale at each step" };
  return means.with.scales.length ? drawn("svg", frame, drawn("path", { d: "M32 10V80H265" }), ...texts, ...curves) : null;
}

function score(pairs) {
  const { wins, losses, ties } = tally(pairs);
  return `${counted(wins, "win")}, ${counted(losses, "loss", "losses")}, ${counted(ties, "tie")}`;
}

const listed = (items) => element("ul", {}, ...items.map((item) => element("li", {}, item)));

export function failuresOf({ failures }) {
  const lines = failures.map(({ prompt, seed, error }) => `${prompt.slice(0, 100)}, seed ${seed}: ${error}`);
  return lines.length ? [element("h2", {}, `${counted(lines.length, "pair")} failed`), listed(lines)] : [];
}

export function resultOf({ pairs, means }) {
  const waiting = pairs.filter(({ vote }) => !vote).length;
  if (!pairs.length) return [];
  return [
    element("p", { className: "fbg-verdict" }, verdict(tally(pairs))),
    element("p", { className: "fbg-score" }, `Feedback Guidance (FBG): ${score(pairs)}.`, waiting ? ` ${waiting} to vote on.` : ""),
    table(means),
  ];
}

export function detailsOf({ facts, notes, means, levels, pairs, planned }) {
  const ofLevel = (level) => [
    element("h2", {}, `${level.name}: ${score(pairs.filter((pair) => pair.level === level.name))}`),
    table(level.means),
    plot(level.means),
  ];
  const key = Object.entries(SIDE_NAMES).map(([side, name]) => element("b", { className: `fbg-${side}` }, name));
  const overall = plot(means);
  return [
    element("dl", {}, ...Object.entries(facts).flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)])),
    overall && element("p", {}, "The scale at each step: ", key[0], " and ", key[1], "."),
    ...(levels.length ? levels.flatMap(ofLevel) : [overall]),
    listed([`Pairs done: ${pairs.length} of ${planned}.`, ...notes]),
  ].filter(Boolean);
}
