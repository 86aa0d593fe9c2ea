// An answer of the `sources` route, whether to typed readings, to files or to an alert.

import { pathEnds } from "../graph/piece.js";
import { colourKey, key } from "../graph/view.js";
import { Chart } from "../ui/chart.js";
import { bar, box, h, hint, strong, table } from "../ui/dom.js";
import { apart, listing, percent, rowTime } from "../ui/format.js";
import { section, sentence } from "./board.js";

/** What to ask for. */
export const DIAGNOSIS_OPTIONS = { top_k: 5, source_set: true, explain: true };
const LIKELY = 0.5;
const NOTABLE = 0.01;
const MOST_PATHS = 3;
const UNNAMED = "value";
const CHART_HEIGHT = 112;

/** `alerted` are names. `chanceOf(node)` knows more nodes than the ranking, where it is given. */
export function diagnosis(answer, { alerted, board, signal, chanceOf }) {
  const { sources, source_set: likely, series = [], notices } = answer;
  if (!sources.length) return { headline: sentence("There are no readings to go by."), notices };
  const paths = new Map(Object.entries(answer.paths));
  const path = paths.get(sources[0].node) ?? [];
  const details = [
    section("Ranking", ranking(sources, likely, board), hint(setInWords(likely))),
    path.length > 1 && section("Path to the alert", pathInWords(path, board)),
    !alerted.length &&
      hint("Name the alerted node to narrow this down, and to see the path to it."),
  ];
  const charts = series.map((one) => chart(one, signal).element);
  const below = charts.length > 0 && section("What gave it away", box("charts evidence", charts));
  const scene = sceneOf(answer, paths, alerted, chanceOf);
  return { headline: headline(answer), notices, details, below, scene };
}

function headline({ sources: [first], unusual }) {
  const [node, chance] = [strong(first.node), percent(first.probability)];
  const claim =
    first.probability >= LIKELY
      ? ["The likely source is ", node, ` (${chance}).`]
      : ["No source stands out. The likeliest is ", node, ` (${chance}).`];
  if (unusual !== false) return [sentence(claim), h("p", {}, finding(first))];
  const ranked = ["If there is one, the likeliest source is ", node, ". ", finding(first)];
  return [
    sentence("To this model these readings look normal: there may be no incident."),
    h("p", {}, ranked),
  ];
}

function finding({ measurement, member, began, before, after, noise_ratio: ratio }) {
  if (!measurement) return "";
  const name = measurement === UNNAMED ? "reading" : measurement;
  const subject = member ? `The ${name} of ${member}` : `Its ${name}`;
  const when = began === undefined ? "" : `, starting at ${rowTime(began)}`;
  const format = apart(before ?? after, after ?? before);
  if (after === undefined) return `${subject} went silent${when}.`;
  if (ratio) return `${subject} grew ${ratio} times noisier around ${format(before)}${when}.`;
  if (before === undefined || before === after) return `${subject} is about ${format(after)}.`;
  const verb = after > before ? "rose" : "fell";
  return `${subject} ${verb} from ${format(before)} to ${format(after)}${when}.`;
}

function ranking(sources, likely, board) {
  const line = ({ node, probability }) => [
    board.link(node),
    bar(probability, likely.includes(node) ? "hot" : "muted"),
    percent(probability),
  ];
  return table(["Source", "", "Probability"], sources.map(line), "ranking");
}

const setInWords = (likely) => `The 90% set of sources: ${listing(likely)}.`;

function pathInWords(path, board) {
  const ends = pathEnds(path);
  const steps = ends.map((node) => h("li", {}, board.link(node)));
  const gap = ends.findIndex((node, step) => node !== path[step]);
  if (gap >= 0) steps.splice(gap, 0, h("li", {}, `${path.length - ends.length} more`));
  return h("ol", { className: "path", ariaLabel: "Path" }, steps);
}

function chart({ node, measurement, before = { times: [], values: [] }, during }, signal) {
  const gaps = ({ values }) => values.map(() => null);
  const split = before.times.length;
  const options = {
    title: strong(measurement === UNNAMED ? node : measurement),
    note: measurement === UNNAMED ? (split ? "before and during" : "during") : node,
    times: [...before.times, ...during.times],
    earlier: [...before.values, ...gaps(during)],
    later: [...gaps(before), ...during.values],
    split: split - 0.5,
    height: CHART_HEIGHT,
  };
  return new Chart(options, signal);
}

function sceneOf({ sources, source_set: likely }, paths, alerted, chanceOf = () => undefined) {
  const ranked = new Map(sources.map(({ node, probability }) => [node, probability]));
  const most = sources[0].probability;
  const leading = [...ranked.keys()].filter((node) => ranked.get(node) >= NOTABLE * most);
  const drawn = leading.filter((node) => likely.includes(node) && paths.get(node)?.length > 1);
  const lookOf = (node) => {
    const chance = ranked.get(node) ?? chanceOf(node);
    return {
      heat: chance / most,
      bulk: chance / most,
      caption: leading.includes(node) ? percent(chance) : alerted.includes(node) && "alerted",
      details: [chance !== undefined && `Probability: ${percent(chance)}`],
      marks: { alerted: alerted.includes(node), leading: node === leading[0] },
    };
  };
  return {
    focus: [leading[0], ...alerted],
    also: leading,
    paths: drawn.slice(0, MOST_PATHS).map((node) => paths.get(node)),
    lookOf,
    legend: [
      colourKey("Probability", "0", percent(most)),
      alerted.length > 0 && key("alerted", "Alerted"),
      drawn.length > 0 && key("on-path", "Path from a likely source"),
    ],
  };
}
