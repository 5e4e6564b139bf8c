//! Keeps the ranks' journals in one temporary file, so that neither memory nor descriptors run out.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

/// A journal is written and read in blocks of this many entries. Its last, shorter one stays in memory.
const BLOCK: usize = 512;
const ENTRY_BYTES: usize = 24;

/// What an entry says. Its `id` and `number` have the meanings given here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Act {
    /// Since its last call, the thread has spent the time `id` in the activity `number`.
    Ran,
    /// It begins the call `number`.
    Enter,
    /// In that call, it sends the message `id` to the rank `number`.
    Send,
    /// It receives the message `id`.
    Receive,
    /// It joins the collective `id` of `number` ranks.
    Join,
    Leave,
}

/// The bits of an entry's flags.
pub(super) mod flag {
    /// It is in the part of the run that the query asks for.
    pub(in crate::waits) const ASKED: u8 = 1;
    /// It is in the part that verdicts are about.
    pub(in crate::waits) const JUDGED: u8 = 2;
    /// The send may not end before its receiver has come.
    pub(in crate::waits) const MAY_BLOCK: u8 = 4;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) time: u64,
    pub(super) id: u64,
    pub(super) number: u32,
    pub(super) thread: u16,
    pub(super) act: Act,
    pub(super) flags: u8,
}

impl Entry {
    fn to_bytes(self) -> [[u8; 8]; 3] {
        let small = u64::from(self.thread) | (self.act as u64) << 16 | u64::from(self.flags) << 24;
        [self.time, self.id, u64::from(self.number) << 32 | small].map(u64::to_ne_bytes)
    }

    fn from_bytes(bytes: &[u8; ENTRY_BYTES]) -> Self {
        const ACTS: [Act; 6] =
            [Act::Ran, Act::Enter, Act::Send, Act::Receive, Act::Join, Act::Leave];
        let [time, id, rest] = [0, 1, 2].map(|word| u64::from_ne_bytes(bytes.as_chunks().0[word]));
        let act = ACTS[usize::from((rest >> 16) as u8) % ACTS.len()];
        Self {
            time,
            id,
            number: (rest >> 32) as u32,
            thread: rest as u16,
            act,
            flags: (rest >> 24) as u8,
        }
    }
}

/// The file, once there is one, and how many blocks it has.
#[derive(Debug, Default)]
pub(super) struct Spool(Mutex<(Option<Arc<File>>, u32)>);

/// The entries of one rank, in the order of time.
#[derive(Debug, Default)]
pub(super) struct Entries {
    blocks: Vec<u32>,
    last: Vec<u8>,
    error: Option<io::Error>,
}

impl Spool {
    fn append(&self, block: &[u8]) -> io::Result<u32> {
        let (file, blocks) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match file {
            Some(file) => file,
            None => file.insert(tempfile::tempfile()?.into()),
        };
        file.write_all(block)?;
        Ok(std::mem::replace(blocks, *blocks + 1))
    }

    /// Reads `entries` back.
    pub(super) fn read<'a>(
        &self,
        entries: &'a Entries,
    ) -> impl Iterator<Item = Result<Entry>> + use<'a> {
        let file = self.0.lock().unwrap_or_else(PoisonError::into_inner).0.clone();
        let (mut blocks, mut buffer, mut next) = (entries.blocks.iter(), Vec::new(), 0);
        let earlier = std::iter::from_fn(move || {
            if next * ENTRY_BYTES == buffer.len() {
                let offset = u64::from(*blocks.next()?) * (BLOCK * ENTRY_BYTES) as u64;
                buffer.resize(BLOCK * ENTRY_BYTES, 0);
                next = 0;
                if let Err(error) = crate::os::read_exact_at(file.as_ref()?, &mut buffer, offset) {
                    return Some(Err(error).context("cannot read a temporary file"));
                }
            }
            next += 1;
            Some(Ok(Entry::from_bytes(&buffer.as_chunks().0[next - 1])))
        });
        earlier.chain(entries.last.as_chunks().0.iter().map(|bytes| Ok(Entry::from_bytes(bytes))))
    }
}

impl Entries {
    pub(super) fn push(&mut self, entry: Entry, spool: &Spool) {
        self.last.extend_from_slice(entry.to_bytes().as_flattened());
        if self.last.len() == BLOCK * ENTRY_BYTES {
            match spool.append(&self.last) {
                Ok(block) => self.blocks.push(block),
                Err(error) => self.error = Some(error),
            }
            self.last.clear();
        }
    }

    /// Fails if any entry could not be written.
    pub(super) fn check(&mut self) -> Result<()> {
        let directory =
            || format!("cannot write a temporary file in {}", std::env::temp_dir().display());
        self.error.take().map_or(Ok(()), Err).with_context(directory)
    }
}
