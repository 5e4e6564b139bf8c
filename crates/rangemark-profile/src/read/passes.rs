//! Reads a trace as often as a query takes, and checks that it has selected something.

use anyhow::{Result, bail, ensure};

use super::reading::Reading;
use crate::model::{Profile, Query, Timeline, span_of};
use crate::text::{counted, duration};
use crate::trace::Trace;

impl Profile {
    /// Sums up the part of `trace` that `query` asks for, on every core.
    ///
    /// The trace learns which of its files are damaged and when its processes ended, so that what
    /// it [writes](Trace::write) afterwards gives the same figures. It is an error if the query
    /// selects nothing.
    pub fn read(trace: &mut Trace, query: &Query) -> Result<Self> {
        let is_in_order = query.to.is_none_or(|to| query.from.unwrap_or_default() < to);
        ensure!(is_in_order, "the stretch of the run must end later than it begins");
        // Where the run begins, and what its steps are, is known only once all of it has been read.
        let is_plain = !query.has_window() && query.by.is_none();
        let first = Query {
            slowest: 0,
            step: query.step.clone(),
            steps: query.steps.clone(),
            ..Query::default()
        };
        let mut reading = Reading::new(trace);
        let mut profile = reading.settled(trace, if is_plain { query } else { &first })?;
        let origin = span_of(&profile.processes).map_or(reading.origin, |span| span.0);
        let late = u64::try_from(origin - reading.origin).unwrap_or(0);
        profile.slowest.iter_mut().for_each(|it| it.start = it.start.saturating_sub(late));
        reading.go_on_from(origin);
        profile.agree_on_steps(query)?;
        if !is_plain {
            profile = reading.part(trace, &profile, query)?;
        }
        (profile.query, profile.origin) = (query.clone(), origin);
        profile.check_selection()?;
        if !query.is_brief {
            let windows =
                Vec::from_iter(trace.processes.iter().map(|process| query.window(process, origin)));
            crate::waits::explain(trace, &mut profile, &windows)?;
            reading.explain(trace, &mut profile)?;
        }
        Ok(profile)
    }

    /// Keeps only the steps that are like the leader's, and fails if `query` asks for some that are not there.
    fn agree_on_steps(&mut self, query: &Query) -> Result<()> {
        let leader = self.steps().cloned();
        for process in &mut self.processes {
            process.steps.take_if(|own| {
                leader.as_ref().is_none_or(|it| !it.members.contains(&own.members[0]))
            });
        }
        match (&query.step, leader, &query.steps) {
            (Some(name), None, _) => {
                bail!("no range or mark is called \"{name}\", so there are no steps")
            }
            (_, None, _) if query.has_steps() => {
                bail!(
                    "no range repeats at a steady pace, so there are no steps; name one with --step"
                )
            }
            (_, Some(steps), Some(numbers)) if *numbers.start() > steps.count => {
                bail!("\"{}\" has only {}", steps.name, counted(steps.count, "step"))
            }
            _ => Ok(()),
        }
    }

    /// A selection that leaves nothing is a mistake, and an empty table would not say which.
    fn check_selection(&self) -> Result<()> {
        let last = self.processes.iter().filter_map(|process| process.ending.last_event).max();
        let length = last.map_or(0, |last| (last - self.origin).try_into().unwrap_or(0));
        let is_empty = self.processes.iter().all(|process| process.span.is_none());
        if let Some(note) = self.short_timeline().filter(|_| self.query.has_window() && is_empty) {
            bail!("the timeline has nothing in that stretch. {note}");
        }
        ensure!(
            !(self.query.has_window() && is_empty),
            "nothing was recorded in that stretch; the last event is at {}",
            duration(length)
        );
        if let Some(name) = &self.query.under {
            let there = if self.query.has_window() { " in that stretch" } else { "" };
            let hint = "give the whole name, with # for any number";
            ensure!(self.tree.paths() > 0, "no range{there} is called \"{name}\"; {hint}");
        }
        let lacks = match self.processes.iter().any(|process| process.timeline == Timeline::None) {
            true => ": that takes a timeline, and this trace has only totals",
            false => "",
        };
        if let Some(field) = &self.query.by {
            let has_field = |label| self.labels.name(label).contains(&format!("{{{field}="));
            ensure!(
                self.labels.all().any(has_field),
                "no range or mark has a field called \"{field}\"{lacks}"
            );
        }
        for (place, field) in self.query.sums.iter().enumerate() {
            let has_field =
                |node| self.tree[node].times.sums.get(place).is_some_and(Option::is_some);
            ensure!(
                self.tree.all().any(has_field),
                "no range has a number in a field called \"{field}\"{lacks}"
            );
        }
        Ok(())
    }
}
