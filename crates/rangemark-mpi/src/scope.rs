//! The range around a call, and what has to happen before and after it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark::__private::may_show_fields;
use rangemark::{Fields, Range};

use crate::arguments::{self, Arguments, Binding};
use crate::call::{Call, Role};
use crate::domain::DOMAIN;
use crate::mpi::Mpi;
use crate::polling::Polls;
use crate::rank::{self, Moment};
use crate::traffic::{Traffic, Transfer};
use crate::{Word, control};

/// Whether anyone is to get the messages' fields, now or after a pause or standby.
static FOLLOWS_MESSAGES: AtomicBool = AtomicBool::new(false);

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
    /// Runs at the thread's first call, and then ever more rarely: most ranks have no GPU to find.
    #[cold]
    fn look_around(call: &Call) {
        FOLLOWS_MESSAGES.fetch_or(may_show_fields(&DOMAIN), Relaxed);
        if !matches!(call.role, Role::Init) {
            rank::describe(Moment::Running);
        }
    }
}

/// A call in progress. If an exception unwinds through it, dropping it still closes the range.
pub(crate) struct Scope<'a> {
    thread: &'a Thread,
    range: Option<Range>,
    transfer: Option<Transfer<'a>>,
}

impl<'a> Scope<'a> {
    /// Gives `None` if the call is within another.
    #[inline(always)]
    pub(crate) fn new() -> Option<Self> {
        let thread = THREAD.with(std::ptr::from_ref);
        // SAFETY: it lives as long as this thread, which the reference cannot leave: it is `!Sync`.
        let thread = unsafe { &*thread };
        (!thread.is_inside.replace(true)).then(|| Self { thread, range: None, transfer: None })
    }

    /// Opens the range. It is apart from `new`, so that a filled scope is never moved.
    ///
    /// # Safety
    ///
    /// `words` must be the arguments of `call` in `binding`.
    #[inline(always)]
    pub(crate) unsafe fn enter(&mut self, call: &'a Call, binding: Binding, words: &'a [Word]) {
        let thread = self.thread;
        let calls = thread.calls.replace(thread.calls.get() + 1);
        if calls & (calls + 1) == 0 {
            Thread::look_around(call);
        }
        let is_admitted = match call.role {
            Role::Poll(_) => thread.polls.admit(),
            Role::Unseen => false,
            _ => {
                thread.polls.end_streak();
                !matches!(call.role, Role::Control)
            }
        };
        if let Role::Finalize = call.role {
            rank::describe(Moment::Last);
        }
        let traffic = call.traffic.as_ref().filter(|_| FOLLOWS_MESSAGES.load(Relaxed));
        let is_shown = DOMAIN.is_enabled();
        // A request that is made in a pause or on standby may be used after it.
        if !is_shown && !traffic.is_some_and(Traffic::affects_later_calls) {
            return;
        }
        // SAFETY: the caller vouches for the arguments.
        let arguments = || unsafe { Arguments::new(call.name.text, binding, words) };
        let payload = match call.role {
            Role::Payload(rule) if is_shown || traffic.is_some_and(Traffic::keeps_payload) => {
                arguments().and_then(|arguments| rule(&arguments))
            }
            _ => None,
        };
        if let Some(traffic) = traffic
            && let Some(arguments) = arguments()
        {
            self.transfer.insert(Transfer::new(traffic, arguments)).begin(payload, is_shown);
        }
        if is_shown && is_admitted {
            let early = self.transfer.as_ref().and_then(|transfer| transfer.early.as_ref());
            let fields = early.map(|message| move |fields: &mut Fields| message.add_to(fields));
            let mut annotation = call.name.annotation();
            if let Some(bytes) = payload {
                annotation = annotation.payload(bytes);
            }
            if let Some(fields) = &fields {
                annotation = annotation.fields(fields);
            }
            self.range = Some(annotation.range());
        }
    }

    /// Changes the `words` that MPI will get, if a status is needed that the program ignores.
    #[inline(always)]
    pub(crate) fn ask_for_statuses(&self, words: &mut [Word]) {
        if let Some(transfer) = &self.transfer {
            transfer.ask_for_statuses(words);
        }
    }

    /// The call has returned.
    ///
    /// # Safety
    ///
    /// `call`, `binding` and `words` must be those of `enter`.
    #[inline(always)]
    pub(crate) unsafe fn finish(
        &mut self,
        call: &Call,
        binding: Binding,
        words: &[Word],
        result: Word,
    ) {
        // SAFETY: each word that is read below points to an integer or a logical, or is null.
        let int_at = |word| unsafe { arguments::element::<c_int>(word, 0) };
        if let Some(transfer) = &mut self.transfer {
            // In Fortran, a program may leave `ierror` out.
            let code = match binding.is_fortran() {
                true => words.get(call.parameters.len()).copied().and_then(int_at).unwrap_or(0),
                false => result as c_int,
            };
            transfer.finish(code == 0, self.range.as_ref());
        }
        self.range = None;
        match call.role {
            Role::Init => rank::describe(Moment::Running),
            Role::Finalize => Mpi::set_finalized(),
            Role::Poll(pick) => self.thread.polls.note(|| pick(words).and_then(int_at) != Some(0)),
            Role::Control => {
                let level =
                    |&word| if binding.is_fortran() { int_at(word) } else { Some(word as _) };
                words.first().and_then(level).into_iter().for_each(control::set_level);
            }
            Role::Plain | Role::Payload(_) | Role::Unseen => {}
        }
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        self.thread.is_inside.set(false);
    }
}
