//! Remembers which range was open as each node of a graph was captured.
//!
//! A replay is one launch, but each of its records names a node. Instantiating a graph makes its
//! nodes anew, and then reports each as a clone of the captured one.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use rangemark::Parent;

use super::cupti::{self, Cupti, Resource};

/// The nodes of each of two generations. Graphs come and go, so those that were neither made nor
/// replayed lately are forgotten. Their work then counts for the replaying range alone.
const GENERATION: usize = 400_000;

/// What `DeviceWork::captured` is for each node.
#[derive(Default)]
struct Nodes {
    newer: HashMap<u64, [u64; 2]>,
    older: HashMap<u64, [u64; 2]>,
}

impl Nodes {
    fn lock() -> MutexGuard<'static, Self> {
        static NODES: LazyLock<Mutex<Nodes>> = LazyLock::new(Mutex::default);
        NODES.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&mut self, node: u64, ranges: Option<[u64; 2]>) {
        self.older.remove(&node);
        let Some(ranges) = ranges else {
            self.newer.remove(&node);
            return;
        };
        if self.newer.len() == GENERATION {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(node, ranges);
    }

    fn get(&mut self, node: u64) -> Option<[u64; 2]> {
        self.newer.get(&node).copied().or_else(|| {
            self.older.get(&node).copied().inspect(|&ranges| self.set(node, Some(ranges)))
        })
    }
}

/// It is set before any callback is enabled.
static CUPTI: OnceLock<Cupti> = OnceLock::new();

thread_local! {
    /// The range that was open as this thread's capture began.
    static AROUND: Cell<u64> = const { Cell::new(0) };
}

/// Gives the callback ids of the resource domain to enable.
pub(super) fn choose(cupti: Cupti) -> [u32; 2] {
    CUPTI.get_or_init(|| cupti);
    [cupti::NODE_CREATED, cupti::NODE_CLONED]
}

/// This thread begins to capture a graph, or has finished.
pub(super) fn set_capturing(is_capturing: bool) {
    AROUND.set(if is_capturing { rangemark::current().into_raw() } else { 0 });
}

/// # Safety
///
/// `resource` must be the data of the callback `id`, which came from [`choose`].
pub(super) unsafe fn on_node(id: u32, resource: *const Resource) {
    // SAFETY: the caller vouches for it.
    let Resource { graph, .. } = unsafe { &*resource };
    // SAFETY: these callbacks describe a graph.
    let Some(graph) = (unsafe { graph.as_ref() }) else { return };
    let Some(node) = id_of(graph.node) else { return };
    let ranges = match id {
        cupti::NODE_CLONED => id_of(graph.original).and_then(|it| Nodes::lock().get(it)),
        _ => Some(rangemark::current())
            .filter(|&range| range != Parent::default())
            .map(|range| [range.into_raw(), AROUND.get()]),
    };
    Nodes::lock().set(node, ranges);
}

fn id_of(node: *mut c_void) -> Option<u64> {
    let mut id = 0;
    // SAFETY: CUPTI has just named the node.
    (unsafe { (CUPTI.get()?.node_id)(node, &mut id) } == 0).then_some(id)
}

/// The ranges of the node that a record names. Work outside any graph names zero.
pub(super) fn ranges_of(node: u64) -> [u64; 2] {
    (node != 0).then(|| Nodes::lock().get(node)).flatten().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_is_replayed_outlasts_any_number_that_come_and_go() {
        let mut nodes = Nodes::default();
        for node in 1..3 * GENERATION as u64 {
            nodes.set(node, Some([node, 0]));
            assert!(node % 1000 != 1 || nodes.get(1) == Some([1, 0]));
        }
        assert!(nodes.newer.len() + nodes.older.len() <= 2 * GENERATION && nodes.get(2).is_none());
    }
}
