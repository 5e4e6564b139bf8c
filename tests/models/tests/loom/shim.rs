//! The parts of `std` that loom must see.
//!
//! loom's atomics cannot be statics. So ours only hold their first value, and each run of a model
//! has a loom atomic for each address.

use real::cell::{Cell, RefCell};
use real::collections::BTreeMap;
use real::rc::Rc;
use real::sync::atomic::Ordering;

type Word = loom::sync::atomic::AtomicU64;

// All of a model's threads run on one real thread.
real::thread_local! {
    static WORDS: RefCell<BTreeMap<usize, Rc<Word>>> = RefCell::default();
    static IS_WEAKENED: Cell<bool> = const { Cell::new(false) };
}

/// Checks that `model` holds, and that it would not with relaxed orderings. It must use each atomic
/// once before it starts a thread, since making one counts as a store.
pub(crate) fn check(model: fn()) {
    check_only_that_it_holds(model);
    IS_WEAKENED.set(true);
    let weakened = real::panic::catch_unwind(|| check_only_that_it_holds(model));
    assert!(weakened.is_err(), "the model holds with no ordering at all");
}

pub(crate) fn check_only_that_it_holds(model: fn()) {
    loom::model(move || {
        WORDS.take();
        model();
    });
}

fn word<T>(owner: &T, first: u64) -> Rc<Word> {
    let address = real::ptr::from_ref(owner).addr();
    WORDS.with_borrow_mut(|words| {
        words.entry(address).or_insert_with(|| Word::new(first).into()).clone()
    })
}

fn order(wanted: Ordering) -> Ordering {
    if IS_WEAKENED.get() { Ordering::Relaxed } else { wanted }
}

pub(crate) mod sync {
    #[allow(unused_imports, reason = "the facade may use any of them")]
    pub(crate) use real::sync::*;

    pub(crate) mod atomic {
        pub(crate) use real::sync::atomic::Ordering;

        use crate::shim::{order, word};

        pub(crate) type AtomicBool = Atomic<bool>;
        pub(crate) type AtomicU32 = Atomic<u32>;
        pub(crate) type AtomicU64 = Atomic<u64>;
        pub(crate) type AtomicUsize = Atomic<usize>;
        pub(crate) type AtomicPtr<T> = Atomic<*mut T>;

        pub(crate) trait Bits: Copy {
            fn pack(self) -> u64;
            fn unpack(bits: u64) -> Self;
        }

        macro_rules! bits {
            ($($type:ty $(where $any:ident)? = |$bits:ident| $unpack:expr;)+) => {$(
                impl$(<$any>)? Bits for $type {
                    fn pack(self) -> u64 {
                        self as _
                    }

                    fn unpack($bits: u64) -> Self {
                        $unpack
                    }
                }
            )+};
        }

        bits! {
            bool = |bits| bits != 0;
            u32 = |bits| bits as _;
            u64 = |bits| bits;
            usize = |bits| bits as _;
            *mut T where T = |bits| bits as _;
        }

        #[derive(Debug, Default)]
        pub(crate) struct Atomic<T>(T);

        // SAFETY: the first value is never changed.
        #[allow(unsafe_code)]
        unsafe impl<T> Sync for Atomic<T> {}

        impl<T: Bits> Atomic<T> {
            pub(crate) const fn new(first: T) -> Self {
                Self(first)
            }

            pub(crate) fn load(&self, how: Ordering) -> T {
                T::unpack(word(self, self.0.pack()).load(order(how)))
            }

            pub(crate) fn store(&self, value: T, how: Ordering) {
                word(self, self.0.pack()).store(value.pack(), order(how));
            }

            pub(crate) fn swap(&self, value: T, how: Ordering) -> T {
                T::unpack(word(self, self.0.pack()).swap(value.pack(), order(how)))
            }

            pub(crate) fn fetch_or(&self, value: T, how: Ordering) -> T {
                T::unpack(word(self, self.0.pack()).fetch_or(value.pack(), order(how)))
            }

            pub(crate) fn compare_exchange(
                &self,
                old: T,
                new: T,
                set: Ordering,
                get: Ordering,
            ) -> Result<T, T> {
                let word = word(self, self.0.pack());
                let result = word.compare_exchange(old.pack(), new.pack(), order(set), order(get));
                result.map(T::unpack).map_err(T::unpack)
            }

            pub(crate) fn fetch_update(
                &self,
                set: Ordering,
                get: Ordering,
                mut change: impl FnMut(T) -> Option<T>,
            ) -> Result<T, T> {
                let change = |bits| change(T::unpack(bits)).map(T::pack);
                let result = word(self, self.0.pack()).fetch_update(order(set), order(get), change);
                result.map(T::unpack).map_err(T::unpack)
            }
        }
    }
}

pub(crate) mod process {
    pub(crate) use real::process::id;
}

pub(crate) mod thread {
    pub(crate) fn sleep(_: real::time::Duration) {
        loom::thread::yield_now();
    }
}

/// No time passes, so no waiter gives up.
pub(crate) mod time {
    pub(crate) use real::time::Duration;

    pub(crate) struct Instant;

    impl Instant {
        pub(crate) fn now() -> Self {
            Self
        }

        pub(crate) fn elapsed(&self) -> Duration {
            Duration::ZERO
        }
    }
}
