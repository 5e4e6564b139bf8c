// Paints the timeline.

import { fitted, prepare } from "./dom.js";
import { moment, ticks } from "./times.js";
import { indexAt, piecesOf, sliceAt, sliceCount } from "./tracks.js";

/** The width of the lanes' titles. */
export const GUTTER = 168;

/**
 * @typedef {import("./tracks.js").Level} Level
 * @typedef {{ level: Level, track: Track, index: number }} Found
 * @typedef {ReturnType<typeof prepare> & { view: Span, xOf: (time: number) => number }} Easel
 */

/** @param {HTMLCanvasElement} canvas @param {number} height @param {Span} view @param {number} width @returns {Easel} */
export function easelOf(canvas, height, view, width) {
  const scale = (width - GUTTER) / (view.to - view.from);
  return {
    ...prepare(canvas, height),
    width,
    view,
    xOf: (time) => GUTTER + (time - view.from) * scale,
  };
}

/** The times, and a line under the stretches that have more detail. @param {Easel} easel @param {Stretch[]} stretches */
export function paintAxis({ pen, width, color, view, xOf }, stretches) {
  const { step, values } = ticks(view, (width - GUTTER) / 110);
  pen.fillStyle = color("faint");
  for (const time of values) {
    const text = moment(time, step, view.to);
    if (xOf(time) + pen.measureText(text).width + 4 < width) pen.fillText(text, xOf(time) + 4, 12);
    pen.fillRect(Math.round(xOf(time)), 7, 1, 17);
  }
  pen.fillStyle = color("accent");
  for (const { from, to, stretch } of piecesOf(stretches, view)) {
    if (stretch !== stretches[0]) pen.fillRect(xOf(from), 21, Math.max(xOf(to) - xOf(from), 3), 3);
  }
}

/**
 * Paints the `part` of the layout that is scrolled into view.
 * @param {Easel} easel
 * @param {{ layout: import("./tracks.js").Layout, stretches: Stretch[], names: Name[] }} content
 * @param {{ top: number, height: number }} part
 * @param {Found | undefined} chosen
 */
export function paintLanes(easel, { layout, stretches, names }, { top, height }, chosen) {
  const { pen, width, color, view, xOf } = easel;
  const isInView = (/** @type {{ y: number }} */ { y }) => y > top - 48 && y < top + height;
  pen.translate(0, -top);
  for (const { text, y, isProcess } of layout.captions.filter(isInView)) {
    pen.fillStyle = color(isProcess ? "wash" : "line");
    pen.fillRect(0, y, width, isProcess ? 22 : 1);
    pen.fillStyle = color(isProcess ? "text" : "faint");
    pen.fillText(fitted(pen, text, (isProcess ? width : GUTTER) - 20), 12, y + 12);
  }
  for (const piece of piecesOf(stretches, view)) {
    pen.save();
    pen.beginPath();
    const [left, right] = [piece.from, piece.to].map((time) => Math.round(xOf(time)));
    pen.rect(left, top, right - left, height);
    pen.clip();
    for (const level of layout.levels.filter(isInView)) {
      const track = level.tracks.get(piece.stretch);
      if (track && level.lane.kind === "counter") paintCounter(easel, level, track, piece, names);
      else if (track) paintSlices(easel, level, track, piece, names);
    }
    pen.restore();
  }
  if (!chosen) return;
  const { start, end } = sliceAt(chosen.track, chosen.index);
  const [left, right] = [Math.max(xOf(start), GUTTER), Math.min(xOf(end), width)];
  pen.strokeStyle = color("text");
  pen.lineWidth = 2;
  if (right >= left)
    pen.strokeRect(left, chosen.level.y, Math.max(right - left, 1), chosen.level.height - 1);
}

/** @param {Easel} easel @param {Level} level @param {Track} track @param {Span} piece @param {Name[]} names */
function paintSlices({ pen, width, color, xOf }, { y, height, lane }, track, piece, names) {
  const [ink, thinnest] = [color("ink"), lane.kind === "marks" ? 2 : 1];
  // Up to here the pixels are taken. Thousands of slices may share one, and the first to cross its end gets it.
  let painted = -Infinity;
  for (let index = indexAt(track, piece.from); index < sliceCount(track); index++) {
    const { start, end, length, name, count, busy } = sliceAt(track, index);
    if (start > piece.to) break;
    if (end < piece.from) continue;
    const [left, right] = [Math.max(Math.floor(xOf(start)), GUTTER), Math.min(xOf(end), width)];
    if (right < painted) continue;
    const room = Math.max(Math.floor(right) - left, thinnest);
    painted = left + room;
    pen.fillStyle = names[name].color;
    // Joined calls that are wide enough to pass for one are only as high as the time that they fill.
    const isBlock = count > 1 && room > 3;
    pen.globalAlpha = isBlock ? 0.3 : 1;
    pen.fillRect(left, y, room > 3 ? room - 1 : room, height - 1);
    pen.globalAlpha = 1;
    const filled = isBlock ? Math.max(1, ((height - 1) * busy) / length) : 0;
    pen.fillRect(left, y + height - 1 - filled, room - 1, filled);
    if (room < (isBlock ? 120 : 28)) continue;
    pen.fillStyle = isBlock && filled < height / 2 ? color("text") : ink;
    pen.fillText(
      fitted(
        pen,
        count > 1 ? `${count} calls, such as ${names[name].text}` : names[name].text,
        room - 8,
      ),
      left + 4,
      y + height / 2,
    );
  }
}

/** Each value holds until the next. @param {Easel} easel @param {Level} level @param {Track} track @param {Span} piece @param {Name[]} names */
function paintCounter({ pen, width, xOf }, { y, height, range }, track, piece, names) {
  const yOf = (/** @type {number | null} */ value) =>
    y + height - 1 - (((value ?? 0) - range[0]) / (range[1] - range[0] || 1)) * (height - 3);
  const [first, outline] = [indexAt(track, piece.from), new Path2D()];
  const left = Math.max(xOf(sliceAt(track, first).start), 0);
  for (let index = first; index < sliceCount(track); index++) {
    const x = Math.max(xOf(sliceAt(track, index).start), 0);
    if (x > width) break;
    const next = index + 1 < sliceCount(track) ? xOf(sliceAt(track, index + 1).start) : width;
    for (const value of track.values[index]) outline.lineTo(x, yOf(value));
    outline.lineTo(Math.min(next, width), yOf(track.values[index][2]));
  }
  pen.fillStyle = pen.strokeStyle = names[sliceAt(track, 0).name].color;
  pen.stroke(outline);
  outline.lineTo(width, yOf(0));
  outline.lineTo(left, yOf(0));
  pen.globalAlpha = 0.35;
  pen.fill(outline);
  pen.globalAlpha = 1;
}
