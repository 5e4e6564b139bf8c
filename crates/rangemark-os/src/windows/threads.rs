//! A mutex that a tool shares with its caller.

/// `CRITICAL_SECTION`.
#[derive(Debug)]
#[repr(C)]
pub struct Mutex([usize; 5]);

/// Makes it a mutex that its holder may lock again.
pub fn make_recursive(mutex: &mut Mutex) {
    // SAFETY: the place is writable, and not in use.
    unsafe { super::api::InitializeCriticalSection(std::ptr::from_mut(mutex).cast()) };
}
