//! Linux and macOS.
#![allow(unsafe_code)]

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const HAS_PROC: bool = cfg!(target_os = "linux");

/// Whether the process `pid` of this machine has the file at `path` mapped, as the recorder does
/// for as long as it lives. The pid alone may be another process's by now.
pub(crate) fn is_recording(pid: u32, path: &Path) -> bool {
    if !HAS_PROC {
        return is_running(pid) && is_locked(path);
    }
    let Ok(maps) = fs::read(format!("/proc/{pid}/maps")) else { return false };
    let Ok(path) = fs::canonicalize(path) else { return false };
    maps.split(|&byte| byte == b'\n')
        .any(|line| line.ends_with(path.as_os_str().as_encoded_bytes()))
}

/// Whether a process of this machine may yet write to the trace at `path`: the one that made it, or
/// a child that it forked. The recorder holds a lock on the file until then.
pub(crate) fn is_held(boot_id: &str, path: &Path) -> bool {
    may_be_local(boot_id) && is_locked(path)
}

/// Whether a trace with this boot id is from this machine, as far as the system tells.
pub(crate) fn may_be_local(boot_id: &str) -> bool {
    let ours = || fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    !HAS_PROC || boot_id == ours().trim()
}

/// NFS gives an exclusive lock only on a descriptor that is open for writing. If no answer can be
/// had, the file may be in use.
fn is_locked(path: &Path) -> bool {
    let ask = |file: File| match file.try_lock() {
        Err(TryLockError::Error(_)) => None,
        answer => Some(answer.is_err()),
    };
    let for_writing = || ask(File::options().write(true).open(path).ok()?);
    File::open(path).is_ok_and(|file| ask(file).or_else(for_writing).unwrap_or(true))
}

/// The traces that were deleted from `directory`, and that processes of this user still have open.
pub(crate) fn deleted_traces(directory: &Path) -> Vec<File> {
    let list = |path: &Path| fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
    // The directory itself may be gone.
    let by_parent = || {
        let absolute = std::path::absolute(directory).ok()?;
        Some(fs::canonicalize(absolute.parent()?).ok()?.join(absolute.file_name()?))
    };
    let directory = fs::canonicalize(directory).ok().or_else(by_parent);
    let is_trace = |target: PathBuf| {
        let is_deleted = target.to_string_lossy().ends_with(".pftrace (deleted)");
        is_deleted && target.parent() == directory.as_deref()
    };
    let descriptors = list("/proc".as_ref()).flat_map(|process| list(&process.join("fd")));
    let traces = descriptors.filter(|link| fs::read_link(link).is_ok_and(is_trace));
    traces.filter_map(|link| File::options().read(true).write(true).open(link).ok()).collect()
}

/// Whether this user has a process with this id.
pub(crate) fn is_running(pid: u32) -> bool {
    // SAFETY: the signal 0 is never sent.
    pid.try_into().is_ok_and(|pid| pid > 0 && unsafe { libc::kill(pid, 0) } == 0)
}

/// Fills `buffer` from `offset`, whatever other threads are reading of the same file.
pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}
