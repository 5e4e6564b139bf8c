//! Messages for the user, which must never harm the program or its files.

use std::fmt::Arguments;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::errno::SyscallGuard;
use super::system::{self, without_signals};
use crate::pool::Pool;

/// Prints `rangemark: message` on stderr.
#[cold]
pub fn warn(message: Arguments<'_>) {
    print(format_args!("rangemark: {message}"));
}

/// Prints a line in one write, so that the lines of threads and ranks do not mix.
pub fn print(message: Arguments<'_>) {
    static LINES: Pool<[u8; 4000]> = Pool::new();
    let _guard = SyscallGuard::new();
    if !is_still_stderr() {
        return;
    }
    // A whole line would be a lot for a fiber's stack.
    let (mut long, mut short) = (LINES.borrow(), [0; 256]);
    let line = long.as_deref_mut().map_or(&mut short[..], |long| long);
    let most = line.len() - 1;
    let mut room = &mut line[..most];
    let _ = room.write_fmt(message);
    let len = most - room.len();
    line[len] = b'\n';
    // SAFETY: that many bytes are readable.
    without_signals(|| unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), len + 1) });
}

/// A program whose stderr is closed gets descriptor 2 for the next file that it opens. So that
/// descriptor is trusted only if it is a terminal, or the file that it was when we were loaded.
fn is_still_stderr() -> bool {
    // SAFETY: any descriptor may be asked about.
    let is_terminal = unsafe { libc::isatty(libc::STDERR_FILENO) } == 1;
    is_terminal || identity().is_some_and(|identity| identity == ORIGINAL.load(Relaxed))
}

/// The `identity` at load time.
static ORIGINAL: AtomicU64 = AtomicU64::new(0);

/// The number in the section's name has this run ahead of the program's own constructors.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array.00101"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn note_stderr() {
        let _guard = SyscallGuard::new();
        ORIGINAL.store(identity().unwrap_or(0), Relaxed);
    }
    note_stderr
};

/// A number for the file behind descriptor 2. One that closes on `exec` was not inherited, so it
/// is a file of the program's own.
fn identity() -> Option<u64> {
    // SAFETY: it is plain data.
    let mut file: system::stat = unsafe { std::mem::zeroed() };
    // SAFETY: any descriptor may be asked about, and the place for the answer is writable.
    let is_open = unsafe { system::fstat(libc::STDERR_FILENO, &mut file) } == 0;
    // SAFETY: this only asks.
    let is_inherited = unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) } == 0;
    #[allow(clippy::unnecessary_cast, reason = "the type differs by platform")]
    (is_open && is_inherited).then_some((file.st_dev as u64).rotate_left(40) ^ file.st_ino)
}
