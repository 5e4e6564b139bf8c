// All that is known of the chosen row of the call tree.

import { button, byId, make, swatch } from "./dom.js";
import { duration, grouped } from "./times.js";

/** @param {Tree} tree @param {Name[]} names @param {Row} row @param {Reveal | undefined} reveal */
export function showDetails(tree, names, row, reveal) {
  const figures = tree.headings.flatMap((heading, column) =>
    row.cells[column]
      ? [make("div", "", make("dt", "", heading), make("dd", "", row.cells[column]))]
      : [],
  );
  /** @param {Call} call */
  const slowCall = (call) => {
    const words = [make("b", "", call.time), ` ${call.place}`, make("small", "", call.details)];
    return reveal
      ? button("call", () => reveal(call.start, call.length), ...words)
      : make("p", "call", ...words);
  };
  /** @param {Work} work */
  const gpuWork = ({ name, count, frame }) =>
    make(
      "p",
      "work",
      swatch(names[name]),
      names[name].text,
      make("small", "", `${count} × · ${frame.text}`),
    );
  /** @param {string} title @param {HTMLElement[]} parts */
  const group = (title, parts) => (parts.length ? [make("h4", "", title), ...parts] : []);
  byId("details", HTMLElement).replaceChildren(
    make("h3", "", swatch(names[row.name]), names[row.name].text),
    ...row.places.map((place) => make("p", "place", make("code", "", place))),
    make("dl", "", ...figures),
    ...group("Distribution", row.histogram ? distribution(row.histogram, tree.runs) : []),
    ...group("Slowest calls", row.slowest.map(slowCall)),
    ...group("On the GPU", row.works.map(gpuWork)),
  );
}

/** @param {Histogram} histogram @param {string[]} runs */
function distribution({ from, to, counts }, runs) {
  const edge = (/** @type {number} */ bin) =>
    duration(from * (to / from) ** (bin / counts[0].length));
  const charts = counts.flatMap((bins, side) => {
    const most = Math.max(1, ...bins);
    const bars = bins.map((count, bin) => {
      const bar = make("i", "");
      // A single slow call must show beside thousands of others.
      bar.style.height = count ? `max(2px, ${(100 * count) / most}%)` : "0";
      const column = make("span", "", bar);
      column.title = `${edge(bin)} to ${edge(bin + 1)}: ${grouped(count)}`;
      return column;
    });
    const chart = make("div", side < counts.length - 1 ? "histogram before" : "histogram", ...bars);
    return runs[side] ? [make("small", "", runs[side]), chart] : [chart];
  });
  const scale = [duration(from), "log scale", duration(to)].map((text) => make("small", "", text));
  return [...charts, make("div", "scale", ...scale)];
}
