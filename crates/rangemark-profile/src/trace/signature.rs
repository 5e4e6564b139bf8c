//! Tells a trace from other files by its first bytes.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, bail};
use flate2::read::MultiGzDecoder;
use rangemark_format::FORMAT;

use super::proto::{OPENING, field};

/// Enough of a file to hold the name of the format.
pub(super) const START: usize = 32;

/// The error for a file that never was a trace, so that nothing is lost without it.
#[derive(Debug)]
pub(super) struct Foreign(pub(super) String);

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Checks the first [`START`] bytes of a file, or as many as it has.
pub(super) fn check_start(name: &str, start: &[u8]) -> Result<()> {
    let expected = [&OPENING[..], &[(field::HEADER << 3 | 2) as u8]].concat();
    let head = &start[..start.len().min(expected.len())];
    if expected.starts_with(head) {
        return Ok(());
    }
    // A machine that went down can leave zeroes where the data was never written.
    let is_wiped = head.iter().all(|&byte| byte == 0);
    let format = [&[0x0a, FORMAT.len() as u8], FORMAT.as_bytes()].concat();
    if is_wiped || start.windows(format.len()).any(|window| window == format) {
        bail!("{name} is damaged at its start, or is not a rangemark trace");
    }
    let hint = "; if another tool wrote it, try the Perfetto UI";
    let hint = if start[0] == OPENING[0] { hint } else { "" };
    bail!(Foreign(format!("{name} is not a rangemark trace{hint}")))
}

/// What a regular file holds, by its first bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// It is empty, or does not exist.
    Nothing,
    /// A trace, plain or gzipped.
    Trace,
    /// Anything else, or it cannot be read.
    Other,
}

impl Content {
    /// Looks at the file at `path`.
    pub fn of(path: &Path) -> Self {
        fn start(stream: impl Read) -> io::Result<Vec<u8>> {
            let mut start = Vec::new();
            stream.take(OPENING.len() as u64).read_to_end(&mut start).map(|_| start)
        }
        let unpacked = || start(MultiGzDecoder::new(File::open(path)?));
        match File::open(path).and_then(start) {
            Ok(start) if start.is_empty() => Self::Nothing,
            Ok(start) if start == OPENING || unpacked().is_ok_and(|it| it == OPENING) => {
                Self::Trace
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::Nothing,
            _ => Self::Other,
        }
    }
}
