import { field, fill, h } from "./dom.js";

const SUGGESTIONS = 30;

/** A text field for a node's name. It suggests only a few, as a graph may have a million. */
export class NodeField {
  element;
  #input = h("input", { autocomplete: "off", spellcheck: false });
  #positions;

  constructor(label, positions, onChange) {
    const list = h("datalist", { id: `${label.replaceAll(" ", "-")}-suggestions` });
    this.element = h("div", {}, field(label, this.#input), list);
    this.#positions = positions;
    this.#input.setAttribute("list", list.id);
    this.#input.onfocus = () => fill(list, this.#suggestions());
    this.#input.oninput = () => {
      fill(list, this.#suggestions());
      this.#mark();
      onChange();
    };
  }

  /** The node that is named, or undefined. */
  get node() {
    return this.#positions.has(this.#input.value) ? this.#input.value : undefined;
  }

  set node(name) {
    this.#input.value = name;
    this.#mark();
  }

  #mark() {
    this.#input.ariaInvalid = this.#input.value !== "" && this.node === undefined;
  }

  #suggestions() {
    const typed = this.#input.value.toLowerCase();
    const options = [];
    for (const value of this.#positions.keys()) {
      if (value.toLowerCase().includes(typed)) options.push(h("option", { value }));
      if (options.length === SUGGESTIONS) break;
    }
    return options;
  }
}
