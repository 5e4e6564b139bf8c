//! Finds the node of an event by its name and its parent, and makes one where there is room.
//!
//! Room is limited, and names that are made at run time may never repeat. So as room gets short,
//! first the numbers in names become `#`, and then new names share the node "(other names)".

use std::cell::{Cell, RefCell};

use rangemark_format::totals::{DEEPER_RANGES, Kind, MOST_LEVELS, Naming, OTHER_NAMES, ROOT};
use rangemark_format::{Keep, Role, names};
use rangemark_os::arena::Arena;
use rangemark_os::{memory, text};

use super::details::Details;
use super::node::{Blocks, Label, Node, Sort};
use crate::hash::{hash, mix, quick_hash};
use crate::record::{About, Heading, Term};
use crate::recording::Recording;
use crate::template::Template;

/// An id is a hash of the names on the path, so that all copies of rangemark agree on it. Its low
/// bits are the depth, whether a name on the way has kept its number, and whether the path is only a
/// wait for a GPU.
const DEPTH: u64 = 0x7f;
const NUMBERED: u64 = 0x80;
const ONLY_WAIT: u64 = 0x100;
const HASH: u64 = !(DEPTH | NUMBERED | ONLY_WAIT);

/// Whether a thread whose cursor is at `id` is in any range of the program's own.
pub(crate) fn is_in_range(id: u64) -> bool {
    id != 0 && id != ROOT && id & ONLY_WAIT == 0
}

/// How many names under one parent that differ only in their numbers get nodes of their own.
const MOST_ALIKE: u8 = 32;

/// A node, as its writer finds it.
#[repr(C, align(64))] // What every event needs comes first.
pub(crate) struct Path {
    pub(crate) parent: u64,
    /// Tells it from the others under its parent.
    key: u64,
    /// A range directly inside another of its name has the id of that one.
    pub(crate) id: u64,
    pub(crate) node: Node,
    /// It has them once one of its ranges has ended.
    pub(crate) details: Cell<Option<&'static Details>>,
    pub(crate) role: Option<Role>,
    /// Whether an open range must keep its own name: the path's stands for several, and a flight
    /// recorder will have to begin the range again.
    pub(crate) needs_own_name: bool,
    pub(crate) template: RefCell<Template>,
    /// The next path in the same list of [`Paths`].
    next: Option<&'static Path>,
    name_hash: u64,
    pub(crate) name: &'static str,
    /// The id that its name has in the timeline, if it was made at run time.
    pub(crate) name_id: u64,
    pub(crate) domain: Option<Term>,
    pub(crate) naming: Naming,
    /// Its number in handles, or zero until it needs one.
    pub(crate) number: Cell<u16>,
    /// For a path of polls: the node of their calls.
    calls: Cell<Option<Node>>,
}

/// The place of a new node: under the path `id`, which is `path` if this writer knows it.
#[derive(Clone, Copy)]
pub(crate) struct Parent {
    pub(crate) id: u64,
    pub(crate) path: Option<&'static Path>,
}

/// How much a name is worth, from least to most.
#[derive(Clone, Copy)]
pub(crate) enum Worth {
    /// It has a number, as has a name above it.
    NumberedTwice,
    Numbered,
    Folded,
    Plain,
    Literal,
}

/// One writer's paths. All zeroes is none.
#[repr(C)]
pub(crate) struct Paths {
    lists: [Option<&'static Path>; 2048],
    arena: Arena<Path>,
    /// How many paths there are, which gives each its own id for a name.
    count: u64,
    blocks: Blocks,
    /// By the hash of a parent and a folded name, how many of its names have nodes.
    alike: [u8; 4096],
}

/// Tells the node of this `sort` for `heading` from the others under its parent.
#[inline]
fn key(heading: &Heading<'_>, sort: Sort) -> u64 {
    heading.key ^ sort.bits()
}

/// The same for all names that differ only in their numbers.
fn folded_key(about: &About<'_>, sort: Sort) -> u64 {
    let seed = !about.seed() ^ sort.bits().rotate_left(12);
    names::pieces(about.name).fold(seed, |key, piece| quick_hash(key, piece.as_bytes()))
}

fn has_number(name: &str) -> bool {
    names::numbers(name).next().is_some()
}

impl Paths {
    #[inline]
    fn list(parent: u64, key: u64) -> usize {
        ((parent >> 8) ^ (key >> 4)) as usize % 2048
    }

    #[inline]
    fn find(&self, parent: u64, key: u64) -> Option<&'static Path> {
        let mut path = self.lists[Self::list(parent, key)]?;
        while path.key != key || path.parent != parent {
            path = path.next?;
        }
        Some(path)
    }

    /// The path of `heading` under the path `parent`, if it has one for its very name.
    #[inline]
    pub(crate) fn known(
        &self,
        parent: u64,
        sort: Sort,
        heading: &Heading<'_>,
    ) -> Option<&'static Path> {
        self.find(parent, key(heading, sort))
    }

    /// The path of `heading` under `parent`, unless there is no room for it.
    pub(crate) fn get(
        &mut self,
        recording: &Recording,
        parent: Parent,
        sort: Sort,
        heading: &Heading<'_>,
    ) -> Option<&'static Path> {
        self.known(parent.id, sort, heading)
            .or_else(|| self.choose(recording, parent, sort, heading))
    }

    /// Decides which path a name gets that has none of its own.
    pub(crate) fn choose(
        &mut self,
        recording: &Recording,
        parent: Parent,
        sort: Sort,
        heading: &Heading<'_>,
    ) -> Option<&'static Path> {
        // Once some names of a family are folded, all new ones are.
        let about = &heading.about;
        let folded_key = folded_key(about, sort);
        let folded = self.find(parent.id, folded_key);
        if folded.is_some() && about.site.is_none() {
            return folded;
        }
        let shared = |this: &mut Self, name, naming| {
            let heading = Heading::named(name, about.role);
            let key = !key(&heading, sort);
            this.find(parent.id, key)
                .or_else(|| this.add(recording, (parent, sort, key), &heading.about, naming))
        };
        let is_repeat = || {
            let domain = |domain: Option<Term>| domain.map(|domain| domain.text);
            parent.path.is_some_and(|it| {
                (it.name, domain(it.domain)) == (about.name, domain(about.domain))
            })
        };
        let is_work = matches!(sort.kind, Kind::DeviceWork | Kind::InferredWork);
        if !is_work && parent.id & DEPTH >= MOST_LEVELS as u64 && !is_repeat() {
            return shared(self, DEEPER_RANGES, Naming::Folded);
        }
        let exact = |this: &mut Self, worth| {
            this.has_room(recording, worth).then_some(())?;
            this.add(recording, (parent, sort, key(heading, sort)), about, Naming::Exact)
        };
        // The names of a GPU's kernels are as few as literals.
        let is_literal = about.site.is_some() && about.location.is_some();
        if is_literal || is_work || !has_number(about.name) {
            let worth = if about.site.is_some() { Worth::Literal } else { Worth::Plain };
            return exact(self, worth).or_else(|| shared(self, OTHER_NAMES, Naming::Other));
        }

        let family = mix(parent.id, folded_key) as usize % self.alike.len();
        let worth = if parent.id & NUMBERED != 0 { Worth::NumberedTwice } else { Worth::Numbered };
        if self.alike[family] < MOST_ALIKE {
            if let Some(path) = exact(self, worth) {
                self.alike[family] += 1;
                return Some(path);
            }
        }
        let folded = folded.or_else(|| {
            self.has_room(recording, Worth::Folded).then_some(())?;
            self.add(recording, (parent, sort, folded_key), about, Naming::Folded)
        });
        folded.or_else(|| shared(self, OTHER_NAMES, Naming::Other))
    }

    /// Whether a name of this `worth` may have a node. Each leaves room for those that are worth more.
    pub(crate) fn has_room(&self, recording: &Recording, worth: Worth) -> bool {
        let (most_of_writer, eighths_of_reserve) = match worth {
            Worth::NumberedTwice => (128 << 10, 7),
            Worth::Numbered => (256 << 10, 6),
            Worth::Folded => (384 << 10, 4),
            Worth::Plain => (512 << 10, 3),
            Worth::Literal => (4 << 20, 2),
        };
        self.blocks.spent < most_of_writer
            && !self.blocks.is_full
            && recording.room_for_totals() > recording.file.growth.reserve / 8 * eighths_of_reserve
    }

    /// A node with no name, which only states a fact. `detail` tells it from others of its sort.
    pub(crate) fn nameless(
        &mut self,
        recording: &Recording,
        parent: u64,
        sort: Sort,
        detail: u64,
    ) -> Option<&'static Path> {
        let key = mix(detail, sort.bits());
        self.find(parent, key).or_else(|| {
            (sort.kind == Kind::Thread || self.has_room(recording, Worth::Literal)).then_some(())?;
            let place = (Parent { id: parent, path: None }, sort, key);
            self.add(recording, place, &About::default(), Naming::Exact)
        })
    }

    /// The node of the async calls whose polls have `path`.
    pub(crate) fn calls(&mut self, recording: &Recording, path: &Path, sort: Sort) -> Option<Node> {
        if path.calls.get().is_none() {
            let &Path { id, parent, role, name, naming, .. } = path;
            let domain = path.domain.map_or("", |domain| domain.text);
            let label = Label { sort, naming, role, id, parent, name, domain };
            path.calls.set(self.blocks.add(recording, &label));
        }
        path.calls.get()
    }

    #[cold]
    fn add(
        &mut self,
        recording: &Recording,
        (Parent { id: parent, path: above }, sort, key): (Parent, Sort, u64),
        &About { name, domain, role, .. }: &About<'_>,
        naming: Naming,
    ) -> Option<&'static Path> {
        let name = memory::keep_formatted(format_args!(
            "{}",
            text::from_fn(|f| match naming {
                Naming::Folded => (0..).zip(names::pieces(name)).try_for_each(|(place, piece)| {
                    write!(f, "{}{piece}", if place > 0 { "#" } else { "" })
                }),
                _ => f.write_str(name),
            })
        ))?;
        let domain_name = domain.map_or("", |domain| domain.text);
        // Whether ranges are polls may be settled only later, so they have one path either way.
        let kind = if sort.kind == Kind::Poll { Kind::Range } else { sort.kind };
        let tag = kind as u64 | role.map_or(0, |role| (role as u64) << 4);
        let name_hash = hash(hash(tag, domain_name.as_bytes()), name.as_bytes());
        let id = match kind {
            Kind::Thread | Kind::Captured | Kind::Entered => mix(parent, key) & HASH,
            _ if above.is_some_and(|above| above.name_hash == name_hash) => parent,
            _ => {
                let is_numbered = naming == Naming::Exact && has_number(name);
                let numbered = if is_numbered { NUMBERED } else { parent & NUMBERED };
                let is_only_wait = role == Some(Role::DeviceWait) && !is_in_range(parent);
                let flags = numbered | if is_only_wait { ONLY_WAIT } else { 0 };
                (mix(parent, name_hash) & HASH) | flags | ((parent & DEPTH) + 1).min(DEPTH)
            }
        };
        let label = Label { sort, naming, role, id, parent, name, domain: domain_name };
        let node = self.blocks.add(recording, &label)?;
        self.count += 1;
        let list = &mut self.lists[Self::list(parent, key)];
        *list = Some(self.arena.keep(Path {
            parent,
            key,
            id,
            node,
            details: Cell::new(None),
            role,
            needs_own_name: naming != Naming::Exact && recording.settings.keep == Keep::Last,
            template: RefCell::new(Template::NONE),
            next: *list,
            name_hash,
            name,
            name_id: names::FIRST_RUN_TIME_ID + self.count,
            domain,
            naming,
            number: Cell::new(0),
            calls: Cell::new(None),
        })?);
        *list
    }
}
