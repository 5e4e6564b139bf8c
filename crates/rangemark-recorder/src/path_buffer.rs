//! Paths, without the global allocator.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt::{self, Arguments};
use std::io::{self, Write};

use rangemark_os::memory::{self, Zeroed};
use rangemark_os::{environment, files, process};

const PATH_MAX: usize = 4096;

/// A path of any bytes. One that outgrows the buffer is too long for the system as well.
pub(crate) struct PathBuffer {
    /// Zeroes follow the first `len`.
    bytes: [u8; PATH_MAX + 1],
    len: usize,
}

// SAFETY: all zeroes is the empty path.
unsafe impl Zeroed for PathBuffer {}

impl PathBuffer {
    /// An empty path, for the rest of the process. It would be a lot for a small thread's stack.
    pub(crate) fn new() -> Option<&'static mut Self> {
        memory::keep_zeroed()
    }

    /// Makes an empty path the current directory and a slash, if that can be found.
    pub(crate) fn push_current_directory(&mut self) {
        match process::current_directory(&mut self.bytes) {
            found if files::root_len(found) > 0 => self.len = found.len(),
            _ => return self.truncate(0),
        }
        self.push(&[files::SEPARATOR]);
    }

    pub(crate) fn push(&mut self, part: &[u8]) {
        self.len += (&mut self.bytes[self.len..PATH_MAX]).write(part).unwrap_or(0);
    }

    pub(crate) fn push_formatted(&mut self, part: Arguments<'_>) {
        let _ = fmt::write(self, part);
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.bytes[len..].fill(0);
        self.len = len;
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub(crate) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }

    /// Makes this directory and those above it, as far as they are missing.
    pub(crate) fn make_directories(&mut self) -> io::Result<()> {
        for end in files::root_len(self.as_bytes()).max(1)..=self.len {
            let separator = self.bytes[end];
            if [b'/', files::SEPARATOR, 0].contains(&separator) {
                self.bytes[end] = 0;
                let made = files::make_directory(self.as_c_str());
                let exists = environment::file_exists(self.as_c_str());
                self.bytes[end] = separator;
                if !exists {
                    made?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Write for PathBuffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
