//! A hash set that only grows, and so needs no lock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::memory;
use crate::once::OnceRef;

/// Values that last for the rest of the process, in `LISTS` linked lists.
#[derive(Debug)]
pub struct Table<T: 'static, const LISTS: usize> {
    lists: [OnceRef<Node<T>>; LISTS],
    len: AtomicUsize,
}

#[derive(Debug)]
struct Node<T: 'static> {
    value: T,
    next: OnceRef<Node<T>>,
}

impl<T: Sync, const LISTS: usize> Table<T, LISTS> {
    /// An empty table. As a static, it takes memory only as it fills.
    #[allow(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self { lists: [const { OnceRef::new() }; LISTS], len: AtomicUsize::new(0) }
    }

    /// The value with this `hash` that `is` the wanted one.
    #[inline]
    pub fn find(&self, hash: u64, is: impl Fn(&T) -> bool) -> Option<&'static T> {
        let nodes = std::iter::successors(self.list(hash).get(), |node| node.next.get());
        nodes.map(|node| &node.value).find(|value| is(value))
    }

    /// Like `find`, but adds what `make` gives if there is no such value. `make` is told how many
    /// values there are, so that it can refuse. Threads that race all get the same value.
    #[inline]
    pub fn intern(
        &self,
        hash: u64,
        is: impl Fn(&T) -> bool,
        make: impl FnOnce(usize) -> Option<T>,
    ) -> Option<&'static T> {
        self.find(hash, &is).or_else(|| self.add(hash, is, make))
    }

    #[cold]
    fn add(
        &self,
        hash: u64,
        is: impl Fn(&T) -> bool,
        make: impl FnOnce(usize) -> Option<T>,
    ) -> Option<&'static T> {
        let ours =
            memory::keep(Node { value: make(self.len.load(Relaxed))?, next: OnceRef::new() })?;
        let mut node = self.list(hash).set(ours);
        while !std::ptr::eq(node, ours) {
            if is(&node.value) {
                return Some(&node.value);
            }
            node = node.next.set(ours);
        }
        self.len.fetch_add(1, Relaxed);
        Some(&ours.value)
    }

    #[inline]
    fn list(&self, hash: u64) -> &OnceRef<Node<T>> {
        // The multiplication spreads hashes that differ in few bits, such as addresses.
        &self.lists[(hash.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % LISTS]
    }
}

/// FNV-1a. The numbers that categories derive from their names depend on it, so it must not change.
pub fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811C_9DC5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn threads_that_race_get_the_same_values() {
        static TABLE: Table<u64, 8> = Table::new();
        let intern = |key| TABLE.intern(key, |&value| value == key, |_| Some(key)).unwrap();
        let threads = [(); 4].map(|()| std::thread::spawn(move || (0..500).map(intern).collect()));
        for values in threads.map::<_, Vec<_>>(|thread| thread.join().unwrap()) {
            assert!((0..).zip(values).all(|(key, value)| std::ptr::eq(value, intern(key))));
        }
        let refuse = |len| (len != 500).then_some(500);
        assert_eq!(TABLE.intern(500, |&value| value == 500, refuse), None);
    }
}
