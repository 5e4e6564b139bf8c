//! Streams a process's events in time order.
//!
//! Each sequence is in order by itself, so this is a merge of sorted lists. The order matters:
//! two copies of rangemark write one thread's ranges into two files, and a range may end on
//! another thread than it started on.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use rangemark_format::calls::{self, ASYNC, Handle};
use rangemark_format::{Loss, Role, keys};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gpu::{Ahead, Launch, Work};
use super::proto::{self, Location, Packet, TrackDescriptor, kind, track};
use super::{
    Cause, Chunk, Event, Input, Kind, Link, Name, Place, Process, Records, Source, upgrade,
};
use crate::observer::{Meter, Task};

/// The read buffers of all of a process's sequences, together.
const BUFFERS: usize = 4 << 20;
/// More counters than this, or metadata keys, are made-up names without end.
const MOST_NAMES: usize = 10_000;

/// What comes next in a process.
#[derive(Debug)]
pub(crate) enum Step<'a> {
    Event(&'a Event<'a>),
    Link(Link),
    /// The fields that an open range has gained. The event is like its end, but has the time of its begin.
    Fields(&'a Event<'a>),
    Launch(Launch),
    Work(Work),
    /// Comes as soon as the process is known to have work on a GPU, which is usually first of all.
    UsesGpu,
}

/// What a process says about itself.
#[derive(Debug, Default)]
pub(crate) struct Details {
    pub(crate) name: Name,
    pub(crate) threads: Vec<Thread>,
    pub(crate) metadata: BTreeMap<String, String>,
    /// Why the recorder dropped events.
    pub(crate) drop_cause: Option<Cause>,
    /// When it said so.
    pub(crate) drop_time: Option<u64>,
    /// The time since which a flight recorder has every thread's events, unless it has them all.
    pub(crate) kept_since: Option<u64>,
    /// The origins whose ranges are polls. The notes that say so are read before any event.
    async_origins: FxHashSet<u32>,
    uses_gpu: bool,
    thread_places: FxHashMap<u64, usize>,
    counters: FxHashMap<u64, (String, String)>,
}

#[derive(Debug, Default)]
pub(crate) struct Thread {
    pub(crate) tid: u32,
    pub(crate) name: Name,
}

impl Details {
    pub(crate) fn rank(&self) -> Option<u32> {
        self.metadata.get(keys::MPI_RANK).or(self.metadata.get(keys::RANK))?.parse().ok()
    }

    /// Whether the ranges of `origin` are the polls of async calls.
    #[inline]
    pub(crate) fn is_async(&self, origin: u32) -> bool {
        origin == ASYNC || (origin != 0 && self.async_origins.contains(&origin))
    }

    /// The index of the thread `tid` of the totals. Zero stands for those that share their rows.
    pub(crate) fn thread_with(&mut self, tid: u32) -> usize {
        let known = self.threads.iter().position(|thread| thread.tid == tid && tid != 0);
        known.unwrap_or_else(|| {
            // No track has a uuid as small as this.
            let place = self.thread_place(tid.into());
            self.threads[place].tid = tid;
            self.threads[place].name.offer(if tid == 0 { "(other threads)" } else { "" }, false);
            place
        })
    }

    fn thread_place(&mut self, uuid: u64) -> usize {
        *self.thread_places.entry(uuid).or_insert_with(|| {
            self.threads.push(Thread::default());
            self.threads.len() - 1
        })
    }

    fn describe(&mut self, track: TrackDescriptor) {
        if let Some(process) = track.process {
            self.name.offer(&process.name, track.chosen);
        } else if let Some(described) = track.thread {
            let place = self.thread_place(track.uuid);
            let thread = &mut self.threads[place];
            thread.tid = track.real_tid.unwrap_or(described.tid);
            thread.name.offer(&described.name, track.chosen);
        } else if let Some(counter) = track.counter.filter(|_| self.counters.len() < MOST_NAMES) {
            let names = (track.name.unwrap_or_default(), counter.known.domain.unwrap_or_default());
            self.counters.insert(track.uuid, names);
        }
    }
}

impl Process {
    /// Hands each step to `visit`, earliest first.
    pub(crate) fn read(&self, progress: &Meter, mut visit: impl FnMut(Step)) -> Result<Details> {
        let inputs = self.sources.iter().map(Source::open).collect::<Result<Vec<_>>>()?;
        let mut chunks = BTreeMap::<_, Vec<_>>::new();
        for (index, source) in self.sources.iter().enumerate() {
            for chunk in source.chunks.iter().rev() {
                chunks.entry((index, chunk.sequence)).or_default().push(chunk);
            }
        }
        let read_size = (BUFFERS / chunks.len().max(1)).clamp(256, 128 << 10);
        let mut details = Details::default();
        let (mut sequences, mut waiting) = (Vec::new(), BinaryHeap::new());
        for ((index, _), chunks) in chunks {
            let mut sequence = Sequence::new(
                &inputs[index],
                chunks,
                read_size,
                self.sources[index].header.version,
            );
            if let Some(time) = sequence.advance(&mut details, progress)? {
                waiting.push(Reverse((time, sequences.len())));
                sequences.push(sequence);
            }
        }
        while let Some(mut earliest) = waiting.peek_mut() {
            let sequence = &mut sequences[earliest.0.1];
            if std::mem::take(&mut details.uses_gpu) {
                visit(Step::UsesGpu);
            }
            sequence.give(earliest.0.0, &details, &mut visit)?;
            if let Some(time) = sequence.advance(&mut details, progress)? {
                earliest.0.0 = time;
            } else {
                PeekMut::pop(earliest);
            }
        }
        Ok(details)
    }
}

/// Reads the `chunks` of one sequence, only to see whether they can be read.
pub(super) fn check(input: &Input, chunks: &[Chunk], version: u32) -> Result<()> {
    let mut sequence = Sequence::new(input, chunks.iter().rev().collect(), 64 << 10, version);
    let (mut details, progress) = (Details::default(), Meter::new(Arc::new(()), Task::Reading, 0));
    while let Some(time) = sequence.advance(&mut details, &progress)? {
        sequence.give(time, &details, &mut |_| {})?;
    }
    Ok(())
}

/// A sequence of packets, stopped at an event.
struct Sequence<'a> {
    records: Records<'a>,
    /// Whether its format stores roles and causes of loss.
    is_typed: bool,
    /// The chunks still to read, last first.
    chunks: Vec<&'a Chunk>,
    packet: Packet,
    /// Whether `packet` is an event, a link or a launch that is yet to be given.
    is_at_event: bool,
    ahead: Ahead,
    /// Whether the chunks before this one have been overwritten.
    lacks_start: bool,
    time: u64,
    thread: Option<usize>,
    names: FxHashMap<u64, Rc<str>>,
    domains: FxHashMap<u64, Rc<str>>,
    locations: FxHashMap<u64, Location>,
    field_names: FxHashMap<u64, Rc<str>>,
}

impl<'a> Sequence<'a> {
    fn new(input: &'a Input<'a>, chunks: Vec<&'a Chunk>, read_size: usize, version: u32) -> Self {
        Self {
            is_typed: version >= upgrade::TYPED,
            records: Records::new(input, 0..0, read_size),
            chunks,
            packet: Packet::default(),
            is_at_event: false,
            ahead: Ahead::default(),
            lacks_start: false,
            time: 0,
            thread: None,
            names: FxHashMap::default(),
            domains: FxHashMap::default(),
            locations: FxHashMap::default(),
            field_names: FxHashMap::default(),
        }
    }

    /// Reads on to the next step, and gives its time if there is one.
    fn advance(&mut self, details: &mut Details, progress: &Meter) -> Result<Option<u64>> {
        while !self.is_at_event && !self.ahead.is_full() {
            if !self.records.next_packet(&mut self.packet)? {
                let Some(chunk) = self.chunks.pop() else { break };
                progress.add(chunk.size());
                self.records.span = chunk.span.clone();
                self.lacks_start = chunk.number > 1 && self.thread.is_none();
                continue;
            }
            let is_threads = self.packet.own_clock.is_none();
            if is_threads {
                self.time = self.time.saturating_add(self.packet.timestamp.unwrap_or(0));
            }
            if self.packet.link != 0 {
                match calls::Link::from_number(self.packet.link.into()) {
                    Some(calls::Link::IsAsync) => {
                        _ = details.async_origins.insert(self.packet.origin);
                    }
                    Some(calls::Link::IsNotAsync) => {
                        _ = details.async_origins.remove(&self.packet.origin);
                    }
                    Some(calls::Link::Drawing) | None => {}
                    Some(_) => self.is_at_event = self.thread.is_some(),
                }
                continue;
            }
            // The arrows between messages are only for Perfetto.
            if self.packet.role == Role::Communication as u32 && is_threads {
                self.packet.event.iter_mut().for_each(|event| event.flows.clear());
            }
            match &mut self.packet.event {
                Some(event) if !is_threads => {
                    details.uses_gpu |= self.ahead.earliest().is_none();
                    let interned = event.interned_name.and_then(|id| self.names.get(&id)).cloned();
                    let name = interned.or_else(|| event.name.as_deref().map(Rc::from));
                    let time = self.packet.timestamp.unwrap_or(0);
                    let role = Role::from_number(self.packet.role.into());
                    let role = if self.is_typed {
                        role
                    } else {
                        Some(upgrade::role_of_work(event.payload().is_some()))
                    };
                    let captured = [self.packet.handle, self.packet.parent].map(Handle);
                    let is_pageable = event.annotations.iter().any(|it| {
                        let interned = || self.field_names.get(&it.name).map(|name| &**name);
                        it.flag == Some(true)
                            && it.key.as_deref().or_else(interned) == Some(keys::PAGEABLE)
                    });
                    let writer = self.thread.unwrap_or(0);
                    self.ahead.add(event, time, (name, role, is_pageable), (writer, captured));
                }
                Some(event) if event.is_flow_anchor() && event.launch().is_none() => {
                    self.absorb(details);
                }
                Some(_) if self.thread.is_some() => self.is_at_event = true,
                // The recorder's own sequence has no thread, and no other event than this.
                Some(notice) => {
                    details.drop_cause = match Loss::from_number(self.packet.loss.into()) {
                        Some(loss) => Some(Cause { loss, detail: self.packet.loss_detail.take() }),
                        None => notice.name.as_deref().map(upgrade::cause),
                    };
                    details.drop_time = self.packet.timestamp;
                }
                None => self.absorb(details),
            }
        }
        Ok(match (self.is_at_event, self.ahead.earliest()) {
            (true, work) => Some(self.time.min(work.unwrap_or(u64::MAX))),
            (false, work) => work,
        })
    }

    /// Hands over the step that [`Self::advance`] found at `time`.
    #[inline]
    fn give(&mut self, time: u64, details: &Details, visit: &mut impl FnMut(Step)) -> Result<()> {
        if !(self.is_at_event && time == self.time) {
            self.ahead.take().into_iter().for_each(|work| visit(Step::Work(work)));
            return Ok(());
        }
        self.is_at_event = false;
        if let Some(fields) = self.packet.fields.take() {
            self.packet.event = Some(proto::TrackEvent { kind: kind::END, ..*fields });
            let time = time.saturating_sub(self.packet.ago);
            visit(Step::Fields(&Event { time, ..self.event(details)? }));
            return Ok(());
        }
        if let Some((kind, thread)) =
            calls::Link::from_number(self.packet.link.into()).zip(self.thread)
        {
            let (handle, ago) = (Handle(self.packet.handle), self.packet.ago);
            visit(Step::Link(Link { time, thread, kind, handle, ago }));
            return Ok(());
        }
        let event = self.event(details)?;
        visit(match event.raw.launch() {
            Some(id) => {
                let is_of_kernels = !matches!(event.role, Some(Role::Copy | Role::Set));
                Step::Launch(Launch { time, thread: event.thread, id, is_of_kernels })
            }
            None => Step::Event(&event),
        });
        Ok(())
    }

    /// Takes in a packet that is no event.
    fn absorb(&mut self, details: &mut Details) {
        let packet = std::mem::take(&mut self.packet);
        if packet.flags & proto::STATE_CLEARED != 0 {
            self.time = 0;
        }
        // A prologue ends with a packet that only sets the clock.
        if packet.timestamp.is_some() && std::mem::take(&mut self.lacks_start) {
            details.kept_since = details.kept_since.max(Some(self.time));
        }
        if let Some(track) = packet.track {
            self.ahead.describe(&track.known);
            details.describe(track.known);
        }
        if let Some(defaults) = packet.defaults.and_then(|defaults| defaults.event) {
            self.thread = Some(details.thread_place(defaults.track));
        }
        if let Some(interned) = packet.interned {
            let pair = |entry: proto::Interned| (entry.id, entry.text.unwrap_or_default().into());
            self.names.extend(interned.names.into_iter().map(pair));
            self.domains.extend(interned.domains.into_iter().map(pair));
            let fields =
                interned.annotation_names.into_iter().filter(|it| it.id >= proto::FIRST_FIELD);
            self.field_names.extend(fields.map(pair));
            self.locations.extend(interned.locations.into_iter().map(|place| (place.id, place)));
        }
        for entry in packet.metadata.into_iter().flat_map(|metadata| metadata.entries) {
            if details.metadata.len() < MOST_NAMES {
                details.metadata.insert(entry.key, entry.value.unwrap_or_default());
            }
        }
    }

    /// The event that [`Self::advance`] stopped at.
    #[inline]
    fn event<'e>(&'e self, details: &'e Details) -> Result<Event<'e>> {
        let (Some(raw), Some(thread)) = (&self.packet.event, self.thread) else {
            unreachable!("the sequence stands at an event")
        };
        let damaged = |why| self.records.input.damaged(self.records.span.start - 1, why);
        let text = |table: &'e FxHashMap<u64, Rc<str>>, id, inline: &'e Option<String>| match id {
            Some(id) => table.get(&id).map(|text| &**text).ok_or_else(|| damaged("unknown name")),
            None => Ok(inline.as_deref().unwrap_or_default()),
        };
        let place = match raw.track {
            None => Place::Thread,
            Some(uuid) if uuid & track::MASK == track::STACKED => Place::Stack(uuid),
            Some(uuid) => Place::Own(uuid),
        };
        let mut name = Some(text(&self.names, raw.interned_name, &raw.name)?);
        let mut domain = text(&self.domains, raw.domain, &None)?;
        let kind = match raw.kind {
            kind::BEGIN => Kind::Begin(place),
            kind::END => Kind::End(place),
            kind::INSTANT => Kind::Mark,
            kind::COUNTER => {
                let names = raw.track.and_then(|uuid| details.counters.get(&uuid));
                (name, domain) = names.map_or((None, ""), |names| (Some(&*names.0), &*names.1));
                Kind::Counter(raw.float_value.unwrap_or(raw.int_value.unwrap_or(0) as f64))
            }
            _ => return Err(damaged("unknown kind of event")),
        };
        let role = match raw.launch() {
            _ if self.is_typed => Role::from_number(self.packet.role.into()),
            Some(_) => name.map(upgrade::role_of_launch),
            None => upgrade::role_of_range(domain),
        };
        let Self { time, ref locations, ref field_names, .. } = *self;
        let (handle, parent) = (Handle(self.packet.handle), Handle(self.packet.parent));
        let is_poll = details.is_async(self.packet.origin);
        Ok(Event {
            time,
            thread,
            kind,
            name,
            domain,
            role,
            handle,
            parent,
            is_poll,
            is_literal: raw.interned_name.is_some(),
            raw,
            locations,
            field_names,
        })
    }
}
