// The page's frame. The address names what is shown: `#name`, `#name@alias` or `#name@3`.

import { describe, token } from "./api.js";
import { Catalogue } from "./catalogue.js";
import { badge, fill, h, hint } from "./dom.js";
import { explorer } from "./explorer.js";
import { count } from "./format.js";
import { Job } from "./job.js";
import { scores } from "./scores.js";
import { taskOf } from "./tasks.js";
import { uploader } from "./upload.js";
import { versions } from "./versions.js";

const notice = document.querySelector("#notice");
const content = h("div", { className: "model" });
const catalogue = new Catalogue(document.querySelector("nav"));
const opening = new Job();

function open() {
  notice.textContent = "";
  return opening.run(async (signal) => {
    fill(content);
    const ref = await catalogue.choose(location.hash.slice(1), signal);
    fill(content, ref ? modelPage(await describe(ref, signal), signal) : welcome());
  });
}

/** Shows the registry as a write has left it. */
async function changed(message, ref) {
  history.pushState(null, "", `#${ref}`);
  catalogue.forget();
  await open();
  notice.textContent = message;
  notice.focus(); // the button that had the focus is gone
}

function modelPage(model, signal) {
  const aliases = Object.keys(model.aliases).filter((key) => model.aliases[key] === model.version);
  const facts = [taskOf(model).name, model.architecture.name, count(model.nodes.length, "node")];
  document.title = `${model.name} · Upriver`;
  return [
    h(
      "hgroup",
      {},
      h("h1", {}, model.name),
      hint([...facts, `version ${model.version}`].join(" · "), aliases.map(badge)),
    ),
    explorer(model, signal),
    h("div", { className: "records" }, scores(model), versions(model, changed)),
  ];
}

function welcome() {
  return h(
    "section",
    { className: "card empty" },
    h("h1", {}, "No models yet"),
    hint("Upload a bundle from ", h("code", {}, "upriver train"), "."),
    hint("To try some examples first, run ", h("code", {}, "upriver demo"), "."),
  );
}

const signIn = document.querySelector("#sign-in");
signIn.token.value = token.get();
signIn.token.oninput = () => token.set(signIn.token.validity.valid ? signIn.token.value : "");
signIn.onsubmit = open;

// No form is ever sent, and a file that misses its drop zone must not replace the page.
addEventListener("submit", (event) => event.preventDefault());
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("hashchange", open);

document.querySelector("main").append(opening.alert, content);
document.querySelector("aside").append(uploader(changed));
open();
