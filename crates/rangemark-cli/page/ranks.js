// Ranks by time, as a picture of computing, waiting and transfer.

import { button, byId, clamp, explain, keepDrawn, onKeys, prepare } from "./dom.js";
import { grouped, moment, ticks } from "./times.js";

const STRIPS = { left: 84, right: 12, top: 26, tallest: 500 };
/** How many ranks are shown after zooming in. */
const CLOSE_RANKS = 32;
const PARTS = ["computing", "waiting", "transfer"];

/** @param {Ranks} ranks */
export function showRanks({ count, slice, rows, named }) {
  const [canvas, status] = [
    byId("ranks-chart", HTMLCanvasElement),
    byId("ranks-status", HTMLElement),
  ];
  const slices = rows[0].parts.length / PARTS.length;
  const zoomOut = button("", () => show(rows), "All ranks");
  /** The rank that each line of the picture shows. @type {Rank[]} */
  let lines = [];
  let [lineHeight, hint] = [0, ""];
  /** @type {Rank | undefined} */
  let chosen;

  /** The shares of the parts in a slice. @param {Rank} rank @param {number} index */
  const sharesOf = (rank, index) =>
    PARTS.map((_, part) => parseInt(rank.parts[index * PARTS.length + part], 36) / 35);
  const room = () => canvas.clientWidth - STRIPS.left - STRIPS.right;

  /** @param {Rank[]} ranks */
  function show(ranks) {
    // A mean would hide the one rank that keeps the others waiting, so a line has the one that computes most.
    const size = Math.ceil(ranks.length / (STRIPS.tallest / 2));
    const weight = (/** @type {Rank} */ rank) =>
      named.includes(rank.number) ? Infinity : rank.computing;
    lines = Array.from({ length: Math.ceil(ranks.length / size) }, (_, line) =>
      ranks.slice(line * size, (line + 1) * size).reduce((a, b) => (weight(b) > weight(a) ? b : a)),
    );
    lineHeight = Math.min(26, Math.floor(STRIPS.tallest / lines.length));
    const each = size * Math.round(count / rows.length);
    hint =
      each > 1
        ? `Each line stands for ${each} of the ${grouped(count)} ranks, and shows the one that computes most. `
        : "";
    hint +=
      ranks.length > CLOSE_RANKS
        ? "Choose a line to see the ranks around it."
        : "Choose a rank to see its times.";
    zoomOut.hidden = ranks === rows;
    choose(lines.find((rank) => rank === chosen));
  }

  /** @param {Rank | undefined} rank */
  function choose(rank) {
    chosen = rank;
    status.textContent = rank
      ? `Rank ${rank.number}${rank.text && `: ${rank.text}`}. ${hint}`
      : hint;
    draw();
  }

  /** @param {Rank | undefined} rank */
  function zoomIn(rank) {
    if (!rank || lines.length <= CLOSE_RANKS) return choose(rank);
    const first = clamp(rows.indexOf(rank) - CLOSE_RANKS / 2, 0, rows.length - CLOSE_RANKS);
    chosen = rank;
    show(rows.slice(first, first + CLOSE_RANKS));
  }

  function draw() {
    const { pen, width, color } = prepare(canvas, STRIPS.top + lines.length * lineHeight + 10);
    const plotWidth = room();
    const xOf = (/** @type {number} */ index) =>
      Math.round(STRIPS.left + (index / slices) * plotWidth);
    const [colors, height] = [PARTS.map(color), lineHeight - (lineHeight > 6 ? 2 : 0)];
    lines.forEach((rank, line) => {
      for (let index = 0; index < slices; index++) {
        let y = STRIPS.top + line * lineHeight + height;
        sharesOf(rank, index).forEach((share, part) => {
          if (share === 0) return;
          y -= share * height;
          pen.fillStyle = colors[part];
          pen.fillRect(xOf(index), y, xOf(index + 1) - xOf(index), share * height);
        });
      }
    });
    pen.fillStyle = color("faint");
    const { step, values } = ticks({ from: 0, to: slices * slice }, width / 110);
    for (const time of values.filter((time) => xOf(time / slice) < width - 56)) {
      pen.fillText(moment(time, step, slices * slice), xOf(time / slice) + 4, 13);
      pen.fillRect(xOf(time / slice), 8, 1, 15);
    }
    // The ranks that matter are labelled first, and the others wherever there is room.
    const matters = (/** @type {Rank} */ rank) => rank === chosen || named.includes(rank.number);
    /** @type {number[]} */
    const taken = [];
    pen.textAlign = "right";
    for (const rank of [...lines.filter(matters), ...lines]) {
      const y = STRIPS.top + lines.indexOf(rank) * lineHeight + height / 2;
      if (
        taken.some((other) => Math.abs(other - y) < (lineHeight < 13 && !matters(rank) ? 40 : 13))
      )
        continue;
      taken.push(y);
      pen.fillStyle = color(matters(rank) ? "text" : "faint");
      pen.fillText(`rank ${rank.number}`, STRIPS.left - 14, y);
      if (matters(rank)) pen.fillText("▸", STRIPS.left - 3, y);
    }
  }

  /** @param {MouseEvent} event @returns {Rank | undefined} */
  const rankUnder = (event) => lines[Math.floor((event.offsetY - STRIPS.top) / lineHeight)];
  explain(canvas, (event) => {
    const [rank, index] = [
      rankUnder(event),
      Math.floor(((event.offsetX - STRIPS.left) / room()) * slices),
    ];
    if (!rank || index < 0 || index >= slices) return undefined;
    const shares = sharesOf(rank, index).map(
      (share, part) => `${PARTS[part]} ${Math.round(20 * share) * 5}%`,
    );
    return [
      `Rank ${rank.number} at ${moment(index * slice, slice, slices * slice)}`,
      `about: ${shares.join(", ")}`,
    ];
  });
  /** @param {number} by */
  const move = (by) =>
    choose(lines[clamp(chosen ? lines.indexOf(chosen) + by : 0, 0, lines.length - 1)]);
  onKeys(canvas, {
    ArrowUp: () => move(-1),
    ArrowDown: () => move(1),
    Enter: () => zoomIn(chosen),
    Escape: () => show(rows),
  });
  canvas.addEventListener("click", (event) => zoomIn(rankUnder(event)));
  byId("ranks-zoom", HTMLElement).append(zoomOut);
  show(rows);
  keepDrawn(canvas, draw);
  return (/** @type {number} */ number) => {
    show(rows);
    zoomIn(rows.find((rank) => rank.number === number));
  };
}
