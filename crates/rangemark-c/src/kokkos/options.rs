//! What the user can ask of the tool: help, its status, and fencing.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::text;

const HELP: &str = "\
rangemark shows Kokkos kernels, regions and allocations in the profiler that is listening: Nsight,
rocprof, Caliper, or its own recorder, which RANGEMARK_TRACE=DIR turns on.

Options, for --kokkos-tools-args or KOKKOS_TOOLS_ARGS:
  --fence    wait for the device around each kernel, so that its range lasts as long as its work
  --status   say on stderr which backends are on, and why

KOKKOS_TOOLS_GLOBALFENCES=1 makes Kokkos wait for all devices around kernels and regions.
";

#[unsafe(no_mangle)]
extern "C" fn kokkosp_print_help(_program: *const c_char) {
    let _ = std::io::stdout().write_all(HELP.as_bytes());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_parse_args(count: c_int, arguments: *const *const c_char) {
    /// Some versions of Kokkos hand over the same arguments twice.
    static HAS_SPOKEN: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

    if arguments.is_null() {
        return;
    }
    // SAFETY: there are that many.
    let arguments = unsafe { std::slice::from_raw_parts(arguments, count.max(0) as usize) };
    let mut buffer = rangemark_os::text::Text::new();
    for (index, &argument) in arguments.iter().enumerate() {
        // SAFETY: Kokkos's rule.
        match unsafe { text::string(argument, &mut buffer) } {
            "--fence" => FENCES_KERNELS.store(true, Relaxed),
            "--status" if HAS_SPOKEN[0].swap(true, Relaxed) => {}
            "--status" => rangemark_os::stderr::print(format_args!("{}", rangemark::status())),
            // The program's name comes first, unless the arguments are from the variable.
            program if index == 0 && !program.starts_with('-') => {}
            _ if HAS_SPOKEN[1].swap(true, Relaxed) => {}
            other => rangemark_os::stderr::warn(format_args!(
                "the Kokkos tool has no option {other:?}. Use --fence or --status"
            )),
        }
    }
}

static FENCES_KERNELS: AtomicBool = AtomicBool::new(false);
/// Only its `get` is used on the way of an event, and that does not wait.
static FENCE_DEVICE: OnceLock<extern "C" fn(u32)> = OnceLock::new();

thread_local! {
    static IS_WAITING: Cell<bool> = const { Cell::new(false) };
}

/// The first field of `Kokkos_Tools_ToolSettings` is `requires_global_fencing`.
#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_request_tool_settings(count: u32, fencing: *mut bool) {
    let wanted = std::env::var("KOKKOS_TOOLS_GLOBALFENCES").unwrap_or_default();
    let is_wanted = match wanted.trim() {
        "" => false,
        number => number.parse::<i64>().map(|number| number != 0).unwrap_or_else(|_| {
            rangemark_os::stderr::warn(format_args!(
                "KOKKOS_TOOLS_GLOBALFENCES={wanted:?} is not understood, so 0 applies. Use 1 or 0"
            ));
            false
        }),
    };
    if count > 0 && !fencing.is_null() {
        // SAFETY: Kokkos's rule.
        unsafe { fencing.write(is_wanted) };
    }
}

#[repr(C)]
struct Actions {
    fence: Option<extern "C" fn(device: u32)>,
    unused: [std::mem::MaybeUninit<usize>; 31],
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_provide_tool_programming_interface(count: u32, actions: Actions) {
    if let Some(fence) = actions.fence.filter(|_| count > 0) {
        let _ = FENCE_DEVICE.set(fence);
    }
}

/// Arguments come after the settings, so `--fence` has to do its own waiting. Kokkos waits for
/// every device, whichever is named.
pub(super) fn wait_for_devices() {
    if let Some(fence) = FENCE_DEVICE.get().filter(|_| FENCES_KERNELS.load(Relaxed)) {
        IS_WAITING.set(true);
        fence(0);
        IS_WAITING.set(false);
    }
}

/// Whether the fence that is beginning would not be there without profiling.
pub(super) fn is_for_a_tool(fence: &CStr) -> bool {
    IS_WAITING.get() || fence.to_str().is_ok_and(|name| name.contains("Kokkos Profile Tool Fence"))
}
