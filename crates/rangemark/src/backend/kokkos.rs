//! The Kokkos backend: this process plays Kokkos's part for an existing Kokkos tool.
//!
//! Tools are fragile. They take no locks, keep one stack for the whole process, and crash on a call
//! after the end. So calls are serialised, and regions come from one thread at a time.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::{Caliper, Kokkos, Nvtx, Roctx};
use crate::engine::library::{self, Library};
use crate::engine::sync::{Lock, Slot};
use crate::engine::text::Text;
use crate::engine::{Builtin, Connection, is_connected, memory, sys};
use crate::{Annotator, Domain, Event};

/// That of Kokkos 3.6 to 4.4.
const INTERFACE_VERSION: u64 = 20211015;

/// simple-kernel-timer has room for 512 regions, and does not check.
const MAX_DEPTH: u32 = 500;

/// `Kokkos_Tools_ToolProgrammingInterface`.
#[repr(C)]
struct Actions {
    fence: extern "C" fn(device: u32),
    unused: [usize; 31],
}

macro_rules! hooks {
    ($($field:ident = $symbol:literal: $type:ty,)+) => {
        /// Any hook may be missing.
        struct Tool {
            $($field: Option<$type>),+
        }

        impl Tool {
            fn load(library: Library) -> Self {
                // SAFETY: each field has the type that its function is declared with.
                $(let $field = unsafe { library.function($symbol) };)+
                Self { $($field),+ }
            }
        }
    };
}

hooks! {
    init = c"kokkosp_init_library": extern "C" fn(c_int, u64, u32, *const c_void),
    settings = c"kokkosp_request_tool_settings": extern "C" fn(u32, &mut [bool; 256]),
    interface = c"kokkosp_provide_tool_programming_interface": extern "C" fn(u32, Actions),
    parse_args = c"kokkosp_parse_args": unsafe extern "C" fn(c_int, *mut *mut c_char),
    finalize = c"kokkosp_finalize_library": extern "C" fn(),
    push = c"kokkosp_push_profile_region": unsafe extern "C" fn(*const c_char),
    pop = c"kokkosp_pop_profile_region": extern "C" fn(),
    event = c"kokkosp_profile_event": unsafe extern "C" fn(*const c_char),
    create = c"kokkosp_create_profile_section": unsafe extern "C" fn(*const c_char, &mut u32),
    start = c"kokkosp_start_profile_section": extern "C" fn(u32),
    stop = c"kokkosp_stop_profile_section": extern "C" fn(u32),
    destroy = c"kokkosp_destroy_profile_section": extern "C" fn(u32),
    metadata = c"kokkosp_declare_metadata": unsafe extern "C" fn(*const c_char, *const c_char),
    // Caliper is a Kokkos tool too. It ends with the thread that started it, and then crashes.
    caliper_is_running = c"cali_is_initialized": extern "C" fn() -> c_int,
}

static TOOL: Slot<Tool> = Slot::new();
static LOCK: Lock = Lock::new();
/// Set at the end, and in a forked child, whose tool belongs to its parent.
static IS_OVER: AtomicBool = AtomicBool::new(false);
/// Whether some thread has the tool's stack, and how many regions are on it.
static IS_OWNED: AtomicBool = AtomicBool::new(false);
static DEPTH: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static IS_OWNER: Cell<bool> = const { Cell::new(false) };
    /// The owner's ranges that are inside the tool's innermost region, and were not sent.
    static UNSENT: Cell<u32> = const { Cell::new(0) };
}

impl Builtin for Kokkos {
    fn connect(alone: bool) -> Connection {
        let Some((variable, list)) = [c"KOKKOS_TOOLS_LIBS", c"KOKKOS_PROFILE_LIBRARY"]
            .into_iter()
            .find_map(|name| Some((name.to_str().ok()?, sys::path_variable(name)?)))
        else {
            return Connection::off(format_args!(
                "no tool is named (KOKKOS_TOOLS_LIBS is not set)"
            ));
        };
        // Like Kokkos, load only the first. Chaining is up to the tool.
        let path = list.to_bytes().split(|&byte| byte == b';').next().unwrap_or_default();
        let mut text = Text::new();
        Text::with_c_str(text.cleaned(path), |path| adopt(variable, path, alone))
    }

    /// Closes what the owner left open, so that another thread can take over.
    fn thread_exit() {
        if IS_OWNER.replace(false) {
            UNSENT.set(0);
            with_tool(Tool::close_regions);
            IS_OWNED.store(false, Relaxed);
        }
    }
}

fn adopt(variable: &str, path: &CStr, alone: bool) -> Connection {
    let was_loaded = Library::loaded(path).is_some();
    let library = match Library::open(path) {
        Ok(library) => library,
        Err(error) => return Connection::failed(format_args!("cannot load {variable}: {error}")),
    };
    let (tool, shown) = (Tool::load(library), sys::lossy(path.to_bytes()));
    if tool.init.is_none() && tool.push.is_none() && tool.event.is_none() && tool.create.is_none() {
        return Connection::failed(format_args!(
            "{variable} names {shown}, which is not a Kokkos tool: it has no kokkosp_ hooks"
        ));
    }
    if library::would_double(library, alone) || tool.feeds_another_backend(path) {
        return Connection::off(format_args!("the tool {shown} would repeat each range"));
    }
    // librangemark is the one tool that can be started twice.
    if !library::is_rangemark(library) {
        if Library::defining(c"_ZN6Kokkos8finalizeEv").is_some() {
            return Connection::off(format_args!("the program has a Kokkos, which runs the tool"));
        } else if was_loaded {
            return Connection::off(format_args!("something else has loaded {shown}, and runs it"));
        }
    }
    if tool.caliper_is_running.is_some() && sys::thread_id() != std::process::id() {
        return Connection::failed(format_args!(
            "{variable} names Caliper, which only the main thread can start safely. Annotate \
             there first"
        ));
    }
    library::pin_self();
    TOOL.get_or_set(|| memory::keep(tool)).begin();
    // SAFETY: the code is pinned in memory. Coming after the tool's own, this runs before them.
    unsafe { libc::atexit(finalize) };
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
    Connection::on(format_args!("the tool is {shown}; it gets the ranges of one thread at a time"))
}

impl Tool {
    /// Whether it passes regions on to a listener that gets them already. The vendors' connectors
    /// can be told only by their file names.
    fn feeds_another_backend(&self, path: &CStr) -> bool {
        let file = path.to_str().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let is_named = |words: [&str; 2]| words.iter().any(|word| file.contains(word));
        (self.caliper_is_running.is_some() && is_connected::<Caliper>())
            || (is_named(["nvtx", "nvprof"]) && is_connected::<Nvtx>())
            || (is_named(["roctx", "rocprof"]) && is_connected::<Roctx>())
    }

    /// Makes the calls that Kokkos makes at start-up, in its order.
    fn begin(&self) {
        extern "C" fn no_device_to_wait_for(_: u32) {}
        if let Some(init) = self.init {
            init(0, INTERFACE_VERSION, 0, ptr::null());
        }
        if let Some(settings) = self.settings {
            settings(1, &mut [false; 256]);
        }
        if let Some(interface) = self.interface {
            interface(1, Actions { fence: no_device_to_wait_for, unused: [0; 31] });
        }
        if let Some(parse_args) = self.parse_args {
            // As in Kokkos, no program name goes in front of the variable's words.
            let line = sys::variable(c"KOKKOS_TOOLS_ARGS").unwrap_or(c"rangemark").to_bytes();
            let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            let (mut arguments, mut count) = ([ptr::null_mut(); 256], 0);
            for (argument, word) in arguments[..255].iter_mut().zip(words) {
                *argument = memory::keep_text(word).as_ptr().cast_mut().cast();
                count += 1;
            }
            // SAFETY: these are that many C strings, which nothing else reads, and a null.
            unsafe { parse_args(count, arguments.as_mut_ptr()) };
        }
    }

    fn close_regions(&self) {
        (0..DEPTH.swap(0, Relaxed)).filter_map(|_| self.pop).for_each(|pop| pop());
    }
}

/// Calls the tool, one thread at a time, unless it has ended.
fn with_tool<T>(call: impl FnOnce(&Tool) -> T) -> Option<T> {
    let _errno = sys::KeepErrno::new();
    let tool = TOOL.get().filter(|_| !IS_OVER.load(Relaxed))?;
    let _held = LOCK.acquire()?;
    let is_running = tool.caliper_is_running.is_none_or(|is_running| is_running() != 0);
    (is_running && !IS_OVER.load(Relaxed)).then(|| call(tool))
}

extern "C" fn finalize() {
    with_tool(|tool| {
        IS_OVER.store(true, Relaxed);
        tool.close_regions();
        tool.finalize.map(|finalize| finalize())
    });
}

extern "C" fn on_fork() {
    IS_OVER.store(true, Relaxed);
}

impl Annotator for Kokkos {
    #[inline(never)]
    fn push(&self, event: &Event<'_>) {
        if !IS_OWNER.get() && (IS_OWNED.load(Relaxed) || IS_OWNED.swap(true, Relaxed)) {
            return;
        }
        IS_OWNER.set(true);
        let send = |tool: &Tool| {
            DEPTH.fetch_add(1, Relaxed);
            // SAFETY: an event's name is followed by a NUL.
            tool.push.map(|push| unsafe { push(event.name.as_ptr().cast()) })
        };
        let has_room = UNSENT.get() == 0 && DEPTH.load(Relaxed) < MAX_DEPTH;
        if !has_room || with_tool(send).is_none() {
            UNSENT.set(UNSENT.get() + 1);
        }
    }

    #[inline(never)]
    fn pop(&self, _: &Domain) {
        if UNSENT.get() > 0 {
            UNSENT.set(UNSENT.get() - 1);
        } else if IS_OWNER.get() {
            with_tool(|tool| {
                // With none open, the range is from before this thread took over.
                DEPTH.store(DEPTH.load(Relaxed).checked_sub(1)?, Relaxed);
                tool.pop.map(|pop| pop())
            });
        }
    }

    #[inline(never)]
    fn mark(&self, event: &Event<'_>) {
        // SAFETY: an event's name is followed by a NUL.
        with_tool(|tool| tool.event.map(|mark| unsafe { mark(event.name.as_ptr().cast()) }));
    }

    /// Gives the section's id plus one, or zero if the tool made none.
    #[inline(never)]
    fn start(&self, event: &Event<'_>) -> u64 {
        let section = with_tool(|tool| {
            let (create, mut id) = (tool.create?, 0);
            // SAFETY: an event's name is followed by a NUL.
            unsafe { create(event.name.as_ptr().cast(), &mut id) };
            if let Some(start) = tool.start {
                start(id);
            }
            Some(u64::from(id) + 1)
        });
        section.flatten().unwrap_or(0)
    }

    #[inline(never)]
    fn end(&self, _: &Domain, id: u64) {
        let Some(id) = id.checked_sub(1) else { return };
        with_tool(|tool| {
            tool.stop.into_iter().chain(tool.destroy).for_each(|hook| hook(id as u32));
        });
    }

    fn counter(&self, event: &Event<'_>) {
        self.mark(&event.with_value_in_name(&mut Text::new()));
    }

    fn name_thread(&self, _: &str) {}

    fn metadata(&self, key: &str, value: &str) {
        let Some(declare) = TOOL.get().and_then(|tool| tool.metadata) else { return };
        Text::with_c_str(key, |key| {
            Text::with_c_str(value, |value| {
                // SAFETY: both are C strings for the length of the call.
                with_tool(|_| unsafe { declare(key.as_ptr(), value.as_ptr()) });
            });
        });
    }
}
