// What the messages of both commands share.
const MILLISECONDS_SHOWN = 12000;
const MILLISECONDS_PER_LETTER = 70;
const MOST_NAMES = 4;

export function listed(names) {
  const counted = [...new Set(names)].map((name) => {
    const count = names.filter((each) => each === name).length;
    return count > 1 ? `${name} (${count} times)` : name;
  });
  const rest = counted.length - MOST_NAMES;
  return new Intl.ListFormat("en").format(rest > 1 ? [...counted.slice(0, MOST_NAMES), `${rest} more`] : counted);
}

export const placeOf = ({ title, graph }) => (graph.isRootGraph ? title : `${title} in subgraph “${graph.name}”`);

/** Whatever in `sentences` is not text is left out, and so are repeats. */
export function toast(severity, summary, sentences) {
  const detail = [...new Set(sentences.filter(Boolean))].join(" ");
  return { severity, summary, detail, life: Math.max(MILLISECONDS_SHOWN, MILLISECONDS_PER_LETTER * detail.length) };
}
