//! What a scenario's process did.

use std::process::ExitStatus;

/// The outcome of a [`Scenario`](crate::Scenario).
///
/// Listeners log each call as `LISTENER <tab> THREAD <tab> CALL`, where a call reads like
/// `push dtFFT@transpose color=FFFF0000 category=7 payload=u64:42`, `pop dtFFT` or `end request`.
#[derive(Debug)]
pub struct Run {
    /// How the process ended.
    pub status: ExitStatus,
    /// What it printed.
    pub stdout: String,
    /// What it printed on stderr.
    pub stderr: String,
    /// Its working directory, which is deleted with this value.
    pub directory: tempfile::TempDir,
    pub(crate) log: String,
}

impl Run {
    /// Every call that `listener` got, set-up included. A registered string is marked with `#`.
    pub fn calls(&self, listener: &str) -> Vec<&str> {
        self.lines(listener).map(|(_, call)| call).collect()
    }

    /// The ranges, marks and counters that `listener` got.
    pub fn events(&self, listener: &str) -> Vec<String> {
        self.lines(listener).filter_map(|(_, call)| event(call)).collect()
    }

    /// Those events for each thread, in the order in which the threads first had one.
    pub fn threads(&self, listener: &str) -> Vec<Vec<String>> {
        let mut threads: Vec<(&str, Vec<String>)> = Vec::new();
        for (thread, event) in
            self.lines(listener).filter_map(|(id, call)| Some((id, event(call)?)))
        {
            match threads.iter_mut().find(|(known, _)| *known == thread) {
                Some((_, events)) => events.push(event),
                None => threads.push((thread, vec![event])),
            }
        }
        threads.into_iter().map(|(_, events)| events).collect()
    }

    /// Asserts that stderr has exactly one line for each of `parts`, which contains it.
    #[track_caller]
    pub fn assert_warnings(&self, parts: &[&str]) {
        let lines: Vec<_> = self.stderr.lines().collect();
        let fits =
            |(line, part): (&&str, &&str)| line.starts_with("rangemark: ") && line.contains(part);
        let is_right = lines.len() == parts.len() && lines.iter().zip(parts).all(fits);
        assert!(is_right, "expected {parts:?} on stderr, and found:\n{}", self.stderr);
    }

    fn lines(&self, listener: &str) -> impl Iterator<Item = (&str, &str)> {
        let rests = self.log.lines().filter_map(move |line| line.strip_prefix(listener));
        rests.filter_map(|rest| rest.strip_prefix('\t')?.split_once('\t'))
    }
}

/// Asserts that `text` has each of `parts`, wherever its lines break and however its columns are
/// padded. A part that starts with `!` must be absent.
#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        let (wanted, part) = part.strip_prefix('!').map_or((true, *part), |rest| (false, rest));
        assert!(words.contains(part) == wanted, "expected {wanted} for {part:?} in:\n{text}");
    }
}

fn event(call: &str) -> Option<String> {
    let verb = call.split(' ').next()?;
    let is_event = ["push", "pop", "mark", "start", "end", "counter"].contains(&verb);
    is_event.then(|| call.strip_suffix(" #").unwrap_or(call).to_owned())
}
