// The Compare panel. The server runs the pairs, so closing this or reloading the page stops nothing.
import { button, download, element } from "./elements.js";
import { Form } from "./form.js";
import { addressOf, ask, request } from "./server.js";
import { View } from "./view.js";

const POLL_MILLISECONDS = 500;
const INTRODUCTION =
  "This runs the workflow on the canvas with plain CFG and with Feedback Guidance, on the same seeds. " +
  "Pairs show here as they finish, and you vote without knowing which is which. The workflow stays as it is.";

function progressText({ runs, done, step: [isWarm, step, steps], is_running, is_stopping }) {
  if (is_stopping) return "Stopping…";
  if (!is_running) return `${done} of ${runs} runs are done.`;
  if (!steps) return "Waiting for ComfyUI…";
  return `${isWarm ? `Run ${Math.min(done + 1, runs)} of ${runs}` : "Warming up"}, step ${step} of ${steps}.`;
}

export class Panel {
  #id;
  #state;
  #report;
  #saved = [];
  #workflow; // what the server last said of it
  #calls = Promise.resolve();

  /** `addNode(strength)` puts Feedback Guidance into the workflow. */
  constructor(workflow, title, addNode) {
    this.form = new Form(workflow, title, () => this.#act(() => this.#start()));
    this.view = new View({
      address: (file) => addressOf(this.#id, file),
      vote: (pair, vote) => this.#act((id) => ask(`/${id}/vote`, { pair, vote })),
    });
    this.earlier = element("select", { ariaLabel: "Comparisons", onchange: () => this.#act(() => this.#choose(this.earlier.value)) });
    this.bar = element("progress", {});
    this.status = element("p", { className: "fbg-status", role: "status" });
    this.problem = element("p", { className: "fbg-problem", role: "alert", hidden: true });
    this.stop = button("Stop", () => this.#act((id) => ask(`/${id}/stop`, {})));
    this.goOn = button("Continue", () => this.#act((id) => ask(`/${id}/go-on`, {})));
    this.add = button("Add to the workflow", () => (this.dialog.close(), addNode(this.#report.strength)), "fbg-main");
    this.save = button("Save as a page", () => this.#act((id) => this.#savePage(id)));
    this.hasNode = element("p", { className: "fbg-quiet" });
    this.introduction = element("p", { className: "fbg-hint" }, INTRODUCTION);
    this.view.pairs.append(this.introduction);
    const row = (...items) => element("div", { className: "fbg-row" }, ...items);
    const side = element(
      "aside",
      {},
      row(element("h1", {}, "Compare with plain CFG"), button("Close", () => this.dialog.close())),
      this.form.element, this.earlier, this.bar, this.status, row(this.stop, this.goOn), this.problem,
      this.view.result, row(this.add, this.save), this.hasNode, this.view.details,
    );
    this.dialog = element("dialog", { className: "fbg-compare", ariaLabel: "Compare with plain CFG" }, side, this.view.pairs);
    this.#draw();
  }

  async open() {
    // ComfyUI's own shortcuts would act on the workflow behind the panel, also once no element has the focus.
    const listening = new AbortController();
    const keep = (event) => {
      if (event.target.closest?.(".fbg-full-size")) return;
      event.stopImmediatePropagation();
      if (event.type === "keydown") this.view.press(event);
    };
    for (const kind of ["keydown", "keyup", "paste", "copy"]) addEventListener(kind, keep, { capture: true, signal: listening.signal });
    this.dialog.onclose = () => (listening.abort(), this.view.close(), this.dialog.remove());
    document.body.append(this.dialog);
    this.dialog.showModal();
    this.view.pairs.focus();
    await this.form.check();
    this.#workflow = this.form.plan;
    await this.#act(async () => {
      const running = await this.#list();
      this.#choose(running ?? this.#saved.find(({ family }) => family === this.#workflow?.family)?.id);
    });
    this.#poll();
  }

  async #poll() {
    while (this.dialog.open) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      if (this.#state?.is_running && this.dialog.open) await this.#act(() => {});
    }
  }

  /** One call at a time, so that votes are stored in the order in which they were cast. */
  #act(work) {
    const turn = (this.#calls = this.#calls.then(async () => {
      try {
        await work(this.#id);
        if (turn === this.#calls) await this.#refresh();
        this.#draw(this.#state?.message === "Stopped." ? "" : this.#state?.message);
      } catch (error) {
        this.#draw(error.message);
      }
    }));
    return turn;
  }

  async #start() {
    const { id } = await ask("/start", this.form.asked);
    await this.#list();
    this.#choose(id);
    this.view.pairs.focus();
  }

  async #list() {
    const { saved, running } = await ask("");
    const when = (time) => new Date(1000 * time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
    const named = ({ id, title, time, strength }) => element("option", { value: id }, `${when(time)} · ${title} · strength ${strength}`);
    this.#saved = saved;
    this.earlier.replaceChildren(element("option", { value: "", disabled: true }, "Earlier comparisons"), ...saved.map(named));
    return running;
  }

  #choose(id) {
    [this.#id, this.#state, this.earlier.value] = [id, undefined, id ?? ""];
  }

  async #refresh() {
    if (!this.#id) return;
    const before = this.#state;
    this.#state = await ask(`/${this.#id}?${new URLSearchParams({ seen: before?.revision ?? "" })}`);
    if (this.#state.report) this.view.show((this.#report = this.#state.report));
    if (!this.#state.is_running && before?.is_running !== false) await this.form.check();
  }

  async #savePage(id) {
    download(await (await request(`/${id}/page`)).blob(), `${this.#report.title} - FBG against CFG.html`);
  }

  #draw(problem) {
    const { is_running, is_stopping, runs, done, step: [isWarm, step, steps] = [] } = this.#state ?? {};
    const hasPairs = Boolean(this.#state && this.#report?.pairs.length);
    const isThisWorkflow = hasPairs && this.#saved.find(({ id }) => id === this.#id)?.family === this.#workflow?.family;
    const { lacks_node, own_strength } = this.#workflow ?? {};
    const shown = new Map([
      [this.form.element, !is_running],
      [this.earlier, !is_running && this.#saved.some(({ id }) => id !== this.#id)],
      [this.bar, is_running],
      [this.status, is_running || done < runs],
      [this.stop, is_running],
      [this.goOn, !is_running && done < runs],
      [this.problem, problem],
      [this.add, isThisWorkflow && lacks_node],
      [this.hasNode, isThisWorkflow && !lacks_node],
      [this.save, hasPairs],
      [this.introduction, !hasPairs],
    ]);
    for (const [part, isShown] of shown) part.hidden = !isShown;
    for (const { parentElement: row } of [this.stop, this.add]) row.hidden = [...row.children].every((each) => each.hidden);
    this.form.isBusy = Boolean(is_running);
    this.stop.disabled = Boolean(is_stopping);
    this.problem.textContent = problem ?? "";
    if (!this.#state) return;
    this.status.textContent = progressText(this.#state);
    this.bar.value = (done + (isWarm && step < steps ? step / steps : 0)) / runs;
    const differs = own_strength !== null && own_strength !== this.#report.strength;
    this.hasNode.textContent = `The workflow has the node already.${differs ? ` For these pictures, set its strength to ${this.#report.strength}.` : ""}`;
  }
}
