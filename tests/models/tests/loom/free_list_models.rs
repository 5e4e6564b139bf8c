//! The free list that the pools, the slabs and the recorder's lanes share.

use loom::thread::spawn;

use crate::free_list::{FreeList, Link};
use crate::shim::{check, check_only_that_it_holds};
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LIST: FreeList<8> = FreeList::new();
static LINKS: [Link; 4] = [const { Link::new() }; 4];

fn push(number: u64) {
    LIST.push(number, &LINKS[number as usize]);
}

fn pop() -> Option<u64> {
    LIST.pop(|number| LINKS.get(number as usize))
}

#[test]
fn whoever_takes_an_item_sees_what_its_last_owner_wrote() {
    static CONTENT: AtomicUsize = AtomicUsize::new(0);
    check(|| {
        push(1);
        let _ = (pop(), CONTENT.load(Relaxed));
        let owner = spawn(|| {
            CONTENT.store(7, Relaxed);
            push(1);
        });
        let taker = spawn(|| pop().map(|_| CONTENT.load(Relaxed)));
        owner.join().unwrap();
        assert_ne!(taker.join().unwrap(), Some(0));
    });
}

/// This is the ABA problem: one thread is about to take item 1, and has read that item 2 follows it.
/// Meanwhile the other takes both, and gives item 1 back.
#[test]
fn no_item_is_lost_or_given_out_twice() {
    check_only_that_it_holds(|| {
        [3, 2, 1].into_iter().for_each(push);
        let slow = spawn(pop);
        let (first, kept) = (pop(), pop());
        first.into_iter().for_each(push);
        let mut all = [slow.join().unwrap(), kept, pop(), pop()];
        all.sort();
        assert_eq!(all, [None, Some(1), Some(2), Some(3)]);
    });
}
