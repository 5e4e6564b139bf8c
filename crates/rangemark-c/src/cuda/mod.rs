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
mod rival;
mod session;

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark::{Interest, source};
use rangemark_format::keys;
use rangemark_os::errno::SyscallGuard;

use self::buffers::Queue;
use self::calls::CUDA;
use self::session::Session;

static SESSION: OnceLock<Session> = OnceLock::new();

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
    let driver = driver::version();
    let (cupti, version) = find::cupti(driver)?;
    let attempt = |driver| {
        let session =
            Session::open(cupti, [version, driver], on_callback).map_err(|it| (it, false))?;
        trace(session)
            .map(|()| session)
            .inspect_err(|_| session.close())
            .map_err(|it| (it, session.is_shared()))
    };
    // To have CUPTI alone is better than not to have it.
    let session = match attempt(driver.unwrap_or(0)) {
        Err((_, true)) => attempt(0),
        outcome => outcome,
    };
    let session = session.map_err(|(cause, _)| cause)?;
    SESSION.get_or_init(|| session);
    if !session.is_shared() {
        rival::watch();
    }
    Ok(version)
}

fn trace(session: Session) -> Result<(), String> {
    session.record::<Queue>()?;
    // Only the driver's functions: the runtime's call those, and would count twice.
    let mut functions = calls::choose(&session.cupti).map(|id| (cupti::DRIVER_API, id));
    functions.try_for_each(|callback| session.follow(callback))?;
    let mut resources = graphs::choose(session.cupti).into_iter().chain([cupti::DRIVER_STARTED]);
    resources.try_for_each(|id| session.follow((cupti::RESOURCE, id)))?;
    buffers::start_reading(session).map_err(|error| format!("no thread could be started: {error}"))
}

/// # Safety
///
/// `data` must be what CUPTI gives the callback `id` of this `domain`.
unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    match domain {
        cupti::RESOURCE if id == cupti::DRIVER_STARTED => {
            _ = SESSION.get().map(Session::record_migrations);
        }
        // SAFETY: the caller vouches for the data, whose type is that of its domain.
        cupti::DRIVER_API => unsafe { calls::on_call(id, data.cast()) },
        // SAFETY: the caller vouches for the data, whose type is that of its domain.
        cupti::RESOURCE => unsafe { graphs::on_node(id, data.cast()) },
        _ => {}
    }
}
