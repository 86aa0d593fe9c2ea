import dagre from "../vendor/cytoscape-dagre.min.mjs";
import cytoscape from "../vendor/cytoscape.esm.min.mjs";
import { shade } from "./colours.js";
import { h } from "./dom.js";
import { STYLE } from "./drawing-style.js";
import { largest } from "./format.js";
import { arrange, inCircle } from "./layout.js";

cytoscape.use(dagre);

export const MOST_EDGES = 1000;
export const ZOOM_STEP = 1.3;
const LONGEST_LABEL = 24;
const MARGIN = 20;
const LARGEST_FIT = 1.3;
const PANS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };
const ZOOMS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

/** A graph on a canvas, which the mouse, a finger or the keyboard can move. */
export class Drawing {
  element;
  #cy;
  #drawn;

  /** It lasts until `signal` aborts. `onPick` is called with the name of a clicked node. */
  constructor(ariaLabel, signal, onPick = () => {}) {
    const onkeydown = (event) => this.#press(event);
    const properties = { className: "drawing", role: "img", tabIndex: 0, ariaLabel, onkeydown };
    this.element = h("div", properties);
    this.#cy = cytoscape({ container: this.element, style: STYLE, layout: { name: "null" } });
    this.#cy.autounselectify(true);
    this.#cy.on("tap", "node", ({ target }) => onPick(target.data("name")));
    this.#cy.on("mouseover", "node", ({ target }) => (this.element.title = target.data("title")));
    this.#cy.on("mouseout", "node", () => (this.element.title = ""));
    new ResizeObserver(() => this.fit()).observe(this.element);
    signal.addEventListener("abort", () => this.#cy.destroy());
  }

  /** Draws an answer of the `neighbourhood` route, unless the same nodes are drawn already. */
  show({ nodes, edges, levels, directed }, { thumbnail = false } = {}) {
    const key = JSON.stringify(nodes);
    if (key === this.#drawn) return;
    this.#cy.resize(); // the element may only now be on the page
    this.#drawn = key;

    const ids = new Map(nodes.map((name, place) => [name, `n${place}`]));
    const heaviest = largest(edges.map((edge) => edge.weight)) || 1;
    const widest = thumbnail ? 6 : Math.min(2, (4 * nodes.length) / edges.length);
    const nodeOf = (name, place) => ({
      data: { id: ids.get(name), name, level: levels?.[place], ...look(thumbnail ? "" : name, {}) },
    });
    const edgeOf = ({ source, target, weight }) => {
      const width = 0.4 + (widest * Math.abs(weight)) / heaviest;
      return { data: { source: ids.get(source), target: ids.get(target), width, directed } };
    };
    this.#cy.elements().remove();
    this.#cy.add([...nodes.map(nodeOf), ...strongest(edges).map(edgeOf)]);
    if (thumbnail) inCircle(this.#cy);
    else arrange(this.#cy, Boolean(levels));
    this.fit();
  }

  /** `stateOf(name)` gives what `look` takes. `paths` are lists of names. */
  paint(paths, stateOf) {
    const step = (...ends) => JSON.stringify(ends);
    const steps = new Set(paths.flatMap((path) => path.slice(1).map((to, i) => step(path[i], to))));
    this.#cy.batch(() => {
      for (const node of this.#cy.nodes()) {
        node.data(look(node.data("name"), stateOf(node.data("name"))));
      }
      for (const edge of this.#cy.edges()) {
        const [from, to] = [edge.source().data("name"), edge.target().data("name")];
        const backwards = !edge.data("directed") && steps.has(step(to, from));
        edge.data("onPath", steps.has(step(from, to)) || backwards);
      }
    });
  }

  zoom(factor) {
    const renderedPosition = { x: this.#cy.width() / 2, y: this.#cy.height() / 2 };
    this.#cy.zoom({ level: this.#cy.zoom() * factor, renderedPosition });
  }

  fit() {
    if (this.#cy.destroyed()) return;
    this.#cy.resize().fit(MARGIN);
    this.zoom(Math.min(1, LARGEST_FIT / this.#cy.zoom()));
  }

  #press(event) {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in PANS) this.#cy.panBy({ x: PANS[key][0], y: PANS[key][1] });
    else if (key in ZOOMS) this.zoom(ZOOMS[key]);
    else if (key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}

/** Ties are scattered, as the first edges of an unweighted graph all belong to a few nodes. */
function strongest(edges) {
  if (edges.length <= MOST_EDGES) return edges;
  const scattered = edges.map((edge, place) => ({ ...edge, tie: (place * Math.SQRT2) % 1 }));
  scattered.sort((a, b) => Math.abs(b.weight) - Math.abs(a.weight) || a.tie - b.tie);
  return scattered.slice(0, MOST_EDGES);
}

/** `heat`, from -1 to 1, is the colour. `bulk`, from 0 to 1, is the size. */
function look(name, { heat = 0, bulk = 0, caption, details = [], ...marks }) {
  const short = name.length > LONGEST_LABEL ? `${name.slice(0, LONGEST_LABEL - 1)}…` : name;
  return {
    label: caption ? `${short}\n${caption}` : short,
    title: [name, ...details].filter(Boolean).join("\n"),
    colour: shade(heat),
    size: 20 + 18 * Math.sqrt(bulk || 0),
    ...marks,
  };
}
