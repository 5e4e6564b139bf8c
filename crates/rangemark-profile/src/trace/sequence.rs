//! Decodes the packets of one sequence, which has its own clock and its own interned names.

use std::sync::Arc;

use anyhow::Result;
use rangemark_format::calls::{self, Handle};
use rangemark_format::names::FIRST_RUN_TIME_ID;
use rangemark_format::{Loss, Role, keys};
use rustc_hash::FxHashMap;

use super::batch::{Batch, Interner, Queued};
use super::decode::{Argument, Body, Outline};
use super::details::MOST_NAMES;
use super::gpu::{Ahead, Launch, Work};
use super::head::{Head, Text};
use super::proto::{self, FIRST_FIELD, PAYLOAD, Packet, kind, track};
use super::records::NOT_PROTOBUF;
use super::{Cause, Chunk, Details, Input, Kind, Link, Place, Records, Value, family, upgrade};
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
#[repr(align(128))] // One core decodes while another visits, and they must share no cache line.
pub(super) struct Sequence<'a> {
    records: Records<'a>,
    /// Whether its format stores roles and causes of loss.
    is_typed: bool,
    /// The chunks still to read, last first.
    chunks: Vec<&'a Chunk>,
    packet: Outline,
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
            packet: Outline::default(),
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
            let Outline { timestamp, own_clock, link, has_event, has_more, .. } = self.packet;
            self.time = self.time.saturating_add(if own_clock == 0 { timestamp } else { 0 });
            match has_event && !has_more && own_clock == 0 && link == 0 && self.thread.is_some() {
                true => self.is_at_event = true,
                false => self.sort_out(shared)?,
            }
        }
        Ok(match (self.is_at_event, self.ahead.earliest()) {
            (true, work) => Some(self.time.min(work.unwrap_or(u64::MAX))),
            (false, work) => work,
        })
    }

    /// Stops at the packet if it is a step of the thread's, and otherwise takes it in.
    fn sort_out(&mut self, shared: &mut Shared) -> Result<()> {
        let Outline { link, origin, own_clock, has_event, has_more, .. } = self.packet;
        let whole = (has_more || !has_event && link == 0).then(|| self.records.whole_packet());
        let (whole, details) = (whole.transpose()?, &mut shared.details);
        match calls::Link::from_number(link.into()) {
            Some(calls::Link::IsAsync) => _ = details.async_origins.insert(origin),
            Some(calls::Link::IsNotAsync) => _ = details.async_origins.remove(&origin),
            Some(calls::Link::Drawing) => {}
            Some(_) => self.is_at_event = self.thread.is_some(),
            None if link != 0 => {}
            None if !has_event => whole.into_iter().for_each(|whole| self.absorb(whole, shared)),
            None if own_clock != 0 => self.add_work(shared)?,
            None if self.thread.is_some() => self.is_at_event = true,
            // The recorder's own sequence has no thread, and no other event than the notice of a loss.
            None => {
                let Packet { loss, loss_detail, event, timestamp, .. } =
                    self.records.whole_packet()?;
                details.drop_cause = match Loss::from_number(loss.into()) {
                    Some(loss) => Some(Cause { loss, detail: loss_detail }),
                    None => event.and_then(|it| it.name).as_deref().map(upgrade::cause),
                };
                details.drop_time = timestamp;
            }
        }
        Ok(())
    }

    /// Takes in the begin or the end of a GPU's work.
    fn add_work(&mut self, Shared { details, interner, .. }: &mut Shared) -> Result<()> {
        let text = |table: &FxHashMap<u64, u32>, id| {
            Some(&interner.tables.texts[*table.get(&id)? as usize])
        };
        let (mut payload, mut is_pageable) = (None, false);
        let body = body(&self.records, &self.packet, |Argument { name, key, value }| {
            let interned = || text(&self.field_names, name).map(|name| &**name);
            payload = if name == PAYLOAD { Some(value) } else { payload };
            is_pageable |=
                value == Value::Flag(true) && key.or_else(interned) == Some(keys::PAGEABLE);
        })?;
        let Outline { timestamp, handle, parent, role, .. } = self.packet;
        let role = match self.is_typed {
            true => Role::from_number(role.into()),
            false => Some(upgrade::role_of_work(payload.is_some())),
        };
        details.uses_gpu |= self.ahead.earliest().is_none();
        self.ahead.add(&body, timestamp, || {
            let name = body.interned_name.and_then(|id| text(&self.names, id)).cloned();
            let bytes = || payload.and_then(Value::whole).unwrap_or(0);
            Work {
                name: name.or_else(|| body.name.map(Arc::from)).unwrap_or_default(),
                bytes: matches!(role, Some(Role::Copy | Role::Set)).then(bytes),
                is_pageable,
                writer: self.thread.unwrap_or(0),
                captured: [handle, parent].map(Handle),
                ..Work::default()
            }
        });
        Ok(())
    }

    /// Adds to `batch` the step that [`Self::advance`] found at `time`.
    #[inline]
    pub(super) fn give(&mut self, time: u64, shared: &Shared, batch: &mut Batch) -> Result<()> {
        let Some(thread) = self.thread.filter(|_| self.is_at_event && time == self.time) else {
            self.ahead.take().into_iter().for_each(|work| batch.add_work(work));
            return Ok(());
        };
        self.is_at_event = false;
        let Outline { handle, ago, link, has_fields, .. } = self.packet;
        match (link != 0 && !has_fields).then(|| calls::Link::from_number(link.into())).flatten() {
            Some(kind) => {
                batch.steps.push(Queued::Link(Link {
                    time,
                    thread,
                    kind,
                    handle: Handle(handle),
                    ago,
                }));
                Ok(())
            }
            None => self.give_event(thread, shared, batch),
        }
    }

    /// Adds the event or the launch that is in the packet, with its own name and its fields.
    #[inline]
    fn give_event(&self, thread: usize, shared: &Shared, batch: &mut Batch) -> Result<()> {
        let Outline { handle, parent, origin, ago, role, has_fields: is_gained, .. } = self.packet;
        let first_field = batch.fields.len() as u32;
        let body = body(&self.records, &self.packet, |argument| self.keep(argument, batch))?;
        let number = |table: &FxHashMap<u64, u32>, id: Option<u64>| match id {
            Some(id) => table.get(&id).copied().ok_or_else(|| self.records.damaged("unknown name")),
            None => Ok(0),
        };
        let (mut domain, tables) = (number(&self.domains, body.domain)?, &shared.interner.tables);
        // A name's family is found here, since the core that adds the events up has more to do.
        let (mut name, family) = match body.name {
            Some(name) if body.interned_name.is_none() => {
                (batch.keep(name), family(name, &tables.texts[domain as usize]))
            }
            _ => (Text::Interned(number(&self.names, body.interned_name)?), 0),
        };
        let role = match self.is_typed {
            true => Role::from_number(role.into()),
            false => upgrade::role_of_range(&tables.texts[domain as usize]),
        };
        let place = match body.track {
            None => Place::Thread,
            Some(uuid) if uuid & track::MASK == track::STACKED => Place::Stack(uuid),
            Some(uuid) => Place::Own(uuid),
        };
        let kind = match body.kind {
            _ if is_gained => Kind::End(place),
            kind::BEGIN => Kind::Begin(place),
            kind::END => Kind::End(place),
            // The flows of messages are only for Perfetto.
            kind::INSTANT => match body.flow.filter(|_| role != Some(Role::Communication)) {
                Some(id) if place == Place::Thread => {
                    let by_name =
                        || upgrade::role_of_launch(batch.text(name, tables).unwrap_or_default());
                    let role = if self.is_typed { role } else { Some(by_name()) };
                    let is_of_kernels = !matches!(role, Some(Role::Copy | Role::Set));
                    batch.steps.push(Queued::Launch(Launch {
                        time: self.time,
                        thread,
                        id,
                        is_of_kernels,
                    }));
                    return Ok(());
                }
                None if !body.ends_flow
                    && (body.name.is_some() || body.interned_name.is_some()) =>
                {
                    Kind::Mark
                }
                // It is no mark of the program's, and only holds an end of an arrow in Perfetto.
                _ => return Ok(()),
            },
            kind::COUNTER => {
                let names = body.track.and_then(|uuid| shared.details.counters.get(&uuid));
                (name, domain) = names
                    .map_or((Text::NotKept, 0), |&[name, domain]| (Text::Interned(name), domain));
                Kind::Counter(body.value)
            }
            _ => return Err(self.records.damaged("unknown kind of event")),
        };
        batch.steps.push(Queued::Event(Head {
            time: self.time.saturating_sub(if is_gained { ago } else { 0 }),
            thread,
            kind,
            name,
            is_literal: body.interned_name.is_some_and(|id| id < FIRST_RUN_TIME_ID),
            family,
            domain,
            role,
            handle: Handle(handle),
            parent: Handle(parent),
            is_poll: shared.details.is_async(origin),
            is_gained,
            fields: first_field..batch.fields.len() as u32,
            location: body.location.and_then(|id| self.locations.get(&id)).copied().unwrap_or(0),
        }));
        Ok(())
    }

    /// Adds a field or the payload to `batch`.
    #[inline]
    fn keep(&self, Argument { name, key, value }: Argument, batch: &mut Batch) {
        let name = match (key, name) {
            (Some(key), _) => batch.keep(key),
            (None, PAYLOAD) => Text::NotKept,
            _ => match self.field_names.get(&name) {
                Some(&number) => Text::Interned(number),
                None => return,
            },
        };
        batch.add_field(name, value);
    }

    /// Takes in a packet that is no event.
    fn absorb(&mut self, packet: Packet, Shared { details, interner, .. }: &mut Shared) {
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
}

/// The event in the last packet of `records`, which has this `outline`.
#[inline]
fn body<'a>(
    records: &'a Records,
    outline: &Outline,
    visit: impl FnMut(Argument<'a>),
) -> Result<Body<'a>> {
    Body::read(&records.packet()[outline.event.clone()], visit)
        .ok_or_else(|| records.damaged(NOT_PROTOBUF))
}
