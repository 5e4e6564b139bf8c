// What the command puts into a page. The types of src/view/ have the same names, and say more.
// Times are in nanoseconds, and count from the start of the run.

interface Data {
  names: Name[];
  steps: Series[] | null;
  tree: Tree | null;
  timeline: Timeline | null;
  ranks: Ranks | null;
}

interface Name {
  text: string;
  color: string;
}

interface Series {
  title: string;
  count: number;
  median: number;
  means: boolean;
  points: Point[];
}

interface Point {
  number: number;
  start: number;
  time: number;
  pace: "warm-up" | "steady" | "outlier";
}

interface Tree {
  headings: string[];
  rows: Row[];
  runs: string[];
}

interface Row {
  parent: number | null;
  name: number;
  tags: string[];
  cells: string[];
  keys: (number | null)[];
  frames: [Frame, Frame];
  change: "slower" | "faster" | null;
  histogram: Histogram | null;
  slowest: Call[];
  places: string[];
  works: Work[];
}

interface Frame {
  width: number;
  text: string;
}

interface Histogram {
  from: number;
  to: number;
  counts: number[][];
}

interface Call {
  start: number;
  length: number;
  time: string;
  place: string;
  details: string;
}

interface Work {
  name: number;
  count: string;
  frame: Frame;
}

interface Timeline {
  lanes: Lane[];
  stretches: Stretch[];
  whole: boolean;
}

interface Lane {
  process: string;
  title: string;
  kind: "ranges" | "marks" | "counter";
}

interface Stretch {
  title: string;
  from: number;
  to: number;
  grain: number;
  tracks: Track[];
}

interface Track {
  lane: number;
  level: number;
  slices: number[];
  notes: Record<number, string>;
  /** JSON has null for a value that is not finite. */
  values: (number | null)[][];
}

interface Ranks {
  count: number;
  slice: number;
  rows: Rank[];
  named: number[];
}

interface Rank {
  number: number;
  parts: string;
  computing: number;
  text: string;
}

/** The part of the run that the timeline shows. */
interface Span {
  from: number;
  to: number;
}

/** Shows some time of the run in the timeline, and says whether that has it. */
type Reveal = (start: number, length: number) => boolean;
