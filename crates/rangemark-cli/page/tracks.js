// Lays the timeline's lanes out, and finds the slices at a time.

/** How many numbers a slice has in a track. */
const STRIDE = 5;
const HEIGHTS = { ranges: 18, marks: 14, counter: 40, process: 22, gap: 7 };

/**
 * One level of a lane, which has a track in each stretch where it is not empty.
 * @typedef {{ lane: Lane, y: number, height: number, tracks: Map<Stretch, Track>, range: number[] }} Level
 * @typedef {{ text: string, y: number, isProcess: boolean }} Caption
 * @typedef {{ levels: Level[], captions: Caption[], height: number }} Layout
 */

/** Also makes the slices' starts count from the start of the run. @param {Timeline} timeline @returns {Layout} */
export function layOut({ lanes, stretches }) {
  /** @type {Level[][]} */
  const byLane = lanes.map(() => []);
  for (const stretch of stretches) {
    for (const track of stretch.tracks) {
      const { slices, level } = track;
      for (let at = STRIDE; at < slices.length; at += STRIDE) slices[at] += slices[at - STRIDE];
      const lane = lanes[track.lane];
      byLane[track.lane][level] ??= {
        lane,
        y: 0,
        height: HEIGHTS[lane.kind],
        tracks: new Map(),
        range: [0, 0],
      };
      const { tracks, range } = byLane[track.lane][level];
      tracks.set(stretch, track);
      for (const [least, most] of track.values) {
        range[0] = Math.min(range[0], least ?? 0);
        range[1] = Math.max(range[1], most ?? 0);
      }
    }
  }
  /** @type {Caption[]} */
  const captions = [];
  let y = 0;
  lanes.forEach(({ process, title }, index) => {
    if (process && process !== lanes[index - 1]?.process) {
      captions.push({ text: process, y, isProcess: true });
      y += HEIGHTS.process;
    }
    captions.push({ text: title, y, isProcess: false });
    y += Math.ceil(HEIGHTS.gap / 2);
    for (const level of byLane[index].flat()) {
      level.y = y;
      y += level.height;
    }
    y += Math.floor(HEIGHTS.gap / 2);
  });
  return { levels: byLane.flatMap((levels) => levels.flat()), captions, height: y };
}

/** @param {Track} track */
export function sliceCount(track) {
  return track.slices.length / STRIDE;
}

/** @param {Track} track @param {number} index */
export function sliceAt({ slices }, index) {
  const at = index * STRIDE;
  const [start, length] = [slices[at], slices[at + 1]];
  return {
    start,
    length,
    end: start + length,
    name: slices[at + 2],
    count: slices[at + 3],
    busy: slices[at + 4],
  };
}

/** The index of the last slice that begins by `time`, or else of the first. @param {Track} track @param {number} time */
export function indexAt(track, time) {
  let [low, high] = [0, sliceCount(track)];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (track.slices[middle * STRIDE] <= time) low = middle;
    else high = middle;
  }
  return low;
}

/** The stretch that has the most detail at `time`. @param {Stretch[]} stretches @param {number} time */
export function stretchAt(stretches, time) {
  return stretches.reduce((best, it) =>
    it.from <= time && time <= it.to && it.grain < best.grain ? it : best,
  );
}

/** Cuts a span into pieces, each with the stretch to draw it from. @param {Stretch[]} stretches @param {Span} span */
export function piecesOf(stretches, { from, to }) {
  const inner = stretches
    .flatMap((it) => [it.from, it.to])
    .filter((time) => from < time && time < to);
  const edges = [from, ...inner.sort((a, b) => a - b), to];
  return edges.slice(1).map((end, index) => ({
    from: edges[index],
    to: end,
    stretch: stretchAt(stretches, (edges[index] + end) / 2),
  }));
}
