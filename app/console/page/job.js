import { h } from "./dom.js";

/** Work that waits on the service. A new run cancels the last, and `alert` shows any failure. */
export class Job {
  alert = h("p", { role: "alert" });
  #current;

  /** `parent` is the abort signal of the run that built this job's part of the page. */
  constructor(parent) {
    parent?.addEventListener("abort", () => this.#current?.abort());
  }

  /** Calls `work` with an abort signal, which fires when the next run starts. */
  async run(work) {
    this.#current?.abort();
    this.#current = new AbortController();
    const { signal } = this.#current;
    this.alert.textContent = "";
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.alert.textContent = error.message;
    }
  }
}
