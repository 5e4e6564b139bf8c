//! The variables `RANGEMARK_TRACE` and `RANGEMARK_TRACE_LIMIT`.

use std::ffi::CStr;
use std::fmt::{self, Arguments};
use std::io::{self, Write};

use super::os;
use crate::engine::sync::Slot;
use crate::engine::{memory, sys};

const DEFAULT_LIMIT: u64 = 2 << 30;
/// Less could not hold a header and an event.
const LEAST_LIMIT: u64 = 4000;

static SETTINGS: Slot<Settings> = Slot::new();

pub(super) struct Settings {
    /// Absolute, since the program may change its directory.
    pub(super) directory: PathBuffer,
    pub(super) limit: u64,
}

impl Settings {
    /// Reads the variables. `None` means that the recorder is not wanted.
    pub(super) fn read() -> Option<&'static Self> {
        let given = sys::path_variable(c"RANGEMARK_TRACE")?.to_bytes();
        let mut directory = PathBuffer::new();
        if !given.starts_with(b"/")
            && let current @ [b'/', ..] = os::current_directory(&mut [0; PATH_MAX])
        {
            directory.push(current);
            directory.push(b"/");
        }
        directory.push(given);

        let limit = sys::variable(c"RANGEMARK_TRACE_LIMIT").map_or(DEFAULT_LIMIT, |text| {
            text.to_str().ok().and_then(parse_size).unwrap_or_else(|| {
                sys::warn(format_args!(
                    "RANGEMARK_TRACE_LIMIT=\"{}\" is not understood, so 2GiB applies. Use a size \
                     from 4kB up, such as 500MB or 8GiB",
                    sys::lossy(text.to_bytes())
                ));
                DEFAULT_LIMIT
            })
        });
        Some(SETTINGS.get_or_set(|| memory::keep(Self { directory, limit })))
    }

    pub(super) fn get() -> Option<&'static Self> {
        SETTINGS.get()
    }

    pub(super) fn directory(&self) -> &[u8] {
        self.directory.as_bytes()
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c.is_whitespace());
    let unit = text[number.len()..].trim().as_bytes();
    let unit = unit.strip_suffix(b"B").or(unit.strip_suffix(b"b")).unwrap_or(unit);
    let (prefix, base) = match *unit {
        [] => (None, 1.0),
        [prefix] => (Some(prefix), 1000.0),
        [prefix, b'i' | b'I'] => (Some(prefix), 1024.0),
        _ => return None,
    };
    let power = match prefix {
        Some(prefix) => b"kmgt".iter().position(|known| known.eq_ignore_ascii_case(&prefix))? + 1,
        None => 0,
    };
    let size = number.trim().parse::<f64>().ok()? * f64::powi(base, power as i32);
    Some(size as u64).filter(|&size| size >= LEAST_LIMIT)
}

const PATH_MAX: usize = libc::PATH_MAX as usize;

/// A path of any bytes. One that outgrows the buffer is too long for the system as well.
#[derive(Clone)]
pub(super) struct PathBuffer {
    /// Zeroes follow the first `len`.
    bytes: [u8; PATH_MAX + 1],
    len: usize,
}

impl PathBuffer {
    fn new() -> Self {
        Self { bytes: [0; PATH_MAX + 1], len: 0 }
    }

    pub(super) fn push(&mut self, part: &[u8]) {
        self.len += (&mut self.bytes[self.len..PATH_MAX]).write(part).unwrap_or(0);
    }

    pub(super) fn push_formatted(&mut self, part: Arguments<'_>) {
        let _ = fmt::write(self, part);
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.bytes[len..].fill(0);
        self.len = len;
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub(super) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }

    /// Makes this directory and those above it, as far as they are missing.
    pub(super) fn make_directories(&mut self) -> io::Result<()> {
        for end in 1..=self.len {
            if let separator @ (b'/' | 0) = self.bytes[end] {
                self.bytes[end] = 0;
                let made = os::make_directory(self.as_c_str());
                let exists = sys::file_exists(self.as_c_str());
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        for (text, size) in [
            ("500MB", 500_000_000),
            (" 1.5 GiB ", 3 << 29),
            ("64k", 64_000),
            ("64KIB", 64 << 10),
            ("2tb", 2_000_000_000_000),
            ("100000", 100_000),
            ("8192 B", 8192),
        ] {
            assert_eq!(parse_size(text), Some(size), "{text:?}");
        }
        for text in ["", "MB", "0", "3999", "-5MB", "5 parsecs", "5XB", "5iB", "inf", "5é"] {
            assert_eq!(parse_size(text), None, "{text:?}");
        }
    }
}
