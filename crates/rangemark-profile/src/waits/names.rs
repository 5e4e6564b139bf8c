//! Numbers what ranks spend their time in, alike for all ranks.

use std::sync::{Mutex, PoisonError};

use rangemark_format::totals::OTHER_NAMES;
use rustc_hash::FxHashMap;

use crate::model::numbers::folded;

/// Past this many, the rest share a number.
const MOST_NAMES: usize = 4096;

/// What a rank spends time in.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Activity {
    /// The innermost open range.
    Range(String),
    /// An MPI call, apart from its waiting, or a range in which ranks meet.
    Call(String),
    /// No range, between the calls with these numbers.
    Outside(Option<u32>, Option<u32>),
}

#[derive(Debug, Default)]
pub(super) struct Names(Mutex<(Vec<Activity>, FxHashMap<u64, u32>)>);

/// The part of the [`Names`] that one rank has used.
pub(super) struct Cache<'a>(&'a Names, FxHashMap<u64, u32>);

impl Names {
    pub(super) fn cache(&self) -> Cache<'_> {
        Cache(self, FxHashMap::default())
    }

    /// All of them, by their numbers.
    pub(super) fn finish(self) -> Vec<Activity> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).0
    }
}

impl Cache<'_> {
    /// The number of the activity with this `key`. Names that differ only in their digits have the same.
    #[inline]
    pub(super) fn number(&mut self, key: u64, activity: impl FnOnce() -> Activity) -> u32 {
        self.1.get(&key).copied().unwrap_or_else(|| self.add(key, activity()))
    }

    #[cold]
    fn add(&mut self, key: u64, activity: Activity) -> u32 {
        let (all, numbers) = &mut *self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = all.len() >= MOST_NAMES && !numbers.contains_key(&key);
        let (key, activity) =
            if is_full { (0, Activity::Range(OTHER_NAMES.into())) } else { (key, activity) };
        let number = *numbers.entry(key).or_insert_with(|| {
            all.push(activity.clone());
            all.len() as u32 - 1
        });
        if let (Activity::Range(known), Activity::Range(name)) =
            (&mut all[number as usize], &activity)
            && known != name
        {
            *known = folded(name);
        }
        self.1.insert(key, number);
        number
    }

    /// Has the next look-up of `key` pass its name on, so that a family of names gets its `#`.
    pub(super) fn forget(&mut self, key: u64) {
        self.1.remove(&key);
    }
}
