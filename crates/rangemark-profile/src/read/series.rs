//! Follows the calls of each range that may be a process's step, in bounded memory.

use std::cmp::Reverse;

use rangemark_format::Role;
use rustc_hash::FxHashMap;

use crate::model::numbers::folded;
use crate::model::{Query, is_called};
use crate::trace::Named;

/// A range with this many calls repeats, and what lies inside it is no step.
pub(super) const REPEATS: u64 = 5;
/// So many first calls are all kept. Of the later ones, at most `SPREAD` are.
pub(super) const FIRST: u64 = 128;
const SPREAD: usize = 1024;
/// How many of the slowest are kept.
const SLOWEST: usize = 16;
const MOST_SERIES: usize = 4096;

/// One call, or the mean of several that end with it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Call {
    pub(super) number: u64,
    pub(super) start: u64,
    pub(super) duration: u64,
    /// The time until the next began. The last call has none.
    pub(super) period: Option<u64>,
}

/// The calls of one path on one thread. Names that differ only in their numbers count as one.
#[derive(Debug, Default)]
pub(super) struct Series {
    pub(super) thread: usize,
    pub(super) parent: Option<usize>,
    pub(super) name: String,
    pub(super) family: u64,
    pub(super) role: Option<Role>,
    /// Whether the user, or the program, has said that these are the steps.
    pub(super) is_chosen: bool,
    pub(super) total: u64,
    pub(super) last: Call,
    /// The first calls, and then each whose number is a multiple of `1 << thinned`.
    pub(super) calls: Vec<Call>,
    pub(super) thinned: u32,
    /// Those with the longest durations, and with the longest periods.
    pub(super) slowest: [Vec<Call>; 2],
    /// The first and the last of the calls whose numbers the query asks for.
    pub(super) numbered: [Option<Call>; 2],
}

impl Series {
    pub(super) fn count(&self) -> u64 {
        self.last.number
    }

    pub(super) fn start(&self) -> u64 {
        self.calls.first().unwrap_or(&self.last).start
    }

    pub(super) fn end(&self) -> u64 {
        self.last.start.saturating_add(self.last.duration)
    }

    /// Whether its calls hold steps, by their name.
    pub(super) fn is_epoch(&self) -> bool {
        self.name.as_bytes().windows(5).any(|word| word.eq_ignore_ascii_case(b"epoch"))
    }

    /// Takes in `calls` more, of which the last ends at `end`. They lasted for `time` in all.
    #[inline]
    pub(super) fn add(&mut self, calls: u64, end: u64, time: u64, query: &Query) {
        let duration = if calls == 1 { time } else { time / calls };
        let start = end.saturating_sub(duration);
        if self.count() > 0 {
            let period = start.saturating_sub(self.last.start);
            self.last.period = Some(if calls == 1 { period } else { period / calls });
            self.keep_last(query);
        }
        self.total = self.total.saturating_add(time);
        self.last =
            Call { number: self.count().saturating_add(calls), start, duration, period: None };
    }

    #[inline]
    fn keep_last(&mut self, query: &Query) {
        let call = self.last;
        if call.number <= FIRST || call.number.trailing_zeros() >= self.thinned {
            self.calls.push(call);
            if self.calls.len() > FIRST as usize + SPREAD {
                self.thinned += 1;
                self.calls
                    .retain(|it| it.number <= FIRST || it.number.trailing_zeros() >= self.thinned);
            }
        }
        let measures = [|it: &Call| it.duration, |it: &Call| it.period.unwrap_or(0)];
        for (slowest, time) in self.slowest.iter_mut().zip(measures) {
            if slowest.get(SLOWEST - 1).is_none_or(|least| time(&call) > time(least)) {
                slowest.insert(
                    slowest.partition_point(|it| Reverse(time(it)) <= Reverse(time(&call))),
                    call,
                );
                slowest.truncate(SLOWEST);
            }
        }
        if query.steps.as_ref().is_some_and(|numbers| numbers.contains(&call.number)) {
            self.numbered = [self.numbered[0].or(Some(call)), Some(call)];
        }
    }
}

/// Whether, and in which series, an open range is followed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Followed {
    #[default]
    No,
    /// It is not, but lies inside the range that the user has named.
    InsideStep,
    In(u32),
}

/// The series of one process.
#[derive(Debug, Default)]
pub(super) struct Repeats {
    series: Vec<Series>,
    /// By thread, parent and family.
    places: FxHashMap<(usize, Option<u32>, u64), u32>,
    /// For each series, whether it is that of an epoch.
    holds_steps: Vec<bool>,
}

impl Repeats {
    /// Decides whether to follow a range that begins inside the one `around` it, if any.
    #[inline]
    pub(super) fn begin<'n>(
        &mut self,
        thread: usize,
        around: Option<Followed>,
        (named, role, family): (impl Fn() -> Named<'n>, Option<Role>, u64),
        query: &Query,
    ) -> Followed {
        let parent = match (&query.step, around) {
            (Some(_), Some(Followed::In(_) | Followed::InsideStep)) => return Followed::InsideStep,
            (Some(step), _) if is_called(named(), step) => None,
            (None, None) => None,
            (None, _) if role == Some(Role::Step) => None,
            (None, Some(Followed::In(parent))) if self.may_hold_steps(parent as usize) => {
                Some(parent)
            }
            _ => return Followed::No,
        };
        self.find(
            (thread, parent, family),
            named(),
            query.step.is_some() || role == Some(Role::Step),
        )
        .map_or(Followed::No, Followed::In)
    }

    #[inline]
    fn may_hold_steps(&self, place: usize) -> bool {
        self.series[place].count() < REPEATS || self.holds_steps[place]
    }

    #[inline]
    fn find(
        &mut self,
        key: (usize, Option<u32>, u64),
        named: Named,
        is_chosen: bool,
    ) -> Option<u32> {
        let name = named.name?;
        if let Some(&place) = self.places.get(&key) {
            let series = &mut self.series[place as usize];
            if series.count() < REPEATS && series.name != name {
                series.name = folded(name);
            }
            return Some(place);
        }
        (self.series.len() < MOST_SERIES).then_some(())?;
        let ((thread, parent, family), place) = (key, self.series.len() as u32);
        let (parent, name, role) =
            (parent.map(|parent| parent as usize), name.to_owned(), named.role);
        let series = Series { thread, parent, name, family, role, is_chosen, ..Series::default() };
        self.holds_steps.push(series.is_epoch());
        self.series.push(series);
        self.places.insert(key, place);
        Some(place)
    }

    /// Takes in `calls` of a range, as [`Series::add`] does.
    #[inline]
    pub(super) fn end(
        &mut self,
        followed: Followed,
        calls: u64,
        (end, time): (u64, u64),
        query: &Query,
    ) {
        if let Followed::In(place) = followed {
            self.series[place as usize].add(calls, end, time, query);
        }
    }

    /// Takes in a mark at `time`, of a thread whose first event was at `first`.
    #[inline]
    pub(super) fn mark(
        &mut self,
        thread: usize,
        named: Named,
        (first, time): (u64, u64),
        query: &Query,
    ) {
        let ends_step = query
            .step
            .as_ref()
            .map_or(named.role == Some(Role::StepEnd), |it| is_called(named, it));
        let Some(place) = ends_step.then(|| self.find((thread, None, 0), named, true)).flatten()
        else {
            return;
        };
        let series = &mut self.series[place as usize];
        let start = if series.count() == 0 { first } else { series.end() };
        if time > start {
            series.add(1, time, time - start, query);
        }
    }

    /// The series that have every call of their path.
    pub(super) fn finish(mut self, query: &Query) -> Vec<Series> {
        let mut is_whole = Vec::with_capacity(self.series.len());
        for (place, series) in self.series.iter().enumerate() {
            let has_all =
                |parent: usize| self.series[parent].count() < REPEATS || self.holds_steps[parent];
            is_whole.push(
                series
                    .parent
                    .is_none_or(|parent| parent < place && is_whole[parent] && has_all(parent)),
            );
        }
        for (series, is_whole) in self.series.iter_mut().zip(is_whole) {
            match is_whole && series.count() > 0 {
                true => series.keep_last(query),
                false => series.last = Call::default(),
            }
        }
        self.series
    }
}
