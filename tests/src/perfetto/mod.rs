//! What Perfetto's real trace processor finds in a trace. Tests that use it need `perfetto`.

mod rpc;

use std::collections::BTreeMap;
use std::path::Path;

pub use self::rpc::select;
use crate::cli;

/// A trace that Perfetto imported with no error.
#[derive(Debug)]
pub struct Timeline {
    /// The ranges and marks, in order of their start.
    pub slices: Vec<Slice>,
    /// The values of each counter, in order.
    pub counters: BTreeMap<String, Vec<f64>>,
    /// The values of `source::metadata`, and device names as `device.N`.
    pub metadata: BTreeMap<String, String>,
}

/// A range or a mark.
#[derive(Debug)]
pub struct Slice {
    /// Its name.
    pub name: String,
    /// Empty for the default domain.
    pub domain: String,
    /// When it began, in nanoseconds.
    pub start: i64,
    /// Zero for a mark, and -1 for a range that never ended.
    pub duration: i64,
    /// How many slices of its track are around it.
    pub depth: usize,
    /// Its attributes, as in ` color=FFFF0000 category=io payload=42`.
    pub attributes: String,
    /// Empty on a thread's own track. Otherwise the domain, for stacked ranges, or
    /// `start/end ranges`.
    pub track: String,
    /// Its thread's name. Empty for a start/end range, unless it is stacked.
    pub thread: String,
    /// Its thread's id, or zero.
    pub tid: u32,
    /// Its process's name.
    pub process: String,
    /// Its process's id.
    pub pid: u32,
}

impl Timeline {
    /// Imports a trace, or a directory of traces once it is merged.
    #[track_caller]
    pub fn import(path: &Path) -> Self {
        let path = if path.is_dir() { cli::merge(path) } else { path.to_owned() };
        let argument = |key| format!("extract_arg(s.arg_set_id, 'debug.{key}')");
        let [color, category, payload] = ["color", "category", "payload"].map(argument);
        let columns = [
            "s.name",
            "s.category",
            "s.ts",
            "s.dur",
            "s.depth",
            &format!("' color=' || iif({color} notnull, printf('%08X', {color}), null)"),
            &format!("' category=' || {category}"),
            &format!("' payload=' || {payload}"),
            "track.name",
            "thread.name",
            "ifnull(tid, 0)",
            "process.name",
            "pid",
        ];
        let slices = "slice s join track on track.id = s.track_id
            left join thread_track t on t.id = s.track_id left join thread using (utid)
            left join process_track p on p.id = s.track_id
            left join process on process.upid = ifnull(thread.upid, p.upid) order by s.ts, s.id";
        let [problems, slices, values, metadata] = select(
            &path,
            [
                (&["name", "value"], "stats where value > 0 and severity != 'info'"),
                (&columns, slices),
                (&["name", "value"], "counter join track on track.id = track_id order by ts"),
                // Perfetto numbers every entry but the first, as in `cr-2-KEY`.
                (
                    &["ltrim(substr(name, 4), '0123456789-')", "str_value"],
                    "metadata where name glob 'cr-*'",
                ),
            ],
        );
        assert!(problems.is_empty(), "Perfetto found fault with {}: {problems:?}", path.display());
        let mut counters = BTreeMap::<_, Vec<_>>::new();
        for row in values {
            counters.entry(row[0].clone()).or_default().push(row[1].parse().unwrap());
        }
        Self {
            slices: slices.iter().map(|row| Slice::new(row)).collect(),
            counters,
            metadata: metadata.into_iter().map(|row| (row[0].clone(), row[1].clone())).collect(),
        }
    }

    /// The first slice called `name`.
    #[track_caller]
    pub fn slice(&self, name: &str) -> &Slice {
        let found = self.slices.iter().find(|slice| slice.name == name);
        found.unwrap_or_else(|| panic!("the trace has no {name:?}"))
    }

    /// The events on the own track of the one thread called `thread`. See [`Self::events_where`].
    pub fn events(&self, thread: &str) -> Vec<String> {
        self.events_where(|slice| slice.thread == thread && slice.track.is_empty())
    }

    /// The events of the slices that `keep` picks from one track. They read like
    /// `push dtFFT@transpose color=FFFF0000 category=io payload=42`, `pop dtFFT`, `pop` and
    /// `mark checkpoint`. A range that never ended has no pop.
    pub fn events_where(&self, keep: impl Fn(&Slice) -> bool) -> Vec<String> {
        let (mut events, mut open) = (Vec::new(), Vec::<&Slice>::new());
        let pop = |slice: &Slice| format!("pop {}", slice.domain).trim_end().to_owned();
        for slice in self.slices.iter().filter(|slice| keep(slice)) {
            while let Some(ended) = open.pop_if(|top| top.duration >= 0 && top.end() <= slice.start)
            {
                events.push(pop(ended));
            }
            if slice.duration == 0 {
                events.push(format!("mark {slice}"));
            } else {
                events.push(format!("push {slice}"));
                open.push(slice);
            }
        }
        events.extend(open.into_iter().rev().filter(|slice| slice.duration >= 0).map(pop));
        events
    }

    /// Asserts that `rangemark report` finds the same counts and totals in `path`. The trace must
    /// hold no recursion, which Perfetto's sums count again.
    #[track_caller]
    pub fn assert_report_agrees(&self, path: &Path) {
        let mut expected = BTreeMap::<_, [i64; 3]>::new();
        for slice in self.slices.iter().filter(|slice| !slice.name.starts_with("events dropped")) {
            let sums = expected.entry((&*slice.domain, &*slice.name)).or_default();
            let (unfinished, time) = (i64::from(slice.duration < 0), slice.duration.max(0));
            *sums = [sums[0] + 1, sums[1] + unfinished, sums[2] + time];
        }
        let report = cli::report(path, &["--flat"]);
        let mut found = BTreeMap::<_, [i64; 3]>::new();
        for row in ["ranges", "marks"].iter().flat_map(|&key| report[key].as_array().unwrap()) {
            let key = (row["domain"].as_str().unwrap(), row["name"].as_str().unwrap());
            let [count, unfinished, total, open] =
                ["count", "unfinished", "total_ns", "unfinished_ns"]
                    .map(|key| row[key].as_i64().unwrap_or(0));
            let sums = found.entry(key).or_default();
            *sums = [sums[0] + count, sums[1] + unfinished, sums[2] + total - open];
        }
        assert_eq!(found, expected, "count, unfinished and total: the report's, and Perfetto's");
    }
}

impl Slice {
    fn new(row: &[String]) -> Self {
        Self {
            name: row[0].clone(),
            domain: row[1].clone(),
            start: row[2].parse().unwrap(),
            duration: row[3].parse().unwrap(),
            depth: row[4].parse().unwrap(),
            attributes: row[5..8].concat(),
            track: row[8].clone(),
            thread: row[9].clone(),
            tid: row[10].parse().unwrap(),
            process: row[11].clone(),
            pid: row[12].parse().unwrap(),
        }
    }

    /// When it ended.
    pub fn end(&self) -> i64 {
        self.start + self.duration
    }
}

/// As in `dtFFT@transpose color=FFFF0000 category=io payload=42`.
impl std::fmt::Display for Slice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.domain.is_empty() { "" } else { "@" };
        write!(f, "{}{separator}{}{}", self.domain, self.name, self.attributes)
    }
}
