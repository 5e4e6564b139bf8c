//! The part of Windows that we call. Bindings from a crate would burden every user of the facade.

use std::ffi::{c_char, c_int, c_void};

pub(super) type Handle = *mut c_void;

/// `BY_HANDLE_FILE_INFORMATION`.
#[derive(Default)]
#[repr(C)]
pub(super) struct FileInformation {
    pub(super) attributes: u32,
    pub(super) times: [u32; 6],
    pub(super) volume: u32,
    pub(super) size: [u32; 2],
    pub(super) links: u32,
    pub(super) index: [u32; 2],
}

/// `OVERLAPPED`, as far as it says where in a file.
#[derive(Default)]
#[repr(C)]
pub(super) struct Position {
    status: [usize; 2],
    offset: u64,
    event: usize,
}

impl Position {
    pub(super) fn at(offset: u64) -> Self {
        Self { offset, ..Self::default() }
    }
}

// A `safe` function takes only numbers, references, and handles that the system checks.
#[link(name = "kernel32")]
unsafe extern "system" {
    pub(super) safe fn GetLastError() -> u32;
    pub(super) safe fn SetLastError(code: u32);
    pub(super) safe fn SetThreadErrorMode(mode: u32, old: &mut u32) -> i32;
    pub(super) fn FormatMessageW(
        flags: u32,
        source: *const c_void,
        code: u32,
        language: u32,
        text: *mut u16,
        room: u32,
        arguments: *const c_void,
    ) -> u32;

    pub(super) safe fn QueryPerformanceCounter(count: &mut u64) -> i32;
    pub(super) safe fn QueryPerformanceFrequency(rate: &mut u64) -> i32;
    pub(super) safe fn GetSystemTimePreciseAsFileTime(time: &mut u64);

    pub(super) safe fn GetCurrentProcess() -> Handle;
    pub(super) safe fn GetProcessHeap() -> Handle;
    pub(super) safe fn GetCurrentThread() -> Handle;
    pub(super) safe fn GetCurrentThreadId() -> u32;
    pub(super) safe fn GetProcessTimes(
        process: Handle,
        start: &mut u64,
        end: &mut u64,
        kernel: &mut u64,
        user: &mut u64,
    ) -> i32;
    pub(super) safe fn SetThreadStackGuarantee(bytes: &mut u32) -> i32;
    pub(super) fn GetComputerNameExW(kind: u32, name: *mut u16, room: &mut u32) -> i32;
    pub(super) fn GetCurrentDirectoryW(room: u32, path: *mut u16) -> u32;
    pub(super) fn GetEnvironmentVariableW(name: *const u16, value: *mut u16, room: u32) -> u32;
    pub(super) fn FlsAlloc(destructor: extern "system" fn(*mut c_void)) -> u32;
    pub(super) fn FlsSetValue(index: u32, value: *const c_void) -> i32;
    pub(super) fn InitializeCriticalSection(section: *mut c_void);

    pub(super) fn LoadLibraryW(path: *const u16) -> Handle;
    pub(super) fn GetModuleHandleExW(flags: u32, name: *const u16, module: &mut Handle) -> i32;
    pub(super) fn GetModuleFileNameW(module: Handle, path: *mut u16, room: u32) -> u32;
    pub(super) fn GetProcAddress(module: Handle, name: *const c_char) -> *mut c_void;

    pub(super) fn VirtualAlloc(at: *mut u8, bytes: usize, kind: u32, access: u32) -> *mut u8;
    pub(super) fn VirtualFree(at: *mut u8, bytes: usize, kind: u32) -> i32;
    pub(super) fn LocalFree(memory: *mut u16) -> Handle;

    pub(super) safe fn GetStdHandle(which: u32) -> Handle;
    pub(super) safe fn GetConsoleMode(console: Handle, mode: &mut u32) -> i32;
    pub(super) safe fn GetFileType(file: Handle) -> u32;
    pub(super) safe fn GetFileInformationByHandle(file: Handle, about: &mut FileInformation)
    -> i32;
    pub(super) fn GetFileAttributesW(path: *const u16) -> u32;
    pub(super) fn CreateFileW(
        path: *const u16,
        access: u32,
        sharing: u32,
        security: *const c_void,
        creation: u32,
        flags: u32,
        template: Handle,
    ) -> Handle;
    pub(super) fn CreateDirectoryW(path: *const u16, security: *const c_void) -> i32;
    pub(super) fn DeleteFileW(path: *const u16) -> i32;
    pub(super) safe fn ReOpenFile(file: Handle, access: u32, sharing: u32, flags: u32) -> Handle;
    pub(super) safe fn LockFileEx(
        file: Handle,
        flags: u32,
        reserved: u32,
        len_low: u32,
        len_high: u32,
        position: &mut Position,
    ) -> i32;
    pub(super) fn CreateFileMappingW(
        file: Handle,
        security: *const c_void,
        access: u32,
        size_high: u32,
        size_low: u32,
        name: *const u16,
    ) -> Handle;
    pub(super) fn MapViewOfFile(
        mapping: Handle,
        access: u32,
        high: u32,
        low: u32,
        len: usize,
    ) -> *mut u8;
    pub(super) fn UnmapViewOfFile(view: *mut u8) -> i32;
    pub(super) fn WriteFile(
        file: Handle,
        bytes: *const u8,
        len: u32,
        written: &mut u32,
        position: Option<&mut Position>,
    ) -> i32;
    pub(super) fn WriteConsoleW(
        console: Handle,
        text: *const u16,
        len: u32,
        written: &mut u32,
        reserved: *mut c_void,
    ) -> i32;
}

// From the C runtime, which std links.
unsafe extern "C" {
    pub(super) safe fn _errno() -> *mut c_int;
    pub(super) fn atexit(handler: extern "C" fn()) -> c_int;
}
