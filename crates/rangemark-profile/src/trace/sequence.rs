//! Decodes the packets of one sequence, which has its own clock and its own interned names.

use std::sync::Arc;

use anyhow::Result;
use rangemark_format::calls::{self, Handle};
use rangemark_format::{Loss, Role, keys};
use rustc_hash::FxHashMap;

use super::batch::{Batch, Head, Interner, Name, Queued};
use super::details::MOST_NAMES;
use super::gpu::{Ahead, Launch};
use super::proto::{self, FIRST_FIELD, Packet, kind, track};
use super::{Cause, Chunk, Details, Input, Kind, Link, Place, Records, upgrade};
use crate::observer::Meter;

/// What the sequences of one process have in common.
pub(super) struct Shared<'a> {
    pub(super) details: Details,
    pub(super) interner: Interner,
    progress: &'a Meter,
}

impl<'a> Shared<'a> {
    pub(super) fn new(progress: &'a Meter) -> Self {
        Self { details: Details::default(), interner: Interner::default(), progress }
    }
}

/// A sequence of packets, stopped at an event.
pub(super) struct Sequence<'a> {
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
    /// These four give the process's number for each of the sequence's own ids.
    names: FxHashMap<u64, u32>,
    domains: FxHashMap<u64, u32>,
    locations: FxHashMap<u64, u32>,
    field_names: FxHashMap<u64, u32>,
    /// That of `packet`, which older formats do not store.
    role: Option<Role>,
}

impl<'a> Sequence<'a> {
    pub(super) fn new(
        input: &'a Input<'a>,
        chunks: Vec<&'a Chunk>,
        read_size: usize,
        version: u32,
    ) -> Self {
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
            role: None,
        }
    }

    /// Reads on to the next step, and gives its time if there is one.
    #[inline]
    pub(super) fn advance(&mut self, shared: &mut Shared) -> Result<Option<u64>> {
        while !self.is_at_event && !self.ahead.is_full() {
            if !self.records.next_packet(&mut self.packet)? {
                let Some(chunk) = self.chunks.pop() else { break };
                shared.progress.add(chunk.size());
                self.records.span = chunk.span.clone();
                self.lacks_start = chunk.number > 1 && self.thread.is_none();
                continue;
            }
            let Packet { timestamp, own_clock, link, role, ref event, .. } = self.packet;
            self.time =
                self.time.saturating_add(timestamp.filter(|_| own_clock.is_none()).unwrap_or(0));
            self.role = Role::from_number(role.into());
            let is_plain = event.as_ref().is_some_and(|event| event.kind != kind::INSTANT);
            match is_plain
                && own_clock.is_none()
                && link == 0
                && self.is_typed
                && self.thread.is_some()
            {
                true => self.is_at_event = true,
                false => self.sort_out(shared),
            }
        }
        Ok(match (self.is_at_event, self.ahead.earliest()) {
            (true, work) => Some(self.time.min(work.unwrap_or(u64::MAX))),
            (false, work) => work,
        })
    }

    /// Stops at the packet if it is a step of the thread's, and otherwise takes it in.
    fn sort_out(&mut self, shared: &mut Shared) {
        let (packet, details, texts) =
            (&mut self.packet, &mut shared.details, &shared.interner.tables.texts);
        if packet.link != 0 {
            match calls::Link::from_number(packet.link.into()) {
                Some(calls::Link::IsAsync) => _ = details.async_origins.insert(packet.origin),
                Some(calls::Link::IsNotAsync) => _ = details.async_origins.remove(&packet.origin),
                Some(calls::Link::Drawing) | None => {}
                Some(_) => self.is_at_event = self.thread.is_some(),
            }
            return;
        }
        let is_threads = packet.own_clock.is_none();
        // The arrows between messages are only for Perfetto.
        if self.role == Some(Role::Communication) && is_threads {
            packet.event.iter_mut().for_each(|event| event.flows.clear());
        }
        let text =
            |table: &FxHashMap<u64, u32>, id: Option<u64>| Some(&texts[*table.get(&id?)? as usize]);
        match &packet.event {
            Some(event) if !is_threads => {
                details.uses_gpu |= self.ahead.earliest().is_none();
                let name = text(&self.names, event.interned_name).cloned();
                let name = name.or_else(|| event.name.as_deref().map(Arc::from));
                let role = if self.is_typed {
                    self.role
                } else {
                    Some(upgrade::role_of_work(event.payload().is_some()))
                };
                let is_pageable = event.annotations.iter().any(|it| {
                    let interned = || text(&self.field_names, Some(it.name)).map(|name| &**name);
                    it.flag == Some(true)
                        && it.key.as_deref().or_else(interned) == Some(keys::PAGEABLE)
                });
                let origin = (self.thread.unwrap_or(0), [packet.handle, packet.parent].map(Handle));
                self.ahead.add(
                    event,
                    packet.timestamp.unwrap_or(0),
                    (name, role, is_pageable),
                    origin,
                );
            }
            Some(event) if event.is_flow_anchor() && event.launch().is_none() => {
                self.absorb(shared);
            }
            Some(event) if self.thread.is_some() => {
                self.is_at_event = true;
                let name = text(&self.names, event.interned_name)
                    .map(|name| &**name)
                    .or(event.name.as_deref());
                self.role = match event.launch() {
                    _ if self.is_typed => self.role,
                    Some(_) => Some(upgrade::role_of_launch(name.unwrap_or_default())),
                    None => {
                        text(&self.domains, event.domain).and_then(|it| upgrade::role_of_range(it))
                    }
                };
            }
            // The recorder's own sequence has no thread, and no other event than this.
            Some(notice) => {
                details.drop_cause = match Loss::from_number(packet.loss.into()) {
                    Some(loss) => Some(Cause { loss, detail: packet.loss_detail.take() }),
                    None => notice.name.as_deref().map(upgrade::cause),
                };
                details.drop_time = packet.timestamp;
            }
            None => self.absorb(shared),
        }
    }

    /// Adds to `batch` the step that [`Self::advance`] found at `time`.
    #[inline]
    pub(super) fn give(&mut self, time: u64, details: &Details, batch: &mut Batch) -> Result<()> {
        let Some(thread) = self.thread.filter(|_| self.is_at_event && time == self.time) else {
            batch.steps.extend(self.ahead.take().map(Queued::Work));
            return Ok(());
        };
        self.is_at_event = false;
        let Packet { handle, ago, link, .. } = self.packet;
        let has_fields = self.packet.fields.is_some();
        if let Some(fields) = self.packet.fields.take() {
            self.packet.event = Some(proto::TrackEvent { kind: kind::END, ..*fields });
        } else if let Some(kind) = calls::Link::from_number(link.into()) {
            batch.steps.push(Queued::Link(Link {
                time,
                thread,
                kind,
                handle: Handle(handle),
                ago,
            }));
            return Ok(());
        } else if let Some(id) = self.packet.event.as_ref().and_then(proto::TrackEvent::launch) {
            let is_of_kernels = !matches!(self.role, Some(Role::Copy | Role::Set));
            batch.steps.push(Queued::Launch(Launch { time, thread, id, is_of_kernels }));
            return Ok(());
        }
        let head = self.head(thread, details, batch)?;
        batch.steps.push(match has_fields {
            true => Queued::Fields(Head { time: time.saturating_sub(ago), ..head }),
            false => Queued::Event(head),
        });
        Ok(())
    }

    /// Takes in a packet that is no event.
    fn absorb(&mut self, Shared { details, interner, .. }: &mut Shared) {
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
            details.describe(track.known, |text| interner.text(text));
        }
        if let Some(defaults) = packet.defaults.and_then(|defaults| defaults.event) {
            self.thread = Some(details.thread_place(defaults.track));
        }
        if let Some(interned) = packet.interned {
            let mut pair =
                |entry: proto::Interned| (entry.id, interner.text(&entry.text.unwrap_or_default()));
            self.names.extend(interned.names.into_iter().map(&mut pair));
            self.domains.extend(interned.domains.into_iter().map(&mut pair));
            let fields = interned.annotation_names.into_iter().filter(|it| it.id >= FIRST_FIELD);
            self.field_names.extend(fields.map(pair));
            self.locations
                .extend(interned.locations.into_iter().map(|it| (it.id, interner.location(it))));
        }
        for entry in packet.metadata.into_iter().flat_map(|metadata| metadata.entries) {
            if details.metadata.len() < MOST_NAMES {
                details.metadata.insert(entry.key, entry.value.unwrap_or_default());
            }
        }
    }

    /// The event that [`Self::advance`] stopped at. Its own name and its fields move into `batch`.
    #[inline]
    fn head(&mut self, thread: usize, details: &Details, batch: &mut Batch) -> Result<Head> {
        let Some(raw) = &mut self.packet.event else {
            unreachable!("the sequence stands at an event")
        };
        let damaged = |why| self.records.input.damaged(self.records.span.start - 1, why);
        let number = |table: &FxHashMap<u64, u32>, id: Option<u64>| match id {
            Some(id) => table.get(&id).copied().ok_or_else(|| damaged("unknown name")),
            None => Ok(0),
        };
        let place = match raw.track {
            None => Place::Thread,
            Some(uuid) if uuid & track::MASK == track::STACKED => Place::Stack(uuid),
            Some(uuid) => Place::Own(uuid),
        };
        let mut name = match &raw.name {
            Some(name) if raw.interned_name.is_none() => batch.keep(name),
            _ => Name::Interned(number(&self.names, raw.interned_name)?),
        };
        let mut domain = number(&self.domains, raw.domain)?;
        let kind = match raw.kind {
            kind::BEGIN => Kind::Begin(place),
            kind::END => Kind::End(place),
            kind::INSTANT => Kind::Mark,
            kind::COUNTER => {
                let names = raw.track.and_then(|uuid| details.counters.get(&uuid));
                (name, domain) = names
                    .map_or((Name::NotKept, 0), |&[name, domain]| (Name::Interned(name), domain));
                Kind::Counter(raw.float_value.unwrap_or(raw.int_value.unwrap_or(0) as f64))
            }
            _ => return Err(damaged("unknown kind of event")),
        };
        let first_field = batch.fields.len() as u32;
        if !raw.annotations.is_empty() {
            for field in raw.annotations.iter_mut().filter(|field| field.name >= FIRST_FIELD) {
                field.name =
                    self.field_names.get(&field.name).map_or(0, |&it| FIRST_FIELD + u64::from(it));
            }
            batch.fields.append(&mut raw.annotations);
        }
        Ok(Head {
            time: self.time,
            thread: thread as u32,
            kind,
            name,
            domain,
            role: self.role,
            handle: Handle(self.packet.handle),
            parent: Handle(self.packet.parent),
            is_poll: details.is_async(self.packet.origin),
            fields: first_field..batch.fields.len() as u32,
            location: raw.location.and_then(|id| self.locations.get(&id)).copied().unwrap_or(0),
        })
    }
}
