//! Gives Perfetto an arrow from each send to its receive, as a flow with the message's id.

use rangemark_format::calls::Link;
use rangemark_format::{Role, keys};
use rustc_hash::FxHashMap;

use crate::trace::proto::{self, Packet, TrackEvent, kind};
use crate::trace::{Contact, Envelope, Numbering, Process, Value};

/// Follows the packets of one process. Its metadata come before its events.
#[derive(Debug, Default)]
pub(super) struct Arrows {
    /// Messages can be counted only from the start of the run.
    has_start: bool,
    rank: Option<u32>,
    numbering: Option<Numbering>,
    /// These two are by sequence: the names of its fields, and what its open MPI call has asked for.
    field_names: FxHashMap<(u32, u64), String>,
    open: FxHashMap<u32, Envelope>,
}

impl Arrows {
    pub(super) fn new(process: &Process) -> Self {
        let is_part = process.header().excerpt.is_some() || process.header().is_on_standby;
        Self { has_start: !is_part && !process.is_overwritten(), ..Self::default() }
    }

    pub(super) fn are_drawn(&self) -> bool {
        self.numbering.is_some()
    }

    /// Adds a flow to `packet`, which has its new sequence id, if it sends or receives a message.
    ///
    /// Perfetto draws an arrow from the slice that began first, which may be the receive. So a call's end
    /// gets none, and this gives a packet that is to come before it, with an instant to hold the arrow.
    pub(super) fn add(&mut self, packet: &mut Packet) -> Option<Packet> {
        for entry in packet.metadata.iter().flat_map(|metadata| &metadata.entries) {
            match &*entry.key {
                keys::MPI_RANK => {
                    self.rank = entry.value.as_ref().and_then(|rank| rank.parse().ok());
                }
                keys::MPI_MATCHED if self.has_start => {
                    self.numbering = self.rank.map(Numbering::new);
                }
                keys::MPI_PAUSED => (self.has_start, self.numbering) = (false, None),
                _ => {}
            }
        }
        let (numbering, sequence) = (self.numbering.as_mut()?, packet.sequence);
        for name in packet.interned.iter().flat_map(|interned| &interned.annotation_names) {
            if name.id >= proto::FIRST_FIELD {
                self.field_names.insert((sequence, name.id), name.text.clone().unwrap_or_default());
            }
        }
        let event = packet.event.as_mut().filter(|event| event.track.is_none())?;
        let known = match event.kind {
            kind::END => self.open.remove(&sequence),
            _ => (packet.role == Role::Communication as u32).then(Envelope::default),
        };
        let fields = event.annotations.iter().filter_map(|field| {
            let interned = || self.field_names.get(&(sequence, field.name)).map(String::as_str);
            field.key.as_deref().or_else(interned).zip(Value::of(field))
        });
        let envelope = known?.with(fields);
        if event.kind == kind::BEGIN {
            self.open.insert(sequence, envelope.for_end());
        }
        let (Contact::Sent { id, .. } | Contact::Received { id }) = numbering.see(&envelope)?
        else {
            return None;
        };
        if event.kind != kind::END {
            event.flows = vec![id];
            return None;
        }
        event.flows.clear();
        let name = Some(if envelope.is_sent { "sent" } else { "received" }.to_owned());
        Some(Packet {
            sequence,
            timestamp: packet.timestamp.as_mut().map(std::mem::take),
            event: Some(TrackEvent {
                kind: kind::INSTANT,
                name,
                flows: vec![id],
                ..TrackEvent::default()
            }),
            role: Role::Communication as u32,
            link: Link::Drawing as u32,
            ..Packet::default()
        })
    }

    /// Whether an earlier merge has made `packet`, which this one will make again.
    pub(super) fn is_own(packet: &Packet) -> bool {
        (packet.role, packet.link) == (Role::Communication as u32, Link::Drawing as u32)
    }
}
