//! Gives Perfetto an arrow from each send to its receive, as a flow with the message's id.

use rangemark_format::{Role, keys};
use rustc_hash::FxHashMap;

use crate::trace::proto::{self, Packet, kind};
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

    /// Adds a flow to `packet`, which has its new sequence id, if it sends or receives a message.
    pub(super) fn add(&mut self, packet: &mut Packet) {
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
        let (Some(numbering), sequence) = (&mut self.numbering, packet.sequence) else { return };
        for name in packet.interned.iter().flat_map(|interned| &interned.annotation_names) {
            if name.id >= proto::FIRST_FIELD {
                self.field_names.insert((sequence, name.id), name.text.clone().unwrap_or_default());
            }
        }
        let Some(event) = packet.event.as_mut().filter(|event| event.track.is_none()) else {
            return;
        };
        let known = match event.kind {
            kind::END => self.open.remove(&sequence),
            _ => (packet.role == Role::Communication as u32).then(Envelope::default),
        };
        let Some(known) = known else { return };
        let fields = event.annotations.iter().filter_map(|field| {
            let interned = || self.field_names.get(&(sequence, field.name)).map(String::as_str);
            field.key.as_deref().or_else(interned).zip(Value::of(field))
        });
        let envelope = known.with(fields);
        if event.kind == kind::BEGIN {
            self.open.insert(sequence, envelope.for_end());
        }
        if let Some(Contact::Sent { id, .. } | Contact::Received { id }) = numbering.see(&envelope)
        {
            event.flows = vec![id];
        }
    }
}
