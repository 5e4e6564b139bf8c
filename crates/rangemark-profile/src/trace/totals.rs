//! The recorder's totals: the sums of each call path over the whole run.

use std::ops::Range;

use anyhow::Result;
use prost::Message;
use rangemark_format::Role;
use rangemark_format::totals::{self as layout, Head, Kind, Naming};
use rustc_hash::FxHashMap;

use super::proto::TrackEvent;
use super::{Input, Named, Process, Sort, Source, upgrade};

/// The bytes of a block's body before its first node. The last eight are the header's start time as
/// it was written, from which a reader can tell how far `merge` has moved the clock.
const BLOCK_HEAD: usize = 8 * layout::BLOCK_HEAD - 4;

/// What one writer counted for one path. Times are on the clock of the process's events.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) kind: Kind,
    pub(crate) role: Option<Role>,
    pub(crate) naming: Naming,
    /// A hash of the path. It equals `parent` for a range directly inside another of its name.
    pub(crate) id: u64,
    pub(crate) parent: u64,
    /// The thread that it counts for. Zero stands for those that share their nodes.
    pub(crate) tid: u32,
    /// The origin of polls and async calls, or the thread that launched inferred work.
    pub(crate) origin: u32,
    /// Whether one of these stacked ranges has crossed a range of another stack.
    pub(crate) has_crossed: bool,
    pub(crate) name: String,
    pub(crate) domain: String,
    pub(crate) begun: u64,
    pub(crate) finished: u64,
    /// The durations of the finished ranges. For a counter they are the bits of floats.
    pub(crate) sum: u64,
    pub(crate) min: u64,
    pub(crate) max: u64,
    /// The time of the latest event. For a thread, that of the first.
    pub(crate) time: u64,
    /// The sum of the starts of the open ranges, a counter's latest value, or the path that was open
    /// at a graph node's capture.
    pub(crate) extra: u64,
    pub(crate) amount: Option<u64>,
    /// For a node of details: what it has in place of a name.
    body: Vec<u8>,
    /// What the details about this node say. Where nodes have one path and owner, the first has all.
    pub(crate) details: Details,
}

/// What the totals know of the single calls of a node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Details {
    /// A duration from each bucket of the histogram, and the bucket's count.
    pub(crate) buckets: Vec<(u64, u64)>,
    /// The start and the duration of the slowest, with its name and fields.
    pub(crate) slowest: Option<(u64, u64, TrackEvent)>,
    /// Some calls, in order: the number of each, its end, and the sum of the durations so far.
    pub(crate) series: Vec<[u64; 3]>,
}

impl Details {
    fn add(&mut self, node: &Node) {
        let words: Vec<_> =
            node.body.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        match node.kind {
            Kind::Histogram => {
                let page = node.amount.unwrap_or(0) as usize;
                let counts = (0..layout::BUCKETS).zip(words).filter(|&(_, count)| count > 0);
                self.buckets.extend(
                    counts.map(|(at, count)| (*layout::durations((page, at)).start(), count)),
                );
            }
            Kind::Slowest if self.slowest.as_ref().map_or(0, |known| known.1) < node.max => {
                let event =
                    TrackEvent::decode(node.body.get(..node.sum as usize).unwrap_or_default());
                self.slowest = Some((node.time, node.max, event.unwrap_or_default()));
            }
            // Such a node has no time of its own, so that is only how far its clock was moved.
            Kind::Series if self.series.is_empty() => {
                let calls =
                    words.as_chunks().0.iter().filter(|[number, ..]: &&[u64; 3]| *number > 0);
                self.series.extend(
                    calls.map(|&[number, end, sum]| [number, end.wrapping_add(node.time), sum]),
                );
                self.series.sort_unstable();
                self.series.dedup();
            }
            _ => {}
        }
    }
}

fn is_of_details(kind: Kind) -> bool {
    matches!(kind, Kind::Histogram | Kind::Slowest | Kind::Series)
}

impl Node {
    pub(crate) fn unfinished(&self) -> u64 {
        self.begun.saturating_sub(self.finished)
    }

    pub(crate) fn is_repeat(&self) -> bool {
        self.id == self.parent
    }

    pub(crate) fn named(&self) -> Named<'_> {
        let sort = match self.kind {
            Kind::Counter => Sort::Counter,
            Kind::Mark => Sort::RunTimeMark,
            _ => Sort::RunTimeRange,
        };
        Named {
            name: (self.naming != Naming::Other).then_some(&self.name),
            domain: &self.domain,
            role: self.role,
            sort,
        }
    }

    /// The node at the start of `bytes`, in a trace of this `version`, and the rest of the bytes.
    /// Its times are moved by `shift`.
    fn decode(bytes: &[u8], shift: u64, version: u32) -> Option<(Self, &[u8])> {
        use Kind::*;
        let len = if version < upgrade::TYPED { upgrade::NODE_WORDS } else { layout::WORDS };
        let stored = bytes.as_chunks().0.get(..len)?;
        let word = |index: usize| stored.get(index).copied().map_or(0, u64::from_le_bytes);
        let words: [u64; layout::WORDS] = std::array::from_fn(word);
        let mut head = Head::unpack(words[layout::HEAD])?;
        let (node, rest) = bytes.split_at_checked(8 * (len + head.text_words()))?;
        let (name, domain) = node[8 * len..].split_at(head.name_len.into());
        let (name, body) = if is_of_details(head.kind) { (&[][..], name) } else { (name, &[][..]) };
        let [name, domain] = [name, &domain[..head.domain_len.into()]]
            .map(|text| String::from_utf8_lossy(text).into_owned());
        let amount = words[layout::AMOUNT].checked_sub(1);
        if version < upgrade::TYPED {
            head = upgrade::head(head, (&name, &domain), amount.is_some());
        }
        let (kind, extra) = (head.kind, words[layout::EXTRA]);
        let (begun, finished) = (words[layout::BEGUN], words[layout::FINISHED]);
        let time =
            words[if kind == Thread { layout::MIN } else { layout::LAST }].wrapping_add(shift);
        let open = begun.saturating_sub(finished);
        let extra = match kind {
            // Only the outermost can be open, and it was the latest to begin.
            Range | Poll => time,
            Stacked | Interval | Call => extra.wrapping_add(open.wrapping_mul(shift)),
            _ => extra,
        };
        let node = Self {
            kind,
            role: head.role,
            naming: head.naming,
            id: words[layout::ID],
            parent: words[layout::PARENT],
            tid: words[layout::OWNER] as u32,
            origin: (words[layout::OWNER] >> 32) as u32,
            has_crossed: head.has_crossed,
            name,
            domain,
            begun,
            finished,
            sum: words[layout::SUM],
            min: words[layout::MIN],
            max: words[layout::MAX],
            time,
            extra,
            amount,
            body: body.to_vec(),
            details: Details::default(),
        };
        Some((node, rest))
    }
}

impl Source {
    /// The block of totals at `span`, without its unused end, and its nodes.
    pub(crate) fn block(&self, input: &Input, span: &Range<u64>) -> Result<(Vec<u8>, Vec<Node>)> {
        let mut bytes = input.read_as_it_is(span)?;
        let Some((head, mut rest)) = bytes.split_first_chunk::<BLOCK_HEAD>() else {
            return Err(input.damaged(span.start, "a block of totals is too short"));
        };
        // `merge` moves the start in the header, and leaves the blocks as they are.
        let start = head.last_chunk().copied().map_or(0, u64::from_le_bytes);
        let mut nodes = Vec::new();
        while rest.first().is_some_and(|&kind| kind != 0) {
            let decoded =
                Node::decode(rest, self.header.start_ns.wrapping_sub(start), self.header.version);
            let damaged = || input.damaged(span.end - rest.len() as u64, "bad totals");
            let (node, after) = decoded.ok_or_else(damaged)?;
            nodes.push(node);
            rest = after;
        }
        bytes.truncate(bytes.len() - rest.len());
        Ok((bytes, nodes))
    }
}

impl Process {
    /// The nodes that have counted anything, and those that only give others their place.
    pub(crate) fn totals(&self) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for source in &self.sources {
            let input = source.open()?;
            for span in &source.totals {
                nodes.append(&mut source.block(&input, span)?.1);
            }
        }
        if self.header().version < upgrade::TYPED {
            find_threads(&mut nodes);
        }
        let mut details = FxHashMap::<_, Details>::default();
        let key = |node: &Node, kind: u64| (node.id, node.parent, node.tid, node.origin, kind);
        for node in nodes.iter().filter(|node| is_of_details(node.kind)) {
            details.entry(key(node, node.extra)).or_default().add(node);
        }
        for node in nodes.iter_mut().filter(|node| node.begun > 0) {
            node.details = details.remove(&key(node, node.kind as u64)).unwrap_or_default();
            if (node.kind, node.begun, node.finished) == (Kind::Range, 1, 1) {
                let only = (node.time.saturating_sub(node.max), node.max, TrackEvent::default());
                node.details.slowest.get_or_insert(only);
            }
        }
        let is_fact = |kind| matches!(kind, Kind::Thread | Kind::Captured | Kind::Entered);
        nodes.retain(|node| node.begun > 0 || is_fact(node.kind));
        Ok(nodes)
    }
}

/// Gives the nodes of format 2 their threads. There, each thread had a tree of its own.
fn find_threads(nodes: &mut [Node]) {
    let above = nodes.iter().filter(|node| !node.is_repeat()).map(|node| (node.id, node.parent));
    let above: FxHashMap<_, _> = above.collect();
    let roots = nodes.iter().filter(|node| node.kind == Kind::Thread);
    let roots: FxHashMap<_, _> = roots.map(|root| (root.id, root.extra as u32)).collect();
    for node in nodes {
        let path = std::iter::successors(Some(node.id), |id| above.get(id).copied());
        node.tid =
            path.take(2 * layout::MOST_LEVELS).find_map(|id| roots.get(&id)).map_or(0, |&tid| tid);
    }
}
