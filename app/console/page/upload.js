import { LIVE, upload } from "./api.js";
import { checkbox, dropZone, field, h, hint } from "./dom.js";
import { Job } from "./job.js";

/** Takes a bundle, and uploads it once its name is confirmed. */
export function uploader(changed) {
  const job = new Job();
  const chosen = hint();
  const name = h("input", { required: true });
  const live = h("input", { type: "checkbox" });
  const submit = h("button", { className: "primary" }, "Upload");
  const choices = [field("Model name", name), checkbox("Make it live", live)];
  const form = h("form", { hidden: true }, chosen, choices, submit);

  async function send(file) {
    const stored = await upload(name.value.trim(), file, live.checked ? LIVE : null);
    const ref = `${stored.name}@${stored.version}`;
    form.hidden = true;
    await changed(`${file.name} is stored as ${ref}.`, ref);
  }

  function choose(file) {
    form.reset();
    form.hidden = false;
    chosen.textContent = file.name;
    name.value = file.name.replace(/\.upriver$/i, "");
    name.focus();
    form.onsubmit = async () => {
      Object.assign(submit, { disabled: true, textContent: "Uploading…" });
      await job.run(() => send(file));
      Object.assign(submit, { disabled: false, textContent: "Upload" });
    };
  }

  const zone = dropZone("Drop a bundle here, or choose one", ".upriver", choose);
  return h("div", { className: "stack" }, h("h2", {}, "Upload"), zone, form, job.alert);
}
