//! The places where spans keep their values and their course. They are reused with the memory that they hold, so a
//! program in its stride allocates nothing. There are as many as were ever in use at once.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use once_cell::race::OnceBox;
use rangemark_os::free_list::{FreeList, Link};
use spin::mutex::SpinMutex;

use crate::course::Course;
use crate::kept::Kept;
use crate::memory;

/// How many bits a slot's number has. Zero stands for no slot.
const NUMBER_BITS: u32 = 22;
const PAGE_LEN: usize = 128;
const PAGE_COUNT: usize = ((1 << NUMBER_BITS) - 1) / PAGE_LEN;
/// How many free slots a thread keeps for itself.
const MAX_SPARES: usize = 32;

static PAGES: [OnceBox<[Slot; PAGE_LEN]>; PAGE_COUNT] = [const { OnceBox::new() }; PAGE_COUNT];
/// The first number that was never used.
static UNUSED: AtomicU32 = AtomicU32::new(1);
/// The free slots that no thread keeps.
static SHARED: FreeList<NUMBER_BITS> = FreeList::new();

/// The free slots that a thread keeps.
struct Spares {
    slots: [Cell<Option<&'static Slot>>; MAX_SPARES],
    len: Cell<usize>,
    /// Whether it may keep any, since its exit is being watched.
    is_open: Cell<bool>,
}

thread_local! {
    static SPARES: Spares = const {
        let slots = [const { Cell::new(None) }; MAX_SPARES];
        Spares { slots, len: Cell::new(0), is_open: Cell::new(false) }
    };
    static EXIT: Exit = const { Exit };
}

/// A slot's number, and above that how often it was freed, so that a closed span finds nothing.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(pub(crate) u64);

impl Ticket {
    pub(crate) const BITS: u32 = 46;
}

#[derive(Default)]
#[repr(align(128))] // Neighbours belong to other threads, and must not share cache lines.
pub(crate) struct Slot {
    pub(crate) kept: Kept,
    pub(crate) course: SpinMutex<Course>,
    ticket: AtomicU64,
    owners: AtomicU32,
    number: u32,
    link: Link,
}

impl Slot {
    #[inline]
    fn by_number(number: u32) -> Option<&'static Self> {
        let index = (number as usize).wrapping_sub(1);
        let page = PAGES.get(index / PAGE_LEN)?;
        Some(&page.get()?[index % PAGE_LEN])
    }

    #[inline]
    pub(crate) fn by_ticket(Ticket(ticket): Ticket) -> Option<&'static Self> {
        let slot = Self::by_number(ticket as u32 % (1 << NUMBER_BITS))?;
        if slot.ticket().0 != ticket {
            return None;
        }
        Some(slot)
    }

    #[inline]
    pub(crate) fn ticket(&self) -> Ticket {
        Ticket(self.ticket.load(Relaxed))
    }

    /// A slot with one owner. It may still hold an earlier span's values.
    #[inline]
    pub(crate) fn take() -> Option<&'static Self> {
        let slot = take_spare().or_else(take_shared_or_unused)?;
        slot.owners.store(1, Relaxed);
        Some(slot)
    }

    #[inline]
    pub(crate) fn add_owner(&self) {
        self.owners.fetch_add(1, Relaxed);
    }

    /// Says whether that was the last owner, so that the slot is free now. Before that, it runs `close`.
    #[inline(always)]
    pub(crate) fn remove_owner(&'static self, close: impl FnOnce()) -> bool {
        // The only owner has nobody to race with, and spares the costly subtraction.
        if self.owners.load(Relaxed) != 1 && self.owners.fetch_sub(1, Release) != 1 {
            return false;
        }
        fence(Acquire);
        close();
        self.ticket.store((self.ticket().0 + (1 << NUMBER_BITS)) % (1 << Ticket::BITS), Relaxed);
        SPARES.with(|Spares { slots, len, is_open }| match slots.get(len.get()) {
            Some(place) if is_open.get() => {
                place.set(Some(self));
                len.set(len.get() + 1);
            }
            _ => self.share(),
        });
        true
    }

    #[cold]
    fn share(&self) {
        SHARED.push(self.number.into(), &self.link);
    }
}

#[inline]
fn take_spare() -> Option<&'static Slot> {
    SPARES.with(|Spares { slots, len, .. }| {
        let slot = slots.get(len.get().wrapping_sub(1))?.get();
        len.set(len.get() - 1);
        slot
    })
}

#[cold]
fn take_shared_or_unused() -> Option<&'static Slot> {
    if EXIT.try_with(|_| ()).is_ok() {
        SPARES.with(|spares| spares.is_open.set(true));
    }
    let freed = SHARED.pop(|number| Some(&Slot::by_number(number as u32)?.link));
    let next = |number| make_page((number as usize - 1) / PAGE_LEN).map(|()| number + 1);
    Slot::by_number(
        freed
            .map(|number| number as u32)
            .or_else(|| UNUSED.fetch_update(Relaxed, Relaxed, next).ok())?,
    )
}

fn make_page(page: usize) -> Option<()> {
    let make = || {
        let mut slots = memory::room_for(PAGE_LEN).ok_or(())?;
        let slot = |number| Slot { number, ticket: u64::from(number).into(), ..Slot::default() };
        slots.extend(((page * PAGE_LEN) as u32 + 1..).take(PAGE_LEN).map(slot));
        slots.try_into().map_err(drop)
    };
    memory::or_count(PAGES.get(page).ok_or(()))?.get_or_try_init(make).map(drop).ok()
}

/// Hands this thread's free slots to the others, as it ends. `SPARES` itself has no destructor, so
/// that spans work in the destructors of the program's own thread-locals.
struct Exit;

impl Drop for Exit {
    fn drop(&mut self) {
        std::iter::from_fn(take_spare).for_each(Slot::share);
        SPARES.with(|spares| spares.is_open.set(false));
    }
}
