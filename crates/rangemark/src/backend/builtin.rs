//! What a built-in backend has beyond `Annotator`, and how all of them find their listeners.

use std::fmt::{Arguments, Display};

use super::BUILTINS;
use super::selection::Selection;
use super::set::{AtomicSet, Set};
use crate::model::Annotator;
use crate::model::handles::Listed;
use crate::model::misuse::Misuse;
use crate::model::name::Text;
use crate::os::once::Slot;
use crate::os::{memory, show, stderr};

pub(crate) trait Builtin: Annotator + Listed {
    /// Looks for a listener, once. `connected` is the built-in backends that have found one so far.
    fn connect(connected: Set) -> Connection;

    /// Whether the backend wants events only at times, and says when with `is_asleep`.
    fn has_standby() -> bool {
        false
    }

    /// Whether it wants no events now. It is asked before each event, if any backend has a standby.
    fn is_asleep() -> bool {
        false
    }

    /// The facade had to drop `events`. This may interrupt any of the backend's other methods.
    fn dropped(_cause: Misuse, _events: u64) {}

    /// This is a good moment for slow work that the thread's next events would need.
    fn get_ahead() {}

    /// A capture window has opened or closed. Unlike `capture_start`, this comes with no listener
    /// too, for a profiler that waits for a window but takes no annotations.
    fn windows_changed(_is_any_open: fn() -> bool) {}
}

/// A line of the list of built-in backends.
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) annotator: &'static dyn Annotator,
    pub(crate) dropped: fn(Misuse, u64),
    pub(crate) get_ahead: fn(),
    pub(crate) windows_changed: fn(fn() -> bool),
    pub(crate) has_standby: fn() -> bool,
    pub(crate) is_asleep: fn() -> bool,
    pub(super) is_compiled: bool,
    pub(super) connect: fn(Set) -> Connection,
}

/// Whether a backend found a listener, and the words for it in `status()`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Connection {
    is_on: bool,
    reason: &'static str,
}

impl Connection {
    pub(super) fn on(reason: Arguments<'_>) -> Self {
        Self { is_on: true, ..Self::off(reason) }
    }

    pub(super) fn off(reason: Arguments<'_>) -> Self {
        let kept = || Some(Text::new().format(&reason).keep()?.as_str());
        Self { is_on: false, reason: reason.as_str().or_else(kept).unwrap_or("no memory left") }
    }

    /// Off although the user asked for it, which is worth a warning.
    pub(super) fn failed(reason: Arguments<'_>) -> Self {
        stderr::warn(reason);
        Self::off(reason)
    }
}

/// Why the backend of `feature` is not there, and what the user can do about it.
pub(crate) fn missing(feature: &str) -> impl Display + '_ {
    show::with(move |f| match feature {
        _ if !cfg!(feature = "__library") => {
            write!(f, "not compiled in; enable the `{feature}` feature")
        }
        "kokkos" => f.write_str(
            "only for Rust programs; to record a Kokkos program, use `rangemark run --kokkos`",
        ),
        _ => f.write_str("only for Rust programs"),
    })
}

static CONNECTIONS: [Slot<Connection>; BUILTINS.len()] = [const { Slot::new() }; BUILTINS.len()];

/// What the backend at `index` found, once it has looked.
pub(crate) fn reason(index: usize) -> Option<&'static str> {
    CONNECTIONS[index].get().map(|connection| connection.reason)
}

/// Has the backends own up to `events` that were dropped before they got them.
#[cold]
pub(crate) fn own_up(cause: Misuse, events: u64) {
    BUILTINS.iter().for_each(|builtin| (builtin.dropped)(cause, events));
}

/// Connects the backends that are selected, in order, and gives those that found a listener.
pub(crate) fn connect_all(selection: Selection) -> Set {
    // A child that was forked in the middle of this carries on from where its parent was.
    static BEGUN: AtomicSet = AtomicSet::new();

    let mut connected = Set::EMPTY;
    for (index, builtin) in BUILTINS.iter().enumerate() {
        let backend = Set::only(index);
        if !selection.allowed().overlaps(backend) {
            continue;
        }
        if matches!(selection, Selection::List(_)) && !builtin.is_compiled {
            let name = builtin.name;
            stderr::warn(format_args!("RANGEMARK names {name}, which is {}", missing(name)));
        }
        let connection = CONNECTIONS[index].get_or_try(|| {
            memory::keep(match BEGUN.add(backend).overlaps(backend) {
                // The tool may be half set up, with locks held by a thread that is gone.
                true => Connection::off(format_args!("a fork interrupted its start-up")),
                false => (builtin.connect)(connected),
            })
        });
        if connection.is_some_and(|connection| connection.is_on) {
            connected = connected | backend;
        }
    }
    connected
}
