import { LIVE, listModels } from "./api.js";
import { button, fill, h } from "./dom.js";
import { count } from "./format.js";
import { Job } from "./job.js";
import { taskOf } from "./tasks.js";

/** The list of models. */
export class Catalogue {
  #list = h("ul");
  #paging = new Job();
  #more = button("More models", () => this.#paging.run((signal) => this.#add(this.#next, signal)));
  #next;

  constructor(element) {
    this.#more.hidden = true;
    fill(element, h("h2", {}, "Models"), this.#list, this.#more, this.#paging.alert);
  }

  /** Marks the model of `ref` or, without one, the first. Answers with the reference to show. */
  async choose(ref, signal) {
    if (!this.#list.childElementCount) await this.#add(null, signal);
    const links = [...this.#list.querySelectorAll("a")];
    const chosen = ref || links[0]?.hash.slice(1);
    const isChosen = (link) => nameIn(link.hash.slice(1)) === nameIn(chosen);
    for (const link of links) link.ariaCurrent = isChosen(link) ? "page" : null;
    return chosen;
  }

  /** The next `choose` lists the models afresh. */
  forget() {
    fill(this.#list);
  }

  async #add(after, signal) {
    const { models, next } = await listModels(after, signal);
    this.#list.append(...models.map(entry));
    this.#next = next;
    this.#more.hidden = !next;
  }
}

const nameIn = (ref) => ref.split("@")[0];

function entry({ name, aliases, latest }) {
  const href = LIVE in aliases ? `#${name}` : `#${name}@${latest.version}`;
  const facts = `${taskOf(latest).name} · ${count(latest.nodes, "node")}`;
  return h("li", {}, h("a", { href }, name, h("small", {}, facts)));
}
