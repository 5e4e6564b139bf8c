//! Windows.
#![allow(unsafe_code)]

mod job;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, HandleOrNull, OwnedHandle};
use std::path::Path;
use std::process::{self, ExitCode, ExitStatus};

use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, WAIT_TIMEOUT};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle, LOCKFILE_EXCLUSIVE_LOCK,
    LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};

pub(crate) use self::job::{die_of_interrupt, on_interrupt, run};

pub(crate) const PRELOAD: Option<&str> = None;

pub(crate) fn signal_of(_: ExitStatus) -> Option<i32> {
    None
}

/// An `ExitCode` has only eight bits, and the code of a crash needs all 32. So this ends the process.
pub(crate) fn exit_code(code: i32) -> ExitCode {
    process::exit(code)
}

/// Both `cmd` and PowerShell take these quotes, and no file name holds one.
pub(crate) fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "\\/._-+:".contains(c);
    if word.chars().all(plain) { word.into() } else { format!("\"{word}\"") }
}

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

/// Zero if it cannot be found.
pub(crate) fn parent_id() -> u32 {
    // SAFETY: this call has no precondition.
    let list = unsafe { CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0) };
    // SAFETY: the handle is new, or invalid.
    let _owner = unsafe { HandleOrInvalid::from_raw_handle(list) };
    let dw_size = size_of::<PROCESSENTRY32W>() as u32;
    let mut entry = PROCESSENTRY32W { dwSize: dw_size, ..Default::default() };
    // SAFETY: the entry says its size.
    let mut is_found = unsafe { Process32FirstW(list, &mut entry) } != 0;
    while is_found && entry.th32ProcessID != process::id() {
        // SAFETY: likewise.
        is_found = unsafe { Process32NextW(list, &mut entry) } != 0;
    }
    if is_found { entry.th32ParentProcessID } else { 0 }
}

pub(crate) fn is_runnable(path: &Path) -> bool {
    let end = path.extension().unwrap_or_default();
    path.is_file() && ["exe", "com", "bat", "cmd"].iter().any(|it| end.eq_ignore_ascii_case(it))
}

pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| {
        let file = File::options().access_mode(0).open(path).ok()?;
        let mut about = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open, and the place is writable.
        let is_known = unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut about) } != 0;
        is_known.then_some((about.dwVolumeSerialNumber, about.nFileIndexHigh, about.nFileIndexLow))
    };
    identity(one).is_some_and(|one| Some(one) == identity(other))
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
