//! Windows.
#![allow(unsafe_code)]

mod job;

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, HandleOrInvalid};
use std::path::Path;
use std::process::{self, ExitCode, ExitStatus};

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle,
};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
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
        // SAFETY: the entry still says its size.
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

/// Makes a new file. Who may read it is up to its directory.
pub(crate) fn create(path: &Path, _is_private: bool) -> std::io::Result<std::fs::File> {
    std::fs::File::create_new(path)
}

pub(crate) fn create_directory(path: &Path) -> std::io::Result<()> {
    std::fs::create_dir(path)
}

pub(crate) fn copy_access(_earlier: &std::fs::Metadata, _: &Path) {}
