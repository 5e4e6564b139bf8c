//! The plain way to go through a profile's ranges.

use std::cmp::Reverse;

use super::{Group, NodeId, Profile, ThreadSummary, Times};

/// The ranges that have one call path.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// The names from the outermost range down to these. It is never empty.
    pub path: Vec<&'a str>,
    /// Their domain. It is empty for the default one.
    pub domain: &'a str,
    /// Their count and times.
    pub times: &'a Times,
    /// Whether they are start/end ranges, which may overlap and have no children.
    pub is_start_end: bool,
    /// Their thread, if the query keeps threads apart.
    pub thread: Option<&'a ThreadSummary>,
}

impl Profile {
    /// All call paths. Each is followed by those inside it, and siblings come longest first.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let roots = self
            .groups
            .iter()
            .flat_map(|group| [(group, group.nested), (group, group.overlapping)]);
        roots.flat_map(|(group, root)| self.rows_under(group, root))
    }

    /// For a flame graph: each nested row of `group` before its children, and its width beyond theirs.
    /// A row is as wide as its wall time. Rows that overlap in time are narrowed to fit their parent.
    pub fn own_widths(&self, group: &Group) -> Vec<(NodeId, u64)> {
        let mut rows = vec![(group.nested, self.inside_and_outside(group)[0])];
        let mut next = 0;
        while let Some(&(node, width)) = rows.get(next) {
            let (children, size) = (&self.tree[node].children, |row| self.width(row));
            let wanted: u128 = children.iter().map(|&child| u128::from(size(child))).sum();
            let room = u128::from(if next == 0 { width } else { size(node) }).max(wanted).max(1);
            let fitted = |child| (u128::from(size(child)) * u128::from(width) / room) as u64;
            rows.extend(children.iter().map(|&child| (child, fitted(child))));
            rows[next].1 -= children.iter().map(|&child| fitted(child)).sum::<u64>();
            next += 1;
        }
        rows.split_off(1)
    }

    /// A row that is there only for its children, as on a worker's thread, is as wide as they are.
    fn width(&self, row: NodeId) -> u64 {
        let children = self.tree[row].children.iter().map(|&child| self.width(child));
        match self.tree[row].times.count {
            0 => children.fold(0, u64::saturating_add),
            _ => self.tree[row].times.size(),
        }
    }

    fn rows_under<'a>(&'a self, group: &'a Group, root: NodeId) -> impl Iterator<Item = Row<'a>> {
        let mut waiting = vec![root];
        let depth_first = std::iter::from_fn(move || {
            let node = waiting.pop()?;
            let mut children = self.tree[node].children.clone();
            children.sort_by_key(|&child| Reverse(self.tree[child].times.size()));
            waiting.extend(children.into_iter().rev());
            Some(node)
        });
        depth_first.skip(1).map(move |node| Row {
            path: self.path(node),
            domain: self.labels.domain(self.tree[node].label),
            times: &self.tree[node].times,
            is_start_end: root == group.overlapping,
            thread: group.thread.as_ref(),
        })
    }
}
