//! What the annotations themselves are estimated to have cost.

use rustc_hash::FxHashMap;

use crate::small::add;
use crate::trace::{Event, family};

/// In nanoseconds, on the machines that were measured: a range or a mark, each of its fields, a name
/// that is made at run time, and a span of `tracing`.
const RANGE_NS: u64 = 50;
const FIELD_NS: u64 = 30;
const RUN_TIME_NAME_NS: u64 = 40;
const SPAN_NS: u64 = 70;
/// One annotation in this many is looked at. A prime keeps clear of a loop's rhythm.
const STRIDE: u64 = 61;
const MOST_NAMES: usize = 1000;

/// The annotations of one name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Noisy {
    pub(crate) name: String,
    pub(crate) domain: String,
    /// The crate of a span.
    pub(crate) target: Option<String>,
    pub(crate) time: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Overhead {
    by_thread: FxHashMap<usize, u64>,
    pub(crate) by_family: FxHashMap<u64, Noisy>,
    skipped: u64,
}

impl Overhead {
    /// What a range costs of which nothing more is known.
    pub(crate) const RANGE_NS: u64 = RANGE_NS;

    /// Takes in the begin of a range, a mark or a counter's value.
    #[inline]
    pub(crate) fn see(&mut self, event: &Event) {
        self.skipped += 1;
        if self.skipped == STRIDE {
            self.skipped = 0;
            self.sample(event);
        }
    }

    #[cold]
    fn sample(&mut self, event: &Event) {
        // The recorder follows each span, and so gives it a handle.
        let is_span = event.handle.0 != 0;
        let time = RANGE_NS
            + FIELD_NS * event.fields().count() as u64
            + if event.is_literal { 0 } else { RUN_TIME_NAME_NS }
            + if is_span { SPAN_NS } else { 0 };
        let module = event.location().map(|location| &*location.module).filter(|_| is_span);
        let target = module.and_then(|module| module.split("::").next());
        self.add(
            event.thread,
            (event.name().unwrap_or_default(), event.domain(), target),
            STRIDE * time,
        );
    }

    pub(crate) fn add(
        &mut self,
        thread: usize,
        (name, domain, target): (&str, &str, Option<&str>),
        time: u64,
    ) {
        add(self.by_thread.entry(thread).or_default(), time);
        let key = family(name, domain);
        if self.by_family.len() < MOST_NAMES || self.by_family.contains_key(&key) {
            let new = || Noisy {
                name: name.into(),
                domain: domain.into(),
                target: target.map(Into::into),
                time: 0,
            };
            let known = self.by_family.entry(key).or_insert_with(new);
            add(&mut known.time, time);
            if known.name != name {
                known.name = super::numbers::folded(name);
            }
        }
    }

    /// That of the thread which paid most.
    pub(crate) fn time(&self) -> u64 {
        self.by_thread.values().copied().max().unwrap_or(0)
    }
}
