//! The range around a call, and what has to happen before and after it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::{Interest, Range, source};

use crate::arguments::Arguments;
use crate::binding::{self, Binding};
use crate::call::{Call, Role};
use crate::domain::{DOMAIN, FOLLOWS_MESSAGES, Name};
use crate::mpi::Mpi;
use crate::polling::Polls;
use crate::rank::{self, Moment};
use crate::status::Status;
use crate::traffic::{Action, Parts, Traffic, Transfer};
use crate::{Word, control, range};

/// It has no destructor, since programs finalize MPI from exit handlers.
struct Thread {
    /// In a call. Those inside it are MPI's own, as from its Fortran layer to its C layer.
    is_inside: Cell<bool>,
    calls: Cell<u64>,
    polls: Polls,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            is_inside: Cell::new(false),
            calls: Cell::new(0),
            polls: Polls::new(),
        }
    };
}

impl Thread {
    /// Counts a call, and says whether it gets a range.
    #[inline(always)]
    fn admit(&self, call: &Call) -> bool {
        let calls = self.calls.replace(self.calls.get() + 1);
        if calls & (calls + 1) == 0 {
            Self::look_around(matches!(call.role, Role::Init));
        }
        match call.role {
            Role::Poll(_) => self.polls.admit(),
            Role::Unseen => false,
            _ => {
                self.polls.end_streak();
                !matches!(call.role, Role::Control)
            }
        }
    }

    /// Runs at the thread's first call, and then ever more rarely: most ranks have no GPU to find.
    #[cold]
    fn look_around(is_init: bool) {
        FOLLOWS_MESSAGES
            .fetch_or(DOMAIN.interest() > Interest::Never && source::shows_fields(), Relaxed);
        if !is_init {
            rank::describe(Moment::Running);
        }
    }
}

/// A thread in a call. Like the range, it is dropped also if an exception unwinds through that.
struct Inside(&'static Thread);

impl Inside {
    /// Gives `None` if the call is within another.
    #[inline]
    fn new() -> Option<Self> {
        let thread = THREAD.with(std::ptr::from_ref);
        // SAFETY: it lives as long as this thread, which the reference cannot leave: it is `!Sync`.
        let thread = unsafe { &*thread };
        (!thread.is_inside.replace(true)).then(|| Self(thread))
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        self.0.is_inside.set(false);
    }
}

/// Has `pass_on` make a call, within a range called `name`. `traffic` is the call's own.
///
/// # Safety
///
/// `words` must be the arguments of `call` in `binding`.
#[inline(always)]
pub(crate) unsafe fn around<const N: usize>(
    (call, traffic, binding, name): (&Call, Option<&Traffic>, Binding, &Name),
    words: &[Word; N],
    pass_on: impl Fn([Word; N]) -> Word,
) -> Word {
    let Some(Inside(thread)) = &Inside::new() else { return pass_on(*words) };
    let is_admitted = thread.admit(call);
    if let Role::Finalize = call.role {
        rank::describe(Moment::Last);
    }
    let is_shown = DOMAIN.is_enabled();
    // A request that is made in a pause or on standby may be used after it.
    let is_followed = traffic.is_some_and(|traffic| is_shown || traffic.affects_later_calls())
        && FOLLOWS_MESSAGES.load(Relaxed);
    let is_sized = matches!(call.role, Role::Payload(_))
        && (is_shown || is_followed && traffic.is_some_and(|traffic| traffic.keeps_payload()));
    // In Nsight, fields would take the place of the payload, and only a trace's reader has a use for these.
    let collective = call.collective.as_ref().filter(|_| {
        traffic.is_none() && FOLLOWS_MESSAGES.load(Relaxed) && source::Polls::are_followed()
    });
    let mpi = if is_followed || is_sized || collective.is_some() { Mpi::get() } else { None };
    // SAFETY: the caller vouches for the arguments.
    let arguments = |mpi| unsafe { Arguments::new(mpi, call.name, binding, words) };

    let payload = match (&call.role, mpi) {
        (Role::Payload(rule), Some(mpi)) if is_sized => rule(&arguments(mpi)),
        _ => None,
    };
    // If an exception could drop it, the compiler would keep it in memory. So one may leak a share
    // of a group, and `during` sees to the requests.
    let mut transfer = ManuallyDrop::new(Transfer::default());
    let (mut passed, mut spare) = (*words, Status::default());
    if let (Some(traffic), Some(mpi), true) = (traffic, mpi, is_followed) {
        let parts = Parts { traffic, arguments: arguments(mpi) };
        transfer = ManuallyDrop::new(Transfer::begin(&parts, payload, is_shown));
        if is_shown {
            transfer.ask_for_statuses(&parts, &mut passed, &mut spare);
        }
    }
    let has_range = is_shown && is_admitted;
    let meeting = || collective?.fields(&arguments(mpi?));
    let range = if has_range {
        range::open(name, payload, transfer.early.or_else(meeting))
    } else {
        Range::default()
    };

    let result = match (traffic, mpi) {
        (Some(traffic), Some(mpi)) if traffic.action == Action::Complete => {
            transfer.during(Parts { traffic, arguments: arguments(mpi) }, || pass_on(passed))
        }
        _ => pass_on(passed),
    };

    // SAFETY: each word that is read below points to an integer or a logical, or is null.
    let int_at = |word| unsafe { binding::element::<c_int>(word, 0) };
    // In Fortran, a program may leave `ierror` out.
    let has_succeeded = || match binding.is_fortran() {
        true => words.get(call.parameters.len()).copied().and_then(int_at).unwrap_or(0) == 0,
        false => result as c_int == 0,
    };
    let mut late = None;
    if let (Some(traffic), Some(mpi), true) = (traffic, mpi, is_followed) {
        late = transfer.finish(
            &Parts { traffic, arguments: arguments(mpi) },
            has_succeeded(),
            has_range,
        );
    }
    if let Some((collective, mpi)) = collective.zip(mpi).filter(|_| has_succeeded()) {
        collective.name_new(&arguments(mpi));
    }
    match late {
        Some(message) => range::close_for(range, message),
        None => drop(range),
    }
    match call.role {
        Role::Init => rank::describe(Moment::Running),
        Role::Finalize => Mpi::set_finalized(),
        Role::Poll(pick) => thread.polls.note(|| pick(words).and_then(int_at) != Some(0)),
        Role::Control => {
            let level = |&word| if binding.is_fortran() { int_at(word) } else { Some(word as _) };
            words.first().and_then(level).into_iter().for_each(control::set_level);
        }
        Role::Plain | Role::Payload(_) | Role::Unseen => {}
    }
    result
}
