//! What queries ask of fields: a row for each value, and totals.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use crate::model::FieldSum;
use crate::observer::Meter;
use crate::trace::{Event, Kind, Place, Process, Step, Value};

/// The values of a field take two bytes for each range, up to this many.
const MOST_RANGES: usize = 1 << 27;
/// Stands for the values past the 65,534th.
const OTHER_VALUES: &str = "(other values)";

/// The last value that each of a process's ranges had in one field. A range needs its row as it
/// begins, and may be given the value only later, so these take a reading of their own.
#[derive(Debug, Default)]
pub(crate) struct Values {
    /// For each begin in turn, the number of its value, from 1.
    of_begins: Vec<u16>,
    texts: Vec<String>,
    /// How many begins have been asked about, and the values of the async calls that are open.
    asked: usize,
    of_calls: FxHashMap<u64, u16>,
}

impl Values {
    pub(crate) fn find(process: &Process, field: &str, progress: &Meter) -> Result<Self> {
        let (mut this, mut numbers) = (Self::default(), FxHashMap::<String, u16>::default());
        // The start of each open range, and the place of its call's first begin.
        let mut stacks = FxHashMap::<(Option<u64>, usize), Vec<(u64, usize)>>::default();
        let (mut first_polls, mut begins) = (FxHashMap::<u64, usize>::default(), 0);
        process.read(progress, |step| {
            let (event, is_gained) = match step {
                Step::Event(event) => (event, false),
                Step::Fields(event) => (event, true),
                Step::Link(link) if link.ends_call() => {
                    first_polls.remove(&link.handle.serial());
                    return;
                }
                _ => return,
            };
            let (Kind::Begin(place) | Kind::End(place)) = event.kind else { return };
            let key = match place {
                Place::Thread => (None, event.thread),
                Place::Stack(track) | Place::Own(track) => (Some(track), 0),
            };
            let stack = stacks.entry(key).or_default();
            let range = match event.kind {
                _ if is_gained => stack.iter().rfind(|open| open.0 == event.time).copied(),
                Kind::End(_) => stack.pop(),
                _ => {
                    let first = event
                        .is_poll
                        .then(|| *first_polls.entry(event.handle.serial()).or_insert(begins));
                    stack.push((event.time, first.unwrap_or(begins)));
                    begins += 1;
                    stack.last().copied()
                }
            };
            if stack.is_empty() && key.0.is_some() {
                stacks.remove(&key);
            }
            if let Some(((_, place), value)) =
                range.filter(|it| it.1 < MOST_RANGES).zip(event.field(field))
            {
                let is_full = numbers.len() >= usize::from(u16::MAX) - 1;
                let text =
                    Some(value.to_string()).filter(|text| !is_full || numbers.contains_key(text));
                let number = *numbers
                    .entry(text.unwrap_or(OTHER_VALUES.into()))
                    .or_insert_with_key(|text| {
                        this.texts.push(text.clone());
                        this.texts.len() as u16
                    });
                *crate::small::grown(&mut this.of_begins, place) = number;
            }
        })?;
        ensure!(
            begins <= MOST_RANGES,
            "a process has {begins} ranges, and rows by a field take at most {MOST_RANGES}"
        );
        Ok(this)
    }

    /// Hands `step` to `visit`, with the value of `field` in its name. It must be given all steps in turn.
    pub(crate) fn rename(&mut self, step: Step, field: &str, visit: impl FnOnce(Step)) {
        let value = match &step {
            Step::Link(link) if link.ends_call() => {
                self.of_calls.remove(&link.handle.serial()).and(None)
            }
            Step::Event(event) if matches!(event.kind, Kind::Begin(_)) => {
                let mut number = self.of_begins.get(self.asked).copied().unwrap_or(0);
                self.asked += 1;
                if event.is_poll {
                    number = *self.of_calls.entry(event.handle.serial()).or_insert(number);
                }
                self.texts.get(usize::from(number).wrapping_sub(1)).cloned()
            }
            Step::Event(event) if matches!(event.kind, Kind::Mark) => {
                event.field(field).map(|it| it.to_string())
            }
            _ => None,
        };
        match (&step, value) {
            (Step::Event(event), Some(value)) => {
                let name = format!("{}{{{field}={value}}}", event.name().unwrap_or_default());
                visit(Step::Event(&event.renamed(&name)));
            }
            _ => visit(step),
        }
    }
}

/// Has `sums` hold the latest value that a call has in each of the fields `wanted`.
pub(super) fn update(sums: &mut Vec<Option<FieldSum>>, wanted: &[String], event: &Event) {
    for (place, field) in wanted.iter().enumerate() {
        let (whole, float) = match event.field(field) {
            Some(Value::Unsigned(value)) => (value.into(), None),
            Some(Value::Signed(value)) => (value.into(), None),
            Some(Value::Flag(value)) => (value.into(), None),
            Some(Value::Float(value)) => (0, Some(value)),
            _ => continue,
        };
        *crate::small::grown(sums, place) = Some(FieldSum { whole, float });
    }
}
