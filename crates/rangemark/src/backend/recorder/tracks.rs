//! Perfetto's tracks: their ids and descriptors.
//!
//! An id is a hash of what the track is for. So threads need not agree on ids, two copies of
//! rangemark give a thread the same track, and the tracks of merged processes stay apart.

use super::encoder::Encoder;
use super::header::Identity;
use super::schema::{packet, track};

/// An id has this many bits. The top byte of a word is left for the writer.
pub(super) const ID_BITS: u32 = 56;

/// What a track holds, which is also the low two bits of its id.
#[derive(Clone, Copy)]
enum Use {
    ProcessOrThread,
    Stack,
    Lane,
    Counter,
}

/// SplitMix64's finaliser, over two words.
#[inline]
pub(super) fn mix(first: u64, second: u64) -> u64 {
    let mut word = first.wrapping_add(second.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

pub(super) fn hash(seed: u64, bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let last = rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    words.iter().fold(mix(seed, last), |hash, &word| mix(hash, u64::from_le_bytes(word)))
}

#[inline]
fn id(hash: u64, purpose: Use) -> u64 {
    (hash >> (64 - ID_BITS) & !3) | purpose as u64
}

pub(super) fn process(identity: Identity) -> u64 {
    thread(identity, 0)
}

pub(super) fn thread(identity: Identity, tid: u32) -> u64 {
    id(mix(identity.process, tid.into()), Use::ProcessOrThread)
}

/// The track of a thread's stacked ranges in the domain that this copy numbers `domain`.
#[inline]
pub(super) fn stack(identity: Identity, thread: u64, domain: u32) -> u64 {
    id(mix(thread, u64::from(identity.copy) << 32 | u64::from(domain)), Use::Stack)
}

/// A sequence's `number`th track for start/end ranges, which holds one at a time.
pub(super) fn lane(identity: Identity, sequence: u32, number: u64) -> u64 {
    let owner = mix(identity.process, u64::from(identity.copy) << 32 | u64::from(sequence));
    id(mix(owner, number), Use::Lane)
}

#[inline]
pub(super) fn is_lane(track: u64) -> bool {
    track & 3 == Use::Lane as u64
}

pub(super) fn counter(identity: Identity, domain: &str, name: &str) -> u64 {
    id(hash(hash(identity.process, domain.as_bytes()), name.as_bytes()), Use::Counter)
}

fn describe(fields: &mut Encoder, id: u64, details: impl FnOnce(&mut Encoder)) {
    fields.message(packet::TRACK, |descriptor| {
        descriptor.number(track::UUID, id);
        details(descriptor);
    });
}

pub(super) fn describe_process(fields: &mut Encoder, identity: Identity, name: &str, chosen: bool) {
    describe(fields, process(identity), |descriptor| {
        descriptor.message(track::PROCESS, |process| {
            process.number(track::PID, identity.pid.into());
            process.text(track::PROCESS_NAME, name);
        });
        descriptor.number(track::CHOSEN, chosen.into());
    });
}

pub(super) fn describe_thread(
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

/// Describes a track under `parent`. If it has a `counter_domain`, it is a counter.
pub(super) fn describe_child(
    fields: &mut Encoder,
    id: u64,
    parent: u64,
    name: &str,
    counter_domain: Option<&str>,
) {
    describe(fields, id, |descriptor| {
        descriptor.text(track::NAME, name);
        descriptor.number(track::PARENT, parent);
        if let Some(domain) = counter_domain {
            descriptor.message(track::COUNTER, |counter| {
                if !domain.is_empty() {
                    counter.text(track::COUNTER_CATEGORY, domain);
                }
            });
        }
    });
}
