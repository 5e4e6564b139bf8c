//! Open start/end ranges. The id of one is the address of its [`Lane`], so any thread can end it.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rangemark_os::arena::Arena;
use rangemark_os::free_list::{FreeList, Link};
use rangemark_os::memory;

use crate::record::Record;
use crate::totals::{Description, OwnName, Path};
use crate::tracks::Track;

/// A lane's number in a free list is its address without the low bits, which its alignment clears.
type LaneList = FreeList<42>;
const ALIGNMENT_BITS: u32 = 6;

/// A program that never ends its ranges must not use up its memory.
const MOST_LANES: usize = 1 << 17;

/// Holds one range at a time. The cells are changed only by the writer that made it, and only
/// while no other thread has its id.
#[repr(align(64))]
pub(crate) struct Lane {
    pub(crate) range: Cell<Started>,
    /// The name, if the path's stands for several.
    pub(crate) name: RefCell<OwnName>,
    /// Its name and fields, once the timeline may lose them.
    pub(crate) description: Cell<Option<&'static RefCell<Description>>>,
    /// Zero while the range is open.
    ended_at: AtomicU64,
    /// While it is free: the next of the lanes that its own writer has freed.
    next_free: Cell<Option<&'static Lane>>,
    /// The list of its writer that other threads put it on, and its link there.
    returns: &'static LaneList,
    link: Link,
    made_before: Option<&'static Lane>,
    /// The lane's own track, and the chunk that describes it.
    pub(crate) own_track: Cell<Option<(Track, u32)>>,
}

/// What the end of a range needs to know.
#[derive(Clone, Copy, Default)]
pub(crate) struct Started {
    pub(crate) track: Track,
    pub(crate) time: u64,
    pub(crate) path: Option<&'static Path>,
    /// For a stacked range: its domain's number, and the range that it is in.
    pub(crate) stack: Option<(usize, Option<&'static Lane>)>,
}

impl Lane {
    pub(crate) fn id(&'static self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64
    }

    /// Keeps the name and the fields of its range.
    pub(crate) fn describe(&self, record: &Record<'_>) {
        let kept =
            self.description.get().or_else(|| memory::keep(RefCell::new(Description::EMPTY)));
        kept.inspect(|description| description.borrow_mut().set(record));
        self.description.set(kept);
    }

    /// The range with this `id`. One that got no lane has its track for an id.
    ///
    /// # Safety
    ///
    /// `id` must be zero, or that of a range that is open.
    pub(crate) unsafe fn find(id: u64) -> (Started, Option<&'static Self>) {
        if id % 4 != 0 || id == 0 {
            return (Started { track: Track(id), ..Started::default() }, None);
        }
        // SAFETY: the caller vouches that the id is a lane's address, and lanes are never freed.
        let lane: &Self = unsafe { &*ptr::with_exposed_provenance(id as usize) };
        (lane.range.get(), Some(lane))
    }
}

/// One writer's lanes. All zeroes is none.
pub(crate) struct Lanes {
    free: Option<&'static Lane>,
    returns: Option<&'static LaneList>,
    last_made: Option<&'static Lane>,
    count: usize,
    arena: Arena<Lane>,
    /// By a domain's number, the thread's innermost stacked range.
    stacks: [Option<&'static Lane>; 1026],
    /// How many of those the thread may have used.
    stack_count: usize,
}

fn numbered(number: u64) -> Option<&'static Lane> {
    // SAFETY: the numbers in a `LaneList` are those of lanes, which are never freed.
    unsafe { ptr::with_exposed_provenance::<Lane>((number << ALIGNMENT_BITS) as usize).as_ref() }
}

impl Lanes {
    /// A lane for a range that starts after the writer's last event, at `time`.
    pub(crate) fn take(&mut self, time: u64) -> Option<&'static Lane> {
        let returned = || numbered(self.returns?.pop(|number| Some(&numbered(number)?.link))?);
        let Some(lane) = self.free.or_else(returned) else { return self.make() };
        self.free = lane.next_free.take();
        // Another thread's end might come out after this start, if they shared a track.
        if lane.ended_at.load(Relaxed) > time {
            lane.own_track.set(None);
        }
        lane.ended_at.store(0, Relaxed);
        Some(lane)
    }

    #[cold]
    fn make(&mut self) -> Option<&'static Lane> {
        self.returns = self.returns.or_else(|| memory::keep(LaneList::new()));
        self.count = Some(self.count + 1).filter(|&count| count <= MOST_LANES)?;
        self.last_made = Some(self.arena.keep(Lane {
            range: Cell::default(),
            name: RefCell::new(OwnName::new()),
            description: Cell::new(None),
            ended_at: AtomicU64::new(0),
            next_free: Cell::new(None),
            link: Link::new(),
            returns: self.returns?,
            made_before: self.last_made,
            own_track: Cell::new(None),
        })?);
        self.last_made
    }

    /// The stack of the domain with this number: that number, and its innermost range if it has one.
    pub(crate) fn stack(&self, domain: usize) -> Option<(usize, Option<&'static Lane>)> {
        Some((domain, *self.stacks.get(domain)?))
    }

    /// Has `lane` hold `range`. If that is stacked, it becomes the innermost of its stack.
    pub(crate) fn hold(&mut self, lane: &'static Lane, range: Started) {
        lane.range.set(range);
        if let Some((domain, _)) = range.stack {
            self.stacks[domain] = Some(lane);
            self.stack_count = self.stack_count.max(domain + 1);
        }
    }

    /// The path of the open stacked range that began last.
    pub(crate) fn latest_stacked(&self) -> Option<&'static Path> {
        let ranges = self.stacks[..self.stack_count].iter().flatten().map(|lane| lane.range.get());
        ranges.max_by_key(|range| range.time)?.path
    }

    /// Empties the stacks, for the writer's next thread.
    pub(crate) fn forget_stacks(&mut self) {
        self.stacks[..std::mem::take(&mut self.stack_count)].fill(None);
    }

    /// Frees the lane of a range that ended at `time`, whichever writer made it.
    pub(crate) fn give_back(&mut self, lane: &'static Lane, time: u64) {
        if self.returns.is_some_and(|ours| ptr::eq(ours, lane.returns)) {
            if let Some((domain, below)) = lane.range.get().stack {
                if self.stacks[domain].is_some_and(|top| ptr::eq(top, lane)) {
                    self.stacks[domain] = below;
                }
            }
            lane.ended_at.store(time, Relaxed);
            lane.next_free.set(self.free.replace(lane));
        } else {
            // Later than it was, so that a tie counts as too soon.
            lane.ended_at.store(time + 1, Relaxed);
            lane.returns.push(lane.id() >> ALIGNMENT_BITS, &lane.link);
        }
    }

    /// Those of this writer's lanes that hold a range.
    pub(crate) fn open(&self) -> impl Iterator<Item = &'static Lane> + use<> {
        let all = std::iter::successors(self.last_made, |lane| lane.made_before);
        all.filter(|lane| lane.ended_at.load(Relaxed) == 0 && lane.range.get().time > 0)
    }
}
