import { LIVE, moveAlias } from "./api.js";
import { badge, button, card, field, fill, h, table } from "./dom.js";
import { number } from "./format.js";
import { Job } from "./job.js";
import { metricName } from "./scores.js";

const TITLES = ["Version", "Uploaded", "Network", "Score", "Aliases", ""];
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A model's versions, the newest first, each with a button that moves an alias to it. */
export function versions(model, changed) {
  const job = new Job();
  const aliases = new Map(Object.entries(model.aliases));
  const alias = h("input", { value: LIVE, size: 10, oninput: list });
  const lines = h("div", { className: "scrolls" });

  function mover(version) {
    const name = alias.value.trim();
    if (!name || aliases.get(name) === version) return null;
    const action = version < aliases.get(name) ? "Roll back" : "Promote";
    const move = async () => {
      await moveAlias(model.name, name, version);
      await changed(`${model.name}@${name} is now version ${version}.`, `${model.name}@${version}`);
    };
    return button(action, () => job.run(move), { ariaLabel: `${action} version ${version}` });
  }

  function line({ version, created_at, architecture, scores }) {
    const ariaCurrent = version === model.version ? "page" : null;
    return [
      h("a", { href: `#${model.name}@${version}`, ariaCurrent }, `v${version}`),
      moment.format(new Date(created_at)),
      architecture,
      scores && `${metricName(scores.metric)} ${number(scores.model)}`,
      [...aliases.keys()].filter((name) => aliases.get(name) === version).map(badge),
      mover(version),
    ];
  }

  function list() {
    fill(lines, table(TITLES, model.versions.toSorted((a, b) => b.version - a.version).map(line)));
  }

  list();
  return card("Versions", lines, field("Alias to move", alias), job.alert);
}
