//! Gives each message and each collective an id that every rank arrives at by itself.
//!
//! MPI delivers the messages of one *channel*, which is a communicator, a sender, a receiver and a tag, in
//! the order of their sends, to receives in the order in which those were posted. So both sides can count.

use rangemark_format::keys;
use rustc_hash::FxHashMap;

use super::{Event, Value};
use crate::small::hash;

/// Tags that differ by this much share a count, which bounds the memory where each message has a new one.
const TAGS: u64 = 1 << 15;
/// Past this many channels, or receives that were never completed, messages get no id.
const MOST_ENTRIES: usize = 1 << 20;

/// The fields of an MPI call's begin or end, or of a mark in one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Envelope {
    pub(crate) peer: Option<u32>,
    pub(crate) tag: Option<u64>,
    pub(crate) bytes: Option<u64>,
    pub(crate) is_sent: bool,
    /// What a posted receive or a probe asks for.
    pub(crate) source: Option<u32>,
    pub(crate) receive_tag: Option<u64>,
    pub(crate) receive: Option<u64>,
    pub(crate) comm: u64,
    pub(crate) comm_size: Option<u32>,
}

impl Envelope {
    /// Takes in the fields of `event`.
    #[inline]
    pub(crate) fn add(&mut self, event: &Event) {
        event.fields().for_each(|(key, value)| self.set(key, value));
    }

    /// Takes in one field.
    #[inline(always)]
    pub(crate) fn set(&mut self, key: &str, value: Value) {
        let small = || value.whole().and_then(|number| number.try_into().ok());
        match key {
            keys::PEER => self.peer = small(),
            keys::TAG => self.tag = value.whole(),
            keys::BYTES => self.bytes = value.whole(),
            keys::SENT => self.is_sent = value == Value::Flag(true),
            keys::SOURCE => self.source = small(),
            keys::RECEIVE_TAG => self.receive_tag = value.whole(),
            keys::RECEIVE => self.receive = value.whole(),
            keys::COMM => self.comm = value.whole().unwrap_or(0),
            keys::COMM_SIZE => self.comm_size = small(),
            _ => {}
        }
    }

    /// The part of a begin's that its end builds on: what a blocking receive has asked for.
    pub(crate) fn for_end(self) -> Self {
        let Self { peer, tag, comm, .. } = self;
        if self.is_sent { Self::default() } else { Self { peer, tag, comm, ..Self::default() } }
    }
}

/// What an event does between ranks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Contact {
    Sent { id: u64, to: u32 },
    Received { id: u64 },
    Joined { id: u64, size: u32 },
}

/// The counts of one rank.
#[derive(Debug, Default)]
pub(crate) struct Numbering {
    rank: u32,
    /// By the hash of a channel and the side of it, or of a communicator.
    counts: FxHashMap<u64, u64>,
    /// The receives that are posted, by their numbers.
    posted: FxHashMap<u64, Posted>,
}

#[derive(Clone, Copy, Debug)]
struct Posted {
    source: Option<u32>,
    /// Its channel and its place in that, unless it has a wildcard.
    place: Option<(u64, u64)>,
}

impl Numbering {
    pub(crate) fn new(rank: u32) -> Self {
        Self { rank, ..Self::default() }
    }

    /// Takes in the rank's next event.
    pub(crate) fn see(&mut self, event: &Envelope) -> Option<Contact> {
        let (rank, comm) = (self.rank, event.comm);
        let channel = |from: u32, to: u32, tag: u64| hash((comm, from, to, tag % TAGS));
        match *event {
            Envelope { comm_size: Some(size), .. } => {
                Some(Contact::Joined { id: id(self.next(hash(comm), false)?), size })
            }
            Envelope { is_sent: true, peer: Some(to), tag: Some(tag), .. } => {
                Some(Contact::Sent { id: id(self.next(channel(rank, to, tag), true)?), to })
            }
            Envelope {
                is_sent: false,
                peer: Some(from),
                tag: Some(tag),
                bytes: Some(_),
                receive,
                ..
            } => {
                let place = receive.and_then(|number| self.posted.remove(&number)?.place);
                Some(Contact::Received {
                    id: id(place.or_else(|| self.next(channel(from, rank, tag), false))?),
                })
            }
            Envelope { receive: Some(number), bytes: Some(_), source, receive_tag, .. } => {
                let asked = source.zip(receive_tag).map(|(from, tag)| channel(from, rank, tag));
                let place = asked.and_then(|channel| self.next(channel, false));
                (self.posted.len() < MOST_ENTRIES)
                    .then(|| self.posted.insert(number, Posted { source, place }));
                None
            }
            Envelope { receive: Some(number), .. } => {
                self.cancel(number);
                None
            }
            _ => None,
        }
    }

    /// The ranks that posted receives ask for. `None` is any.
    pub(crate) fn awaited(&self) -> impl Iterator<Item = Option<u32>> {
        self.posted.values().map(|posted| posted.source)
    }

    fn next(&mut self, channel: u64, is_sent: bool) -> Option<(u64, u64)> {
        let key = channel ^ u64::from(is_sent);
        (self.counts.len() < MOST_ENTRIES || self.counts.contains_key(&key)).then_some(())?;
        let count = self.counts.entry(key).or_default();
        *count += 1;
        Some((channel, *count))
    }

    /// The later receives of its channel move up.
    fn cancel(&mut self, number: u64) {
        let Some((channel, gone)) = self.posted.remove(&number).and_then(|posted| posted.place)
        else {
            return;
        };
        self.counts.entry(channel).and_modify(|count| *count -= 1);
        let places = self.posted.values_mut().filter_map(|posted| posted.place.as_mut());
        places.filter(|place| place.0 == channel && place.1 > gone).for_each(|place| place.1 -= 1);
    }
}

fn id(place: (u64, u64)) -> u64 {
    hash(place)
}
