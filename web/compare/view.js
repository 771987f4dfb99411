// The pairs and their votes. ComfyUI's panel and the saved page both show this.
import { button, element } from "./elements.js";
import { detailsOf, failuresOf, number, resultOf, SIDE_NAMES } from "./figures.js";
import { mediaOf, videoWatcher } from "./media.js";

const CHOICES = { left: ["← Left", "ArrowLeft"], alike: ["↓ Alike", "ArrowDown"], right: ["Right →", "ArrowRight"] };
const TAKE_BACK = "Backspace";
const HINT = "Which do you prefer? The sides are shuffled, and named once you vote. Keys: ← left, → right, ↓ alike, Backspace takes a vote back.";

/** About square, so that a whole batch and its buttons fit on a small screen. */
function gridOf(files) {
  const count = files.filter(({ tagName }) => tagName === "IMG" || tagName === "VIDEO").length || 1;
  const [grid, columns] = [element("div", { className: "fbg-files" }, ...files), Math.ceil(Math.sqrt(count))];
  grid.style.cssText = `--columns: ${columns}; --rows: ${Math.ceil(count / columns)}`;
  return grid;
}

class Card {
  constructor(pair, address, watcher, vote) {
    this.captions = pair.sides.map(() => element("figcaption", {}));
    const figures = mediaOf(pair.sides, address, watcher).map((files, at) =>
      element("figure", {}, gridOf(files), this.captions[at]),
    );
    this.buttons = Object.entries(CHOICES).map(([choice, [text]]) => [choice, button(text, () => vote(choice))]);
    this.takeBack = button("Take back", () => vote(null), "fbg-take-back");
    const about = element("span", { className: "fbg-quiet" }, ` · seed ${pair.seed}`, pair.level && ` · ${pair.level}`);
    this.element = element(
      "article",
      { className: "fbg-pair" },
      element("p", {}, element("bdi", { className: "fbg-prompt" }, pair.prompt), about),
      element("div", { className: "fbg-sides" }, ...figures),
      element("div", { className: "fbg-votes" }, ...this.buttons.map(([, each]) => each), this.takeBack),
    );
  }

  show({ vote, sides }) {
    for (const [choice, each] of this.buttons) each.ariaPressed = String(choice === vote);
    this.takeBack.style.visibility = vote ? "" : "hidden";
    sides.forEach(({ side, seconds, passes }, at) => {
      const figures = ` · ${number(seconds, 2)} s · ${number(passes, 0)} passes`;
      this.captions[at].replaceChildren(...(vote ? [element("b", { className: `fbg-${side}` }, SIDE_NAMES[side]), figures] : []));
    });
  }
}

export class View {
  #cards = new Map();
  #watcher = videoWatcher();
  #votes = new Map(); // as cast, which is ahead of the state while a vote is on its way
  #cast = [];
  #hint = element("p", { className: "fbg-hint" }, HINT);
  #current;

  /** `address(file)` gives a file's URL, and `vote(id, choice)` stores a vote and then calls `show`. */
  constructor({ address, vote }) {
    Object.assign(this, { address, vote });
    this.result = element("section", { className: "fbg-result", ariaLive: "polite" });
    this.details = element("section", { className: "fbg-details" });
    this.failures = element("section", { className: "fbg-problem fbg-failures" });
    this.pairs = element("main", { className: "fbg-pairs", tabIndex: -1 }, this.failures);
  }

  show(state) {
    const [ids, shown] = [new Set(state.pairs.map(({ id }) => id)), this.#cards];
    for (const [id, card] of shown) if (!ids.has(id) && shown.delete(id)) card.element.remove();
    if (ids.size && !this.#hint.isConnected) this.pairs.prepend(this.#hint);
    for (const pair of state.pairs) {
      if (!shown.has(pair.id)) {
        shown.set(pair.id, new Card(pair, this.address, this.#watcher, (choice) => this.#choose(pair.id, choice)));
        this.pairs.append(shown.get(pair.id).element);
      }
      shown.get(pair.id).show(pair);
    }
    this.#votes = new Map(state.pairs.map(({ id, vote }) => [id, vote]));
    if (!shown.has(this.#current)) this.#point(this.#nextWithoutVote(), this.#cast.length > 0);
    this.result.replaceChildren(...resultOf(state));
    this.failures.replaceChildren(...failuresOf(state));
    this.details.replaceChildren(...detailsOf(state));
  }

  press(event) {
    if (event.target.closest?.("input, textarea, select, video, audio")) return;
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const [choice] = Object.entries(CHOICES).find(([, [, key]]) => key === event.key) ?? [];
    const voted = [...this.#cards.keys(), ...this.#cast].filter((id) => this.#votes.get(id));
    if (choice && this.#current) this.#choose(this.#current, choice);
    else if (event.key === TAKE_BACK && voted.length) this.#choose(voted.at(-1), null);
    else return;
    event.preventDefault();
  }

  close() {
    this.#watcher.disconnect();
    for (const player of this.pairs.querySelectorAll("video, audio")) player.pause();
  }

  #choose(id, choice) {
    this.#votes.set(id, choice);
    this.#cast.push(id);
    this.#point(choice ? this.#nextWithoutVote(id) : id, true);
    this.vote(id, choice);
  }

  #nextWithoutVote(after) {
    const ids = [...this.#cards.keys()];
    return [...ids.slice(ids.indexOf(after) + 1), ...ids].find((id) => !this.#votes.get(id));
  }

  /** The pair that the keys vote on. */
  #point(id, scrolls) {
    this.#cards.get(this.#current)?.element.classList.remove("fbg-current");
    this.#current = id;
    const card = this.#cards.get(id)?.element;
    card?.classList.add("fbg-current");
    if (scrolls) card?.scrollIntoView({ block: "nearest" });
  }
}
