//! Notices that a profile adds up separate runs, which its user probably meant to compare.

use std::collections::BTreeMap;
use std::path::Path;

use crate::model::{ProcessSummary, Profile, span_of};

impl Profile {
    /// The last two of the paths that were given, or else of the files in one, if each of them is a
    /// run of its own.
    pub fn separate_runs(&self) -> Option<[&Path; 2]> {
        let runs_by = |path: fn(&ProcessSummary) -> &Path| {
            let mut runs = BTreeMap::<&Path, Vec<&ProcessSummary>>::new();
            for process in &self.processes {
                runs.entry(path(process)).or_default().push(process);
            }
            let mut runs: Vec<_> =
                runs.into_iter().filter_map(|(path, all)| Run::new(path, &all)).collect();
            runs.sort_by_key(|run| run.span);
            runs
        };
        let (given, files) = (runs_by(|it| &it.given_path), runs_by(|it| &it.file));
        let (runs, may_differ) = if given.len() > 1 { (given, true) } else { (files, false) };
        let are_apart = |pair: &[Run]| match pair[0].rank.zip(pair[1].rank) {
            Some((one, other)) => one == other,
            // Two builds may have two names, but two programs in one directory are steps of one job.
            None => {
                pair[0].span.1 < pair[1].span.0
                    && (may_differ || pair[0].program == pair[1].program)
            }
        };
        let [.., before, after] = &runs[..] else { return None };
        runs.windows(2).all(are_apart).then_some([before.path, after.path])
    }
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
