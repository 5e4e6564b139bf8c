//! The range around a call, and what has to happen before and after it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;

use rangemark::source::{self, Annotation, Site};
use rangemark::{Category, Color, Domain, Range};

use crate::arguments::{self, Arguments};
use crate::entry::{Binding, Call, Role};
use crate::mpi::Mpi;
use crate::polling::Polls;
use crate::{Word, rank};

pub(crate) static DOMAIN: Domain = Domain::new("MPI");
pub(crate) static CATEGORY: Category = Category::new(999, "MPI");
pub(crate) const COLOR: Color = Color::argb(0xFFFF_AA00);

/// It has no destructor, since programs finalize MPI from exit handlers.
struct Thread {
    /// In a call. Those inside it are MPI's own, as from its Fortran layer to its C layer.
    is_inside: Cell<bool>,
    calls: Cell<u64>,
    polls: Polls,
}

thread_local! {
    static THREAD: Thread = const {
        Thread { is_inside: Cell::new(false), calls: Cell::new(0), polls: Polls::new() }
    };
}

/// A call in progress. If an exception unwinds through it, dropping it still closes the range.
pub(crate) struct Scope<'a> {
    thread: &'a Thread,
    call: &'a Call,
    words: &'a [Word],
    range: Option<Range>,
}

impl<'a> Scope<'a> {
    /// Gives `None` if nobody listens, or the call is within another.
    ///
    /// # Safety
    ///
    /// `words` must be the arguments of `call` in `binding`.
    #[inline]
    pub(crate) unsafe fn enter(
        call: &'a Call,
        binding: Binding,
        words: &'a [Word],
    ) -> Option<Self> {
        let thread = THREAD.with(std::ptr::from_ref);
        // SAFETY: it lives as long as this thread, which the reference cannot leave: it is `!Sync`.
        let thread = unsafe { &*thread };
        if !source::enabled() || thread.is_inside.replace(true) {
            return None;
        }
        let mut scope = Self { thread, call, words, range: None };

        thread.calls.update(|calls| calls + 1);
        match call.role {
            Role::Init => {}
            Role::Finalize => rank::describe(rank::Moment::Last),
            // Ever more rarely, since most ranks never have a GPU to find.
            _ if thread.calls.get().is_power_of_two() => rank::describe(rank::Moment::Running),
            _ => {}
        }
        if !DOMAIN.is_enabled() {
            return Some(scope);
        }
        match call.role {
            Role::Poll(_) if !thread.polls.admit() => return Some(scope),
            Role::Poll(_) => {}
            _ => thread.polls.end_streak(),
        }
        let mut annotation = Annotation::at(site(call)?).category(&CATEGORY).color(COLOR);
        if let Role::Payload(rule) = call.role
            // SAFETY: the caller vouches for the arguments.
            && let Some(arguments) = unsafe { Arguments::new(call, binding, words) }
            && let Some(bytes) = rule(&arguments)
        {
            annotation = annotation.payload(bytes);
        }
        scope.range = Some(annotation.range());
        Some(scope)
    }

    /// The call has returned.
    #[inline]
    pub(crate) fn finish(mut self) {
        self.range = None;
        match self.call.role {
            Role::Init => rank::describe(rank::Moment::Running),
            Role::Finalize => Mpi::set_finalized(),
            Role::Poll(pick) => {
                // SAFETY: the table picks an integer or logical that MPI has just written.
                let found = |word| unsafe { arguments::element::<c_int>(word, 0) };
                self.thread.polls.note(|| pick(self.words).and_then(found) != Some(0));
            }
            Role::Plain | Role::Payload(_) => {}
        }
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        self.thread.is_inside.set(false);
    }
}

#[inline]
fn site(call: &Call) -> Option<&'static Site> {
    #[cold]
    fn first(call: &Call) -> Option<&'static Site> {
        let site = source::site(&DOMAIN, call.name);
        *call.site.get_or_init(|| site)
    }
    call.site.get().copied().unwrap_or_else(|| first(call))
}
