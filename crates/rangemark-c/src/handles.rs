//! Numbers for things that live for ever. Unlike a pointer, a number from C can be checked.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rangemark::source::{self, Misuse};
use rangemark::{Category, Domain};
use rangemark_os::once::OnceRef;
use rangemark_os::table::Table;

/// Each has twice the room that the facade's cap on its kind needs, since a race wastes a number.
pub(crate) static DOMAINS: Handles<Domain, 2048> = Handles::new();
pub(crate) static CATEGORIES: Handles<Category, 8192> = Handles::new();

/// Gives up to `N` values a handle each, from 1.
pub(crate) struct Handles<T: 'static, const N: usize> {
    by_address: Table<(&'static T, usize), 512>,
    by_handle: [OnceRef<T>; N],
    count: AtomicUsize,
}

impl<T: Sync, const N: usize> Handles<T, N> {
    pub(crate) const fn new() -> Self {
        let by_handle = [const { OnceRef::new() }; N];
        Self { by_address: Table::new(), by_handle, count: AtomicUsize::new(0) }
    }

    /// The one handle of `value`, or zero if there is no room.
    pub(crate) fn handle(&self, value: &'static T) -> usize {
        let add = |_| {
            let index = self.count.fetch_add(1, Relaxed);
            Some((self.by_handle.get(index)?.set(value), index + 1))
        };
        let address = ptr::from_ref(value).addr() as u64;
        let known = self.by_address.intern(address, |known| ptr::eq(known.0, value), add);
        known.map_or(0, |known| known.1)
    }

    /// What `handle` stands for. Zero is nothing, and another unknown number counts as misuse.
    #[inline]
    pub(crate) fn get(&self, handle: usize) -> Option<&'static T> {
        let value = self.by_handle.get(handle.checked_sub(1)?).and_then(OnceRef::get);
        if value.is_none() {
            source::report(Misuse::BadHandle, format_args!("a domain or category is left out"));
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::Handles;

    #[test]
    fn a_value_keeps_its_handle_when_the_room_runs_out() {
        static VALUES: [u8; 3] = [10, 20, 30];
        let handles = Handles::<u8, 2>::new();
        assert_eq!([0, 1, 2, 0].map(|index| handles.handle(&VALUES[index])), [1, 2, 0, 1]);
        assert_eq!(
            [0, 1, 2, 3].map(|handle| handles.get(handle)),
            [None, Some(&10), Some(&20), None]
        );
    }
}
