//! Makes gzipped and piped traces readable at any offset, by copying them into temporary files.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;

use super::signature::{START, check_start};

pub(super) const GZIP: [u8; 2] = [0x1f, 0x8b];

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
}

impl Spools {
    /// Copies the trace called `name`, and unpacks it if it is gzipped.
    pub(super) fn copy(&self, name: &str, mut stream: impl Read) -> Result<Spooled> {
        let mut magic = Vec::new();
        let read = stream.by_ref().take(GZIP.len() as u64).read_to_end(&mut magic);
        read.with_context(|| format!("cannot read {name}"))?;
        let stream = magic.as_slice().chain(stream);
        let stream: Box<dyn Read> =
            if magic == GZIP { Box::new(MultiGzDecoder::new(stream)) } else { Box::new(stream) };

        let free = self.0.lock().expect("no holder panics").pop();
        let file = free.map_or_else(|| tempfile::tempfile().map(Arc::new), Ok);
        let file = file.with_context(|| no_room(name))?;
        let copied = append(name, BufReader::with_capacity(256 << 10, stream), &file);
        self.0.lock().expect("no holder panics").push(Arc::clone(&file));
        copied.map(|(span, is_cut_off)| Spooled { file, span, is_cut_off })
    }
}

fn append(name: &str, mut stream: impl io::BufRead, mut file: &File) -> Result<(Range<u64>, bool)> {
    let start = file.seek(SeekFrom::End(0)).with_context(|| no_room(name))?;
    let (mut end, mut head) = (start, Vec::new());
    loop {
        let bytes = match stream.fill_buf() {
            Ok([]) => return Ok((start..end, false)),
            Ok(bytes) => bytes,
            Err(error) => match error.kind() {
                ErrorKind::Interrupted => continue,
                ErrorKind::UnexpectedEof => return Ok((start..end, true)),
                ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                    bail!("{name} is damaged: {error}")
                }
                _ => bail!("cannot read {name}: {error}"),
            },
        };
        // What is no trace may have no end, and should not fill the disk.
        if head.len() < START {
            head.extend(bytes.iter().take(START));
            if head.len() >= START {
                check_start(name, &head)?;
            }
        }
        file.write_all(bytes).with_context(|| no_room(name))?;
        let length = bytes.len();
        end += length as u64;
        stream.consume(length);
    }
}

pub(super) fn no_room(name: &str) -> String {
    let directory = std::env::temp_dir();
    format!("cannot copy {name} into {} (TMPDIR names another place)", directory.display())
}
