//! The call tree: one node for each distinct path of names.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::{Label, Times};

/// Ranges nested deeper than this share one row.
pub(crate) const MOST_LEVELS: usize = 64;
/// Once there are this many paths, the new ones under each parent share one row.
pub(crate) const MOST_PATHS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(u32);

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) label: Label,
    pub(crate) times: Times,
    pub(crate) children: Vec<NodeId>,
    /// Whether no range of this name is open around it. Only then does its time count for the name.
    pub(crate) outermost: bool,
    /// `None` for a root, which stands for no range.
    parent: Option<NodeId>,
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
    paths: FxHashMap<(NodeId, Label), NodeId>,
}

impl Tree {
    pub(super) fn add_root(&mut self) -> NodeId {
        self.add(None, Label::OTHER, true)
    }

    /// The node for a range called `label` inside `parent`. That is `parent` itself when a range
    /// is directly inside another of its name.
    #[inline]
    pub(super) fn child(&mut self, parent: NodeId, label: Label) -> NodeId {
        self.paths.get(&(parent, label)).copied().unwrap_or_else(|| self.add_path(parent, label))
    }

    #[cold]
    fn add_path(&mut self, parent: NodeId, label: Label) -> NodeId {
        let above = self.lineage(parent).next();
        if above == Some(label) || above == Some(Label::DEEPER) {
            return parent;
        }
        if label != Label::DEEPER && self.lineage(parent).count() == MOST_LEVELS {
            return self.child(parent, Label::DEEPER);
        }
        if !label.is_folded() && self.paths.len() >= MOST_PATHS {
            return self.child(parent, Label::OTHER);
        }
        let outermost = self.lineage(parent).all(|above| above != label);
        let child = self.add(Some(parent), label, outermost);
        self[parent].children.push(child);
        self.paths.insert((parent, label), child);
        child
    }

    fn add(&mut self, parent: Option<NodeId>, label: Label, outermost: bool) -> NodeId {
        let times = Times::default();
        self.nodes.push(Node { label, times, children: Vec::new(), outermost, parent });
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// The labels from `node` outwards.
    pub(crate) fn lineage(&self, node: NodeId) -> impl Iterator<Item = Label> {
        std::iter::successors(Some(&self[node]), |node| node.parent.map(|parent| &self[parent]))
            .filter(|node| node.parent.is_some())
            .map(|node| node.label)
    }

    /// All nodes under `root`, each before its children.
    pub(crate) fn descendants(&self, root: NodeId) -> Vec<NodeId> {
        let mut found = self[root].children.clone();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            found.extend(&self[node].children);
            next += 1;
        }
        found
    }

    /// The time in the ranges directly under `root`.
    pub(crate) fn total_under(&self, root: NodeId) -> u64 {
        let totals = self[root].children.iter().map(|&child| self[child].times.total);
        totals.fold(0, u64::saturating_add)
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl IndexMut<NodeId> for Tree {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }
}
