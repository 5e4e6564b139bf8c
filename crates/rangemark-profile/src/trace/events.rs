//! Streams a process's events in time order.
//!
//! Each sequence is in order by itself, so this is a merge of sorted lists. The order matters:
//! two copies of rangemark write one thread's ranges into two files, and a range may end on
//! another thread than it started on.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use anyhow::Result;

use super::batch::{Batch, Queued, Step, Tables};
use super::sequence::{Sequence, Shared};
use super::{Chunk, Details, Input, Process, Source};
use crate::observer::{Meter, Task};

/// The read buffers of all of a process's sequences, together.
const BUFFERS: usize = 4 << 20;

struct Decoder<'a> {
    sequences: Vec<Sequence<'a>>,
    /// The time of each sequence's next step, and its index.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
    shared: Shared<'a>,
}

impl<'a> Decoder<'a> {
    fn new(all: impl IntoIterator<Item = Sequence<'a>>, progress: &'a Meter) -> Result<Self> {
        let mut this = Self {
            sequences: Vec::new(),
            waiting: BinaryHeap::new(),
            shared: Shared::new(progress),
        };
        for mut sequence in all {
            if let Some(time) = sequence.advance(&mut this.shared)? {
                this.waiting.push(Reverse((time, this.sequences.len())));
                this.sequences.push(sequence);
            }
        }
        Ok(this)
    }

    /// Leaves `batch` empty only at the end.
    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        batch.clear();
        while let Some(mut earliest) = self.waiting.peek_mut().filter(|_| !batch.is_full()) {
            let sequence = &mut self.sequences[earliest.0.1];
            if std::mem::take(&mut self.shared.details.uses_gpu) {
                batch.steps.push(Queued::UsesGpu);
            }
            sequence.give(earliest.0.0, &self.shared.details, batch)?;
            match sequence.advance(&mut self.shared)? {
                Some(time) => earliest.0.0 = time,
                None => _ = PeekMut::pop(earliest),
            }
        }
        Ok(())
    }
}

impl Process {
    /// Hands each step to `visit`, earliest first. If a core is free, it decodes the next steps meanwhile.
    pub(crate) fn read(&self, progress: &Meter, visit: impl FnMut(Step)) -> Result<Details> {
        self.read_until(u64::MAX, progress, visit)
    }

    /// The same, but it stops soon after the time `until`.
    pub(crate) fn read_until(
        &self,
        until: u64,
        progress: &Meter,
        mut visit: impl FnMut(Step),
    ) -> Result<Details> {
        let inputs = self.sources.iter().map(Source::open).collect::<Result<Vec<_>>>()?;
        let mut chunks = BTreeMap::<_, Vec<_>>::new();
        for (index, source) in self.sources.iter().enumerate() {
            for chunk in source.chunks.iter().rev() {
                chunks.entry((index, chunk.sequence)).or_default().push(chunk);
            }
        }
        let read_size = (BUFFERS / chunks.len().max(1)).clamp(256, 128 << 10);
        let sequence = |((index, _), chunks): ((usize, _), _)| {
            Sequence::new(&inputs[index], chunks, read_size, self.sources[index].header.version)
        };
        let mut decoder = Decoder::new(chunks.into_iter().map(sequence), progress)?;
        let (mut ready, mut next, mut tables) =
            (Batch::default(), Batch::default(), Tables::default());
        decoder.fill(&mut ready)?;
        while !ready.steps.is_empty() {
            tables.catch_up(&decoder.shared.interner.tables);
            decoder.waiting.retain(|next| next.0.0 <= until);
            let mut filled = Ok(());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| filled = decoder.fill(&mut next));
                ready.give(&tables, &mut visit);
            });
            filled?;
            std::mem::swap(&mut ready, &mut next);
        }
        Ok(decoder.shared.details)
    }
}

/// Reads the `chunks` of one sequence, only to see whether they can be read.
pub(super) fn check(input: &Input, chunks: &[Chunk], version: u32) -> Result<()> {
    let sequence = Sequence::new(input, chunks.iter().rev().collect(), 64 << 10, version);
    let (progress, mut batch) = (Meter::new(Arc::new(()), Task::Reading, 0), Batch::default());
    let mut decoder = Decoder::new([sequence], &progress)?;
    while !decoder.waiting.is_empty() {
        decoder.fill(&mut batch)?;
    }
    Ok(())
}
