// Building the page. Strings only ever become text nodes, so no name can become markup.

/** An element. Children may come in arrays, and any that is `false` or missing is left out. */
export function h(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const button = (text, onclick, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, text);

export const field = (text, input) => h("label", { className: "field" }, text, input);

export const checkbox = (text, input) => h("label", { className: "checkbox" }, input, text);

export const hint = (...children) => h("p", { className: "hint" }, children);

export const badge = (text) => h("span", { className: "badge" }, text);

export const card = (title, ...children) =>
  h("section", { className: "card", ariaLabel: title }, h("h2", {}, title), children);

export function bar(share, className = "") {
  const filled = h("span", { className });
  filled.style.width = `${100 * (share || 0)}%`;
  return h("span", { className: "bar" }, filled);
}

/** A table whose rows are each headed by their first cell. */
export function table(titles, rows) {
  const line = ([first, ...rest]) =>
    h("tr", {}, h("th", { scope: "row" }, first), rest.map((cell) => h("td", {}, cell)));
  const head = h("tr", {}, titles.map((title) => h(title ? "th" : "td", {}, title)));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, rows.map(line)));
}

/** A place to drop a file, or to choose one. */
export function dropZone(text, accept, onFile) {
  const input = h("input", { type: "file", accept });
  const zone = h("label", { className: "drop" }, input, text);
  const hover = (over) => zone.classList.toggle("over", over);
  input.onchange = () => {
    onFile(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  };
  zone.ondragover = () => hover(true);
  zone.ondragleave = () => hover(false);
  zone.ondrop = ({ dataTransfer: { files } }) => {
    hover(false);
    if (files.length) onFile(files[0]);
  };
  return zone;
}
