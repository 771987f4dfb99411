// What to compare, and how many runs that will be.
import { counted, element } from "./elements.js";
import { ask } from "./server.js";

const SOURCES = { own: "The workflow's own", pasted: "Pasted here", "built-in": "The built-in ones" };
const USUAL_SEEDS = { own: 8, pasted: 2, "built-in": 2 };
const TYPING_MILLISECONDS = 250;

const options = (names) => Object.entries(names).map(([value, text]) => element("option", { value }, text));
const labelled = (text, input) => element("label", {}, text, input);

export class Form {
  #turn = 0;
  #timer;
  #isBusy = false;
  plan = null;

  constructor(workflow, title, onStart) {
    Object.assign(this, { workflow, title });
    this.source = element("select", { name: "prompts" }, ...options(SOURCES));
    this.text = element("textarea", { name: "text", rows: 4, placeholder: "One prompt on each line", ariaLabel: "Pasted prompts" });
    this.node = element("select", { name: "prompt_node" });
    this.seeds = element("input", { name: "seeds", type: "number", min: 1, max: 2000, value: USUAL_SEEDS.own });
    this.strength = element("input", { name: "strength", type: "number", min: 0, max: 100, step: "any", placeholder: 1 });
    this.count = element("p", { className: "fbg-count", role: "status" });
    this.start = element("button", { className: "fbg-main", disabled: true }, "Start");
    this.element = element(
      "form",
      { noValidate: true, oninput: ({ target }) => this.#changed(target), onsubmit: (event) => onStart(event.preventDefault()) },
      labelled("Prompts", this.source),
      this.text,
      labelled("Prompt node", this.node),
      element("div", { className: "fbg-row" }, labelled("Seeds", this.seeds), labelled("Strength", this.strength)),
      this.count,
      this.start,
    );
    this.#showFields();
  }

  get asked() {
    const { workflow, title, source, text, node, seeds, strength } = this;
    const numbers = { seeds: seeds.valueAsNumber, strength: strength.validity.badInput ? -1 : strength.valueAsNumber };
    return { workflow, title, prompts: source.value, text: text.value, prompt_node: node.value, ...numbers };
  }

  set isBusy(isBusy) {
    this.#isBusy = isBusy;
    this.start.disabled = isBusy || !this.plan?.runs;
  }

  async check() {
    const turn = ++this.#turn;
    const answer = await ask("/plan", this.asked).catch((error) => error);
    if (turn !== this.#turn) return;
    this.plan = answer instanceof Error ? null : answer;
    if (answer.choices && this.node.length < 2) {
      this.node.replaceChildren(...options({ "": "The one on the positive wire" }), ...options(answer.choices));
    }
    if (this.plan && !this.strength.value) this.strength.placeholder = this.plan.own_strength ?? 1;
    this.count.textContent = this.plan ? this.#counted() : answer.message + (answer.choices ? " Choose the prompt node." : "");
    this.count.classList.toggle("fbg-problem", !this.plan);
    this.isBusy = this.#isBusy;
    this.#showFields();
  }

  #counted() {
    const { pairs, runs } = this.plan;
    if (!runs) return "Every pair is done. For more, raise Seeds.";
    const left = runs < 2 * pairs ? " to go" : "";
    return `That is ${counted(pairs, "pair")}: ${counted(runs, "run")}${left}, and one more to warm up.`;
  }

  #changed(field) {
    if (field === this.seeds) field.dataset.isTyped = true;
    if (field === this.source && !this.seeds.dataset.isTyped) this.seeds.value = USUAL_SEEDS[field.value];
    this.start.disabled = true; // until the count is true again
    this.plan = null;
    this.#turn += 1;
    this.#showFields();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.check(), TYPING_MILLISECONDS);
  }

  #showFields() {
    this.text.hidden = this.source.value !== "pasted";
    this.node.parentElement.hidden = this.source.value === "own" || this.node.length < 2;
  }
}
