// The timeline: what it shows, and how the mouse and the keys move that.

import { button, byId, clamp, explain, keepDrawn, make, onKeys } from "./dom.js";
import { easelOf, GUTTER, paintAxis, paintLanes } from "./painter.js";
import { duration, flagsFor, grouped, moment } from "./times.js";
import { indexAt, layOut, piecesOf, sliceAt, sliceCount, stretchAt } from "./tracks.js";

const TALLEST = 480;
const SHORTEST_VIEW = 20;

/** @param {Timeline} timeline @param {Name[]} names @returns {Reveal} */
export function showTimeline(timeline, names) {
  const [box, status] = [byId("lanes", HTMLElement), byId("timeline-status", HTMLElement)];
  const [axis, canvas] = ["timeline-axis", "timeline-chart"].map((id) =>
    byId(id, HTMLCanvasElement),
  );
  const [layout, { stretches }] = [layOut(timeline), timeline];
  const whole = {
    from: stretches[0].from,
    to: Math.max(stretches[0].to, stretches[0].from + SHORTEST_VIEW),
  };
  const height = Math.min(layout.height, TALLEST);
  let view = whole;
  /** @type {import("./painter.js").Found | undefined} */
  let chosen;
  let isDue = false;

  const length = () => view.to - view.from;
  const timeAt = (/** @type {number} */ x) =>
    view.from + ((x - GUTTER) / (box.clientWidth - GUTTER)) * length();

  function draw() {
    isDue = false;
    paintAxis(easelOf(axis, 24, view, box.clientWidth), stretches);
    const part = { top: box.scrollTop, height };
    paintLanes(
      easelOf(canvas, height, view, box.clientWidth),
      { layout, stretches, names },
      part,
      chosen,
    );
  }

  /** Says what is in view, and draws that with the next frame. */
  function update() {
    const grain = Math.max(...piecesOf(stretches, view).map((piece) => piece.stretch.grain));
    const [from, to] = [view.from, view.to].map((time) => moment(time, length() / 100, view.to));
    status.replaceChildren(`${from} to ${to}. `);
    if (grain === 0)
      status.append(timeline.whole ? "Every call here is drawn." : "No calls are joined here.");
    else if (length() === whole.to - whole.from) {
      status.append(
        `Calls under ${duration(grain)} are joined, but for the stretches that are underlined. Zoom in to get the `,
      );
      status.append(
        make("code", "", "--from"),
        " and ",
        make("code", "", "--to"),
        " that bring them back.",
      );
    } else {
      status.append(
        `Calls under ${duration(grain)} are joined here. For more detail, view the trace with `,
      );
      status.append(make("code", "flags", flagsFor(view)));
    }
    if (chosen) status.append(make("span", "chosen", describe(chosen).join(" · ")));
    if (!isDue) requestAnimationFrame(draw);
    isDue = true;
  }

  /** @param {number} from @param {number} wanted */
  function show(from, wanted) {
    const span = clamp(wanted, SHORTEST_VIEW, whole.to - whole.from);
    const start = clamp(from, whole.from, whole.to - span);
    view = { from: start, to: start + span };
    update();
  }

  /** @param {number} factor @param {number} around */
  function zoom(factor, around = (view.from + view.to) / 2) {
    const span = Math.max(length() * factor, SHORTEST_VIEW);
    show(around - ((around - view.from) * span) / length(), span);
  }

  /** @param {number} share */
  const pan = (share) => show(view.from + share * length(), length());

  /** The slice of a level that is nearest to `time`. @param {import("./tracks.js").Level | undefined} level @param {number} time */
  function nearest(level, time) {
    const track = level?.tracks.get(stretchAt(stretches, time));
    if (!level || !track) return undefined;
    const away = (/** @type {number} */ index) =>
      Math.max(sliceAt(track, index).start - time, time - sliceAt(track, index).end, 0);
    const before = indexAt(track, time);
    if (level.lane.kind === "counter") return { level, track, index: before, away: 0 };
    const index =
      before + 1 < sliceCount(track) && away(before + 1) < away(before) ? before + 1 : before;
    return { level, track, index, away: away(index) };
  }

  /** @param {MouseEvent} event */
  function under({ offsetX, offsetY }) {
    const y = offsetY + box.scrollTop;
    const found = nearest(
      layout.levels.find((it) => it.y <= y && y < it.y + it.height),
      timeAt(offsetX),
    );
    return offsetX >= GUTTER && found && found.away <= timeAt(GUTTER + 3) - view.from
      ? found
      : undefined;
  }

  /** @param {import("./painter.js").Found} found */
  function describe({ level, track, index }) {
    const { start, length: time, name, count, busy } = sliceAt(track, index);
    const [text, at] = [
      names[name].text,
      `at ${moment(start, Math.min(time || Infinity, length()) / 100, start)}`,
    ];
    if (level.lane.kind === "counter") {
      const [least, most, last] = track.values[index].map((value) => `${value ?? "not finite"}`);
      return [text, count > 1 ? `${grouped(count)} samples from ${least} to ${most}` : last, at];
    }
    if (level.lane.kind === "marks" && count > 1)
      return [`${grouped(count)} marks, such as ${text}`, at];
    if (count > 1)
      return [
        `${grouped(count)} calls, such as ${text}`,
        `${duration(busy)} in all, within ${duration(time)} ${at}`,
      ];
    return [
      text,
      level.lane.kind === "marks" ? at : `${duration(time)} ${at}`,
      ...(track.notes[index]?.split("\n") ?? []),
    ];
  }

  /** Chooses a slice, and brings it into view. @param {import("./painter.js").Found | undefined} found */
  function choose(found) {
    if (!found) return;
    chosen = found;
    const [{ start, end }, { y }] = [sliceAt(found.track, found.index), found.level];
    box.scrollTop = clamp(box.scrollTop, y + found.level.height + 4 - height, y - 4);
    show(end < view.from || start > view.to ? start - length() / 2 : view.from, length());
  }

  /** Goes to another slice of the level, or to another level. @param {number} slices @param {number} levels */
  function walk(slices, levels) {
    if (!chosen)
      return choose(layout.levels.map((level) => nearest(level, view.from)).find(Boolean));
    const { level, track, index } = chosen;
    if (slices)
      return choose({ level, track, index: clamp(index + slices, 0, sliceCount(track) - 1) });
    const place = layout.levels.indexOf(level);
    const others =
      levels > 0 ? layout.levels.slice(place + 1) : layout.levels.slice(0, place).reverse();
    choose(
      others
        .map((it) => nearest(it, Math.max(sliceAt(track, index).start, view.from)))
        .find(Boolean),
    );
  }

  /** @type {Reveal} */
  function reveal(start, time) {
    if (start >= whole.to || start + time < whole.from) return false;
    show(start - time / 20, time * 1.1);
    byId("timeline", HTMLElement).scrollIntoView({ block: "nearest" });
    box.focus({ preventScroll: true });
    return true;
  }

  const fit = () => {
    const slice = chosen && sliceAt(chosen.track, chosen.index);
    if (slice) reveal(slice.start, slice.length || length() / 4);
  };
  const [closer, further, left, right] = [
    () => zoom(1 / 2),
    () => zoom(2),
    () => pan(-0.2),
    () => pan(0.2),
  ];
  onKeys(box, {
    ...{ w: closer, "+": closer, s: further, "-": further, 0: () => show(whole.from, Infinity) },
    ...{ a: left, ArrowLeft: left, d: right, ArrowRight: right, Enter: fit },
    ...{ n: () => walk(1, 0), p: () => walk(-1, 0), j: () => walk(0, 1), k: () => walk(0, -1) },
  });
  canvas.addEventListener("wheel", (event) => {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (isZoom)
      zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), timeAt(Math.max(event.offsetX, GUTTER)));
    else pan(event.deltaX / box.clientWidth);
  });
  let [pressedAt, pressedTime] = [0, 0];
  canvas.addEventListener("pointerdown", (event) => {
    [pressedAt, pressedTime] = [event.offsetX, timeAt(event.offsetX)];
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId))
      show(view.from + pressedTime - timeAt(event.offsetX), length());
  });
  canvas.addEventListener("click", (event) => {
    if (Math.abs(event.offsetX - pressedAt) < 4) chosen = under(event);
    update();
  });
  canvas.addEventListener("dblclick", fit);
  box.addEventListener("scroll", update);
  explain(canvas, (event) => {
    const found = under(event);
    return found && describe(found);
  });

  const jumps = stretches.map(({ title, from, to }) =>
    button("", () => show(from, to - from), title),
  );
  byId("stretches", HTMLElement).append(...jumps);
  box.style.height = `${height}px`;
  byId("lanes-room", HTMLElement).style.height = `${layout.height - height}px`;
  keepDrawn(box, draw);
  update();
  return reveal;
}
