//! Capture windows for Nsight, which waits for the CUDA driver's `cuProfilerStart`.
//!
//! Nsight does so whether or not it takes NVTX, so this does not depend on a connected tool.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_os::loader::Library;
use rangemark_os::lock::Lock;
use rangemark_os::once::OnceWord;
use rangemark_os::{environment, errno::SyscallGuard, stderr};

/// Nsight Systems sets the first in the programs that it runs, and Nsight Compute the second.
const SIGNS: [&CStr; 2] = [c"NSYS_PROFILING_SESSION_ID", c"NV_COMPUTE_PROFILER_PERFWORKS_DIR"];

/// Brings Nsight into line with `is_open`, so that starts and stops alternate however threads race.
pub(super) fn follow(is_open: fn() -> bool) {
    static IS_UNDER_NSIGHT: OnceWord = OnceWord::new();
    static LOCK: Lock = Lock::new();
    /// The lock guards these two.
    static WAS_OPEN: AtomicBool = AtomicBool::new(false);
    static IS_STARTED: AtomicBool = AtomicBool::new(false);
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);

    let look = || SIGNS.iter().any(|sign| environment::variable(sign).is_some()).into();
    if IS_UNDER_NSIGHT.get_or_init(look) == 0 {
        return;
    }
    let (_guard, _held) = (SyscallGuard::new(), LOCK.acquire());
    let is_open = is_open();
    let was_open = WAS_OPEN.swap(is_open, Relaxed);
    let driver = Library::loaded(rangemark_nvtx_abi::CUDA_DRIVER).map(Driver);
    let call = |function| driver.and_then(|driver| driver.call_in_context(function)).is_some();
    if is_open {
        // An inner window makes up for an outer one that came before CUDA did.
        if !IS_STARTED.load(Relaxed) {
            IS_STARTED.store(call(c"cuProfilerStart"), Relaxed);
        }
    } else if IS_STARTED.swap(false, Relaxed) {
        call(c"cuProfilerStop");
    } else if was_open && driver.is_some_and(Driver::is_in_use) && !HAS_WARNED.swap(true, Relaxed) {
        stderr::warn(format_args!(
            "a capture window opened before CUDA had a context, so Nsight was not told of it. \
             Make a CUDA call first, such as cudaFree(0)"
        ));
    }
}

#[derive(Clone, Copy)]
struct Driver(Library);

type Context = *mut c_void;

/// Calls the driver's function `$name`, and gives `None` if it is missing or fails.
macro_rules! call {
    ($driver:expr, $name:expr $(, $argument:expr => $type:ty)*) => {{
        // SAFETY: each use gives the function the type that CUDA documents.
        let function = unsafe { $driver.0.function::<extern "C" fn($($type),*) -> c_int>($name) };
        function.filter(|function| function($($argument),*) == 0).map(drop)
    }};
}

impl Driver {
    /// Calls a function that takes no arguments but needs a current context. A thread with none
    /// borrows one. None is ever created, since that would take memory on a GPU of our choosing.
    fn call_in_context(self, function: &CStr) -> Option<()> {
        if self.has_current_context() {
            return call!(self, function);
        }
        let (device, mut context) = (self.active_device()?, ptr::null_mut());
        call!(self, c"cuDevicePrimaryCtxRetain", &mut context => &mut Context, device => c_int)?;
        let result = call!(self, c"cuCtxPushCurrent_v2", context => Context).and_then(|()| {
            let result = call!(self, function);
            call!(self, c"cuCtxPopCurrent_v2", &mut context => &mut Context);
            result
        });
        call!(self, c"cuDevicePrimaryCtxRelease_v2", device => c_int);
        result
    }

    fn is_in_use(self) -> bool {
        self.has_current_context() || self.active_device().is_some()
    }

    fn has_current_context(self) -> bool {
        let mut context = ptr::null_mut();
        call!(self, c"cuCtxGetCurrent", &mut context => &mut Context);
        !context.is_null()
    }

    /// The first device whose primary context, the one that CUDA's runtime uses, exists.
    fn active_device(self) -> Option<c_int> {
        let mut count = 0;
        call!(self, c"cuDeviceGetCount", &mut count => &mut c_int)?;
        (0..count).find_map(|index| {
            let (mut device, mut flags, mut is_active) = (0, 0, 0);
            call!(self, c"cuDeviceGet", &mut device => &mut c_int, index => c_int)?;
            call!(self, c"cuDevicePrimaryCtxGetState",
                device => c_int, &mut flags => &mut c_uint, &mut is_active => &mut c_int)?;
            (is_active != 0).then_some(device)
        })
    }
}
