//! Linux and macOS.
#![allow(unsafe_code)]

mod job;
mod live;
mod signals;
mod witness;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::ExitStatusExt;
pub(crate) use std::os::unix::process::parent_id;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

pub(crate) use self::job::run;
pub(crate) use self::live::{is_held, is_recording, may_be_local};
pub(crate) use self::signals::{die_of_interrupt, on_interrupt};

/// The variable that loads a library ahead of a program's own, if ours can be loaded that way.
pub(crate) const PRELOAD: Option<&str> =
    if cfg!(target_os = "linux") { Some("LD_PRELOAD") } else { None };

/// The signal that ended a process, if one did.
pub(crate) fn signal_of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Our own exit code, for a command that ended with `code`.
pub(crate) fn exit_code(code: i32) -> ExitCode {
    ExitCode::from(code as u8)
}

/// `word` as a shell reads it back.
pub(crate) fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "/._-+=:,@".contains(c);
    if word.chars().all(plain) { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Whether this user has a process with this id.
pub(crate) fn is_running(pid: u32) -> bool {
    // SAFETY: the signal 0 is never sent.
    pid.try_into().is_ok_and(|pid| pid > 0 && unsafe { libc::kill(pid, 0) } == 0)
}

pub(crate) fn is_runnable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// Whether both paths lead to one file, by any kind of link.
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// Fills `buffer` from `offset`, whatever other threads are reading of the same file.
pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}
