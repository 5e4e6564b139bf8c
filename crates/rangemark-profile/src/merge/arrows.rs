//! Gives Perfetto an arrow from each send to its receive, as a flow with the message's id.

use prost::Message;
use rangemark_format::calls::Link;
use rangemark_format::{Role, keys};
use rustc_hash::FxHashMap;

use crate::trace::decode::{Argument, Body, Outline};
use crate::trace::proto::{self, Packet, TrackEvent, kind};
use crate::trace::{Contact, Envelope, Numbering, Process};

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

    /// Takes in a packet of `sequence` that is no event.
    pub(super) fn note(&mut self, sequence: u32, packet: &Packet) {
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
        for name in packet.interned.iter().flat_map(|interned| &interned.annotation_names) {
            if name.id >= proto::FIRST_FIELD && self.numbering.is_some() {
                self.field_names.insert((sequence, name.id), name.text.clone().unwrap_or_default());
            }
        }
    }

    /// The arrow of an `event` of `sequence`, if that sends or receives a message.
    #[inline]
    pub(super) fn see(&mut self, sequence: u32, outline: &Outline, event: &[u8]) -> Option<Arrow> {
        let numbering = self.numbering.as_mut().filter(|_| outline.has_event)?;
        let is_mpi = outline.role == Role::Communication as u32;
        let open = self.open.get(&sequence).copied();
        let mut envelope = if is_mpi { Envelope::default() } else { open? };
        let body = Body::read(event, |Argument { name, key, value }| {
            let interned = || self.field_names.get(&(sequence, name)).map(String::as_str);
            key.or_else(interned).inspect(|key| envelope.set(key, value));
        });
        let body = body.filter(|body| body.track.is_none())?;
        match body.kind {
            kind::END => _ = self.open.remove(&sequence)?,
            _ if !is_mpi => return None,
            kind::BEGIN => _ = self.open.insert(sequence, envelope.for_end()),
            _ => {}
        }
        let (Contact::Sent { id, .. } | Contact::Received { id }) = numbering.see(&envelope)?
        else {
            return None;
        };
        if body.kind != kind::END {
            // An earlier merge may have drawn it.
            return body.flow.is_none().then_some(Arrow::OnEvent(id));
        }
        let name = Some(if envelope.is_sent { "sent" } else { "received" }.to_owned());
        let tip =
            TrackEvent { kind: kind::INSTANT, name, flows: vec![id], ..TrackEvent::default() };
        Some(Arrow::Before(tip.encode_to_vec()))
    }

    /// The outline of the instant of an [`Arrow::Before`].
    pub(super) fn tip() -> Outline {
        let (role, link) = (Role::Communication as u32, Link::Drawing as u32);
        Outline { role, link, has_event: true, ..Outline::default() }
    }

    /// Whether an earlier merge has made this packet, which this one will make again.
    pub(super) fn is_own(packet: &Outline) -> bool {
        (packet.role, packet.link) == (Self::tip().role, Self::tip().link)
    }
}

/// Where the flow of a message goes.
pub(super) enum Arrow {
    /// The event itself gets a flow with this id.
    OnEvent(u64),
    /// Perfetto draws an arrow from the slice that began first, which may be the receive. So a call's end
    /// gets none, and this instant before it holds the arrow.
    Before(Vec<u8>),
}
