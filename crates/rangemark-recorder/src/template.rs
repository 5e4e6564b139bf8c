//! What the events of one call path have in common, encoded once.

use rangemark_format::Role;

use crate::encoder::Encoder;
use crate::record::Heading;
use crate::schema::{event, packet};

/// The fields of an event's packet that hold no text and no value: its role, and the start of its
/// `TrackEvent`, with the kind, the colour, and the numbers of its name, domain, location and
/// category.
#[derive(Clone, Copy)]
pub(crate) struct Template {
    /// The `look` of the headings that it is for.
    look: u64,
    /// The number of the chunk that has interned their texts.
    chunk: u32,
    /// How many of the bytes are in use, and which of them is the length of the `TrackEvent`.
    len: u8,
    length_at: u8,
    /// Whether the name has a number. If not, each event must spell it out.
    pub(crate) has_name: bool,
    /// Whether there is no category, or it has a number.
    pub(crate) has_category: bool,
    bytes: [u8; Self::ROOM],
}

impl Template {
    /// The most that those fields take, and the room that a varint asks for at the end.
    const ROOM: usize = 48;

    /// One that fits no heading.
    pub(crate) const NONE: Self = Self {
        look: 0,
        chunk: u32::MAX,
        len: 0,
        length_at: 0,
        has_name: true,
        has_category: true,
        bytes: [0; Self::ROOM],
    };

    /// One for events of this `kind` and `role`, which have these `fields` in common.
    pub(crate) fn new(kind: u64, role: Option<Role>, fields: impl FnOnce(&mut Encoder)) -> Self {
        let mut this = Self::NONE;
        let mut out = Encoder::new(&mut this.bytes);
        role.inspect(|&role| out.number(packet::ROLE, role as u64));
        let length_at = out.begin_message(packet::EVENT);
        out.number(event::KIND, kind);
        fields(&mut out);
        out.end_message(length_at);
        Self { len: out.len().unwrap_or(0) as u8, length_at: length_at as u8, ..this }
    }

    /// Has it fit `heading` while the sequence is in the chunk with this number.
    pub(crate) fn made_for(self, heading: &Heading<'_>, chunk: u32) -> Self {
        Self { look: heading.look, chunk, ..self }
    }

    #[inline]
    pub(crate) fn fits(&self, heading: &Heading<'_>, chunk: u32) -> bool {
        self.look == heading.look && self.chunk == chunk
    }

    /// Whether the chunk with this number has interned its name.
    pub(crate) fn has_name_in(&self, chunk: u32) -> bool {
        self.has_name && self.chunk == chunk
    }

    /// Encodes an event. If it has `more` fields, they go at the end of its `TrackEvent`.
    #[inline(always)]
    pub(crate) fn encode(&self, out: &mut Encoder, more: Option<impl FnOnce(&mut Encoder)>) {
        let start = out.position();
        out.wide(&self.bytes, usize::from(self.len) % 64);
        if let Some(more) = more {
            let length_at = start + usize::from(self.length_at);
            out.out_of_line(move |out| {
                more(out);
                out.end_message(length_at);
            });
        }
    }
}
