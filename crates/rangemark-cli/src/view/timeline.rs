//! The data of the timeline.

use std::collections::BTreeMap;

use rangemark_profile::lanes::{self, Focus, LaneKind, Lanes, Note, Shape};
use rangemark_profile::{ProcessSummary, Profile};
use serde::Serialize;

use super::names::Names;
use crate::report::sheet::LONGEST_NAME;
use crate::text::{clipped, count, counted, printable};

#[derive(Debug, Serialize)]
pub(crate) struct Timeline {
    lanes: Vec<Lane>,
    stretches: Vec<Stretch>,
    /// Whether it has every call of its stretches, be it joined with others.
    whole: bool,
    /// What it leaves out.
    #[serde(skip)]
    pub(super) notes: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Lane {
    /// It is empty if there is only one.
    process: String,
    title: String,
    kind: &'static str,
}

#[derive(Debug, Serialize)]
struct Stretch {
    title: String,
    from: u64,
    to: u64,
    grain: u64,
    tracks: Vec<Track>,
}

#[derive(Debug, Default, Serialize)]
struct Track {
    lane: usize,
    level: usize,
    /// Five numbers a slice: its start after that of the one before, its length, its name, its count,
    /// and for a joined one the sum of its durations.
    slices: Vec<i64>,
    /// By the index of a slice: what else there is to say of it.
    notes: BTreeMap<usize, String>,
    /// For each slice of a counter: its least, greatest and last value.
    values: Vec<[f64; 3]>,
}

impl Timeline {
    pub(super) fn new(profile: &Profile, lanes: &Lanes, names: &mut Names) -> Option<Self> {
        let mut stretch = |it: &lanes::Stretch| Stretch {
            title: match it.focus {
                Focus::Whole => "All".to_owned(),
                Focus::TypicalStep(number) => format!("Typical step {}", count(number)),
                Focus::SlowStep(number) => format!("Slow step {}", count(number)),
                Focus::SlowCall(row) => {
                    format!("Slow {}", clipped(profile.labels.name(profile.tree[row].label), 24))
                }
                Focus::Middle => "The middle".to_owned(),
            },
            from: it.span.start,
            to: it.span.end,
            grain: it.grain,
            // A stretch that has no more detail than the whole is only a place to go to.
            tracks: match it.focus == Focus::Whole || it.grain < lanes.stretches[0].grain {
                true => it.tracks.iter().map(|track| Track::new(track, names)).collect(),
                false => Vec::new(),
            },
        };
        let notes = [
            (
                lanes.omitted_processes as u64,
                "process",
                "Give the trace of one process to see that.",
            ),
            (
                lanes.omitted_calls,
                "call",
                "There is no room for more threads or levels; a shorter stretch, or --under, may have fewer.",
            ),
        ];
        let notes = notes.into_iter().filter(|note| note.0 > 0);
        let notes = notes.map(|(number, noun, advice)| {
            format!("The timeline leaves out {}. {advice}", counted(number, noun))
        });
        (!lanes.lanes.is_empty()).then(|| Self {
            lanes: lanes.lanes.iter().map(|lane| Lane::new(lane, &profile.processes)).collect(),
            stretches: lanes.stretches.iter().map(&mut stretch).collect(),
            whole: lanes.omitted_processes == 0
                && lanes.omitted_calls == 0
                && profile.processes.iter().all(|process| process.has_whole_timeline),
            notes: notes.collect(),
        })
    }
}

impl Lane {
    fn new(lane: &lanes::Lane, processes: &[ProcessSummary]) -> Self {
        let process = match &processes[lane.process] {
            _ if processes.len() == 1 => String::new(),
            ProcessSummary { rank: Some(rank), host, .. } => format!("rank {rank} on {host}"),
            ProcessSummary { name, pid, .. } => format!("{name} (pid {pid})"),
        };
        let (kind, title) = match &lane.kind {
            LaneKind::Thread { tid, name, has_marks, domain } => {
                let thread = if name.is_empty() { format!("thread {tid}") } else { name.clone() };
                match domain {
                    _ if *has_marks => ("marks", format!("marks of {thread}")),
                    Some(domain) => ("ranges", format!("{thread} [{domain}]")),
                    None => ("ranges", thread),
                }
            }
            LaneKind::Async => ("ranges", "async calls".to_owned()),
            LaneKind::StartEnd => ("ranges", "start/end ranges".to_owned()),
            LaneKind::Stream { device, number } => {
                ("ranges", format!("GPU {device}, stream {number}"))
            }
            LaneKind::Counter(name) => ("counter", name.clone()),
        };
        Self {
            process: clipped(&process, LONGEST_NAME),
            title: clipped(&title, LONGEST_NAME),
            kind,
        }
    }
}

impl Track {
    fn new(track: &lanes::Track, names: &mut Names) -> Self {
        let (mut this, mut last) =
            (Self { lane: track.lane, level: track.level, ..Self::default() }, 0);
        for (index, slice) in track.slices.iter().enumerate() {
            let (start, name) = (slice.start as i64, names.number(&slice.name) as u64);
            let busy = if slice.count > 1 { slice.busy } else { 0 };
            this.slices.push(start - std::mem::replace(&mut last, start));
            this.slices
                .extend([slice.end - slice.start, name, slice.count, busy].map(|it| it as i64));
            let state = match slice.shape {
                Shape::Poll => Some("poll"),
                Shape::Unfinished => Some("never ended"),
                Shape::Values(values) => {
                    this.values.push(values);
                    None
                }
                Shape::Plain => None,
            };
            let lines = state
                .map(str::to_owned)
                .into_iter()
                .chain(slice.note.iter().flat_map(|it| lines(it)));
            let note = Vec::from_iter(lines).join("\n");
            this.notes.extend((!note.is_empty()).then_some((index, note)));
        }
        this
    }
}

fn lines(note: &Note) -> impl Iterator<Item = String> {
    let fields = note.fields.iter().map(|(key, value)| format!("{key} = {value}"));
    note.name.clone().into_iter().chain(fields).map(|line| printable(&line).into_owned())
}
