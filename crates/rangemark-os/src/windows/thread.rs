//! Facts about this thread.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::loader::Library;
use super::{api, wide};

/// The system's id of this thread.
pub fn id() -> u32 {
    api::GetCurrentThreadId()
}

/// The same for all threads, since the system boosts one that is starved.
pub fn niceness() -> i32 {
    0
}

/// Whether a signal handler is running. Windows has none.
pub fn is_in_signal_handler() -> bool {
    false
}

/// The thread that loaded this code. In a program, as opposed to a DLL, that is the main thread.
static FIRST_THREAD: AtomicU32 = AtomicU32::new(0);

pub(super) fn note_first_thread() {
    FIRST_THREAD.store(id(), Relaxed);
}

/// Whether this is the thread that the process began with.
pub fn is_main() -> bool {
    id() == FIRST_THREAD.load(Relaxed)
}

/// Whether Rust's runtime seems to have started this thread. It has each of its threads keep this
/// much stack in reserve, in order to report a stack overflow.
pub fn is_from_rust() -> bool {
    let mut reserve = 0;
    api::SetThreadStackGuarantee(&mut reserve) != 0 && reserve == 0x5000
}

/// The name that this thread was given, if any.
pub fn given_name(buffer: &mut [u8]) -> Option<&[u8]> {
    Some(name(buffer)).filter(|name| !name.is_empty())
}

/// The system's name for this thread.
pub fn name(buffer: &mut [u8]) -> &[u8] {
    type Get = unsafe extern "system" fn(api::Handle, &mut *mut u16) -> i32;
    // Windows Server 2016 has it only here, where a program cannot link to it.
    let library = Library::loaded(c"kernelbase.dll");
    // SAFETY: that is the function's type.
    let get =
        library.and_then(|library| unsafe { library.function::<Get>(c"GetThreadDescription") });
    let mut name = ptr::null_mut();
    // SAFETY: the handle is this thread's.
    if get.is_none_or(|get| unsafe { get(api::GetCurrentThread(), &mut name) } < 0) {
        return b"";
    }
    // SAFETY: the name is a wide C string.
    let len = (0..).take_while(|&index| unsafe { *name.wrapping_add(index) } != 0).count();
    // SAFETY: the name has that many units before its NUL.
    let text = wide::decode(unsafe { std::slice::from_raw_parts(name, len) }, buffer);
    // SAFETY: it is ours to free, and has been copied.
    unsafe { api::LocalFree(name) };
    text.to_bytes()
}
