//! The trait of every backend.

use core::fmt;

use super::domain::Domain;
use super::event::{DeviceWork, Event};
use super::fields::Fields;

/// A backend: something that receives annotations.
///
/// The facade does the bookkeeping, so an implementation can be a thin translation:
///
/// - `pop` (or `pop_with`) is called exactly once for each `push` whose range closes, on the same
///   thread, innermost first. So is `end` (or `end_with`) for each `start` whose range ends.
/// - Names are at most 4096 bytes and hold no NUL.
/// - Calls are never nested: annotations made inside a method are dropped, and so is the end of an
///   [`Interval`](crate::Interval) that is dropped there.
/// - A panic is caught and counted.
///
/// Methods run on the annotating thread, possibly in a destructor or an exit handler.
///
/// ```
/// use rangemark::{Annotator, Domain, Event};
///
/// struct Print;
///
/// impl Annotator for Print {
///     fn push(&self, event: &Event) {
///         println!("open {}", event.name());
///     }
///     fn pop(&self, _: &Domain) {
///         println!("close");
///     }
///     fn mark(&self, event: &Event) {
///         println!("mark {}", event.name());
///     }
///     fn name_thread(&self, _: &str) {}
/// }
///
/// if let Err(error) = rangemark::install(Print) {
///     eprintln!("{error}");
/// }
/// ```
#[allow(unused_variables, reason = "the defaults ignore their arguments")]
pub trait Annotator: Send + Sync {
    /// Opens a range on this thread.
    fn push(&self, event: &Event<'_>);

    /// Closes this thread's innermost range, which was opened in `domain`.
    fn pop(&self, domain: &'static Domain);

    /// Marks an instant on this thread.
    fn mark(&self, event: &Event<'_>);

    /// Names this thread. A thread that has a name gets this call before its first event.
    fn name_thread(&self, name: &str);

    /// Starts a range that may overlap others, and returns any number for [`end`](Self::end).
    /// By default such ranges are ignored.
    fn start(&self, event: &Event<'_>) -> u64 {
        0
    }

    /// Ends, on any thread, the range for which [`start`](Self::start) returned `id`.
    fn end(&self, domain: &'static Domain, id: u64) {}

    /// Records a counter, whose value is the event's payload. By default it is a mark.
    fn counter(&self, event: &Event<'_>) {
        self.mark(event);
    }

    /// Names the thread whose kernel id is `tid`.
    fn name_other_thread(&self, tid: u32, name: &str) {}

    /// Names this process.
    fn name_process(&self, name: &str) {}

    /// Names the GPU that has this index in the vendor's runtime.
    fn name_device(&self, device: u32, name: &str) {}

    /// Records a fact about the run.
    fn metadata(&self, key: &str, value: &str) {}

    /// Like [`pop`](Self::pop), for a range that has `fields` from
    /// [`Range::record`](crate::Range::record). One that was also given at the push replaces that.
    fn pop_with(&self, domain: &'static Domain, fields: &Fields) {
        self.pop(domain);
    }

    /// Like [`end`](Self::end), for a range that has `fields` from
    /// [`Interval::record`](crate::Interval::record).
    fn end_with(&self, domain: &'static Domain, id: u64, fields: &Fields) {
        self.end(domain, id);
    }

    /// Like [`start`](Self::start), for a range that is part of the one with the id `parent`.
    fn start_within(&self, event: &Event<'_>, parent: u64) -> u64 {
        self.start(event)
    }

    /// This thread gives a GPU work, which [`device_work`](Self::device_work) later reports.
    fn launch(&self, event: &Event<'_>, id: u64) {}

    /// A GPU has done `work`. This comes some time afterwards, on any thread.
    fn device_work(&self, event: &Event<'_>, work: &DeviceWork) {}

    /// The outermost [capture window](crate::capture) opens.
    fn capture_start(&self) {}

    /// The window of [`capture_start`](Self::capture_start) closes.
    fn capture_stop(&self) {}

    /// This thread is ending, and has had an event. Its thread-locals that have destructors are
    /// gone by now. If it annotates again, this is called again.
    fn thread_exit(&self) {}

    /// Writes out what is buffered. [`flush`](crate::flush) calls this, and so does the exit of the
    /// process, after the program's exit handlers.
    fn flush(&self) {}

    /// What [`status()`](crate::status()) calls this backend.
    fn name(&self) -> &str {
        "custom"
    }

    /// Whether it has a use for fields. If no backend has, they are not evaluated. This is asked once.
    fn shows_fields(&self) -> bool {
        true
    }

    /// Whether it stands down while another profiler holds a [claim](crate::claim), as NVTX does.
    /// This is asked once.
    fn yields_to_claims(&self) -> bool {
        false
    }
}

/// Implements every method of [`Annotator`] for a wrapper. `$how` is a macro that gets the wrapper
/// and the call to pass on.
macro_rules! forward_methods {
    ($how:ident) => {
        forward_methods! { $how:
            push(event: &Event<'_>);
            pop(domain: &'static Domain);
            mark(event: &Event<'_>);
            name_thread(name: &str);
            start(event: &Event<'_>) -> u64;
            end(domain: &'static Domain, id: u64);
            counter(event: &Event<'_>);
            name_other_thread(tid: u32, name: &str);
            name_process(name: &str);
            name_device(device: u32, name: &str);
            metadata(key: &str, value: &str);
            pop_with(domain: &'static Domain, fields: &Fields);
            end_with(domain: &'static Domain, id: u64, fields: &Fields);
            start_within(event: &Event<'_>, parent: u64) -> u64;
            launch(event: &Event<'_>, id: u64);
            device_work(event: &Event<'_>, work: &DeviceWork);
            capture_start();
            capture_stop();
            thread_exit();
            flush();
            name() -> &str;
            shows_fields() -> bool;
            yields_to_claims() -> bool;
        }
    };
    ($how:ident: $($method:ident($($name:ident: $type:ty),*) $(-> $result:ty)?;)+) => {$(
        fn $method(&self, $($name: $type),*) $(-> $result)? {
            $how!(self, $method($($name),*))
        }
    )+};
}
pub(crate) use forward_methods;

macro_rules! through_pointer {
    ($pointer:ident, $($call:tt)+) => {
        (**$pointer).$($call)+
    };
}

impl<A: Annotator + ?Sized> Annotator for &A {
    forward_methods!(through_pointer);
}

#[cfg(all(feature = "std", not(target_os = "none")))]
const _: () = {
    impl<A: Annotator + ?Sized> Annotator for std::boxed::Box<A> {
        forward_methods!(through_pointer);
    }

    impl<A: Annotator + ?Sized> Annotator for std::sync::Arc<A> {
        forward_methods!(through_pointer);
    }
};

/// Makes each type an annotator that does nothing.
macro_rules! ignore_everything {
    ($($type:ty),+) => {$(
        impl $crate::model::Annotator for $type {
            fn push(&self, _: &$crate::model::Event<'_>) {}
            fn pop(&self, _: &$crate::model::Domain) {}
            fn mark(&self, _: &$crate::model::Event<'_>) {}
            fn name_thread(&self, _: &str) {}
        }
    )+};
}
#[allow(unused_imports, reason = "a build may have every backend")]
pub(crate) use ignore_everything;

/// The backend that does nothing. A build with no backend feature does not even call it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Noop;

ignore_everything!(Noop);

/// How many annotators one process can install.
pub(crate) const MAX_INSTALLED: usize = 16;

/// Why [`install`](crate::install) failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstallError {
    /// The `custom` feature is off, or the platform has no backends.
    NotCompiled,
    /// Sixteen annotators are installed already.
    TooMany,
}

impl fmt::Display for InstallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotCompiled => f.write_str(
                "`install` needs rangemark's `custom` feature, on Linux, macOS or Windows",
            ),
            Self::TooMany => write!(f, "at most {MAX_INSTALLED} annotators can be installed"),
        }
    }
}

impl core::error::Error for InstallError {}
