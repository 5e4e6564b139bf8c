//! Finds the headers and chunks in a file, to which a running program may still be writing.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use prost::Message;
use prost::encoding::decode_varint;
use rangemark_format::{FORMAT, MISSING_AT, SIZE_AT, VERSION};

use super::proto::{self, Header, Keep, OPENING, SCRATCH_AT, field};
use super::records::damage_in;
use super::signature::{START, is_ours};
use super::{Chunk, Input, Records, Source, TraceFile, system_time};

/// Small, since the index skips from the start of one chunk to the next.
const READ_SIZE: usize = 1024;
/// No chunk with a packet is shorter.
const SHORTEST_CHUNK: u64 = 12;
/// The sequence that has names and metadata. Each of its packets makes sense by itself.
const NOTES: u32 = 1;

/// A source, while its file is being indexed.
#[derive(Default)]
struct Found {
    header: Header,
    chunks: Vec<Chunk>,
    totals: Vec<Range<u64>>,
    damage: Option<String>,
    /// Up to where the recorder has written.
    promised_end: u64,
    /// Whether damage may have swallowed a chunk, without which later ones make no sense.
    lacks_chunk: bool,
}

/// The sources in a file. There are none if it was cut off in its first header.
pub(super) fn scan(mut file: TraceFile) -> Result<Vec<Source>> {
    let now = system_time(SystemTime::now());
    let input = Input::open(&file)?;
    let mut records = Records::new(&input, 0..u64::MAX, READ_SIZE);
    ensure!(is_ours(records.bytes(0, START)?), "{} is not a rangemark trace", file.name);

    let mut sources = Vec::<Found>::new();
    loop {
        match (add_record(&mut records, &mut sources, &file.name), sources.last_mut()) {
            (Ok(true), _) => {}
            (Ok(false), _) => break,
            (Err(error), last) => {
                let Some((offset, last)) = damage_in(&error).zip(last) else { return Err(error) };
                records.span.start = next_start(&input, offset + 1)?;
                last.lacks_chunk |= records.span.start - offset >= SHORTEST_CHUNK;
                last.damage.get_or_insert(error.to_string());
            }
        }
    }

    // The first size may have been taken in the middle of an append.
    let (end, size) = (records.span.start, input.size_now()?);
    let has_grown = size > file.size;
    if let Some(Found { header, promised_end, damage, .. }) = sources.last_mut() {
        header.is_cut_off |= (end != file.size && !has_grown) || size < *promised_end;
        header.is_cut_off |= header.has_end;
        if let Some(spooled) = &file.spooled {
            header.is_cut_off |= spooled.is_cut_off;
            *damage = spooled.damage.clone().or(damage.take());
        }
    }
    if let [Found { header, .. }] = &mut sources[..] {
        // A file may also grow from another host, whose clock says nothing about ours.
        if crate::os::is_recording(header.pid, &file.path) {
            let elapsed = u64::try_from(now - i128::from(header.system_ns)).unwrap_or(0);
            (header.was_running, header.end_ns) = (true, header.start_ns.checked_add(elapsed));
        }
        header.was_running |= has_grown;
    }
    let has_ended = |Found { header, .. }: &Found| {
        let is_local = || crate::os::may_be_local(&header.boot_id);
        !header.was_running && is_local() && !crate::os::is_held(&header.boot_id, &file.path)
    };
    // Only a merge puts several sources into a file.
    file.is_still = file.spooled.is_none() && (sources.len() > 1 || sources.iter().all(has_ended));
    file.size = size;
    let file = Arc::new(file);
    let source = |Found { mut header, mut chunks, totals, damage, .. }| {
        if header.keep() == Keep::Last {
            chunks.sort_by_key(Chunk::order);
        }
        header.is_damaged |= damage.is_some();
        Source { header, chunks, totals, damage, file: Arc::clone(&file) }
    };
    Ok(sources.into_iter().map(source).collect())
}

/// Reads the next record between chunks, and says whether there was one.
fn add_record(records: &mut Records, sources: &mut Vec<Found>, name: &str) -> Result<bool> {
    let Some(record) = records.next_after_fillers()? else { return Ok(false) };
    let (offset, size) = (record.body.start, record.body.end - record.body.start);
    match (record.field, sources.last_mut()) {
        (field::PACKET, _) if records.bytes(offset, size as usize)? == &OPENING[2..] => {}
        (field::HEADER, last) => {
            let mut header: Header = records.decode(&record)?;
            if header.format != FORMAT && last.is_some() {
                return Err(records.input.damaged(record.start, "a header has no format"));
            }
            check_version(&header, name)?;
            let start = record.start.saturating_sub(OPENING.len() as u64);
            last.into_iter().for_each(|last| last.header.is_cut_off |= start < last.promised_end);
            let scratch = std::mem::take(&mut header.scratch);
            let size = scratch.get(SIZE_AT - SCRATCH_AT..).and_then(<[u8]>::first_chunk);
            header.missing |= scratch.get(MISSING_AT - SCRATCH_AT).map_or(0, |&it| u32::from(it));
            let promised_end = start.saturating_add(size.map_or(0, |&it| u64::from_le_bytes(it)));
            sources.push(Found { header, promised_end, ..Found::default() });
        }
        (field::CHUNK, Some(last)) => match records.decode(&record)? {
            proto::Chunk::END => last.header.has_end = false,
            proto::Chunk { sequence, length, number } => {
                let span = record.body.end..record.body.end + u64::from(length);
                records.span.start = span.end;
                // A flight recorder's chunks have numbers, which tell what is missing.
                if !last.lacks_chunk || number > 0 || sequence == NOTES {
                    last.chunks.push(Chunk { sequence, number, start: record.start, span });
                }
            }
        },
        (field::TOTALS, Some(last)) => last.totals.push(record.body),
        _ => return Err(records.input.damaged(record.start, "a packet lies outside any chunk")),
    }
    Ok(true)
}

/// Where the next header, chunk or block of totals seems to start, or else the end of the file.
fn next_start(input: &Input, from: u64) -> Result<u64> {
    const LONGEST_SIGN: u64 = 32;
    for start in (from..input.size).step_by(4096) {
        let bytes = input.read_as_it_is(&(start..input.size.min(start + 4096 + LONGEST_SIGN)))?;
        if let Some(at) = (0..bytes.len().min(4096)).find(|&at| is_start(&bytes[at..])) {
            return Ok(start + at as u64);
        }
    }
    Ok(input.size)
}

fn is_start(bytes: &[u8]) -> bool {
    let tag = |field: u32| (field << 3 | 2) as u8;
    match *bytes {
        [first, length, ref rest @ ..] if first == tag(field::CHUNK) => {
            let Some((note, after)) = rest.split_at_checked(length.into()) else { return false };
            let is_record = |&it: &u8| it == tag(field::PACKET) || it == tag(field::FILLER);
            let is_exact = |it: proto::Chunk| it.sequence > 0 && it.encoded_len() == note.len();
            proto::Chunk::decode(note).is_ok_and(is_exact) && after.first().is_some_and(is_record)
        }
        [first, ref rest @ ..] if first == tag(field::TOTALS) => {
            let mut rest = rest;
            let is_long = decode_varint(&mut rest).is_ok_and(|length| length > 100);
            is_long && rest.starts_with(&[0; 4]) && rest.get(12).is_some_and(|&kind| kind != 0)
        }
        _ => bytes.strip_prefix(&OPENING).is_some_and(|it| it.starts_with(&[tag(field::HEADER)])),
    }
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
