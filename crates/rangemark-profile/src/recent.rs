//! A map that stays small by forgetting its oldest entries.

use rustc_hash::FxHashMap;

/// It holds at least the last `KEPT` entries that were put in, and at most twice as many.
#[derive(Debug)]
pub(crate) struct Recent<Value, const KEPT: usize> {
    newer: FxHashMap<u64, Value>,
    older: FxHashMap<u64, Value>,
}

impl<Value, const KEPT: usize> Default for Recent<Value, KEPT> {
    fn default() -> Self {
        Self { newer: FxHashMap::default(), older: FxHashMap::default() }
    }
}

impl<Value, const KEPT: usize> Recent<Value, KEPT> {
    pub(crate) fn insert(&mut self, key: u64, value: Value) {
        if self.newer.len() == KEPT {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(key, value);
    }

    pub(crate) fn get(&self, key: u64) -> Option<&Value> {
        self.newer.get(&key).or_else(|| self.older.get(&key))
    }

    pub(crate) fn remove(&mut self, key: u64) -> Option<Value> {
        self.newer.remove(&key).or_else(|| self.older.remove(&key))
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.newer.values_mut().chain(self.older.values_mut())
    }
}
