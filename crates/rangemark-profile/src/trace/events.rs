//! Streams a process's events in time order.
//!
//! Each sequence is in order by itself, so this is a merge of sorted lists. The order matters:
//! two copies of rangemark write one thread's ranges into two files, and a range may end on
//! another thread than it started on.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Mutex;

use anyhow::Result;

use super::batch::{Batch, Queued, Tables};
use super::event::Step;
use super::sequence::{Sequence, Shared};
use super::{Chunk, Details, Input, Process, Source};
use crate::observer::Meter;
use crate::small::lock;

/// The read buffers of all of a process's sequences, together.
const BUFFERS: usize = 4 << 20;

#[repr(align(128))] // One core decodes while another visits, and they must share no cache line.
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
        while let Some(Reverse((mut time, index))) = self.waiting.pop() {
            // A sequence goes on for as long as it is the earliest, which spares the heap.
            let (sequence, rival) = (&mut self.sequences[index], self.waiting.peek().copied());
            let rival = rival.map_or((u64::MAX, usize::MAX), |rival| rival.0);
            let next = loop {
                if std::mem::take(&mut self.shared.details.uses_gpu) {
                    batch.steps.push(Queued::UsesGpu);
                }
                sequence.give(time, &self.shared, batch)?;
                match sequence.advance(&mut self.shared)? {
                    Some(next) if (next, index) < rival && !batch.is_full() => time = next,
                    next => break next,
                }
            };
            next.inspect(|&time| self.waiting.push(Reverse((time, index))));
            if batch.is_full() {
                break;
            }
        }
        Ok(())
    }
}

impl Process {
    /// Hands each step to `visit`, earliest first. If a core is free, it decodes the next steps meanwhile.
    pub(crate) fn read(&self, progress: &Meter, visit: impl FnMut(Step) + Send) -> Result<Details> {
        self.read_while(|_| true, progress, visit)
    }

    /// The same, but every few thousand steps it asks whether it `goes_on` from this time.
    pub(crate) fn read_while(
        &self,
        goes_on: impl FnMut(u64) -> bool + Send,
        progress: &Meter,
        visit: impl FnMut(Step) + Send,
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
        let decoding =
            Mutex::new((Decoder::new(chunks.into_iter().map(sequence), progress)?, goes_on));
        let visiting = Mutex::new((Tables::default(), visit));
        // Two cores take turns, and each visits the batch that it has decoded. Handing batches over
        // would be slower than one core wherever the two share no cache.
        let take_turns = || -> Result<()> {
            let mut batch = Batch::default();
            loop {
                let mut decoding = lock(&decoding);
                let (decoder, goes_on) = &mut *decoding;
                decoder.fill(&mut batch).inspect_err(|_| decoder.waiting.clear())?;
                if batch.steps.is_empty() {
                    return Ok(());
                }
                if decoder.waiting.peek().is_some_and(|next| !goes_on(next.0.0)) {
                    decoder.waiting.clear();
                }
                // Taking the second lock before the first is given up keeps the batches in order.
                let (tables, visit) = &mut *lock(&visiting);
                tables.catch_up(&decoder.shared.interner.tables);
                drop(decoding);
                batch.give(tables, visit);
            }
        };
        let (first, second) = rayon::join(take_turns, take_turns);
        first.and(second)?;
        Ok(std::mem::take(&mut lock(&decoding).0.shared.details))
    }
}

/// Reads the `chunks` of one sequence, only to see whether they can be read.
pub(super) fn check(input: &Input, chunks: &[Chunk], version: u32) -> Result<()> {
    let sequence = Sequence::new(input, chunks.iter().rev().collect(), 64 << 10, version);
    let (progress, mut batch) = (Meter::silent(), Batch::default());
    let mut decoder = Decoder::new([sequence], &progress)?;
    while !decoder.waiting.is_empty() {
        decoder.fill(&mut batch)?;
    }
    Ok(())
}
