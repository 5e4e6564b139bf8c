//! Which GPU this thread is using. Asking never loads or starts a driver.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};

/// The device of this thread's CUDA context, if it has one.
pub(crate) fn cuda() -> Option<u32> {
    current_device("libcuda.so", c"cuCtxGetDevice")
}

/// This thread's HIP device. It is 0 until the program chooses, so ask late.
pub(crate) fn hip() -> Option<u32> {
    const VERSION_MAJOR: c_int = 0;
    type Info = extern "C" fn(c_int, &mut u16) -> c_int;

    // Any call would start HIP, but the runtime below it only answers that it is not running.
    let runtime = rangemark_os::libraries::named("libhsa-runtime64")?;
    // SAFETY: this is its type for that attribute.
    let info = unsafe { runtime.function::<Info>(c"hsa_system_get_info") }?;
    (info(VERSION_MAJOR, &mut 0) == 0).then(|| current_device("libamdhip64", c"hipGetDevice"))?
}

fn current_device(library: &str, function: &CStr) -> Option<u32> {
    let (library, mut device) = (rangemark_os::libraries::named(library)?, -1);
    // SAFETY: both callers name a function of this type.
    let get = unsafe { library.function::<extern "C" fn(&mut c_int) -> c_int>(function) }?;
    (get(&mut device) == 0).then(|| device.try_into().ok())?
}
