//! Windows.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::path::Path;

use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, WAIT_TIMEOUT};
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};

pub(crate) fn is_running(pid: u32) -> bool {
    // SAFETY: any id may be asked about.
    let process = unsafe { OpenProcess(PROCESS_SYNCHRONIZE, 0, pid) };
    // SAFETY: the handle is new, or null.
    let process = OwnedHandle::try_from(unsafe { HandleOrNull::from_raw_handle(process) });
    // SAFETY: the handle is open.
    process.is_ok_and(|it| unsafe { WaitForSingleObject(it.as_raw_handle(), 0) } == WAIT_TIMEOUT)
}

pub(crate) fn is_recording(pid: u32, path: &Path) -> bool {
    is_running(pid) && is_held("", path)
}

/// A boot id here is only a count of boots, which does not tell machines apart.
pub(crate) fn may_be_local(_boot_id: &str) -> bool {
    true
}

/// The recorder locks one byte far past the end, since a lock here keeps readers out too.
pub(crate) fn is_held(_boot_id: &str, path: &Path) -> bool {
    let mut position = OVERLAPPED::default();
    position.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    let how = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
    File::open(path).is_ok_and(|file| {
        // SAFETY: the handle is open, and closing it ends the lock.
        let is_ours = unsafe { LockFileEx(file.as_raw_handle(), how, 0, 1, 0, &mut position) } != 0;
        !is_ours && io::Error::last_os_error().raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32)
    })
}

pub(crate) fn read_exact_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match file.seek_read(buffer, offset)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            len => (buffer, offset) = (&mut buffer[len..], offset + len as u64),
        }
    }
    Ok(())
}

/// The deleted traces that processes still have open, which Windows gives no way to reach.
pub(crate) fn deleted_traces(_: &Path) -> Vec<File> {
    Vec::new()
}
