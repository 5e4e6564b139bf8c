//! The once-cells, and the lock behind one of them.

use loom::thread::spawn;

use crate::lock::Lock;
use crate::once::{OnceRef, OnceWord};
use crate::shim::check;
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What two threads make. Relaxed stores stand for plain writes, so zero is a half-made value.
static VALUES: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

fn make(index: usize) -> &'static AtomicUsize {
    VALUES[index].store(index + 1, Relaxed);
    &VALUES[index]
}

fn made() -> [usize; 2] {
    VALUES.each_ref().map(|value| value.load(Relaxed))
}

/// What `work` gives on each of two threads.
fn race(work: fn(usize) -> usize) -> [usize; 2] {
    made();
    [0, 1].map(|index| spawn(move || work(index))).map(|thread| thread.join().unwrap())
}

#[test]
fn threads_that_race_to_fill_a_cell_get_the_same_whole_value() {
    static SLOT: OnceRef<AtomicUsize> = OnceRef::new();
    check(|| {
        SLOT.get();
        let [one, other] =
            race(|index| SLOT.get_or_try(|| Some(make(index))).unwrap().load(Relaxed));
        assert!(one == other && one != 0);
    });
}

#[test]
fn a_value_that_replaces_another_is_whole() {
    static SLOT: OnceRef<AtomicUsize> = OnceRef::new();
    check(|| {
        SLOT.get();
        let seen = race(|index| {
            SLOT.replace(make(index));
            SLOT.get().unwrap().load(Relaxed)
        });
        assert!(!seen.contains(&0));
    });
}

#[test]
fn a_handle_is_made_once_and_comes_with_all_that_making_it_wrote() {
    static HANDLE: OnceWord = OnceWord::new();
    static OTHER: OnceWord = OnceWord::new();
    check(|| {
        let _ = (HANDLE.get(), OTHER.get_or_init(|| 0));
        let [one, other] = race(|index| {
            let maker = HANDLE.get_or_init(|| make(index).load(Relaxed) - 1);
            VALUES[maker].load(Relaxed)
        });
        assert!(one == other && one != 0 && made().contains(&0));
    });
}

#[test]
fn the_lock_hands_over_what_its_holder_wrote() {
    static LOCK: Lock = Lock::new();
    check(|| {
        drop(LOCK.acquire());
        let mut seen = race(|_| {
            let _held = LOCK.acquire().unwrap();
            let count = VALUES[0].load(Relaxed);
            VALUES[0].store(count + 1, Relaxed);
            count
        });
        seen.sort();
        assert_eq!(seen, [0, 1]);
    });
}
