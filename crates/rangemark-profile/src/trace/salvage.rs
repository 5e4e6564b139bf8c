//! Cuts the damage out of a source, so that the rest can be read.
//!
//! A timestamp counts from the one before it, so a sequence ends at its first damage. Only in a flight
//! recorder does each chunk stand alone, and there the longest run of good ones stays.

use anyhow::{Error, Result};

use super::proto::Keep;
use super::records::damage_in;
use super::{Chunk, Input, Records, Source, events};

impl Source {
    /// Reads all of it, and leaves out what cannot be read.
    pub(super) fn salvage(&mut self) -> Result<()> {
        let (input, mut damage) = (self.open()?, None);
        let mut note = |error: Error| {
            let offset = damage_in(&error);
            damage.get_or_insert_with(|| error.to_string());
            offset.ok_or(error)
        };
        let mut totals = Vec::new();
        for span in &self.totals {
            let bad = self.block(&input, span).err().map(&mut note).transpose()?;
            totals.extend(Some(span.start..bad.unwrap_or(span.end)).filter(|it| !it.is_empty()));
        }
        let mut chunks = self.chunks.clone();
        chunks.sort_by_key(Chunk::order);
        let mut kept = Vec::new();
        for mut rest in chunks.chunk_by(|one, other| one.sequence == other.sequence) {
            let mut runs = Vec::new();
            while let Some(first) = rest.first() {
                let mut run = rest.chunk_by(Chunk::precedes).next().unwrap_or(rest).to_vec();
                if let Err(error) = events::check(&input, &run, self.header.version) {
                    end_before(&input, &mut run, note(error)?);
                }
                rest = if first.number == 0 { &[] } else { &rest[run.len()..] };
                runs.push(run);
            }
            let size = |run: &Vec<Chunk>| run.iter().map(Chunk::size).sum::<u64>();
            kept.extend(runs.into_iter().max_by_key(size).unwrap_or_default());
        }
        drop(input);
        self.header.is_damaged |= damage.is_some();
        (self.chunks, self.totals, self.damage) = (kept, totals, self.damage.take().or(damage));
        if self.header.keep() == Keep::Last {
            *self = self.copy()?;
        }
        Ok(())
    }

    /// Whether chunks are missing in the middle of a flight recorder's sequence. That happens to a copy
    /// of a live one, and where a kill finds two threads clearing chunks.
    pub(super) fn has_holes(&self) -> bool {
        self.header.keep() == Keep::Last
            && self.sequences().any(|chunks| chunks.chunk_by(Chunk::precedes).nth(1).is_some())
    }
}

/// Has `run` end with the last record before the one at `offset`.
fn end_before(input: &Input, run: &mut Vec<Chunk>, offset: u64) {
    let holds = |chunk: &Chunk| (chunk.span.start..=chunk.span.end).contains(&offset);
    run.truncate(run.iter().position(holds).unwrap_or(0) + 1);
    let Some(last) = run.last_mut() else { return };
    let mut records = Records::new(input, last.span.clone(), 64 << 10);
    let ends = std::iter::from_fn(|| Some(records.next().ok()??.body.end));
    last.span.end = ends.take_while(|&end| end <= offset).last().unwrap_or(last.span.start);
}
