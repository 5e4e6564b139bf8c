//! Wall time: the time in which at least one call of a row was open.

use crate::small::add;

/// The wall time of a row. Of processes that run at once, as ranks do, it is the mean.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wall {
    /// The sum over the processes.
    pub(crate) sum: u64,
    /// Whether that is only an estimate, since it is not known how far the calls overlap.
    pub(crate) is_estimate: bool,
    /// How long the processes that have the row ran, added up.
    spans: u64,
    /// The system times at which the first of them began, and the last ended.
    hull: Option<(i128, i128)>,
}

impl Wall {
    pub(crate) fn exact(sum: u64) -> Self {
        Self { sum, ..Self::default() }
    }

    /// The time, even if it is an estimate.
    pub(crate) fn get(&self) -> u64 {
        let Some((first, last)) = self.hull else { return self.sum };
        let length = u64::try_from(last - first).unwrap_or(u64::MAX);
        scaled(self.sum, length, self.spans).min(length)
    }

    /// Adds another row of the same processes.
    pub(crate) fn merge(&mut self, other: &Self) {
        add(&mut self.sum, other.sum);
        self.is_estimate |= other.is_estimate;
        self.spans = self.spans.max(other.spans);
        other.hull.into_iter().for_each(|hull| self.widen(hull));
    }

    /// Notes that one more process has the row, which ran for `span`.
    pub(crate) fn add_process(&mut self, span: (i128, i128)) {
        add(&mut self.spans, u64::try_from(span.1 - span.0).unwrap_or(u64::MAX));
        self.widen(span);
    }

    fn widen(&mut self, span: (i128, i128)) {
        let hull = self.hull.unwrap_or(span);
        self.hull = Some((hull.0.min(span.0), hull.1.max(span.1)));
    }
}

/// `time` is a sum over processes that ran for `spans` in all, within a stretch of this `length`.
/// This divides it by how many of them ran at once.
pub(crate) fn scaled(time: u64, length: u64, spans: u64) -> u64 {
    match spans > length {
        true => (u128::from(time) * u128::from(length) / u128::from(spans)) as u64,
        false => time,
    }
}
