//! The Caliper backend: nested ranges become regions. Caliper has no place for anything else.
//!
//! The thread that starts Caliper owns it. When that thread ends, Caliper reports and destroys
//! itself, and any later call crashes. So only the main thread may start it, and every call first
//! asks whether it is running.
#![allow(unsafe_code)]

mod regions;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use self::regions::{PUSHED, with_regions};
use super::{Caliper, nvtx_abi};
use crate::engine::library::{self, Library};
use crate::engine::sync::Slot;
use crate::engine::{Builtin, Connection, claims, config, memory, sys};
use crate::{Annotator, Domain, Event};

type Region = unsafe extern "C" fn(name: *const c_char);

struct Functions {
    begin: Region,
    /// Given any name but the innermost region's, Caliper records nothing more.
    end: Region,
    /// It does nothing once Caliper has run.
    init: extern "C" fn(),
    is_running: extern "C" fn() -> c_int,
}

static FUNCTIONS: Slot<Functions> = Slot::new();

impl Functions {
    /// Caliper's functions if the ranges are to go there, or else the reason why not.
    fn find() -> Result<Self, &'static str> {
        let is_listed = config::lists::<Caliper>() == Some(true);
        if !is_listed && claims::from_environment().is_none() {
            return Err("Caliper is not profiling; load it, and set CALI_CONFIG or RAJA_CALIPER=1");
        }
        let library = claims::loaded_caliper()
            .or_else(|| is_listed.then(|| Library::open_parts(&[b"libcaliper.so.2"]))?)
            .ok_or("found no libcaliper.so.2; link it, or name it in LD_PRELOAD")?;
        if claims::caliper_forwards_to("nvtx") && nvtx_tool_is_rangemark() {
            return Err("Caliper forwards to NVTX, whose tool is rangemark, so ranges would loop");
        }
        macro_rules! function {
            ($name:literal) => {
                // SAFETY: the field that this goes into has the type that Caliper declares.
                unsafe { library.function($name) }
                    .ok_or("the library lacks Caliper's region API")?
            };
        }
        Ok(Self {
            begin: function!(c"cali_begin_region"),
            end: function!(c"cali_end_region"),
            init: function!(c"cali_init"),
            is_running: function!(c"cali_is_initialized"),
        })
    }

    /// Starts Caliper, and has `stop_callers` run just before it ends. For the main thread.
    fn start(&self) {
        type OnThreadExit =
            unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, *const c_void) -> c_int;
        const NAME: &CStr = c"__cxa_thread_atexit_impl";

        (self.init)();
        // SAFETY: glibc gives it this type.
        let add = Library::defining(NAME).and_then(|libc| unsafe { libc.function(NAME) });
        if let Some(add) = add as Option<OnThreadExit> {
            // SAFETY: the last argument is an address in this library, which keeps it loaded.
            unsafe { add(stop_callers, ptr::null_mut(), (&raw const FUNCTIONS).cast()) };
        }
    }
}

fn nvtx_tool_is_rangemark() -> bool {
    let tool =
        sys::path_variable(nvtx_abi::TOOL_VARIABLE).and_then(|path| Library::open(path).ok());
    tool.is_some_and(library::is_rangemark)
}

/// A Rust program may annotate on its workers alone, as tests do, so it starts Caliper before
/// `main`. A library does not, since its host may have settings to make first.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn start_early() {
        let _errno = sys::KeepErrno::new();
        if config::lists::<Caliper>() != Some(false)
            && library::is_in_program(start_early as *const c_void)
            && let Ok(caliper) = Functions::find()
            // Its own constructors have run only if it is a shared library.
            && !library::is_in_program(caliper.init as *const c_void)
        {
            caliper.start();
        }
    }
    start_early
};

/// The threads that are inside Caliper, counted on several cache lines.
#[repr(align(128))]
struct Callers(AtomicU32);

static CALLERS: [Callers; 32] = [const { Callers(AtomicU32::new(0)) }; 32];
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// Other threads run on while the main one exits, and must be out of Caliper before it goes.
extern "C" fn stop_callers(_: *mut c_void) {
    IS_ENDING.store(true, SeqCst);
    let since = Instant::now();
    while CALLERS.iter().any(|callers| callers.0.load(SeqCst) > 0)
        && since.elapsed() < Duration::from_secs(1)
    {
        std::thread::sleep(Duration::from_micros(50));
    }
}

/// Starts Caliper on the main thread. Another thread that comes too early can only say so.
#[cold]
fn welcome(thread: u32) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let Some(caliper) = FUNCTIONS.get() else { return };
    if thread == std::process::id() {
        caliper.start();
    } else if (caliper.is_running)() == 0
        && !IS_ENDING.load(Relaxed)
        && !HAS_WARNED.swap(true, Relaxed)
    {
        sys::warn(format_args!(
            "Caliper is not running, and only the main thread can start it safely, so other \
             threads' ranges are dropped until then. Open a range or call cali_init() there first"
        ));
    }
}

/// Runs `call` for `thread` if Caliper is running, and says whether it was.
fn while_running(thread: u32, call: impl FnOnce(&Functions)) -> bool {
    let Some(caliper) = FUNCTIONS.get() else { return false };
    let callers = &CALLERS[thread as usize % CALLERS.len()].0;
    // Sequential consistency, so that this thread sees the end or `stop_callers` sees it.
    callers.fetch_add(1, SeqCst);
    let is_running = !IS_ENDING.load(SeqCst) && (caliper.is_running)() != 0;
    if is_running {
        call(caliper);
    }
    callers.fetch_sub(1, SeqCst);
    is_running
}

impl Builtin for Caliper {
    fn connect(_alone: bool) -> Connection {
        match Functions::find() {
            Ok(functions) => {
                let file = library::file_of(functions.begin as *const _).unwrap_or_default();
                FUNCTIONS.get_or_set(|| memory::keep(functions));
                Connection::on(format_args!("the library is {}", sys::lossy(file.to_bytes())))
            }
            Err(reason) if config::lists::<Caliper>() == Some(true) => {
                Connection::failed(format_args!("RANGEMARK names caliper, but {reason}"))
            }
            Err(reason) => Connection::off(format_args!("{reason}")),
        }
    }

    fn thread_exit() {
        regions::free();
    }
}

impl Annotator for Caliper {
    #[inline(never)]
    fn push(&self, event: &Event<'_>) {
        with_regions(|regions| regions.open(PUSHED, event.name));
    }

    #[inline(never)]
    fn pop(&self, _: &Domain) {
        with_regions(|regions| regions.close(PUSHED));
    }

    /// A range that nests within its domain, as an NVTX library's does, can be a region too.
    #[inline(never)]
    fn start(&self, event: &Event<'_>) -> u64 {
        let mut id = PUSHED;
        if event.stacked {
            with_regions(|regions| id = regions.open_stacked(event.name));
        }
        id
    }

    #[inline(never)]
    fn end(&self, _: &Domain, id: u64) {
        if id != PUSHED {
            with_regions(|regions| regions.close(id));
        }
    }

    fn mark(&self, _: &Event<'_>) {}

    fn name_thread(&self, _: &str) {}
}
