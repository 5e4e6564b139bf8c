//! Perfetto's tracks: their ids and descriptors.
//!
//! An id is a hash of what the track is for. So threads need not agree on ids, two copies of
//! rangemark give a thread the same track, and the tracks of merged processes stay apart.

use rangemark_os::text::Buffer;

use crate::encoder::Encoder;
use crate::hash::{hash, mix};
use crate::schema::{chrome_events, packet, track};

/// Who is recording.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Identity {
    pub(crate) pid: u32,
    /// Equal for all copies of rangemark in this process, and different in any other.
    pub(crate) process: u64,
    /// Tells the copies apart.
    pub(crate) copy: u32,
    /// From 1 to 127. It differs from that of the recording that a fork left behind.
    pub(crate) generation: u8,
}

/// The top bits of the first seven bytes of a word, which make it one varint.
const CONTINUED: u64 = 0x0080_8080_8080_8080;

/// A track's id, kept as the eight bytes of its varint, since it is only ever written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Track(pub(crate) u64);

/// What a track holds, which is also the low two bits of its id.
#[derive(Clone, Copy)]
enum Use {
    ProcessOrThread,
    Stack,
    Lane,
    Counter,
}

impl Track {
    fn new(hash: u64, purpose: Use) -> Self {
        // A varint's last byte has no top bit, and should not be zero.
        Self(hash >> 1 & !3 | 1 << 56 | CONTINUED | purpose as u64)
    }

    /// The tracks of start/end ranges say which recording they are of, in their last byte.
    fn of_generation(self, generation: u8) -> Self {
        Self(self.0 << 8 >> 8 | u64::from(generation) << 56)
    }

    pub(crate) fn generation(self) -> u8 {
        (self.0 >> 56) as u8
    }

    #[inline]
    pub(crate) fn write(self, fields: &mut Encoder, field: u32) {
        fields.encoded_number(field, self.0);
    }
}

pub(crate) fn process(identity: Identity) -> Track {
    thread(identity, 0)
}

pub(crate) fn thread(identity: Identity, tid: u32) -> Track {
    Track::new(mix(identity.process, tid.into()), Use::ProcessOrThread)
}

/// The track of a thread's stacked ranges in the domain that this copy numbers `domain`.
pub(crate) fn stack(identity: Identity, thread: Track, domain: u32) -> Track {
    let hash = mix(thread.0, u64::from(identity.copy) << 32 | u64::from(domain));
    Track::new(hash, Use::Stack).of_generation(identity.generation)
}

/// A sequence's `number`th track for start/end ranges, which holds one at a time.
pub(crate) fn lane(identity: Identity, sequence: u32, number: u64) -> Track {
    let owner = mix(identity.process, u64::from(identity.copy) << 32 | u64::from(sequence));
    Track::new(mix(owner, number), Use::Lane).of_generation(identity.generation)
}

/// The `number`th track for the work of a GPU's stream. Work that overlaps needs more than one.
pub(crate) fn stream(identity: Identity, (device, stream): (u32, u32), number: u64) -> Track {
    let owner = mix(identity.process, (u64::from(device) << 32) | u64::from(stream));
    Track::new(mix(mix(owner, identity.copy.into()), number), Use::Lane)
}

pub(crate) fn counter(identity: Identity, domain: &str, name: &str) -> Track {
    Track::new(hash(hash(identity.process, domain.as_bytes()), name.as_bytes()), Use::Counter)
}

fn describe(fields: &mut Encoder, id: Track, details: impl FnOnce(&mut Encoder)) {
    fields.message(packet::TRACK, |descriptor| {
        id.write(descriptor, track::UUID);
        details(descriptor);
    });
}

pub(crate) fn describe_process(fields: &mut Encoder, identity: Identity, name: &str, chosen: bool) {
    describe(fields, process(identity), |descriptor| {
        descriptor.message(track::PROCESS, |process| {
            process.number(track::PID, identity.pid.into());
            process.text(track::PROCESS_NAME, name);
        });
        descriptor.number(track::CHOSEN, chosen.into());
    });
}

pub(crate) fn describe_thread(
    fields: &mut Encoder,
    identity: Identity,
    tid: u32,
    name: &str,
    chosen: bool,
) {
    describe(fields, thread(identity, tid), |descriptor| {
        descriptor.message(track::THREAD, |thread| {
            thread.number(track::PID, identity.pid.into());
            thread.number(track::TID, tid.into());
            thread.text(track::THREAD_NAME, name);
        });
        descriptor.number(track::CHOSEN, chosen.into());
    });
}

pub(crate) fn describe_stream(
    fields: &mut Encoder,
    identity: Identity,
    id: Track,
    (device, stream): (u32, u32),
) {
    describe(fields, id, |descriptor| {
        let mut name = Buffer::<40>::new();
        descriptor
            .text(track::NAME, name.format(&format_args!("GPU {device} stream {stream}")).as_str());
        process(identity).write(descriptor, track::PARENT);
        descriptor.message(track::DEVICE_STREAM, |place| {
            place.number(track::DEVICE, device.into());
            place.number(track::STREAM, stream.into());
        });
    });
}

/// Describes a track under `parent`. If it has a `counter_domain`, it is a counter.
pub(crate) fn describe_child(
    fields: &mut Encoder,
    id: Track,
    parent: Track,
    name: &str,
    counter_domain: Option<&str>,
) {
    describe(fields, id, |descriptor| {
        descriptor.text(track::NAME, name);
        parent.write(descriptor, track::PARENT);
        if let Some(domain) = counter_domain {
            descriptor.message(track::COUNTER, |counter| {
                if !domain.is_empty() {
                    counter.text(track::COUNTER_CATEGORY, domain);
                }
            });
        }
    });
}

/// One entry of the metadata.
pub(crate) fn describe_run(fields: &mut Encoder, key: &str, value: &str) {
    fields.message(packet::CHROME_EVENTS, |bundle| {
        bundle.message(chrome_events::METADATA, |entry| {
            entry.text(chrome_events::KEY, key);
            entry.text(chrome_events::VALUE, value);
        });
    });
}
