//! Makes gzipped, piped and foreign traces readable at any offset, by copying them into temporary files.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;

use super::import::{self, Ending};
use super::signature::{START, is_ours, no_room, other_format};
use crate::small::lock;

const GZIP: [u8; 2] = [0x1f, 0x8b];
/// A gzip may unpack to this many times its size, and `ALLOWANCE` more. Traces reach a tenth of that.
const MOST_RATIO: u64 = 400;
const ALLOWANCE: u64 = 64 << 20;

/// The temporary files that nobody is writing to. Each takes many traces, so that a thousand
/// gzipped ranks need only a descriptor for each core. They have no name, and so leave no litter.
#[derive(Debug, Default)]
pub(super) struct Spools(Mutex<Vec<Arc<File>>>);

/// A trace in a temporary file.
#[derive(Debug)]
pub(super) struct Spooled {
    pub(super) file: Arc<File>,
    pub(super) span: Range<u64>,
    /// Whether the gzip stream ended early.
    pub(super) is_cut_off: bool,
    /// The message for a gzip stream that is damaged.
    pub(super) damage: Option<String>,
    /// The message about the parts of another tool's trace that were not read.
    pub(super) skipped: Option<String>,
}

impl Spooled {
    pub(super) fn whole(file: File, size: u64) -> Self {
        Self { file: file.into(), span: 0..size, is_cut_off: false, damage: None, skipped: None }
    }
}

/// Counts the bytes that are read.
struct Counted<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.set(self.1.get() + count as u64))
    }
}

/// A stream that may be being unpacked. Where it is cut off or damaged it just ends, and notes that.
struct Unpacked<'a> {
    name: &'a str,
    stream: Box<dyn Read + 'a>,
    /// How many bytes have gone in, and how many have come out.
    packed: &'a Cell<u64>,
    size: u64,
    ending: &'a Ending,
}

impl Read for Unpacked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let name = self.name;
        let error = match self.stream.read(buffer) {
            _ if self.size > ALLOWANCE + MOST_RATIO * self.packed.get() => {
                return Err(io::Error::other(Refusal(format!(
                    "{name} unpacks to over {MOST_RATIO} times its size, which is past the limit. If it \
                     is a trace, unpack it with gunzip first"
                ))));
            }
            Ok(count) => {
                self.size += count as u64;
                return Ok(count);
            }
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::Interrupted => return Err(error),
            ErrorKind::UnexpectedEof => self.ending.is_cut_off.set(true),
            ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                self.ending.damage.set(Some(format!("{name} is damaged: {error}")));
            }
            _ => return Err(io::Error::other(Refusal(format!("cannot read {name}: {error}")))),
        }
        self.stream = Box::new(io::empty());
        Ok(0)
    }
}

/// The message for a stream that cannot be read on.
#[derive(Debug)]
struct Refusal(String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

impl Spools {
    /// Copies the trace called `name`. It unpacks one that is gzipped, and converts another tool's.
    pub(super) fn copy(&self, name: &str, mut stream: impl Read) -> Result<Spooled> {
        let (mut magic, packed, ending) = (Vec::new(), Cell::new(0), Ending::default());
        let read = stream.by_ref().take(GZIP.len() as u64).read_to_end(&mut magic);
        read.with_context(|| format!("cannot read {name}"))?;
        let stream = Counted(magic.as_slice().chain(stream), &packed);
        let stream: Box<dyn Read> =
            if magic == GZIP { Box::new(MultiGzDecoder::new(stream)) } else { Box::new(stream) };
        let mut stream = Unpacked { name, stream, packed: &packed, size: 0, ending: &ending };

        let free = lock(&self.0).pop();
        let file = free.map_or_else(|| tempfile::tempfile().map(Arc::new), Ok);
        let file = file.with_context(|| no_room(name))?;
        let start = (&*file).seek(SeekFrom::End(0)).with_context(|| no_room(name))?;
        let outcome = append(&mut stream, &file)
            .and_then(|skipped| Ok((skipped, (&*file).stream_position()?)));
        let _ = outcome.as_ref().map_err(|_| file.set_len(start));
        lock(&self.0).push(Arc::clone(&file));
        // Any other error of the system's is one of the temporary file.
        let is_of_spool = |error: &io::Error| !error.get_ref().is_some_and(|it| it.is::<Refusal>());
        let (skipped, end) = outcome.map_err(|error| match error.chain().count() {
            1 if error.downcast_ref().is_some_and(is_of_spool) => error.context(no_room(name)),
            _ => error,
        })?;
        let (is_cut_off, damage) = (ending.is_cut_off.get(), ending.damage.take());
        Ok(Spooled { file, span: start..end, is_cut_off, damage, skipped })
    }
}

/// Writes `stream` to `spool` in our format, and says what it has skipped.
fn append(stream: &mut Unpacked, spool: &File) -> Result<Option<String>> {
    // What is no trace may have no end, and should not fill the disk.
    let (mut head, name, ending) = (Vec::new(), stream.name, stream.ending);
    stream.take(START as u64).read_to_end(&mut head)?;
    if head.len() < START
        && let Some(damage) = ending.damage.take()
    {
        bail!(damage);
    }
    let (mut stream, mut out) =
        (head.as_slice().chain(stream), BufWriter::with_capacity(256 << 10, spool));
    let skipped = match is_ours(&head) {
        true => io::copy(&mut stream, &mut out).map(|_| None)?,
        false => import::convert(name, other_format(name, &head)?, &mut stream, ending, &mut out)?,
    };
    out.flush()?;
    Ok(skipped)
}
