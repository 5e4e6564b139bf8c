//! The sentences above and below the tables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use crate::profile::{
    Label, MOST_LEVELS, MOST_NAMES, MOST_PATHS, ProcessSummary, Profile, Query, span_of,
};
use crate::text::{count, counted, duration, quoted};
use crate::trace::{Trace, TraceFile};

pub(crate) fn headline(profile: &Profile) -> String {
    let processes = &profile.processes;
    let hosts = processes.iter().map(|process| &process.host).collect::<BTreeSet<_>>().len();
    let ranks = processes.iter().filter(|process| process.rank.is_some()).count();
    let mut whose = match &processes[..] {
        [only] => only.name.clone(),
        all if all.iter().all(ProcessSummary::is_mpi_rank) => counted(ranks as u64, "MPI rank"),
        all if ranks == all.len() => counted(ranks as u64, "rank"),
        all => counted(all.len() as u64, "process"),
    };
    if hosts > 1 {
        whose += &format!(" on {}", counted(hosts as u64, "host"));
    }
    format!(
        "{whose}: {} from {} in {}",
        counted(profile.sum(|process| process.events), "event"),
        counted(profile.sum(|process| process.threads), "thread"),
        duration(profile.wall_time()),
    )
}

/// Says which part of the run is shown, if not all.
pub(crate) fn selection(query: &Query) -> Option<String> {
    let time = |word, time: Duration| {
        format!("{word} {}", duration(time.as_nanos().try_into().unwrap_or(u64::MAX)))
    };
    let parts = [
        query.under.as_ref().map(|name| format!("under \"{name}\"")),
        query.from.map(|from| time("from", from)),
        query.to.map(|to| time("up to", to)),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("Only {}.", parts.join(" ")))
}

/// What the reader must know to trust the numbers.
pub(super) fn warnings(profile: &Profile) -> Vec<String> {
    let mut warnings = Vec::from_iter(unfinished(profile));
    let gaps = profile.gaps();
    if !gaps.is_empty() {
        warnings.push(format!("These figures are incomplete. {}", gaps.join(" ")));
    }
    for (key, warning) in [
        (
            rangemark_format::keys::MPI_PAUSED,
            "The time for which MPI_Pcontrol paused counts as outside MPI.",
        ),
        (
            rangemark_format::keys::CUDA_PAUSED,
            "The GPU counts as idle while it did work that was launched in a pause.",
        ),
    ] {
        if profile.processes.iter().any(|process| process.metadata.contains_key(key)) {
            warnings.push(warning.to_owned());
        }
    }
    if let Some(note) = profile.timeline_note().filter(|note| !gaps.contains(note)) {
        let rest = "The rows are from the totals of the whole run, which have no percentiles.";
        let is_whole = profile.processes.iter().all(|process| process.has_whole_totals);
        let pairs = match profile.pairs.is_empty() {
            true => "",
            false => " The pairs of ranks have only the timeline's messages.",
        };
        warnings.push(if is_whole && !profile.query.has_window() {
            format!("{note} {rest}{pairs}")
        } else {
            note
        });
    }
    warnings.extend(profile.timeline_holes());
    if profile.processes.iter().any(|process| process.was_on_standby) {
        let breaks = match profile.processes.iter().any(ProcessSummary::has_breaks) {
            true => " Any time between them counts as outside every range.",
            false => "",
        };
        warnings.push(format!("On standby, only the capture windows were recorded.{breaks}"));
    }
    warnings.extend(overflow(profile));
    warnings.extend(profile.mixed_runs());
    warnings
}

pub(crate) fn unfinished(profile: &Profile) -> Option<String> {
    let counts = profile.tree.all().map(|node| profile.tree[node].times.unfinished);
    let ranges = Some(counts.fold(0, u64::saturating_add)).filter(|&ranges| ranges > 0)?;
    let endings = profile.processes.iter().map(|process| process.ending);
    let ends = endings.filter(|ending| ending.has_open_ranges).map(|ending| match ending {
        _ if !ending.is_known => "the last event",
        _ if ending.was_running => "when it was read",
        _ => "the end of the run",
    });
    Some(format!(
        "The trace has {} (\"open\"), timed up to {}.",
        counted(ranges, "unfinished range"),
        Vec::from_iter(ends.collect::<BTreeSet<_>>()).join(", or ")
    ))
}

pub(crate) fn overflow(profile: &Profile) -> Option<String> {
    let mut nodes = profile.tree.all().map(|node| &profile.tree[node]);
    let has_overflow = nodes.any(|node| node.parent.is_some() && node.label.is_overflow())
        || profile.groups.iter().any(|group| {
            group.marks.contains_key(&Label::OTHER) || group.counters.contains_key(&Label::OTHER)
        });
    has_overflow.then(|| {
        format!(
            "(other names) and (deeper ranges) hold the lightest of what is past the limits: \
             {} names, {} call paths, {MOST_LEVELS} levels.",
            count(MOST_NAMES as u64),
            count(MOST_PATHS as u64),
        )
    })
}

/// Suggests `diff` if the paths that were given, or else the files in one, are separate runs.
pub(super) fn advise_diff(trace: &Trace, profile: &Profile) -> Option<String> {
    let runs_by = |path: fn(&TraceFile) -> &Path| {
        let mut runs = BTreeMap::<&Path, Vec<&ProcessSummary>>::new();
        for (process, summary) in trace.processes.iter().zip(&profile.processes) {
            runs.entry(path(&process.sources[0].file)).or_default().push(summary);
        }
        let mut runs: Vec<_> =
            runs.into_iter().filter_map(|(path, all)| Run::new(path, &all)).collect();
        runs.sort_by_key(|run| run.span);
        runs
    };
    let (given, files) = (runs_by(|file| &file.given), runs_by(|file| &file.path));
    let (runs, may_differ) = if given.len() > 1 { (given, true) } else { (files, false) };
    let are_apart = |pair: &[Run]| match pair[0].rank.zip(pair[1].rank) {
        Some((one, other)) => one == other,
        // Two builds may have two names, but two programs in one directory are steps of one job.
        None => {
            pair[0].span.1 < pair[1].span.0 && (may_differ || pair[0].program == pair[1].program)
        }
    };
    let [.., before, after] = &runs[..] else { return None };
    runs.windows(2).all(are_apart).then(|| {
        let [before, after] = [before, after].map(|run| quoted(&run.path.to_string_lossy()));
        format!("These are separate runs, added together. To compare them: rangemark diff {before} {after}")
    })
}

/// The processes of one path.
struct Run<'a> {
    path: &'a Path,
    span: (i128, i128),
    program: &'a str,
    /// The lowest rank of its processes.
    rank: Option<u32>,
}

impl<'a> Run<'a> {
    fn new(path: &'a Path, processes: &[&'a ProcessSummary]) -> Option<Self> {
        let span = span_of(processes.iter().copied())?;
        let rank = processes.iter().filter_map(|process| process.rank).min();
        Some(Self { path, span, program: &processes[0].program, rank })
    }
}
