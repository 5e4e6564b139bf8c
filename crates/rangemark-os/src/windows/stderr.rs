//! Messages for the user, which must never harm the program or its files.

use std::fmt::Arguments;
use std::io::Write;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::api::{self, Handle};
use super::errno::ErrnoGuard;
use super::wide;

/// Prints `rangemark: message` on stderr.
#[cold]
pub fn warn(message: Arguments<'_>) {
    print(format_args!("rangemark: {message}"));
}

/// Prints a line in one write, so that the lines of threads and processes do not mix.
pub fn print(message: Arguments<'_>) {
    const MAX_BYTES: usize = 4096;
    let _errno = ErrnoGuard::new();
    let mut line = [b'\n'; MAX_BYTES + 1];
    let mut room = &mut line[..MAX_BYTES];
    let _ = room.write_fmt(message);
    let len = MAX_BYTES - room.len() + 1;

    let stderr = handle();
    if api::GetConsoleMode(stderr, &mut 0) != 0 {
        let mut buffer = [0; MAX_BYTES + 2];
        let text = wide::encode(&line[..len], &mut buffer);
        // SAFETY: that many units are readable.
        unsafe {
            api::WriteConsoleW(stderr, text.as_ptr(), text.len() as u32, &mut 0, ptr::null_mut())
        };
    } else if identity(stderr) == ORIGINAL.load(Relaxed) {
        // SAFETY: that many bytes are readable.
        unsafe { api::WriteFile(stderr, line.as_ptr(), len as u32, &mut 0, None) };
    }
}

/// The `identity` at load time. If the program closes stderr, its next file may get that handle.
static ORIGINAL: AtomicU64 = AtomicU64::new(0);

pub(super) fn note_original() {
    ORIGINAL.store(identity(handle()), Relaxed);
}

fn handle() -> Handle {
    const STDERR: u32 = -12i32 as u32;
    api::GetStdHandle(STDERR)
}

/// A number for what is behind `handle`.
fn identity(handle: Handle) -> u64 {
    const DISK: u32 = 1;
    let (kind, mut file) = (api::GetFileType(handle), api::FileInformation::default());
    if kind == DISK {
        api::GetFileInformationByHandle(handle, &mut file);
    }
    let [high, low] = file.index;
    (u64::from(high ^ file.volume ^ kind) << 32) | u64::from(low ^ handle.addr() as u32)
}
