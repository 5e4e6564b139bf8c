//! The sums of one call path, as they lie in the file. `rangemark_format::totals` has the layout.
//!
//! They are updated in place, so they survive a kill as the timeline does.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, compiler_fence};

use rangemark_format::Role;
use rangemark_format::totals::{
    AMOUNT, BEGUN, BLOCK_HEAD, EXTRA, FINISHED, HEAD, Head, ID, Kind, LAST, MAX, MIN, Naming,
    OWNER, PARENT, SUM, WORDS,
};
use rangemark_os::errno::SyscallGuard;

use crate::encoder::{delimited, filler};
use crate::file::Lasting;
use crate::growth::Purpose;
use crate::recording::Recording;
use crate::room::ALIGNMENT;
use crate::schema::trace;

/// What keeps the nodes of one path apart.
#[derive(Clone, Copy)]
pub(crate) struct Sort {
    pub(crate) kind: Kind,
    /// The thread that the node counts for.
    pub(crate) tid: u32,
    /// The origin of polls and async calls, the thread that launched inferred work, or zero.
    pub(crate) origin: u32,
}

impl Sort {
    #[inline]
    pub(crate) fn bits(self) -> u64 {
        self.kind as u64 ^ (u64::from(self.origin) << 8) ^ (u64::from(self.tid) << 32)
    }
}

/// What a new node is for.
#[derive(Clone, Copy)]
pub(crate) struct Label<'a> {
    pub(crate) sort: Sort,
    pub(crate) naming: Naming,
    pub(crate) role: Option<Role>,
    pub(crate) id: u64,
    pub(crate) parent: u64,
    pub(crate) name: &'a str,
    pub(crate) domain: &'a str,
}

#[derive(Clone, Copy)]
pub(crate) struct Node {
    words: &'static [AtomicU64; WORDS],
    /// The node's block, if that is not mapped, so that each change must be written back.
    unmapped: Option<&'static Lasting>,
}

impl Node {
    fn get(self, word: usize) -> u64 {
        u64::from_le(self.words[word].load(Relaxed))
    }

    fn set(self, word: usize, value: u64) {
        self.words[word].store(value.to_le(), Relaxed);
    }

    fn add(self, word: usize, amount: u64) {
        self.set(word, self.get(word).wrapping_add(amount));
    }

    /// For a word that other threads change too.
    fn update(self, word: usize, change: impl Fn(u64) -> u64) {
        let change = |old| Some(change(u64::from_le(old)).to_le()).filter(|&new| new != old);
        let _ = self.words[word].fetch_update(Relaxed, Relaxed, change);
    }

    /// Whether a change is in the file at once, with no need to [`save`](Self::save) it.
    pub(crate) fn is_mapped(self) -> bool {
        self.unmapped.is_none()
    }

    /// Must follow each change.
    #[inline]
    pub(crate) fn save(self, recording: &Recording) {
        if let Some(block) = self.unmapped {
            rangemark_os::cold_path();
            block.save(self.words, recording.file);
        }
    }

    /// A range of this thread begins, or a mark happens. A kill between two of the stores must
    /// not leave an open range with an old start.
    #[inline]
    pub(crate) fn open(self, now: u64) {
        self.set(LAST, now);
        compiler_fence(Release);
        self.add(BEGUN, 1);
    }

    /// A range of this thread ends. A kill between two of the stores must not leave it both open and
    /// in the sum.
    #[inline]
    pub(crate) fn close(self, start: u64, end: u64) {
        let duration = end.wrapping_sub(start);
        self.set(MIN, self.get(MIN).min(duration));
        self.set(MAX, self.get(MAX).max(duration));
        compiler_fence(Release);
        self.add(FINISHED, 1);
        compiler_fence(Release);
        self.add(SUM, duration);
        self.set(LAST, end);
    }

    /// Like `open`, for a range that any thread may end.
    pub(crate) fn start(self, now: u64) {
        self.update(EXTRA, |starts| starts.wrapping_add(now));
        self.open(now);
    }

    pub(crate) fn end(self, start: u64, end: u64) {
        let duration = end.saturating_sub(start);
        self.update(MIN, |min| min.min(duration));
        self.update(MAX, |max| max.max(duration));
        self.update(FINISHED, |count| count.wrapping_add(1));
        self.update(EXTRA, |starts| starts.wrapping_sub(start));
        self.update(SUM, |sum| sum.wrapping_add(duration));
        self.set(LAST, end);
    }

    /// Adds an amount, in place of one that the same range gave `before`.
    #[inline]
    pub(crate) fn add_amount(self, amount: u64, before: Option<u64>) {
        let sum = self.get(AMOUNT).max(1).saturating_sub(before.unwrap_or(0));
        self.set(AMOUNT, sum.saturating_add(amount));
    }

    /// A counter's value. Its sum and extremes are floats.
    pub(crate) fn sample(self, now: u64, value: f64) {
        let is_first = self.get(BEGUN) == 0;
        for (word, join) in [(MIN, f64::min as fn(_, _) -> _), (MAX, f64::max), (SUM, |a, b| a + b)]
        {
            let joined = if is_first { value } else { join(f64::from_bits(self.get(word)), value) };
            self.set(word, f64::to_bits(joined));
        }
        self.set(EXTRA, value.to_bits());
        self.open(now);
    }

    /// Counts an async call whose last range was the dropping of its future.
    pub(crate) fn count_drop(self) {
        self.update(AMOUNT, |drops| drops.max(1) + 1);
    }

    /// Sets the two words whose meaning is up to the node's kind.
    pub(crate) fn describe(self, extra: u64, amount: Option<u64>) {
        self.set(EXTRA, extra);
        amount.inspect(|amount| self.set(AMOUNT, amount + 1));
    }

    pub(crate) fn note_crossing(self) {
        let crossed = Head::unpack(self.get(HEAD)).map(|head| Head { has_crossed: true, ..head });
        crossed.inspect(|head| self.set(HEAD, head.pack()));
    }

    /// Tells it from all other nodes.
    pub(super) fn address(self) -> usize {
        self.words.as_ptr().addr()
    }

    /// How many calls have ended, and the sum of their durations.
    pub(super) fn finished(self) -> (u64, u64) {
        (self.get(FINISHED), self.get(SUM))
    }

    /// For a node of the kind [`Kind::Slowest`], whose description has `len` bytes.
    pub(super) fn set_slowest(self, len: usize, call: std::ops::Range<u64>) {
        self.set(SUM, len as u64);
        self.set(LAST, call.start);
        self.set(MAX, call.end - call.start);
    }

    /// A thread takes this node, whose kind is [`Kind::Thread`].
    pub(crate) fn adopt(self, now: u64) {
        self.set(MIN, self.get(MIN).min(now));
    }
}

/// The blocks of the file that hold one writer's nodes. All zeroes is none.
pub(crate) struct Blocks {
    /// The last block, and how many of its words are in use.
    last: Option<&'static Lasting>,
    used: usize,
    /// The bytes of all the nodes.
    pub(crate) spent: usize,
    /// The file has refused a block.
    pub(crate) is_full: bool,
}

impl Blocks {
    /// Gives `None` if there is no room.
    pub(crate) fn add(&mut self, recording: &Recording, label: &Label<'_>) -> Option<Node> {
        let &Label { sort, naming, role, id, parent, name, domain } = label;
        let head = Head {
            kind: sort.kind,
            naming,
            role,
            has_crossed: false,
            name_len: name.len() as u16,
            domain_len: domain.len() as u16,
        };
        let fill = |node: Node, words: &[AtomicU64]| {
            node.set(ID, id);
            node.set(PARENT, parent);
            node.set(MIN, u64::MAX);
            node.set(OWNER, u64::from(sort.tid) | (u64::from(sort.origin) << 32));
            let mut text = name.bytes().chain(domain.bytes());
            for word in words {
                word.store(
                    u64::from_ne_bytes([0; 8].map(|zero| text.next().unwrap_or(zero))),
                    Relaxed,
                );
            }
        };
        Some(self.add_with(recording, head, fill)?.0)
    }

    /// Adds a node of details about `owner`. It gives that, and its `words` in place of a name.
    pub(super) fn add_about(
        &mut self,
        recording: &Recording,
        owner: Node,
        kind: Kind,
        words: usize,
        number: u64,
    ) -> Option<(Node, &'static [AtomicU64])> {
        let about = Head::unpack(owner.get(HEAD))?;
        let head =
            Head { kind, name_len: 8 * words as u16, domain_len: 0, has_crossed: false, ..about };
        self.add_with(recording, head, |node, _| {
            [ID, PARENT, OWNER].into_iter().for_each(|word| node.set(word, owner.get(word)));
            node.describe(about.kind as u64, Some(number));
        })
    }

    /// Adds a node with this `head`. `fill` gets it, and the words of its texts.
    fn add_with(
        &mut self,
        recording: &Recording,
        head: Head,
        fill: impl FnOnce(Node, &[AtomicU64]),
    ) -> Option<(Node, &'static [AtomicU64])> {
        let len = WORDS + head.text_words();
        let roomy = self.last.filter(|block| self.used + len <= block.words().len());
        let block = roomy.or_else(|| self.add_block(recording, len))?;
        let words = &block.words()[self.used..][..len];
        (self.used, self.spent) = (self.used + len, self.spent + 8 * len);

        let node =
            Node { words: words.first_chunk()?, unmapped: (!block.is_mapped()).then_some(block) };
        fill(node, &words[WORDS..]);
        block.save(words, recording.file);
        // A reader stops at the first node whose first word is zero.
        words[HEAD].store(head.pack().to_le(), Release);
        node.save(recording);
        Some((node, &words[WORDS..]))
    }

    #[cold]
    fn add_block(&mut self, recording: &Recording, words: usize) -> Option<&'static Lasting> {
        if std::mem::replace(&mut self.is_full, true) || recording.room_for_totals() == 0 {
            return None;
        }
        let (_guard, file) = (SyscallGuard::new(), recording.file);
        let needed = (8 * (BLOCK_HEAD + words)).next_multiple_of(ALIGNMENT);
        // Other threads need room too.
        let wanted =
            (self.spent / 2).clamp(512, 64 << 10).min(recording.room_for_totals() as usize / 8);
        let region = file
            .grow(needed, wanted.next_multiple_of(ALIGNMENT).max(needed), Purpose::Totals)
            .ok()?;
        recording.totals_size.fetch_add(region.len() as u64, Relaxed);
        let mut header = filler(region.len());
        let block = Lasting::keep(region).ok()?;
        let (first, rest) = block.words().split_first()?;
        let publish = |header| {
            first.store(u64::from(u32::from_le_bytes(header)).to_le(), Release);
            block.save(std::slice::from_ref(first), file);
        };
        // It is one filler while it is cleared.
        publish(header);
        rest.iter().for_each(|word| word.store(0, Release));
        rest[0].store(recording.start_ns.to_le(), Relaxed);
        block.save(rest, file);
        header[0] = delimited(trace::TOTALS);
        publish(header);
        (self.last, self.used, self.is_full) = (Some(block), BLOCK_HEAD, false);
        Some(block)
    }
}
