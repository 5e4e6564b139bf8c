//! The call tree: one node for each distinct path of names.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Label, Labels, Times};
use crate::small::hash;

pub use rangemark_format::totals::MOST_LEVELS;

/// The most call paths that get rows of their own.
pub const MOST_PATHS: usize = 100_000;

/// A node's number is higher than its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);

impl NodeId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// One call path.
#[derive(Debug)]
pub struct Node {
    /// The name of its innermost range.
    pub label: Label,
    /// The sums of its ranges.
    pub times: Times,
    /// The paths directly inside it, in no order.
    pub children: Vec<NodeId>,
    /// Whether no range of this name is open around it. Only then does its time count for the name.
    pub(crate) outermost: bool,
    /// `None` for a root, which stands for no range.
    pub parent: Option<NodeId>,
    /// A hash of its path. It is the same in every profile, unlike the node's id.
    pub(crate) key: u64,
}

/// The call paths, indexed by [`NodeId`]. Each [`Group`](crate::Group) has two roots in it.
#[derive(Debug, Default)]
pub struct Tree {
    nodes: Vec<Node>,
    paths: FxHashMap<(NodeId, Label), NodeId>,
    /// If given, only the paths with these keys get a node of their own.
    pub(crate) only: Option<Arc<FxHashSet<u64>>>,
    /// Whether a process had calls open at once of which neither was inside the other.
    pub(crate) may_overlap: bool,
}

impl Tree {
    pub(crate) fn add_root(&mut self, key: u64) -> NodeId {
        self.add(None, Label::OTHER, true, key)
    }

    /// The node for a range called `label` inside `parent`. That is `parent` itself when a range
    /// is directly inside another of its name.
    #[inline]
    pub(crate) fn child(&mut self, parent: NodeId, label: Label, labels: &Labels) -> NodeId {
        let known = self.paths.get(&(parent, label)).copied();
        known.unwrap_or_else(|| self.add_path(parent, label, labels))
    }

    #[cold]
    fn add_path(&mut self, parent: NodeId, label: Label, labels: &Labels) -> NodeId {
        let above = self.lineage(parent).next();
        if above == Some(label) || above == Some(Label::DEEPER) {
            return parent;
        }
        if label != Label::DEEPER && self.lineage(parent).count() == MOST_LEVELS {
            return self.child(parent, Label::DEEPER, labels);
        }
        let key = hash((self[parent].key, labels.key(label)));
        if !label.is_overflow() && self.only.as_ref().is_some_and(|only| !only.contains(&key)) {
            return self.child(parent, Label::OTHER, labels);
        }
        let outermost = self.lineage(parent).all(|above| above != label);
        let child = self.add(Some(parent), label, outermost, key);
        self[parent].children.push(child);
        self.paths.insert((parent, label), child);
        child
    }

    fn add(&mut self, parent: Option<NodeId>, label: Label, outermost: bool, key: u64) -> NodeId {
        let times = Times::default();
        self.nodes.push(Node { label, times, children: Vec::new(), outermost, parent, key });
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// All nodes, roots included, each before its children.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// The number of nodes that are no roots.
    pub(crate) fn paths(&self) -> usize {
        self.paths.len()
    }

    /// `node` and the ranges around it, from the inside out.
    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self[node].parent)
            .filter(|&node| self[node].parent.is_some())
    }

    /// The labels from `node` outwards.
    pub fn lineage(&self, node: NodeId) -> impl Iterator<Item = Label> {
        self.ancestors(node).map(|node| self[node].label)
    }

    /// All nodes under `root`, each before its children.
    pub fn descendants(&self, root: NodeId) -> Vec<NodeId> {
        let mut found = self[root].children.clone();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            found.extend(&self[node].children);
            next += 1;
        }
        found
    }

    /// The sums of each name under `roots`, wherever in the tree it is. A name with several rows has
    /// no [wall time](Times::wall) if those may overlap.
    pub fn by_name(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeMap<Label, Times> {
        let mut sums = BTreeMap::<Label, Times>::new();
        for id in roots.into_iter().flat_map(|root| self.descendants(root)) {
            let (sum, node) = (sums.entry(self[id].label).or_default(), &self[id]);
            sum.wall.is_estimate |= self.may_overlap && node.outermost && sum.count > 0;
            sum.merge(&node.times, node.outermost);
        }
        sums
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Tree {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}
