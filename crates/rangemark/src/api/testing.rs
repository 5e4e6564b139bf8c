//! For a library's tests of its own annotations.
//!
//! ```
//! use rangemark::{mark, range};
//!
//! fn solve(rows: u32) {
//!     let _solve = range!(fields: [rows], "solve");
//!     mark!("converged");
//! }
//!
//! let events = rangemark::testing::events(|| solve(5));
//! assert_eq!(events, ["push solve rows=5", "mark converged", "pop solve"]);
//! ```

use std::cell::RefCell;
use std::fmt;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::engine;
use crate::model::{self, Annotator, Category, Color, Domain, Fields, Payload};

/// Runs `code`, and gives what it annotated on this thread.
///
/// Other threads' annotations are left out, so tests may run in parallel. The end of a range that
/// began outside `code` is left out too. [`pause`](crate::pause), `RANGEMARK_FILTER` and
/// `RANGEMARK_FIELDS` hold for the whole process, and so apply here.
///
/// # Panics
///
/// On a platform that has no backends, where every list would be empty.
pub fn events<T>(code: impl FnOnce() -> T) -> Vec<Event> {
    /// Ends the collection even if `code` panics.
    struct Collecting;
    impl Drop for Collecting {
        fn drop(&mut self) {
            COLLECTIONS.with_borrow_mut(Vec::pop);
        }
    }
    static INSTALL: Once = Once::new();
    INSTALL
        .call_once(|| engine::install(Collector, true).expect("`testing` needs a backend's place"));

    COLLECTIONS.with_borrow_mut(|all| all.push(Collection::default()));
    let _collecting = Collecting;
    drop(code());
    COLLECTIONS.with_borrow_mut(|all| all.last_mut().map(std::mem::take)).unwrap_or_default().events
}

/// What happened in an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A nested range opened, as from [`range!`](crate::range).
    Push,
    /// A nested range closed.
    Pop,
    /// A range that may overlap others began, as from [`start!`](crate::start).
    Start,
    /// Such a range ended.
    End,
    /// A mark.
    Mark,
    /// A counter's value, which is the payload.
    Counter,
}

/// One annotation. It equals the text that it displays as: its kind and name, and then whichever of
/// `[DOMAIN]`, `= PAYLOAD` and `FIELD=VALUE` it has.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: Kind,
    /// The name. The end of a range has that of its beginning.
    pub name: String,
    /// The domain.
    pub domain: &'static Domain,
    /// The category, if one was given.
    pub category: Option<&'static Category>,
    /// The colour, if one was given.
    pub color: Option<Color>,
    /// The payload, if one was given.
    pub payload: Option<Payload>,
    /// The names of the fields, and their values as text. The end of a range has those that were
    /// [recorded](crate::Range::record) on it.
    pub fields: Vec<(String, String)>,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", format!("{:?}", self.kind).to_lowercase(), self.name)?;
        if !self.domain.is_default() {
            write!(f, " [{}]", self.domain.name())?;
        }
        self.payload.map_or(Ok(()), |payload| write!(f, " = {payload}"))?;
        self.fields.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

/// As the quoted text, so that a failed `assert_eq!` shows both of its sides alike.
impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

impl PartialEq<&str> for Event {
    #[allow(clippy::cmp_owned, reason = "the text exists only once it is displayed")]
    fn eq(&self, text: &&str) -> bool {
        self.to_string() == *text
    }
}

/// What one call of [`events`] has so far.
#[derive(Default)]
struct Collection {
    events: Vec<Event>,
    /// The ranges that are open: each one's id, and the index of its beginning among the events.
    open: Vec<(u64, usize)>,
}

/// The id of every nested range. Start/end ranges count from 1.
const PUSHED: u64 = 0;

thread_local! {
    /// The calls of [`events`] that this thread is in. Each of them gets every event.
    static COLLECTIONS: RefCell<Vec<Collection>> = const { RefCell::new(Vec::new()) };
}

fn collect(add: impl FnMut(&mut Collection)) {
    // This fails only as the thread ends, when it is in no such call.
    let _ = COLLECTIONS.try_with(|all| all.borrow_mut().iter_mut().for_each(add));
}

fn texts(fields: &Fields) -> Vec<(String, String)> {
    fields.iter().map(|(name, value)| (name.to_owned(), value.to_string())).collect()
}

/// Adds `event`. If it has an `id`, it begins a range.
fn begin(kind: Kind, event: &model::Event<'_>, id: Option<u64>) {
    collect(|Collection { events, open }| {
        open.extend(id.map(|id| (id, events.len())));
        events.push(Event {
            kind,
            name: event.name().to_owned(),
            domain: event.domain(),
            category: event.category(),
            color: event.color(),
            payload: event.payload(),
            fields: texts(event.fields()),
        });
    });
}

/// Adds the end of the innermost range with this `id`.
fn end(kind: Kind, id: u64, late: Option<&Fields>) {
    collect(|Collection { events, open }| {
        if let Some(place) = open.iter().rposition(|range| range.0 == id) {
            let Event { name, domain, .. } = events[open.remove(place).1].clone();
            let fields = late.map(texts).unwrap_or_default();
            events.push(Event {
                kind,
                name,
                domain,
                category: None,
                color: None,
                payload: None,
                fields,
            });
        }
    });
}

struct Collector;

impl Annotator for Collector {
    fn name(&self) -> &str {
        "testing"
    }

    fn push(&self, event: &model::Event<'_>) {
        begin(Kind::Push, event, Some(PUSHED));
    }

    fn pop(&self, _: &Domain) {
        end(Kind::Pop, PUSHED, None);
    }

    fn pop_with(&self, _: &Domain, fields: &Fields) {
        end(Kind::Pop, PUSHED, Some(fields));
    }

    fn start(&self, event: &model::Event<'_>) -> u64 {
        static LAST: AtomicU64 = AtomicU64::new(PUSHED);
        let id = LAST.fetch_add(1, Relaxed) + 1;
        begin(Kind::Start, event, Some(id));
        id
    }

    fn end(&self, _: &Domain, id: u64) {
        end(Kind::End, id, None);
    }

    fn end_with(&self, _: &Domain, id: u64, fields: &Fields) {
        end(Kind::End, id, Some(fields));
    }

    fn mark(&self, event: &model::Event<'_>) {
        begin(Kind::Mark, event, None);
    }

    fn counter(&self, event: &model::Event<'_>) {
        begin(Kind::Counter, event, None);
    }

    fn name_thread(&self, _: &str) {}
}
