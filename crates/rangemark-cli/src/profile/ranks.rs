//! How the time of one name is spread over MPI ranks.

use std::collections::BTreeMap;
use std::fmt;

use super::Times;
use super::stats::{add, add_payload};

#[derive(Debug, Default)]
pub(crate) struct Spread {
    pub(crate) ranks: RankSet,
    pub(crate) count: u64,
    pub(crate) payload: Option<u64>,
    pub(crate) total: PerRank,
    pub(crate) self_time: PerRank,
}

impl Spread {
    pub(super) fn record(&mut self, rank: u32, times: &Times) {
        self.ranks.insert(rank);
        self.count += times.count;
        add_payload(&mut self.payload, times.payload);
        self.total.record(rank, times.total);
        self.self_time.record(rank, times.self_time);
    }
}

/// One time of each rank that has the range.
#[derive(Debug, Default)]
pub(crate) struct PerRank {
    pub(crate) sum: u64,
    pub(crate) min: u64,
    pub(crate) max: u64,
    pub(crate) slowest: u32,
    count: u64,
}

impl PerRank {
    fn record(&mut self, rank: u32, time: u64) {
        if self.count == 0 || time < self.min {
            self.min = time;
        }
        if self.count == 0 || time > self.max {
            (self.max, self.slowest) = (time, rank);
        }
        self.count += 1;
        add(&mut self.sum, time);
    }

    pub(crate) fn mean(&self) -> u64 {
        self.sum / self.count
    }

    /// How much longer than the mean the slowest rank takes.
    pub(crate) fn excess(&self) -> u64 {
        self.max.saturating_sub(self.mean())
    }

    /// The excess as a share of the mean: 0.5 is half as long again.
    pub(crate) fn imbalance(&self) -> f64 {
        self.excess() as f64 / self.mean().max(1) as f64
    }
}

/// Ranks as runs, from first to last, so that "all of them" takes no room. Shows as `0-3,8`.
#[derive(Debug, Default)]
pub(crate) struct RankSet(BTreeMap<u32, u32>);

impl RankSet {
    pub(crate) fn insert(&mut self, rank: u32) {
        let first = match self.0.range(..=rank).next_back() {
            Some((_, &last)) if rank <= last => return,
            Some((&first, &last)) if rank - 1 == last => first,
            _ => rank,
        };
        let last = rank.checked_add(1).and_then(|next| self.0.remove(&next)).unwrap_or(rank);
        self.0.insert(first, last);
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.iter().map(|(first, last)| u64::from(last - first) + 1).sum()
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, (first, last)) in self.0.iter().enumerate() {
            write!(f, "{}{first}", if index == 0 { "" } else { "," })?;
            if last > first {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_join_into_runs_in_any_order() {
        let mut set = RankSet::default();
        [3, 8, 0, 2, 2, u32::MAX, 1, 9, 5].into_iter().for_each(|rank| set.insert(rank));
        assert_eq!((set.to_string(), set.len()), ("0-3,5,8-9,4294967295".to_owned(), 8));
    }
}
