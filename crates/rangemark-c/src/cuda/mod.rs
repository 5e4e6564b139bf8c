//! The CUDA tool, which the driver loads from `CUDA_INJECTION64_PATH` as it starts.
//!
//! NVIDIA's tracing library, CUPTI, tells us two things. [`calls`] hears of each launch on the
//! thread that makes it. Later, [`buffers`] gets the [`records`] of what the GPU did. One id links
//! the two. [`graphs`] knows which range captured each node of a graph.
#![allow(unsafe_code)]

mod buffers;
mod calls;
mod cupti;
mod driver;
mod find;
mod graphs;
mod records;

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark::{Interest, source};
use rangemark_format::keys;
use rangemark_os::errno::SyscallGuard;

use self::calls::CUDA;
use self::cupti::{Cupti, kind};

const KINDS: [u32; 4] = [kind::KERNEL, kind::COPY, kind::PEER_COPY, kind::SET];

/// Always reports success, so that CUDA starts whatever becomes of us.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let _guard = SyscallGuard::new();
    // With nobody listening, CUPTI is left free for others. Standby counts, as the driver asks once.
    if !STARTED.swap(true, Relaxed) && CUDA.interest() > Interest::Never {
        match start() {
            Ok(version) => source::metadata(keys::CUPTI, &version.to_string()),
            Err(cause) => {
                rangemark_os::stderr::warn(format_args!("GPU work is not recorded: {cause}"));
                source::metadata(keys::CUDA_ERROR, &cause);
            }
        }
    }
    1
}

/// Starts tracing, and gives CUPTI's version.
fn start() -> Result<u32, String> {
    let (cupti, version) = find::cupti(driver::version())?;

    // This comes first because it fails if CUPTI is in use, where the other calls would take over.
    let mut subscriber = ptr::null_mut();
    // SAFETY: the callback has CUPTI's type, and needs no data.
    match unsafe { (cupti.subscribe)(&mut subscriber, on_callback, ptr::null_mut()) } {
        cupti::OTHER_SUBSCRIBER => {
            return Err("another profiler or debugger is using CUPTI, and keeps it".to_owned());
        }
        status => cupti.check(status)?,
    }
    if let Err(error) = trace(cupti, subscriber) {
        for kind in KINDS {
            // SAFETY: any kind may be disabled.
            unsafe { (cupti.disable)(kind) };
        }
        // SAFETY: this is the subscriber from above.
        unsafe { (cupti.unsubscribe)(subscriber) };
        return Err(error);
    }
    Ok(version)
}

fn trace(cupti: Cupti, subscriber: *mut c_void) -> Result<(), String> {
    // SAFETY: no kind of record is enabled yet, as CUPTI requires.
    cupti.check(unsafe { (cupti.use_clock)(boot_time) })?;
    // SAFETY: the callbacks have CUPTI's types.
    cupti.check(unsafe { (cupti.use_buffers)(buffers::on_request, buffers::on_complete) })?;
    for kind in KINDS {
        // SAFETY: the buffers' callbacks are in place.
        cupti.check(unsafe { (cupti.enable)(kind) })?;
    }
    // Only the driver's functions: the runtime's call those, and would count twice.
    let functions = calls::choose(&cupti).map(|id| (cupti::DRIVER_API, id));
    for (domain, id) in functions.chain(graphs::choose(cupti).map(|id| (cupti::RESOURCE, id))) {
        // SAFETY: the subscriber is live, and CUPTI knows this id.
        cupti.check(unsafe { (cupti.enable_callback)(1, subscriber, domain, id) })?;
    }
    buffers::start_reading(cupti).map_err(|error| format!("no thread could be started: {error}"))
}

/// # Safety
///
/// `data` must be what CUPTI gives the callback `id` of this `domain`.
unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    match domain {
        // SAFETY: the caller vouches for the data, whose type is that of its domain.
        cupti::DRIVER_API => unsafe { calls::on_call(id, data.cast()) },
        // SAFETY: the caller vouches for the data, whose type is that of its domain.
        cupti::RESOURCE => unsafe { graphs::on_node(id, data.cast()) },
        _ => {}
    }
}

/// The clock of `DeviceWork`, to which CUPTI converts the GPU's times.
extern "C" fn boot_time() -> u64 {
    rangemark_os::clock::boot_time()
}
