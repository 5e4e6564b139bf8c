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

    fn rows_under<'a>(&'a self, group: &'a Group, root: NodeId) -> impl Iterator<Item = Row<'a>> {
        let mut waiting = vec![root];
        let depth_first = std::iter::from_fn(move || {
            let node = waiting.pop()?;
            let mut children = self.tree[node].children.clone();
            children.sort_by_key(|&child| Reverse(self.tree[child].times.total));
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
