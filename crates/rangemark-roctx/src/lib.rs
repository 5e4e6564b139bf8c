//! `librangemark_roctx.so`: preload it, and a program's own ROCTX calls go to librangemark.
//!
//! ```text
//! rangemark run --roctx -- ./app
//! ```
//!
//! This is a library apart, since its names take the place of AMD's wherever it is loaded. It must not
//! define `rocprofiler_configure`, which would make ROCm load its profiling SDK. It has no Rust API.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use rangemark_os::errno::SyscallGuard;
use rangemark_os::{loader, stderr};

type WithName<T = ()> = unsafe extern "C" fn(*const c_char) -> T;

/// The functions of `rangemark.h` that ROCTX's stand for.
struct Api {
    push: WithName,
    pop: extern "C" fn(),
    mark: WithName,
    start: WithName<u64>,
    end: extern "C" fn(u64),
    name_thread: WithName,
}

fn api() -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    let load = || {
        let library = loader::librangemark()?;
        macro_rules! api {
            ($($field:ident: $name:literal),+) => {
                // SAFETY: each field has the type that the header declares.
                Api { $($field: unsafe { library.function($name) }?),+ }
            };
        }
        Some(api! {
            push: c"rangemark_push",
            pop: c"rangemark_pop",
            mark: c"rangemark_mark",
            start: c"rangemark_start",
            end: c"rangemark_end",
            name_thread: c"rangemark_name_thread"
        })
    };
    let load_or_warn = || {
        let _guard = SyscallGuard::new();
        load().or_else(|| {
            stderr::warn(format_args!(
                "ROCTX calls are lost: librangemark.so.0 is not beside librangemark_roctx.so"
            ));
            None
        })
    };
    API.get_or_init(load_or_warn).as_ref()
}

thread_local! {
    /// A pop with no push of ROCTX's must not close one of the program's other ranges.
    static DEPTH: Cell<c_int> = const { Cell::new(0) };
}

/// Tells the ROCTX backend that this library is not AMD's.
#[unsafe(no_mangle)]
extern "C" fn rangemark_stands_in_for_roctx() {}

/// Gives the new range's level, from 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangePushA(name: *const c_char) -> c_int {
    // SAFETY: ROCTX's callers give a C string, as ours must.
    api().inspect(|api| unsafe { (api.push)(name) });
    DEPTH.replace(DEPTH.get().saturating_add(1))
}

/// Gives the closed range's level, or -1 if none was open.
#[unsafe(no_mangle)]
extern "C" fn roctxRangePop() -> c_int {
    let level = DEPTH.get() - 1;
    if level >= 0 {
        DEPTH.set(level);
        api().inspect(|api| (api.pop)());
    }
    level
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxMarkA(name: *const c_char) {
    // SAFETY: ROCTX's callers give a C string, as ours must.
    api().inspect(|api| unsafe { (api.mark)(name) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangeStartA(name: *const c_char) -> u64 {
    // SAFETY: ROCTX's callers give a C string, as ours must.
    api().map_or(0, |api| unsafe { (api.start)(name) })
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(id: u64) {
    api().inspect(|api| (api.end)(id));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    // SAFETY: ROCTX's callers give a C string, as ours must.
    api().inspect(|api| unsafe { (api.name_thread)(name) });
    0
}
