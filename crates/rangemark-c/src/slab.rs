//! Ids for values that C holds for a while. An id that is stale or made up matches nothing.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use rangemark_os::free_list::{FreeList, Link};

/// Up to `N` values, a power of two from 2, under ids of `BITS` bits that are never zero. It takes no
/// lock, and as a static it takes memory only for the places that have been used.
pub(crate) struct Slab<T, const N: usize, const BITS: u32 = 64> {
    places: [Place<T>; N],
    used: AtomicUsize,
    /// The free places, numbered from 1.
    free: FreeList<32>,
}

struct Place<T> {
    /// The value's id, or zero while the place is free, or `TAKEN`.
    id: AtomicU64,
    last_id: AtomicU64,
    link: Link,
    value: UnsafeCell<MaybeUninit<T>>,
}

/// Some thread has the value. Ids are larger.
const TAKEN: u64 = 1;

// SAFETY: only the thread that has made a place's id `TAKEN`, or found it free, touches its value.
unsafe impl<T: Send> Sync for Place<T> {}

impl<T, const N: usize, const BITS: u32> Slab<T, N, BITS> {
    pub(crate) const fn new() -> Self {
        let places = [const {
            Place {
                id: AtomicU64::new(0),
                last_id: AtomicU64::new(0),
                link: Link::new(),
                value: UnsafeCell::new(MaybeUninit::zeroed()),
            }
        }; N];
        Self { places, used: AtomicUsize::new(0), free: FreeList::new() }
    }

    /// Keeps what `make` gives. If there is no room, it is not called.
    pub(crate) fn insert(&self, make: impl FnOnce() -> T) -> Option<u64> {
        let index = self.vacancy()?;
        let place = &self.places[index];
        let round = place.last_id.load(Relaxed) / N as u64 % (u64::MAX >> (64 - BITS) >> N.ilog2());
        let id = (round + 1) * N as u64 + index as u64;
        place.last_id.store(id, Relaxed);
        // SAFETY: the place was free, and is now this thread's alone.
        unsafe { place.value.get().write(MaybeUninit::new(make())) };
        place.id.store(id, Release);
        Some(id)
    }

    pub(crate) fn remove(&self, id: u64) -> Option<T> {
        let (place, value) = self.take(id)?;
        place.id.store(0, Relaxed);
        self.free.push(id % N as u64 + 1, &place.link);
        Some(value)
    }

    /// Lends the value to `change`. Meanwhile other threads that use its id wait.
    pub(crate) fn update(&self, id: u64, change: impl FnOnce(&mut T)) -> Option<()> {
        let (place, mut value) = self.take(id)?;
        change(&mut value);
        // SAFETY: `take` made the place this thread's alone.
        unsafe { place.value.get().write(MaybeUninit::new(value)) };
        place.id.store(id, Release);
        Some(())
    }

    /// The ids that are in use.
    pub(crate) fn ids(&self) -> impl Iterator<Item = u64> {
        let used = self.places.iter().take(self.used.load(Relaxed));
        used.map(|place| place.id.load(Relaxed)).filter(|&id| id > TAKEN)
    }

    fn take(&self, id: u64) -> Option<(&Place<T>, T)> {
        let place = &self.places[(id % N as u64) as usize];
        let mut found = Err(0);
        // The wait has a limit, since a fork or a signal may have stopped the thread that has it.
        rangemark_os::lock::wait_for(Duration::from_secs(1), || {
            if id > TAKEN {
                found = place.id.compare_exchange(id, TAKEN, Acquire, Relaxed);
            }
            found != Err(TAKEN)
        });
        found.ok()?;
        // SAFETY: this thread made the id `TAKEN`, so it alone has the place.
        let value = unsafe { place.value.get().read() };
        // SAFETY: a place that has an id has a value.
        Some((place, unsafe { value.assume_init() }))
    }

    fn vacancy(&self) -> Option<usize> {
        let freed = self.free.pop(|number| Some(&self.places.get(number as usize - 1)?.link));
        freed.map(|number| number as usize - 1).or_else(|| {
            self.used.fetch_update(Relaxed, Relaxed, |used| (used < N).then_some(used + 1)).ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Slab;

    #[test]
    fn an_id_works_until_it_is_removed() {
        let slab = Slab::<char, 2>::new();
        let [a, b] = ['a', 'b'].map(|value| slab.insert(|| value).unwrap());
        assert_eq!(slab.insert(|| unreachable!()), None);
        assert_eq!([slab.remove(a), slab.remove(a), slab.remove(0)], [Some('a'), None, None]);
        let c = slab.insert(|| 'c').unwrap();
        assert_eq!([slab.update(a, |_| ()), slab.update(b, |b| *b = 'B')], [None, Some(())]);
        assert_eq!(slab.ids().collect::<Vec<_>>(), [c, b]);
        assert_eq!([slab.remove(b), slab.remove(c)], [Some('B'), Some('c')]);
    }

    #[test]
    fn narrow_ids_wrap_and_skip_zero() {
        let slab = Slab::<(), 2, 3>::new();
        let ids = [(); 5].map(|()| slab.insert(|| ()).filter(|&id| slab.remove(id).is_some()));
        assert_eq!(ids, [2, 4, 6, 2, 4].map(Some));
    }

    #[test]
    fn threads_that_share_an_id_take_turns() {
        let slab = Slab::<u32, 2>::new();
        let id = slab.insert(|| 0).unwrap();
        let count = || (0..5000).for_each(|_| slab.update(id, |count| *count += 1).unwrap());
        std::thread::scope(|scope| _ = [(); 4].map(|()| scope.spawn(count)));
        assert_eq!(slab.remove(id), Some(20_000));
    }

    #[test]
    fn threads_get_their_own_values_back() {
        let slab = &Slab::<(u8, u32), 8>::new();
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    for turn in 0..20_000 {
                        let id = slab.insert(|| (thread, turn)).unwrap();
                        assert_eq!(slab.remove(id), Some((thread, turn)));
                    }
                });
            }
        });
    }
}
