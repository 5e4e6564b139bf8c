//! A Kokkos tool's hooks, and the calls that begin and end its run.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use rangemark_os::loader::Library;
use rangemark_os::memory::keep_text;
use rangemark_os::text::Text;
use rangemark_os::{environment, stderr};

use crate::backend::set::Set;
use crate::model::builtins::{Caliper, Nvtx, Roctx};

/// The version of the tool interface in Kokkos 3.6 to 4.4.
const INTERFACE_VERSION: u64 = 20211015;

/// `Kokkos_Tools_ToolProgrammingInterface`.
#[repr(C)]
pub(super) struct Actions {
    fence: extern "C" fn(device: u32),
    unused: [usize; 31],
}

macro_rules! hooks {
    ($($field:ident = $symbol:literal: $type:ty,)+) => {
        /// Any hook may be missing.
        pub(super) struct Tool {
            $(pub(super) $field: Option<$type>),+
        }

        impl Tool {
            pub(super) fn load(library: Library) -> Self {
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
    caliper_find = c"cali_find_attribute": unsafe extern "C" fn(*const c_char) -> u64,
    // Found only if the tool links MPI.
    mpi_initialized = c"PMPI_Initialized": extern "C" fn(&mut c_int) -> c_int,
    mpi_finalized = c"PMPI_Finalized": extern "C" fn(&mut c_int) -> c_int,
}

/// The state of the MPI that a tool links.
#[derive(PartialEq)]
pub(super) enum Mpi {
    NotStarted,
    /// It is running, or the tool needs none.
    Usable,
    Ended,
}

impl Tool {
    pub(super) fn mpi(&self) -> Mpi {
        let ask = |question: Option<extern "C" fn(&mut c_int) -> c_int>| {
            let mut answer = 0;
            question?(&mut answer);
            Some(answer != 0)
        };
        match (ask(self.mpi_initialized), ask(self.mpi_finalized)) {
            // Caliper checks by itself whether MPI is running.
            _ if self.caliper_is_running.is_some() => Mpi::Usable,
            (_, Some(true)) => Mpi::Ended,
            (Some(false), _) => Mpi::NotStarted,
            _ => Mpi::Usable,
        }
    }

    /// If another thread than the main one calls `exit`, Caliper ends on that thread, and crashes
    /// unless it has data for it. Any call makes them.
    pub(super) fn ready_caliper_for_exit(&self) {
        let is_running = self.caliper_is_running.is_some_and(|is_running| is_running() != 0);
        if let Some(find) = self.caliper_find.filter(|_| is_running) {
            // SAFETY: the name is a C string.
            unsafe { find(c"region".as_ptr()) };
        }
    }

    /// Whether it passes regions on to a listener that gets them already. The vendors' connectors
    /// can be told only by their file names.
    pub(super) fn feeds_another_backend(&self, path: &CStr, connected: Set) -> bool {
        let file = path.to_str().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let is_named = |words: [&str; 2]| words.iter().any(|word| file.contains(word));
        (self.caliper_is_running.is_some() && connected.has::<Caliper>())
            || (is_named(["nvtx", "nvprof"]) && connected.has::<Nvtx>())
            || (is_named(["roctx", "rocprof"]) && connected.has::<Roctx>())
    }

    /// Makes the calls that Kokkos makes at start-up, in its order.
    pub(super) fn begin(&self) {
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
            let line =
                environment::variable(c"KOKKOS_TOOLS_ARGS").unwrap_or(c"rangemark").to_bytes();
            let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            let words = words.map_while(|word| keep_text(Text::new().clean(word)));
            let (mut arguments, mut count) = ([ptr::null_mut(); 256], 0);
            for (argument, word) in arguments[..255].iter_mut().zip(words) {
                *argument = word.as_ptr().cast_mut();
                count += 1;
            }
            // SAFETY: these are that many C strings, which nothing else reads, and a null.
            unsafe { parse_args(count, arguments.as_mut_ptr()) };
        }
    }

    /// A tool that is built with MPI sums over the ranks here, which aborts after `MPI_Finalize`.
    pub(super) fn end(&self) {
        let Some(finalize) = self.finalize else { return };
        if self.mpi() != Mpi::Ended {
            return finalize();
        }
        stderr::warn(format_args!(
            "the Kokkos tool uses MPI, which has ended, so it cannot report. Build it without MPI"
        ));
    }
}
