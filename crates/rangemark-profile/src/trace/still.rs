//! Copies what a running flight recorder has, before it overwrites that.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::proto::{self, Keep, field};
use super::signature::no_room;
use super::spool::Spooled;
use super::{Chunk, Input, Records, Source, TraceFile};

const EMPTY_FILLER: [u8; 2] = [(field::FILLER << 3 | 2) as u8, 0];

impl Source {
    /// The source in a form that stays the same, however long it takes to read.
    pub(super) fn hold_still(mut self) -> Result<Self> {
        let is_live =
            || self.header.was_running || crate::os::is_held(&self.header.boot_id, &self.file.path);
        if self.header.keep() == Keep::Last && self.file.spooled.is_none() && is_live() {
            return self.copy();
        }
        if self.has_holes() {
            self.salvage()?;
        }
        Ok(self)
    }

    /// A copy of a flight recorder's source, in which each sequence's oldest chunk shows its prologue.
    pub(super) fn copy(&self) -> Result<Self> {
        let input = self.open()?;
        let file = tempfile::tempfile().with_context(|| no_room(&self.file.name))?;
        let mut out = BufWriter::new(&file);
        let mut append = |bytes: &[u8]| -> Result<_> {
            let start = out.stream_position()?;
            out.write_all(bytes).with_context(|| no_room(&self.file.name))?;
            Ok(start..start + bytes.len() as u64)
        };
        let blocks = self.totals.iter().map(|span| append(&self.block(&input, span)?.0));
        let totals = blocks.collect::<Result<_>>()?;

        // The oldest chunks go first, so the newest of each sequence are copied first.
        let (mut chunks, mut header) = (Vec::new(), self.header.clone());
        let mut sequences: Vec<_> = self.sequences().collect();
        let mut newer = vec![None::<(Chunk, Vec<u8>)>; sequences.len()];
        while sequences.iter().any(|left| !left.is_empty()) || newer.iter().any(Option::is_some) {
            for (left, newer) in sequences.iter_mut().zip(&mut newer) {
                let follows = |chunk: &&Chunk| {
                    let number = newer.as_ref().map(|(newer, _)| newer.number);
                    chunk.number == 0
                        || number.is_none_or(|number| number == chunk.number.wrapping_add(1))
                };
                let chunk = left.split_off_last().filter(follows);
                let older = chunk.and_then(|chunk| Some((chunk.clone(), read(&input, chunk)?)));
                let is_oldest = older.is_none();
                // With even its newest chunk gone, nothing else would show that a sequence is missing.
                if is_oldest && newer.is_none() && chunk.is_some() {
                    header.dropped_events = header.dropped_events.saturating_add(1);
                    *left = &[];
                }
                if let Some((chunk, mut bytes)) = std::mem::replace(newer, older) {
                    if is_oldest {
                        show_prologue(&mut bytes);
                        *left = &[];
                    }
                    chunks.push(Chunk { span: append(&bytes)?, ..chunk });
                }
            }
        }
        let size = append(&[])?.end;
        out.flush().with_context(|| no_room(&self.file.name))?;
        drop(out);
        chunks.reverse();
        chunks.sort_by_key(Chunk::order);
        let file = Arc::new(self.file.copied_to(file, size));
        Ok(Self { header, chunks, totals, damage: self.damage.clone(), file })
    }
}

impl TraceFile {
    fn copied_to(&self, file: File, size: u64) -> Self {
        let spooled = Some(Spooled::whole(file, size));
        let (path, name, given) = (self.path.clone(), self.name.clone(), Arc::clone(&self.given));
        Self { path, name, given, spooled, size, is_still: true }
    }
}

/// The records of `chunk`, unless another has taken its place by now.
fn read(input: &Input, chunk: &Chunk) -> Option<Vec<u8>> {
    let (mut records, mut bytes) = (Records::new(input, chunk.span.clone(), 128 << 10), Vec::new());
    while let Some(record) = records.next().ok()? {
        // The last filler is the room that the writer is filling.
        if record.field != field::FILLER || record.body.end < chunk.span.end {
            bytes.extend(
                records.bytes(record.start, (record.body.end - record.start) as usize).ok()?,
            );
        }
    }
    if input.is_copy() {
        return Some(bytes);
    }
    let mut records = Records::new(input, chunk.start..chunk.span.start, 64);
    let note = records.next().ok()?.filter(|record| record.field == field::CHUNK)?;
    let proto::Chunk { sequence, number, .. } = records.decode(&note).ok()?;
    ((sequence, number) == chunk.order()).then_some(bytes)
}

/// Does what the recorder does once the chunk before this one is gone. docs/trace-format.md says how.
fn show_prologue(mut records: &mut [u8]) {
    loop {
        if let [one, none, _, switch, _, jump, ..] = records
            && [*one, *none] == EMPTY_FILLER
        {
            // It covers the short packet that follows, and the header of the filler after that.
            *switch = if *switch == 0 { jump.wrapping_add(2 + 4) } else { *switch };
            return;
        }
        let Some(mut rest) = records.get(1..) else { return };
        let Ok(length) = prost::encoding::decode_varint(&mut rest) else { return };
        let next = records.len() - rest.len() + length as usize;
        records = records.get_mut(next..).unwrap_or_default();
    }
}
