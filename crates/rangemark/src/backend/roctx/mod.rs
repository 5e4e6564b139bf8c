//! The ROCTX backend, over either of AMD's two libraries. ROCTX carries names and nothing else.
#![allow(unsafe_code)]

mod library;
mod listener;
mod profiler;
mod ranges;

use rangemark_os::loader::Library;
use rangemark_os::text::Text;
use rangemark_os::{environment, text};

use self::library::Functions;
use self::listener::{LISTENER, Listener};
use self::profiler::{Profiler, Takes};
use crate::backend::builtin::{Backend, Connection};
use crate::backend::set::Set;
use crate::backend::{builtin, nesting, selection, tools};
use crate::model::builtins::Roctx;
use crate::model::{Annotator, Domain, Event};

/// To `roctxProfilerResume` and `roctxProfilerPause`.
const ALL_THREADS: u64 = 0;

impl Backend for Roctx {
    fn connect(&self, connected: Set) -> Connection {
        if let Some(off) = builtin::fed_by_another(connected, "roctx") {
            return off;
        }
        let profiler = Profiler::find();
        // Being on would keep the ranges from that copy, which finds the library by itself.
        if profiler.is_none() && tools::hands_over_to_another_copy(connected) {
            return Connection::off(format_args!(
                "librangemark gets the ranges, and looks for ROCTX itself"
            ));
        }
        let roctx = match find(profiler, connected) {
            Ok(roctx) => roctx,
            Err(off) => return off,
        };
        let listener = LISTENER.get_or_init(|| Listener { roctx, takes: Takes::of(profiler) });
        ranges::route_to(listener.roctx.push, listener.roctx.pop);
        let remark = match listener.takes {
            Takes { marks: false, .. } => "marks and counters are left out under --kernel-rename",
            Takes { intervals: false, .. } => "start/end ranges go to rocprof-sys as two marks",
            _ => "it cannot tell whether a profiler listens",
        };
        let file = text::lossy(listener.roctx.file());
        Connection::on(format_args!("the library is {file}; {remark}"))
    }
}

fn find(profiler: Option<Profiler>, connected: Set) -> Result<Functions, Connection> {
    if let Some(path) = environment::path_variable(c"RANGEMARK_ROCTX_LIBRARY") {
        let library = Library::open(path).map_err(|error| {
            let error = text::lossy(error);
            Connection::failed(format_args!("cannot load RANGEMARK_ROCTX_LIBRARY: {error}"))
        })?;
        return Functions::load(library).map_err(|missing| {
            let path = text::lossy(path.to_bytes());
            Connection::failed(format_args!(
                "RANGEMARK_ROCTX_LIBRARY names {path}, which lacks {missing:?}"
            ))
        });
    }
    // Our own stand-in leads to librangemark, which reaches every tool that this copy does.
    let has_no_other_way = connected.is_empty() && !tools::is_any_later_one_named();
    if let Some(ours) = Functions::ours().filter(|_| has_no_other_way && profiler.is_none()) {
        return Ok(ours);
    }
    if profiler.is_none() && selection::lists::<Roctx>() != Some(true) {
        return Err(Connection::off(format_args!(
            "found no sign of an AMD profiler; run under rocprofv3 --marker-trace, or set \
             RANGEMARK=roctx"
        )));
    }
    Functions::find(profiler).ok_or_else(|| {
        Connection::off(format_args!(
            "found no usable librocprofiler-sdk-roctx or libroctx64 on the library path, in \
             $ROCM_PATH/lib or in /opt/rocm/lib"
        ))
    })
}

impl Annotator for Roctx {
    fn yields_to_claims(&self) -> bool {
        true
    }

    fn shows_fields(&self) -> bool {
        false
    }

    fn push(&self, event: &Event<'_>) {
        ranges::push(event.c_text());
    }

    fn pop(&self, _: &Domain) {
        ranges::pop();
    }

    fn mark(&self, event: &Event<'_>) {
        LISTENER.get().inspect(|listener| listener.mark(event.c_text()));
    }

    fn start(&self, event: &Event<'_>) -> u64 {
        let Some(listener) = LISTENER.get() else { return 0 };
        if event.is_stacked() {
            ranges::start_stacked(event.c_text())
        } else if listener.takes.intervals {
            // SAFETY: the name is a C string.
            unsafe { (listener.roctx.start)(event.c_text().as_ptr()) }
        } else {
            listener.mark_start(event.name())
        }
    }

    fn end(&self, _: &Domain, id: u64) {
        let Some(listener) = LISTENER.get() else { return };
        if nesting::is_stacked(id) {
            ranges::end_stacked(id);
        } else if listener.takes.intervals {
            (listener.roctx.stop)(id);
        } else {
            listener.mark_end(id);
        }
    }

    fn counter(&self, event: &Event<'_>) {
        LISTENER
            .get()
            .inspect(|listener| listener.mark(tools::with_value(event, &mut Text::new())));
    }

    fn capture_start(&self) {
        let listener = LISTENER.get().filter(|listener| listener.takes.windows);
        if let Some(resume) = listener.and_then(|listener| listener.roctx.resume) {
            resume(ALL_THREADS);
            ranges::set_paused(false);
        }
    }

    fn capture_stop(&self) {
        let listener = LISTENER.get().filter(|listener| listener.takes.windows);
        if let Some(pause) = listener.and_then(|listener| listener.roctx.pause) {
            ranges::set_paused(true);
            pause(ALL_THREADS);
        }
    }

    fn name_thread(&self, name: &str) {
        let Some(function) = LISTENER.get().and_then(|it| it.roctx.name_thread) else { return };
        // SAFETY: the name is a C string for the length of the call.
        unsafe { function(Text::new().clean(name.as_bytes()).as_ptr()) };
    }

    fn name_device(&self, device: u32, name: &str) {
        let Some(function) = LISTENER.get().and_then(|it| it.roctx.name_device) else { return };
        // SAFETY: the name is a C string for the length of the call.
        unsafe { function(Text::new().clean(name.as_bytes()).as_ptr(), device as _) };
    }

    fn thread_exit(&self) {
        ranges::free();
    }
}
