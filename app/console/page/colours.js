// ColorBrewer's oranges and blues. Both darken steadily, and they differ in every common kind of
// colour blindness.

import { h } from "./dom.js";

const ZERO = [247, 247, 247];
const ABOVE = [ZERO, [254, 217, 142], [254, 153, 41], [204, 76, 2], [102, 37, 6]];
const BELOW = [ZERO, [189, 215, 231], [107, 174, 214], [33, 113, 181], [8, 48, 107]];

/** The colour of a value from -1 to 1. */
export function shade(value) {
  const stops = value < 0 ? BELOW : ABOVE;
  const place = Math.min(Math.abs(value) || 0, 1) * (stops.length - 1);
  const [from, to] = [stops[Math.floor(place)], stops[Math.ceil(place)]];
  return `rgb(${from.map((part, i) => Math.round(part + (to[i] - part) * (place % 1)))})`;
}

/** The scale as a strip: from -1 if it is `signed`, and otherwise from 0. */
export function ramp(signed) {
  const stops = [...(signed ? BELOW.slice(1).reverse() : []), ...ABOVE];
  const strip = h("span", { className: "ramp" });
  strip.style.background = `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})`;
  return strip;
}
