import { ramp } from "./colours.js";
import { button, fill, h, hint } from "./dom.js";
import { Drawing, MOST_EDGES, ZOOM_STEP } from "./drawing.js";
import { count, largest, number } from "./format.js";

const LABEL = "The graph. Arrow keys move it, + and - zoom, and 0 fits it.";
/** An answer below this share of the largest is as good as none. */
export const NOTABLE_SHARE = 0.03;

/** The drawing of a model's graph, with its controls and its legend. */
export class GraphView {
  element;
  #task;
  #positions;
  #drawing;
  #extent = hint();
  #legend = h("div", { className: "legend" });

  constructor(task, positions, signal, onPick) {
    const drawing = new Drawing(LABEL, signal, onPick);
    const controls = h(
      "div",
      { className: "controls" },
      button("+", () => drawing.zoom(ZOOM_STEP), { ariaLabel: "Zoom in" }),
      button("−", () => drawing.zoom(1 / ZOOM_STEP), { ariaLabel: "Zoom out" }),
      button("Fit", () => drawing.fit()),
    );
    [this.#task, this.#positions, this.#drawing] = [task, positions, drawing];
    const parts = [this.#extent, controls, drawing.element, this.#legend];
    this.element = h("div", { className: "graph" }, parts);
  }

  show(graph) {
    const { nodes, edges, levels } = graph;
    const all = count(this.#positions.size, "node");
    const facts = [
      nodes.length < this.#positions.size ? `The nearest ${nodes.length} of ${all}` : all,
      `${edges.length > MOST_EDGES ? "the strongest of " : ""}${count(edges.length, "edge")}`,
      levels ? "in layers, upstream first" : "placed by force",
    ];
    fill(this.#extent, facts.join(" · "));
    this.#drawing.show(graph);
  }

  /** A node's size shows the question, and its colour the answer, if there is one yet. */
  paint({ values: inputs, baseline, chosen, alerted, fills }, { values, paths }) {
    const { given, found, format } = this.#task;
    const change = (node) => Math.abs(inputs.get(node) - (baseline?.get(node) ?? 0));
    const greatest = largest([...inputs.keys()].map(change));
    const most = largest(values ?? []);
    const hasGaps = !fills && inputs.size > 0 && inputs.size < this.#positions.size;

    this.#drawing.paint(paths, (node) => {
      const value = values?.[this.#positions.get(node)];
      return {
        heat: value / most,
        bulk: change(node) / greatest,
        caption: Math.abs(value) > NOTABLE_SHARE * most && format(value),
        details: [
          inputs.has(node) && `${given}: ${number(inputs.get(node))}`,
          values && `${found}: ${format(value)}`,
        ],
        chosen: node === chosen,
        alerted: node === alerted,
        unobserved: hasGaps && !inputs.has(node),
      };
    });

    const signed = values?.some((value) => value < -NOTABLE_SHARE * most);
    const least = signed ? format(-most) : "0";
    const key = (className, text) => h("span", {}, h("i", { className }), text);
    fill(
      this.#legend,
      values && h("span", {}, `${found}: `, least, ramp(signed), format(most)),
      greatest > 0 && key("", `Size: ${baseline ? "change from baseline" : given.toLowerCase()}`),
      hasGaps && key("unobserved", "Unobserved"),
      alerted !== undefined && key("alerted", "Alerted"),
      paths.length > 0 && key("path", "Path from a likely source"),
    );
  }
}
