// Numbers as people read them.

const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function number(value) {
  const size = Math.abs(value);
  return size && (size < 1e-4 || size >= 1e7) ? value.toExponential(1) : plain.format(value);
}

/** Rounding never turns a probability into a certainty. */
export function percent(probability) {
  if (probability < 0.001) return "<0.1%";
  return probability > 0.999 ? ">99.9%" : `${Number((100 * probability).toFixed(1))}%`;
}

export const count = (size, noun) => `${size.toLocaleString("en")} ${noun}${size === 1 ? "" : "s"}`;

/** The first few names, and how many more there are. */
export function listing(names, most = 3) {
  const rest = names.length > most ? ` and ${(names.length - most).toLocaleString("en")} more` : "";
  return names.slice(0, most).join(", ") + rest;
}

export const largest = (values) => values.reduce((most, each) => Math.max(most, Math.abs(each)), 0);
