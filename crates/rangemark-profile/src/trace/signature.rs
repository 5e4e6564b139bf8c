//! Tells a trace from other files by its first bytes.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, bail};
use flate2::read::MultiGzDecoder;
use rangemark_format::FORMAT;

use super::proto::{OPENING, field};

/// Enough of a file to tell its format.
pub(super) const START: usize = 256;

/// The error for a file that never was a trace, so that nothing is lost without it.
#[derive(Debug)]
pub(super) struct Foreign(pub(super) String);

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A format of other tools' that can be imported.
#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Chrome,
    Perfetto,
}

const NSIGHT: &str =
    "a report of Nsight Systems; `rangemark run --nvtx --cuda` records the same program";
/// How other files begin, and what they are.
const OTHERS: [(&[u8], &str); 17] = [
    (b"NVIDIA Tegra Profiler", NSIGHT),
    (b"SQLite format", "an SQLite database, as nsys and rocprofv3 export"),
    (b"PERFILE2", "a recording of perf"),
    (b"\x7fELF", "a program; to record it, use `rangemark run`"),
    (b"#!", "a script; to record it, use `rangemark run`"),
    (b"MZ", "a Windows program; to record it, use `rangemark run`"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd; unpack it first"),
    (b"\xfd7zXZ", "packed with xz; unpack it first"),
    (b"BZh", "packed with bzip2; unpack it first"),
    (b"\x1f\x8b", "gzipped twice; unpack it first"),
    (b"\xff\xfe", "text in UTF-16; save it as UTF-8"),
    (b"\xfe\xff", "text in UTF-16; save it as UTF-8"),
    (b"\x89PNG", "a picture"),
    (b"<", "a web page or a picture"),
    (b"version https://git-lfs", "a pointer of Git LFS; fetch the file with `git lfs pull`"),
    (b"tlZ4", "a capture of Tracy"),
];

/// Whether a file that has this `start` is in our own format, or is cut off before that shows.
pub(super) fn is_ours(start: &[u8]) -> bool {
    let expected = [&OPENING[..], &[(field::HEADER << 3 | 2) as u8]].concat();
    expected.starts_with(&start[..start.len().min(expected.len())])
}

/// Tells the format from the first [`START`] bytes of a file that is not ours, or as many as it has.
pub(super) fn other_format(name: &str, start: &[u8]) -> Result<Format> {
    // A machine that went down can leave zeroes where the data was never written.
    let is_wiped = start.iter().take(OPENING.len() + 1).all(|&byte| byte == 0);
    let format = [&[0x0a, FORMAT.len() as u8], FORMAT.as_bytes()].concat();
    if is_wiped || start[..start.len().min(32)].windows(format.len()).any(|window| window == format)
    {
        bail!("{name} is damaged at its start, or is not a rangemark trace");
    }
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    let is_text = text.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    let seems = match (marks.next(), marks.next()) {
        (Some(b'{'), None | Some(b'"' | b'}')) | (Some(b'['), None | Some(b'{' | b']'))
            if is_text =>
        {
            return Ok(Format::Chrome);
        }
        _ if start[0] == OPENING[0] && !is_text => return Ok(Format::Perfetto),
        _ => OTHERS.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, what)| *what),
    };
    let seems = seems.or(is_text.then_some("text")).map(|what| format!(": it seems to be {what}"));
    bail!(Foreign(format!("{name} is not a rangemark trace{}", seems.unwrap_or_default())))
}

/// The message for a temporary file that cannot take what is made of the trace called `name`.
pub(super) fn no_room(name: &str) -> String {
    let directory = std::env::temp_dir();
    format!("cannot copy {name} into {} (TMPDIR names another place)", directory.display())
}

/// What a regular file holds, by its first bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// It is empty, or does not exist.
    Nothing,
    /// A trace, plain or gzipped.
    Trace,
    /// JSON or Perfetto's format, plain or gzipped, which may be another tool's trace.
    Importable,
    /// Anything else, or it cannot be read.
    Other,
}

impl Content {
    /// Looks at the file at `path`.
    pub fn of(path: &Path) -> Self {
        fn start(stream: impl Read) -> io::Result<Vec<u8>> {
            let mut start = Vec::new();
            stream.take(START as u64).read_to_end(&mut start).map(|_| start)
        }
        let unpacked = || start(MultiGzDecoder::new(File::open(path)?));
        match unpacked().or_else(|_| File::open(path).and_then(start)) {
            Ok(start) if start.is_empty() => Self::Nothing,
            Ok(start) if start.starts_with(&OPENING) => Self::Trace,
            Ok(start) if other_format("", &start).is_ok() => Self::Importable,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::Nothing,
            _ => Self::Other,
        }
    }
}
