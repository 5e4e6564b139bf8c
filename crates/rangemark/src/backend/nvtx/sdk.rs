//! NVTX's functions from NVIDIA's crate. Each has the contract of its twin in `injection`.

use std::ffi::{c_char, c_int};
use std::mem::offset_of;
use std::ptr;
use std::sync::OnceLock;

use nvidia_nvtx::sys::{EventAttributes, NVTX_VERSION, ffi};
use rangemark_nvtx_abi::Handle;
use rangemark_nvtx_abi::{self as abi, Attributes};
use rangemark_os::once::OnceWord;

use super::injection;

// Our attributes are passed as NVIDIA's, so the layouts must agree.
macro_rules! same_offsets {
    ($($ours:ident = $theirs:ident),+) => {
        $(assert!(offset_of!(Attributes, $ours) == offset_of!(EventAttributes, $theirs));)+
    };
}
const _: () = {
    assert!(abi::VERSION as i16 == NVTX_VERSION);
    assert!(size_of::<Attributes>() == size_of::<EventAttributes>());
    assert!(align_of::<Attributes>() == align_of::<EventAttributes>());
    same_offsets!(version = version, size = size, category = category, color_type = colorType);
    same_offsets!(color = color, payload_type = payloadType, payload = payload);
    same_offsets!(message_type = messageType, message = message);
};

static ENTRY: OnceLock<abi::Initialize> = OnceLock::new();

/// NVIDIA's code finds the same tool by itself, and does not say whether it started.
pub(super) fn attach(initialize: abi::Initialize) -> bool {
    ENTRY.get_or_init(|| initialize);
    // SAFETY: the argument is reserved and must be null.
    unsafe { ffi::nvtxInitialize(ptr::null()) };
    true
}

/// NVIDIA's crate has this function only when built against the CUDA toolkit, so for this one call
/// the tool gets a second copy of NVTX: ours.
pub(super) unsafe fn name_device(device: c_int, name: *const c_char) {
    static ATTACHED: OnceWord = OnceWord::new();
    let attach = || ENTRY.get().is_some_and(|&entry| injection::attach(entry)).into();
    if ATTACHED.get_or_init(attach) != 0 {
        // SAFETY: the caller vouches for the arguments.
        unsafe { injection::name_device(device, name) };
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),+) -> $result:ty = $call:expr;)+) => {$(
        #[inline(always)]
        pub(super) unsafe fn $name($($argument: $type),+) -> $result {
            // SAFETY: the caller vouches for the arguments, and the layouts agree.
            unsafe { $call }
        }
    )+};
}

functions! {
    push(domain: Handle, event: *const Attributes) -> c_int =
        ffi::nvtxDomainRangePushEx(domain.cast(), event.cast());
    pop(domain: Handle) -> c_int = ffi::nvtxDomainRangePop(domain.cast());
    mark(domain: Handle, event: *const Attributes) -> () =
        ffi::nvtxDomainMarkEx(domain.cast(), event.cast());
    start(domain: Handle, event: *const Attributes) -> u64 =
        ffi::nvtxDomainRangeStartEx(domain.cast(), event.cast());
    end(domain: Handle, id: u64) -> () = ffi::nvtxDomainRangeEnd(domain.cast(), id);
    create_domain(name: *const c_char) -> Handle = ffi::nvtxDomainCreateA(name).cast();
    register_string(domain: Handle, text: *const c_char) -> Handle =
        ffi::nvtxDomainRegisterStringA(domain.cast(), text).cast();
    name_category(domain: Handle, id: u32, name: *const c_char) -> () =
        ffi::nvtxDomainNameCategoryA(domain.cast(), id, name);
    name_thread(tid: u32, name: *const c_char) -> () = ffi::nvtxNameOsThreadA(tid, name);
}
