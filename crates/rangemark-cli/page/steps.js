// The chart of the steps' times.

import { byId, clamp, explain, keepDrawn, make, onKeys, prepare } from "./dom.js";
import { duration, grouped, moment, ticks } from "./times.js";

const PLOT = { left: 64, right: 16, top: 22, bottom: 152, height: 176 };

/** @param {Series[]} runs @param {Reveal | undefined} reveal */
export function showSteps(runs, reveal) {
  const [canvas, status] = [
    byId("steps-chart", HTMLCanvasElement),
    byId("steps-status", HTMLElement),
  ];
  const { points, count, means } = runs[runs.length - 1];
  const all = runs.flatMap((run) => run.points);
  const last = Math.max(...runs.map((run) => run.count));
  // One huge step would flatten all others, so the scale ends early, and such a step has its time written.
  const top = Math.max(
    1,
    Math.min(Math.max(...all.map((it) => it.time)), 5 * Math.max(...runs.map((it) => it.median))),
  );
  /** @type {Point | undefined} */
  let chosen;

  const room = () => canvas.clientWidth - PLOT.left - PLOT.right;
  /** @param {number} number */
  const xOf = (number) => PLOT.left + ((number - 0.5) / last) * room();
  /** @param {number} time */
  const yOf = (time) => PLOT.bottom - Math.min(time / top, 1) * (PLOT.bottom - PLOT.top);

  function draw() {
    const { pen, width, color } = prepare(canvas, PLOT.height);
    const levels = ticks({ from: 0, to: top }, 4);
    pen.textAlign = "right";
    for (const time of levels.values) {
      pen.fillStyle = color("line");
      pen.fillRect(PLOT.left, Math.round(yOf(time)), room(), 1);
      pen.fillStyle = color("faint");
      pen.fillText(moment(time, levels.step, top), PLOT.left - 8, yOf(time));
    }
    pen.textAlign = "center";
    for (const number of ticks({ from: 1, to: last }, width / 110).values) {
      pen.fillText(grouped(number), xOf(number), PLOT.bottom + 13);
    }
    const bar = clamp((0.72 * room()) / last / runs.length, 1, 28);
    runs.forEach((run, side) => {
      const isMarked = (/** @type {Point} */ it) => it.pace !== "steady" || it === chosen;
      for (const point of [
        ...run.points.filter((it) => !isMarked(it)),
        ...run.points.filter(isMarked),
      ]) {
        const thickness = isMarked(point) ? Math.max(bar, 2) : bar;
        const [x, y] = [xOf(point.number) + (side - runs.length / 2) * bar, yOf(point.time)];
        const isBefore = side < runs.length - 1;
        pen.fillStyle = color(point === chosen ? "text" : isBefore ? "before" : point.pace);
        pen.fillRect(x, y, thickness, PLOT.bottom - y);
      }
    });
    // The slowest steps are labelled first, and the others where there is still room.
    const notable = points.filter((it) => it.pace === "outlier" || it.time > top);
    /** @type {number[]} */
    const taken = [];
    pen.fillStyle = color("text");
    for (const { number, time } of notable.sort((a, b) => b.time - a.time)) {
      const x = Math.min(xOf(number), width - 34);
      if (taken.some((other) => Math.abs(other - x) < 64)) continue;
      taken.push(x);
      pen.fillText(`${time > top ? "↑ " : ""}${duration(time)}`, x, yOf(time) - 9);
    }
  }

  /** @param {Point} point */
  function describe(point) {
    const times = runs.flatMap(({ title, points }) => {
      const own = points.find((it) => it.number === point.number);
      return own ? [`${title && `${title}: `}${duration(own.time)}, ${own.pace}`] : [];
    });
    return [`Step ${grouped(point.number)}`, ...times];
  }

  /** A marked step is thin among thousands, so it draws the pointer from further away. @param {MouseEvent} event */
  function nearest(event) {
    const pull = points.length > room() / 6 ? 4 : 0;
    const distance = (/** @type {Point} */ it) =>
      Math.abs(xOf(it.number) - event.offsetX) - (it.pace === "steady" ? 0 : pull);
    return points.reduce((best, it) => (distance(it) < distance(best) ? it : best));
  }

  /** @param {Point | undefined} point */
  function choose(point) {
    if (!point) return;
    chosen = point;
    status.textContent = describe(point).join(" · ");
    draw();
  }

  /** @param {Point | undefined} point */
  function open(point) {
    choose(point);
    if (point && reveal && !reveal(point.start, point.time))
      status.append(" · The timeline does not have this step.");
  }

  /** @param {number} by */
  const move = (by) =>
    choose(points[clamp(chosen ? points.indexOf(chosen) + by : 0, 0, points.length - 1)]);
  onKeys(canvas, {
    ArrowLeft: () => move(-1),
    ArrowRight: () => move(1),
    Home: () => choose(points[0]),
    End: () => choose(points.at(-1)),
    Enter: () => open(chosen),
  });
  canvas.addEventListener("click", (event) => open(nearest(event)));
  explain(canvas, (event) => describe(nearest(event)));
  keepDrawn(canvas, draw);

  const paces = ["warm-up", "steady", "outlier"].filter((pace) =>
    points.some((it) => it.pace === pace),
  );
  const legend = (runs.length > 1 ? ["before", ...paces] : paces).map((pace) =>
    make("span", pace, runs.length > 1 && pace === "steady" ? "after" : pace),
  );
  byId("steps-legend", HTMLElement).append(...legend);
  if (points.length < count) {
    status.append(`${grouped(points.length)} of the ${grouped(count)} steps are drawn. `);
    if (means) status.append("A bar may be the mean of several steps that end with it. ");
  }
  status.append(
    reveal ? "Choose a step to see it in the timeline." : "Choose a step to see its time.",
  );
  return (/** @type {number} */ number) => open(points.find((it) => it.number === number));
}
