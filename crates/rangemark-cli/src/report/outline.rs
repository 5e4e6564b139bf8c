//! Chooses the rows of a tree that fit a table, and puts them in order.

use rustc_hash::FxHashSet;

/// Picks about `top` rows of a tree, each with its `ancestors`, which start with itself.
///
/// The `hottest` get half of the room, and the first of them all that it needs: by size alone, a
/// long chain of callers could take every row. The `largest` get the rest.
pub(crate) fn pick<Id: Copy + Eq + std::hash::Hash, Ancestors: Iterator<Item = Id>>(
    hottest: &[Id],
    largest: &[Id],
    top: usize,
    ancestors: impl Fn(Id) -> Ancestors,
) -> FxHashSet<Id> {
    let mut kept = FxHashSet::default();
    for (candidates, room) in [(hottest, top / 2), (largest, top)] {
        for &id in candidates {
            let missing: Vec<_> = ancestors(id).take_while(|id| !kept.contains(id)).collect();
            if !kept.is_empty() && kept.len() + missing.len() > room.max(kept.len()) {
                break;
            }
            kept.extend(missing);
        }
    }
    kept
}

/// The nodes under `root`, from top to bottom. With each comes, for itself and each node that it is
/// under except the top one, whether a sibling follows.
pub(crate) fn outline<Id: Copy + PartialEq>(
    root: Id,
    children: impl Fn(Id) -> Vec<Id>,
) -> Vec<(Id, Vec<bool>)> {
    let (mut rows, mut waiting) = (Vec::new(), vec![(root, Vec::new())]);
    while let Some((id, branches)) = waiting.pop() {
        for (from_last, child) in children(id).into_iter().rev().enumerate() {
            let branch = (id != root).then_some(from_last > 0);
            waiting.push((child, branches.iter().copied().chain(branch).collect()));
        }
        if id != root {
            rows.push((id, branches));
        }
    }
    rows
}
