import { fill, h, hint } from "./dom.js";
import { Drawing } from "./drawing.js";
import { count } from "./format.js";
import { Job } from "./job.js";

/** The graph that each AA-GCN layer learned. It stays empty for other networks. */
export function learnedGraphs(served, signal) {
  const job = new Job(signal);
  const element = h("div", { className: "learned" }, job.alert);
  job.run(async (signal) => {
    const { graphs } = await served.learnedGraphs(signal);
    if (!graphs.length) return;
    const explanation = hint("Each layer links its compressed nodes. Thicker is stronger.");
    fill(element, h("h2", {}, "Learned graphs"), explanation);
    for (const { layer, adjacency } of graphs) {
      const graph = fromMatrix(adjacency);
      const size = `${count(graph.nodes.length, "node")}, ${count(graph.edges.length, "edge")}`;
      const drawing = new Drawing(`The graph that layer ${layer} learned`, signal);
      const caption = h("figcaption", {}, `Layer ${layer}: ${size}`);
      element.append(h("figure", {}, drawing.element, caption));
      drawing.show(graph, { thumbnail: true });
    }
  });
  return element;
}

/** The matrix is symmetric, so its lower half holds every edge. */
function fromMatrix(adjacency) {
  const pairs = adjacency.flatMap((row, target) =>
    row.slice(0, target).map((weight, source) => ({ source, target, weight })),
  );
  return { nodes: [...adjacency.keys()], edges: pairs.filter((pair) => pair.weight > 0) };
}
