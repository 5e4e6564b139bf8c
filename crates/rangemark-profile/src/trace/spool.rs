//! Makes gzipped and piped traces readable at any offset, by copying them into temporary files.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;

use super::signature::{START, check_start};

pub(super) const GZIP: [u8; 2] = [0x1f, 0x8b];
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
}

impl Spooled {
    pub(super) fn whole(file: File, size: u64) -> Self {
        Self { file: file.into(), span: 0..size, is_cut_off: false, damage: None }
    }
}

/// Counts the bytes that are read.
struct Counted<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.set(self.1.get() + count as u64))
    }
}

impl Spools {
    /// Copies the trace called `name`, and unpacks it if it is gzipped.
    pub(super) fn copy(&self, name: &str, mut stream: impl Read) -> Result<Spooled> {
        let mut magic = Vec::new();
        let read = stream.by_ref().take(GZIP.len() as u64).read_to_end(&mut magic);
        read.with_context(|| format!("cannot read {name}"))?;
        let packed = Cell::new(0);
        let stream = Counted(magic.as_slice().chain(stream), &packed);
        let stream: Box<dyn Read> =
            if magic == GZIP { Box::new(MultiGzDecoder::new(stream)) } else { Box::new(stream) };

        let free = self.0.lock().expect("no holder panics").pop();
        let file = free.map_or_else(|| tempfile::tempfile().map(Arc::new), Ok);
        let file = file.with_context(|| no_room(name))?;
        let copied = append(name, BufReader::with_capacity(256 << 10, stream), &packed, &file);
        self.0.lock().expect("no holder panics").push(Arc::clone(&file));
        copied
    }
}

/// Copies `stream`, which is made of `packed` bytes so far, to the end of `spool`.
fn append(
    name: &str,
    mut stream: impl io::BufRead,
    packed: &Cell<u64>,
    spool: &Arc<File>,
) -> Result<Spooled> {
    let mut file = &**spool;
    let start = file.seek(SeekFrom::End(0)).with_context(|| no_room(name))?;
    let (mut end, mut head) = (start, Vec::new());
    let up_to = |end| Spooled {
        file: Arc::clone(spool),
        span: start..end,
        is_cut_off: false,
        damage: None,
    };
    loop {
        if end - start > ALLOWANCE + MOST_RATIO * packed.get() {
            let _ = file.set_len(start);
            bail!(
                "{name} unpacks to over {MOST_RATIO} times its size, which is past the limit. If it \
                 is a trace, unpack it with gunzip first"
            );
        }
        let bytes = match stream.fill_buf() {
            Ok([]) => return Ok(up_to(end)),
            Ok(bytes) => bytes,
            Err(error) => match error.kind() {
                ErrorKind::Interrupted => continue,
                ErrorKind::UnexpectedEof => return Ok(Spooled { is_cut_off: true, ..up_to(end) }),
                ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                    let damage = format!("{name} is damaged: {error}");
                    ensure!(head.len() >= START, damage);
                    return Ok(Spooled { damage: Some(damage), ..up_to(end) });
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
