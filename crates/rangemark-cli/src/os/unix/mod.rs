//! Linux and macOS.

mod job;
mod signals;
mod witness;

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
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

/// Makes a new file. If it `is_private`, only its owner may read it.
pub(crate) fn create(path: &Path, is_private: bool) -> io::Result<File> {
    let mode = if is_private { 0o600 } else { 0o666 };
    File::options().read(true).write(true).create_new(true).mode(mode).open(path)
}

/// Makes a directory that only its owner may enter.
pub(crate) fn create_directory(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(path)
}

/// Gives `path` the mode and the group of an `earlier` file. Without that group, it gets no group's rights.
pub(crate) fn copy_access(earlier: &Metadata, path: &Path) {
    let has_group = std::os::unix::fs::chown(path, None, Some(earlier.gid())).is_ok();
    let mode = earlier.mode() & if has_group { 0o777 } else { 0o707 };
    let _ = fs::set_permissions(path, Permissions::from_mode(mode));
}
