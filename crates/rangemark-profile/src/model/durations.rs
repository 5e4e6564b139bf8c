//! The durations of a row's calls.

use rangemark_format::totals::{BUCKETS, FEW_CALLS, Kind, bucket, durations};

use crate::small::add;
use crate::trace::Node;

const HINTS: usize = 1024;

/// A histogram with exact extremes and mean.
#[derive(Clone, Debug, Default)]
pub struct Durations {
    count: u64,
    sum: u64,
    min: u64,
    max: u64,
    /// How many calls the buckets may lack, since a kill came between two of the recorder's stores.
    slack: u64,
    /// The lower bound and count of each bucket in use, in order.
    buckets: Vec<(u64, u64)>,
    /// Where each bucket was last found. Only a row with many calls has these.
    hints: Vec<u16>,
}

impl Durations {
    #[inline]
    pub(crate) fn record(&mut self, ns: u64) {
        self.include(1, ns, ns, ns);
        self.fill(ns, 1);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        if other.count > 0 {
            self.include(other.count, other.sum, other.min, other.max);
            add(&mut self.slack, other.slack);
            other.buckets.iter().for_each(|&(bound, count)| self.fill(bound, count));
        }
    }

    /// Adds the calls of a node of the totals.
    pub(crate) fn add_node(&mut self, node: &Node) {
        let &Node { finished, sum, min, max, .. } = node;
        self.include(finished, sum, min, max);
        if finished <= FEW_CALLS && matches!(node.kind, Kind::Range | Kind::Poll) {
            let all =
                [min, max, sum.saturating_sub(min).saturating_sub(max).clamp(min.min(max), max)];
            all.into_iter().take(finished as usize).for_each(|ns| self.fill(ns, 1));
        }
        add(&mut self.slack, (!node.details.buckets.is_empty()).into());
        node.details.buckets.iter().for_each(|&(ns, count)| self.fill(ns, count));
    }

    fn include(&mut self, count: u64, sum: u64, min: u64, max: u64) {
        self.min = if self.count == 0 { min } else { self.min.min(min) };
        self.max = self.max.max(max);
        add(&mut self.count, count);
        add(&mut self.sum, sum);
    }

    #[inline]
    fn fill(&mut self, ns: u64, count: u64) {
        let (page, place) = bucket(ns);
        let (bound, hint) = (*durations((page, place)).start(), (page * BUCKETS + place) % HINTS);
        let hinted =
            self.hints.get(hint).and_then(|&index| self.buckets.get_mut(usize::from(index)));
        match hinted.filter(|bucket| bucket.0 == bound) {
            Some(bucket) => add(&mut bucket.1, count),
            None => self.search_and_fill(bound, hint, count),
        }
    }

    fn search_and_fill(&mut self, bound: u64, hint: usize, count: u64) {
        let index = self.buckets.partition_point(|bucket| bucket.0 < bound);
        match self.buckets.get_mut(index).filter(|bucket| bucket.0 == bound) {
            Some(bucket) => add(&mut bucket.1, count),
            None => self.buckets.insert(index, (bound, count)),
        }
        if self.count > HINTS as u64 {
            self.hints.resize(HINTS, 0);
            self.hints[hint] = index as u16;
        }
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The shortest, unless there is none.
    pub fn min(&self) -> Option<u64> {
        (self.count > 0).then_some(self.min)
    }

    /// The longest, unless there is none.
    pub fn max(&self) -> Option<u64> {
        (self.count > 0).then_some(self.max)
    }

    /// The mean, unless there is none.
    pub fn mean(&self) -> Option<u64> {
        self.sum.checked_div(self.count)
    }

    /// The least duration that `percent` of all do not exceed, if each of them is known.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        self.at_rank(|count| (u128::from(count) * u128::from(percent)).div_ceil(100) as u64)
    }

    /// The same for a `share` from 0 to 1.
    pub(crate) fn quantile(&self, share: f64) -> Option<u64> {
        self.at_rank(|count| (count as f64 * share).ceil() as u64)
    }

    /// Each duration that occurs, to within a percent, and how often. The shortest comes first. It is
    /// empty unless each of them is known.
    pub fn histogram(&self) -> impl Iterator<Item = (u64, u64)> {
        let buckets = self.known().map_or(&[][..], |_| &self.buckets);
        buckets.iter().map(|&(bound, count)| (self.middle(bound), count))
    }

    /// The standard deviation.
    pub(crate) fn deviation(&self) -> Option<f64> {
        let (count, mean) = (self.known()? as f64, self.mean()? as f64);
        let squares = self
            .buckets
            .iter()
            .map(|&(ns, count)| (self.middle(ns) as f64 - mean).powi(2) * count as f64);
        Some((squares.sum::<f64>() / (count - 1.0).max(1.0)).sqrt())
    }

    /// How many the buckets hold, if that is all.
    fn known(&self) -> Option<u64> {
        let known = self.buckets.iter().fold(0, |sum: u64, (_, count)| sum.saturating_add(*count));
        (known > 0 && known.abs_diff(self.count) <= self.slack).then_some(known)
    }

    fn at_rank(&self, rank_among: impl FnOnce(u64) -> u64) -> Option<u64> {
        let (known, mut seen) = (self.known()?, 0);
        let rank = rank_among(known);
        if rank >= known {
            return self.max();
        }
        let &(bound, _) = self.buckets.iter().find(|(_, count)| {
            add(&mut seen, *count);
            seen >= rank
        })?;
        Some(self.middle(bound))
    }

    fn middle(&self, bound: u64) -> u64 {
        let width = durations(bucket(bound)).end() - bound + 1;
        (bound + width / 2).max(self.min).min(self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_came_summed_leave_the_percentiles_blank() {
        let mut durations = Durations::default();
        durations.record(10);
        durations.include(3, 90, 5, 50);
        let known = [durations.min(), durations.mean(), durations.max()];
        assert_eq!((known, durations.percentile(99)), ([5, 25, 50].map(Some), None));
    }

    #[test]
    fn percentiles_are_within_one_percent() {
        let mut random = fastrand::Rng::with_seed(3);
        for size in [1u64, 2, 7, 100, 5000] {
            let mut all: Vec<u64> = (0..size).map(|_| random.u64(..) >> random.u32(..64)).collect();
            let (mut first, mut second) = (Durations::default(), Durations::default());
            for &ns in &all {
                if random.bool() { first.record(ns) } else { second.record(ns) }
            }
            first.merge(&second);
            all.sort_unstable();
            assert_eq!((first.min(), first.max()), (all.first().copied(), all.last().copied()));
            for percent in [50, 99] {
                let exact = all[(size * percent).div_ceil(100) as usize - 1];
                assert!(first.percentile(percent).unwrap().abs_diff(exact) <= exact / 100);
            }
        }
    }
}
