//! Which ranges a GPU's work counts for: those that were open when it was launched.
//!
//! The recorder applies these rules as it adds up its totals, and the reader as it goes through a
//! timeline, so the two agree. `R` is whatever stands for a range there.
//!
//! A thread has one stack of *pushed* ranges, and a further stack for each named domain of an NVTX
//! library, whose ranges are called *stacked*. Only the innermost range of a stack matters here. A
//! wait for the GPU is no range of the program's, so callers look past it.

/// The ranges that a launch counts for. It is the self time of the first.
pub type Inside<R> = [Option<R>; 3];

/// A range that is open, after the time of its start.
pub type Open<R> = (u64, R);

/// The two that began last of the innermost `stacked` ranges, latest first.
pub fn latest_two<R: Copy>(stacked: impl Iterator<Item = Open<R>>) -> [Option<Open<R>>; 2] {
    let is_later = |new: Open<R>, old: Option<Open<R>>| old.is_none_or(|old| new.0 > old.0);
    stacked.fold([None; 2], |[first, second], range| match () {
        _ if is_later(range, first) => [Some(range), first],
        _ if is_later(range, second) => [first, Some(range)],
        _ => [first, second],
    })
}

/// The ranges that a thread is in, or `None` if it is in none. `latest` and `next` are from
/// [`latest_two`].
pub fn inside<R>(
    pushed: Option<Open<R>>,
    latest: Option<Open<R>>,
    next: Option<R>,
) -> Option<Inside<R>> {
    let start = |range: &Option<Open<R>>| range.as_ref().map(|range| range.0);
    let (first, second) =
        if start(&latest) > start(&pushed) { (latest, pushed) } else { (pushed, latest) };
    Some([Some(first?.1), second.map(|range| range.1), next])
}

/// The thread whose ranges a launch counts for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner<T> {
    /// The thread that made the launch.
    Launcher(T),
    /// That thread was in no range, and is taken to work for the only one that was in any.
    Inferred(T),
    /// No thread was in a range.
    NoRange,
    /// Several other threads were, and the launch could be for any of them.
    Ambiguous,
}

/// Decides the owner of a launch. `launcher` is its thread, if that is in a range. `all` is every
/// thread that is in one.
pub fn owner<T>(launcher: Option<T>, mut all: impl Iterator<Item = T>) -> Owner<T> {
    launcher.map(Owner::Launcher).unwrap_or_else(|| match (all.next(), all.next()) {
        (None, _) => Owner::NoRange,
        (Some(only), None) => Owner::Inferred(only),
        _ => Owner::Ambiguous,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_range_that_began_last_comes_first() {
        let check = |pushed, stacked: &[Open<char>]| {
            let [latest, next] = latest_two(stacked.iter().copied());
            let ranges = inside(pushed, latest, next.map(|range| range.1));
            ranges.map(|ranges| ranges.into_iter().flatten().collect::<String>())
        };
        assert_eq!(check(None, &[]), None);
        assert_eq!(check(None, &[(1, 'a')]).unwrap(), "a");
        assert_eq!(check(Some((5, 'p')), &[(9, 'a')]).unwrap(), "ap");
        assert_eq!(check(Some((5, 'p')), &[(2, 'a'), (4, 'b'), (3, 'c')]).unwrap(), "pbc");
    }
}
