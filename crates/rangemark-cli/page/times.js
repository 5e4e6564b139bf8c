// Puts times into words, for axes and single calls. The profile's figures come as words already.

/** @type {[string, number][]} */
const UNITS = [
  ["ns", 1e3],
  ["µs", 1e3],
  ["ms", 1e3],
  ["s", 60],
  ["min", 60],
  ["h", Infinity],
];

/** Three digits and a unit, as the command has them. @param {number} ns */
export function duration(ns) {
  let [value, index] = [ns, 0];
  while (value >= 999.5 && index + 1 < UNITS.length) value /= UNITS[index++][1];
  const decimals = index === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${UNITS[index][0]}`;
}

/** @param {number} number */
export function grouped(number) {
  return number.toLocaleString("en-US");
}

/** A time in the unit that suits `scale`, exact to `step`. @param {number} ns @param {number} step @param {number} scale */
export function moment(ns, step, scale) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.max(scale, 1)) / 3)));
  const decimals = Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(step, 1))));
  return `${(ns / 1000 ** power).toFixed(decimals)} ${UNITS[power][0]}`;
}

/** About `most` round numbers in a span, and the distance between them. @param {Span} span @param {number} most */
export function ticks({ from, to }, most) {
  const rough = Math.max((to - from) / Math.max(most, 1), 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(from / step);
  const length = Math.floor(to / step) - first + 1;
  return { step, values: Array.from({ length }, (_, index) => (first + index) * step) };
}

/** The flags that select a span, rounded outwards. @param {Span} span */
export function flagsFor({ from, to }) {
  const step = 10 ** Math.max(0, Math.floor(Math.log10((to - from) / 100)));
  /** @param {number} steps */
  const time = (steps) =>
    moment(steps * step, step, to)
      .replace(" ", "")
      .replace("µ", "u");
  return `--from ${time(Math.floor(from / step))} --to ${time(Math.ceil(to / step))}`;
}
