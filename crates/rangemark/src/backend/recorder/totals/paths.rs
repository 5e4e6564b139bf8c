//! Finds the node of an event by its name and its parent, and makes one where there is room.
//!
//! Room is limited, and names that are made at run time may never repeat. So as room gets short,
//! first the numbers in names become `#`, and then new names share the node "(other names)".

use std::ptr;

use super::node::{Blocks, Kind, Label, Node};
use crate::backend::recorder::event::Begin;
use crate::backend::recorder::recording::Recording;
use crate::backend::recorder::tracks::{hash, mix};
use crate::model::domain::DEFAULT;
use crate::model::name::{Name, Text};
use crate::model::{Domain, Event, Site};
use crate::os::memory::Arena;
use crate::os::{cold_path, usually};

/// An id is a hash of the names on the path, so that all copies of rangemark agree on it. Its low
/// bits are the depth, and whether a name on the way has kept its number.
const DEPTH: u64 = 0x7f;
const NUMBERED: u64 = 0x80;
pub(super) const HASH: u64 = !(DEPTH | NUMBERED);

pub(crate) const OTHER: &str = "(other names)";

/// Ranges nested deeper than this share one node, as they share one row in a report.
const MOST_LEVELS: u64 = 64;
/// How many names under one parent that differ only in their numbers get nodes of their own.
const MOST_ALIKE: u8 = 32;

/// A node, as its writer finds it.
#[repr(C, align(64))] // What every event needs comes first.
pub(crate) struct Path {
    pub(super) parent: u64,
    key: u64,
    /// A range directly inside another of its name has the id of that one.
    pub(super) id: u64,
    pub(crate) is_mapped: bool,
    /// The name stands for several.
    pub(crate) is_folded: bool,
    pub(crate) node: Node,
    pub(in crate::backend::recorder) begin: Begin,
    next: Option<&'static Path>,
    name_hash: u64,
    pub(crate) name: &'static str,
    pub(crate) domain: &'static Domain,
}

/// The place of a new node: under the path `id`, which is `path` if this writer knows it.
#[derive(Clone, Copy)]
pub(super) struct Parent {
    pub(super) id: u64,
    pub(super) path: Option<&'static Path>,
}

/// How much a name is worth, from least to most.
#[derive(Clone, Copy)]
pub(super) enum Worth {
    /// It has a number, as has a name above it.
    NumberedTwice,
    Numbered,
    Folded,
    Plain,
    Literal,
}

/// One writer's paths. All zeroes is none.
#[repr(C)]
pub(super) struct Paths {
    lists: [Option<&'static Path>; 2048],
    arena: Arena<Path>,
    blocks: Blocks,
    /// By the hash of a parent and a folded name, how many of its names have nodes.
    alike: [u8; 4096],
    folded: Text,
}

/// Tells `event` from the others under its parent.
#[inline(always)]
fn key(event: &Event<'_>, kind: Kind) -> u64 {
    match event.site {
        // A site is longer than the number of kinds.
        Some(site) => ptr::from_ref(site).addr() as u64 + (kind as u64 ^ Kind::Range as u64),
        None => name_hash(event.name(), event.domain, kind),
    }
}

/// The same for all names that differ only in their runs of digits.
#[inline(always)]
fn folded_key(event: &Event<'_>, kind: Kind) -> u64 {
    let (mut key, mut was_digit) = (ptr::from_ref(event.domain).addr() as u64 + kind as u64, false);
    for byte in event.name().bytes() {
        let is_digit = byte.is_ascii_digit();
        if !(is_digit && was_digit) {
            let byte = if is_digit { b'0' } else { byte };
            key = (key.rotate_left(23) ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        was_digit = is_digit;
    }
    key.rotate_left(32)
}

#[inline(always)]
fn name_hash(name: &str, domain: &'static Domain, kind: Kind) -> u64 {
    hash(ptr::from_ref(domain).addr() as u64 + kind as u64, name.as_bytes())
}

impl Paths {
    #[inline(always)]
    fn list(parent: u64, key: u64) -> usize {
        ((parent >> 8) ^ (key >> 4)) as usize % 2048
    }

    #[inline(always)]
    fn find(&self, parent: u64, key: u64) -> Option<&'static Path> {
        let is_it = |path: &&Path| path.key == key && path.parent == parent;
        let first = usually(self.lists[Self::list(parent, key)])?;
        if is_it(&first) {
            return Some(first);
        }
        cold_path();
        std::iter::successors(first.next, |path| path.next).find(is_it)
    }

    /// The path of `event` under `parent`, if it has one by now.
    #[inline(always)]
    pub(super) fn known(
        &self,
        parent: u64,
        kind: Kind,
        event: &Event<'_>,
    ) -> Option<&'static Path> {
        self.find(parent, key(event, kind)).or_else(|| {
            // Once some names of a kind are folded, all new ones are.
            event.site.is_none().then(|| self.find(parent, folded_key(event, kind)))?
        })
    }

    /// The path of `event` under `parent`, unless there is no room for it.
    #[inline(always)]
    pub(super) fn get(
        &mut self,
        recording: &Recording,
        parent: Parent,
        kind: Kind,
        event: &Event<'_>,
    ) -> Option<&'static Path> {
        self.known(parent.id, kind, event).or_else(|| self.choose(recording, parent, kind, event))
    }

    /// Decides which name a new path gets.
    #[inline(never)]
    fn choose(
        &mut self,
        recording: &Recording,
        parent: Parent,
        kind: Kind,
        event: &Event<'_>,
    ) -> Option<&'static Path> {
        let (name, domain, key) = (event.name(), event.domain, key(event, kind));
        let other = |this: &mut Self, name: &'static str| {
            let key = name_hash(name, &DEFAULT, kind);
            let known = this.find(parent.id, key);
            known.or_else(|| this.add(recording, (parent, kind, key), (name, &DEFAULT), true))
        };
        let is_repeat = || parent.path.is_some_and(|it| (it.name, it.domain) == (name, domain));
        let is_work = matches!(kind, Kind::DeviceWork | Kind::InferredWork);
        if !is_work && parent.id & DEPTH >= MOST_LEVELS && !is_repeat() {
            return other(self, "(deeper ranges)");
        }
        let is_literal = event.site.is_some_and(|site| site.location.is_some());
        let keep = || event.site.map(Site::name).or_else(|| Some(event.name.keep()?.as_str()));
        let exact = |this: &mut Self, worth| {
            let name = this.has_room(recording, worth).then(keep)??;
            this.add(recording, (parent, kind, key), (name, domain), false)
        };
        // The names of a GPU's kernels are as few as literals.
        if is_literal || is_work || !name.bytes().any(|byte| byte.is_ascii_digit()) {
            let worth = if event.site.is_some() { Worth::Literal } else { Worth::Plain };
            return exact(self, worth).or_else(|| other(self, OTHER));
        }

        let folded_key = folded_key(event, kind);
        let family = mix(parent.id, folded_key) as usize % self.alike.len();
        let worth = if parent.id & NUMBERED != 0 { Worth::NumberedTwice } else { Worth::Numbered };
        if self.alike[family] < MOST_ALIKE {
            if let Some(path) = exact(self, worth) {
                self.alike[family] += 1;
                return Some(path);
            }
        }
        let folded = self.find(parent.id, folded_key).or_else(|| {
            self.has_room(recording, Worth::Folded).then_some(())?;
            let name = fold(&mut self.folded, name).keep()?.as_str();
            self.add(recording, (parent, kind, folded_key), (name, domain), true)
        });
        folded.or_else(|| other(self, OTHER))
    }

    /// Whether a name of this `worth` may have a node. Each leaves room for those that are worth more.
    pub(super) fn has_room(&self, recording: &Recording, worth: Worth) -> bool {
        let (most_of_writer, eighths_of_reserve) = match worth {
            Worth::NumberedTwice => (128 << 10, 7),
            Worth::Numbered => (256 << 10, 6),
            Worth::Folded => (384 << 10, 4),
            Worth::Plain => (512 << 10, 3),
            Worth::Literal => (4 << 20, 2),
        };
        self.blocks.spent < most_of_writer
            && !self.blocks.is_full
            && recording.room_for_totals() > recording.reserve / 8 * eighths_of_reserve
    }

    /// The root with this `id`.
    pub(super) fn root(&mut self, recording: &Recording, id: u64) -> Option<&'static Path> {
        let place = (Parent { id: 0, path: None }, Kind::Thread, id);
        self.find(0, id).or_else(|| self.add(recording, place, ("", &DEFAULT), false))
    }

    #[cold]
    fn add(
        &mut self,
        recording: &Recording,
        (Parent { id: parent, path: above }, kind, key): (Parent, Kind, u64),
        (name, domain): (&'static str, &'static Domain),
        is_folded: bool,
    ) -> Option<&'static Path> {
        let domain_name = if domain.is_default() { "" } else { domain.name };
        let name_hash = hash(hash(kind as u64, domain_name.as_bytes()), name.as_bytes());
        let id = if kind == Kind::Thread {
            key
        } else if above.is_some_and(|above| above.name_hash == name_hash) {
            parent
        } else {
            let is_numbered = name.bytes().any(|byte| byte.is_ascii_digit());
            let numbered = if is_numbered { NUMBERED } else { parent & NUMBERED };
            (mix(parent, name_hash) & HASH) | numbered | ((parent & DEPTH) + 1).min(DEPTH)
        };
        let label = Label { kind, id, parent, name, domain: domain_name, is_folded };
        let node = self.blocks.add(recording, &label)?;
        let list = &mut self.lists[Self::list(parent, key)];
        let path = self.arena.keep(Path {
            parent,
            key,
            id,
            begin: Begin::none(),
            is_mapped: node.is_mapped(),
            is_folded,
            node,
            next: *list,
            name_hash,
            name,
            domain,
        })?;
        *list = Some(path);
        Some(path)
    }
}

/// `name` with a `#` for each run of digits.
fn fold<'a>(text: &'a mut Text, name: &str) -> Name<'a> {
    let pieces = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    text.join(pieces.map(|piece| if piece[0].is_ascii_digit() { b"#" } else { piece }))
}
