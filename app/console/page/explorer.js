import { Served } from "./api.js";
import { button, card, fill, h, hint } from "./dom.js";
import { GraphView, NOTABLE_SHARE } from "./graph-view.js";
import { Job } from "./job.js";
import { learnedGraphs } from "./learned.js";
import { Question } from "./question.js";
import { taskOf } from "./tasks.js";

const WHOLE_UP_TO = 120;
const NEIGHBOURHOOD = 50;
const MOST_CENTRES = 40;

/** A model's graph beside a question, whose answer it paints on the graph. */
export function explorer(model, signal) {
  const task = taskOf(model);
  const positions = new Map(model.nodes.map((name, position) => [name, position]));
  const served = new Served(model);
  const job = new Job(signal);
  const question = new Question(model, positions, served, signal, () => job.run(refresh));
  const view = new GraphView(task, positions, signal, (node) => question.click(node));
  const results = h("div", { className: "answer stack", ariaLive: "polite" });
  let whole;

  /** A refused question still repaints the graph, so that no earlier answer stays on show. */
  async function refresh(signal) {
    let answer = { nodes: [], paths: [], view: hint(question.invitation) };
    try {
      if (question.values.size) answer = await ask(signal);
    } finally {
      signal.throwIfAborted();
      fill(results, answer.view);
      view.show(await graphFor(answer, signal));
      view.paint(question, answer);
    }
  }

  async function ask(signal) {
    const { request, alerted } = question;
    const predict = (options) => served.predict({ ...request, ...options }, signal);
    const link = (node) => button(node, () => question.choose(node), { className: "link" });
    const [ranking, values] = await Promise.all([
      task.rank(model, predict, link, alerted),
      served.predictAll(request, signal),
    ]);
    return { ...ranking, values };
  }

  /** All of a small graph. Of a large one, what surrounds the question and its answer. */
  async function graphFor({ nodes, paths, values }, signal) {
    if (positions.size <= WHOLE_UP_TO) {
      return (whole ??= await served.neighbourhood([], WHOLE_UP_TO, signal));
    }
    const size = (node) => Math.abs(values[positions.get(node)]);
    const leading = nodes.filter((node) => size(node) > NOTABLE_SHARE * size(nodes[0]));
    const centres = new Set([question.chosen, question.alerted, ...leading, ...paths.flat()]);
    centres.delete(undefined);
    return served.neighbourhood([...centres].slice(0, MOST_CENTRES), NEIGHBOURHOOD, signal);
  }

  job.run(refresh);
  const graphs = [view.element, learnedGraphs(served, signal)];
  return h(
    "div",
    { className: "explorer" },
    h("section", { className: "card graphs", ariaLabel: "Graph" }, graphs),
    card(task.question, question.element, job.alert, results),
  );
}
