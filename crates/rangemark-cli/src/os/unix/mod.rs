//! Linux and macOS.

mod job;
mod signals;
mod witness;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
pub(crate) use std::os::unix::process::parent_id;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

pub(crate) use self::job::run;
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

pub(crate) fn is_runnable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// Whether both paths lead to one file, by any kind of link.
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
