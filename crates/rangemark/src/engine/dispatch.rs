//! Calls a set of backends: the built-in ones statically, then the installed ones.

use super::builtin::{Builtin, Connection, Listed};
use super::set::Set;
use super::{installed, unusual};
use crate::backend::{self, with_builtins};
use crate::{Annotator, Domain, Event};

/// A built-in backend, as start-up and `status()` see it.
pub(super) struct Entry {
    pub(super) name: &'static str,
    pub(super) is_compiled: bool,
    pub(super) connect: fn(alone: bool) -> Connection,
    pub(super) thread_exit: fn(),
}

macro_rules! list {
    ($($(#[$doc:meta])* $type:ident = $feature:literal,)+) => {
        enum Index {
            $($type),+
        }

        pub(super) const BUILTINS: [Entry; [$($feature),+].len()] = [$(Entry {
            name: $feature,
            is_compiled: cfg!(feature = $feature),
            connect: backend::$type::connect,
            thread_exit: backend::$type::thread_exit,
        }),+];

        /// The backends that stand down for a claim.
        pub(super) const YIELDING: Set =
            Set(0 $(| (backend::$type::YIELDS_TO_CLAIMS as u16) << Index::$type as u16)+);

        $(
            impl Listed for backend::$type {
                const INDEX: usize = Index::$type as usize;
            }

            #[cfg(not(feature = $feature))]
            impl Builtin for backend::$type {
                fn connect(_: bool) -> Connection {
                    Connection::off(format_args!(concat!(
                        "not compiled in; enable the `", $feature, "` feature"
                    )))
                }
            }
        )+

        /// Calls each backend of `to`. Inlining turns the calls into direct ones.
        #[inline(always)]
        pub(super) fn each(to: Set, mut call: impl FnMut(&dyn Annotator)) {
            $(
                if cfg!(feature = $feature) && to.overlaps(Set::only(Index::$type as usize)) {
                    call(&backend::$type(()));
                }
            )+
            if has_installed(to) {
                installed::each(to, &mut call);
            }
        }

        /// Each backend gets its own copy of the event, so that one which takes its address does
        /// not make the others build it in memory.
        #[inline(always)]
        pub(super) fn push(to: Set, event: &Event<'_>) {
            $(
                if cfg!(feature = $feature) && to.overlaps(Set::only(Index::$type as usize)) {
                    backend::$type(()).push(&{ *event });
                }
            )+
            if has_installed(to) {
                let event = *event;
                installed::each(to, &mut |annotator| annotator.push(&event));
            }
        }

        #[inline(always)]
        pub(super) fn pop(to: Set, domain: &'static Domain) {
            $(
                if cfg!(feature = $feature) && to.overlaps(Set::only(Index::$type as usize)) {
                    backend::$type(()).pop(domain);
                }
            )+
            if has_installed(to) {
                installed::each(to, &mut move |annotator| annotator.pop(domain));
            }
        }

        /// Runs `task`. If `to` is one built-in backend, as it usually is, that is a copy of the
        /// code with no trace of the others.
        #[inline(always)]
        pub(super) fn specialize<T: Task>(to: Set, task: T) -> T::Output {
            #[inline(never)]
            fn apart<T: Task>(task: T, backend: impl Builtin) -> T::Output {
                task.for_one(backend)
            }
            // Taken branches are most of the cost, and one backend can do without them.
            if cfg!(feature = "nvtx") && to == Set::only(Index::Nvtx as usize) {
                return task.for_one(backend::Nvtx(()));
            }
            unusual();
            $(
                // Testing the bit first keeps the compiler from making a slower jump table.
                let only = Set::only(Index::$type as usize);
                if cfg!(feature = $feature) && to.overlaps(only) {
                    return if to == only { apart(task, backend::$type(())) } else { task.for_any() };
                }
            )+
            task.for_any()
        }
    };
}

with_builtins!(list);

/// Work on the hottest path, for [`specialize`].
pub(super) trait Task {
    type Output;

    fn for_one<B: Builtin>(self, backend: B) -> Self::Output;
    fn for_any(self) -> Self::Output;
}

#[inline(always)]
fn has_installed(to: Set) -> bool {
    cfg!(feature = "custom") && to.overlaps(Set::INSTALLED)
}
