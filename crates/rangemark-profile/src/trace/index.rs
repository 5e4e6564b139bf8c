//! Finds the headers and chunks in a file, to which a running program may still be writing.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use rangemark_format::{FORMAT, VERSION};

use super::proto::{self, Header, Keep, OPENING, field};
use super::signature::{START, check_start};
use super::{Chunk, Input, Records, Source, TraceFile, system_time};

/// Small, since the index skips from the start of one chunk to the next.
const READ_SIZE: usize = 1024;
/// The sources in a file. There are none if it was cut off in its first header.
pub(super) fn scan(mut file: TraceFile) -> Result<Vec<Source>> {
    let now = system_time(SystemTime::now());
    let input = Input::open(&file)?;
    let mut records = Records::new(&input, 0..u64::MAX, READ_SIZE);
    check_start(&file.name, records.bytes(0, START)?)?;

    let mut sources = Vec::<(Header, Vec<Chunk>, Vec<_>)>::new();
    while let Some(record) = records.next_after_fillers()? {
        let (offset, size) = (record.body.start, record.body.end - record.body.start);
        match (record.field, sources.last_mut()) {
            (field::PACKET, _) if records.bytes(offset, size as usize)? == &OPENING[2..] => {}
            (field::HEADER, _) => {
                let header: Header = records.decode(&record)?;
                check_version(&header, &file.name)?;
                sources.push((header, Vec::new(), Vec::new()));
            }
            (field::CHUNK, Some((_, chunks, _))) => {
                let proto::Chunk { sequence, length, number } = records.decode(&record)?;
                let span = record.body.end..record.body.end + u64::from(length);
                records.span.start = span.end;
                chunks.push(Chunk { sequence, number, start: record.start, span });
            }
            (field::TOTALS, Some((.., totals))) => totals.push(record.body),
            _ => return Err(input.damaged(offset, "a packet lies outside any chunk")),
        }
    }

    // The first size may have been taken in the middle of an append.
    let (end, size) = (records.span.start, input.size_now()?);
    let has_grown = size > file.size;
    if let Some((header, ..)) = sources.last_mut() {
        header.is_cut_off |= end != file.size && !has_grown;
        header.is_cut_off |= file.spooled.as_ref().is_some_and(|spooled| spooled.is_cut_off);
    }
    if let [(header, ..)] = &mut sources[..] {
        // A file may also grow from another host, whose clock says nothing about ours.
        if crate::os::is_recording(header.pid, &file.path) {
            let elapsed = u64::try_from(now - i128::from(header.system_ns)).unwrap_or(0);
            (header.was_running, header.end_ns) = (true, header.start_ns.checked_add(elapsed));
        }
        header.was_running |= has_grown;
    }
    file.size = size;
    let file = Arc::new(file);
    let source = |(header, mut chunks, totals): (Header, Vec<Chunk>, _)| {
        if header.keep() == Keep::Last {
            chunks.sort_by_key(Chunk::order);
        }
        Source { header, chunks, totals, file: Arc::clone(&file) }
    };
    Ok(sources.into_iter().map(source).collect())
}

fn check_version(header: &Header, name: &str) -> Result<()> {
    let version = header.version;
    ensure!(header.format == FORMAT && version > 0, "{name} is not a rangemark trace");
    ensure!(
        version <= VERSION,
        "{name} has format version {version}, and this release reads up to {VERSION}: \
         update the rangemark command"
    );
    Ok(())
}
