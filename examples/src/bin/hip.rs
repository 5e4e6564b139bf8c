//! HIP work in named ranges, as RAJA names its kernels. On an AMD GPU:
//!
//! ```text
//! rocprofv3 --marker-trace --hip-trace --memory-copy-trace -- target/release/hip
//! ```
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::process::ExitCode;

use hip_sys::hiprt::{self, hipError_t, hipMemcpyKind};
use rangemark::range;

const BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    let mut devices = 0;
    // SAFETY: `devices` is writable.
    let found = named("find devices", || unsafe { hiprt::hipGetDeviceCount(&mut devices) });
    let result = match found {
        Ok(()) if devices > 0 => fill_and_copy_back(),
        Ok(()) => Err("this example needs an AMD GPU, and found none".into()),
        Err(why) => Err(format!("this example needs an AMD GPU, and found none ({why})")),
    };
    result.map_err(|why| eprintln!("{why}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Makes a HIP call inside a range, so that rocprof shows its work under `name`.
fn named(name: &str, call: impl FnOnce() -> hipError_t) -> Result<(), String> {
    let _range = range!("{name}");
    match call() {
        hipError_t::hipSuccess => Ok(()),
        error => Err(format!("{name}: {error:?}")),
    }
}

fn fill_and_copy_back() -> Result<(), String> {
    rangemark::name_device(0, "example");
    let _all = range!("fill and copy back");
    let (mut device, mut host) = (std::ptr::null_mut::<c_void>(), vec![0u8; BYTES]);
    // SAFETY: `device` is writable.
    named("allocate", || unsafe { hiprt::hipMalloc(&mut device, BYTES) })?;
    // SAFETY: the device buffer has this size.
    named("fill", || unsafe { hiprt::hipMemset(device, 7, BYTES) })?;
    // SAFETY: both buffers have this size, and the copy is done when the call returns.
    named("copy back", || unsafe {
        hiprt::hipMemcpy(
            host.as_mut_ptr().cast(),
            device,
            BYTES,
            hipMemcpyKind::hipMemcpyDeviceToHost,
        )
    })?;
    // SAFETY: it came from `hipMalloc`, and is not used again.
    named("free", || unsafe { hiprt::hipFree(device) })?;
    println!(
        "{} of {BYTES} bytes came back filled",
        host.iter().filter(|&&byte| byte == 7).count()
    );
    Ok(())
}
