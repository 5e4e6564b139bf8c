//! What the CUDA driver says of itself and its GPUs.

use std::ffi::{CStr, c_int};

use rangemark::source;
use rangemark_format::keys::{CUDA_DEVICE, UUID};
use rangemark_os::loader::Library;

/// # Safety
///
/// `F` must be the type of the driver's function `symbol`.
unsafe fn function<F: Copy>(symbol: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for it.
    unsafe { Library::loaded(c"libcuda.so.1")?.function(symbol) }
}

/// The newest CUDA that the driver supports, as 12080 for 12.8. It answers before it has started.
pub(super) fn version() -> Option<u32> {
    // SAFETY: this is its type in `cuda.h`.
    let get: extern "C" fn(&mut u32) -> c_int = unsafe { function(c"cuDriverGetVersion") }?;
    let mut version = 0;
    (get(&mut version) == 0).then_some(version)
}

/// Records a GPU's model, and the id by which a reader can tell that processes share it.
pub(super) fn describe(device: u32) {
    type GetName = extern "C" fn(&mut [u8; 256], c_int, u32) -> c_int;
    type GetUuid = extern "C" fn(&mut [u8; 16], u32) -> c_int;
    let (mut name, mut uuid) = ([0; 256], [0; 16]);
    // SAFETY: this is its type in `cuda.h`.
    if let Some(get) = unsafe { function::<GetName>(c"cuDeviceGetName") }
        && get(&mut name, 256, device) == 0
        && let Ok(name) = CStr::from_bytes_until_nul(&name)
    {
        source::metadata(&format!("{CUDA_DEVICE}{device}"), &name.to_string_lossy());
    }
    // SAFETY: the driver's header gives the function this type.
    if let Some(get) = unsafe { function::<GetUuid>(c"cuDeviceGetUuid_v2") }
        && get(&mut uuid, device) == 0
    {
        let uuid = format!("{:032x}", u128::from_be_bytes(uuid));
        source::metadata(&format!("{CUDA_DEVICE}{device}{UUID}"), &uuid);
    }
}
