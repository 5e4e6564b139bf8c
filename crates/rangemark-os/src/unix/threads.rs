//! Threads, for a tool that ties its life to one.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ptr;
use std::time::Duration;

use super::identity::statistic;
use super::loader::{self, Library};

/// Has `run` called among this thread's destructors of thread-locals, ahead of those that exist
/// now. Unlike a `ThreadExit`, that also happens when the thread calls `exit`.
pub fn with_thread_locals(run: fn()) {
    type Add =
        unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, *const c_void) -> c_int;
    const NAME: &CStr = c"__cxa_thread_atexit_impl";

    extern "C" fn call(run: *mut c_void) {
        // SAFETY: it is the function that was passed below.
        unsafe { transmute::<*mut c_void, fn()>(run)() };
    }
    let Some(libc) = Library::defining(NAME) else { return };
    // SAFETY: glibc gives it this type.
    if let Some(add) = unsafe { libc.function::<Add>(NAME) } {
        // SAFETY: the last argument is an address in this library, which keeps it loaded.
        unsafe { add(call, run as *mut c_void, call as *const c_void) };
    }
}

/// Calls `run` on a new thread that takes none of the program's signals, and says whether it began.
pub fn spawn(name: &CStr, run: fn()) -> bool {
    extern "C" fn call(run: *mut c_void) -> *mut c_void {
        // SAFETY: it is the function that was passed below.
        unsafe { transmute::<*mut c_void, fn()>(run)() };
        ptr::null_mut()
    }
    loader::pin_self();
    let [mut all, mut before] = [MaybeUninit::<libc::sigset_t>::zeroed(); 2];
    let mut thread = MaybeUninit::zeroed();
    // SAFETY: the set is writable.
    unsafe { libc::sigfillset(all.as_mut_ptr()) };
    // SAFETY: both sets are valid. The new thread inherits this mask.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr()) };
    // SAFETY: the place for the thread is writable, and `call` gets what it expects.
    let error = unsafe { libc::pthread_create(thread.as_mut_ptr(), ptr::null(), call, run as _) };
    // SAFETY: the set was written above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    if error == 0 {
        // SAFETY: it was zeroed, and then written.
        let thread = unsafe { thread.assume_init() };
        // SAFETY: nothing joins the thread, and the name is a C string.
        unsafe { libc::pthread_setname_np(thread, name.as_ptr()) };
    }
    error == 0
}

/// Returns once this is the only thread that still runs, so that it does not keep the process
/// alive. That happens only if the main thread ends with `pthread_exit`.
pub fn outlast_all_others() {
    let (pid, mut buffer) = (std::process::id(), [0; 512]);
    // These are the main thread's state and the number of threads.
    while statistic(pid, 1, &mut buffer) != b"Z" || statistic(pid, 18, &mut buffer) != b"2" {
        std::thread::sleep(Duration::from_millis(250));
    }
}

/// A mutex that a tool shares with its caller.
pub type Mutex = libc::pthread_mutex_t;

/// Makes it a mutex that its holder may lock again.
pub fn make_recursive(mutex: &mut Mutex) {
    let mut attributes = std::mem::MaybeUninit::uninit();
    // SAFETY: the place is writable.
    unsafe { libc::pthread_mutexattr_init(attributes.as_mut_ptr()) };
    // SAFETY: the attributes are initialised.
    unsafe {
        libc::pthread_mutexattr_settype(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_RECURSIVE)
    };
    // SAFETY: the attributes are initialised, and the mutex is not in use.
    unsafe { libc::pthread_mutex_init(mutex, attributes.as_ptr()) };
}
