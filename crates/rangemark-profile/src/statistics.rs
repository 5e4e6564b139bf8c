//! The few robust figures that steps, findings and the gate go by.

/// The middle value, or the mean of the two in the middle.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len().checked_sub(1)? / 2)?.midpoint(values[values.len() / 2]))
}

/// The standard deviation that the values would have without their outliers.
pub(crate) fn spread(values: &[f64]) -> f64 {
    /// For normal values, the standard deviation is this many times the median distance from the median.
    const CONSISTENCY: f64 = 1.4826;
    let middle = median(values.iter().copied()).unwrap_or(0.0);
    CONSISTENCY * median(values.iter().map(|value| (value - middle).abs())).unwrap_or(0.0)
}
