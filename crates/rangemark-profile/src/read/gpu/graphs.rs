//! The ranges that were open while graphs were captured. Their nodes' work goes under the range that
//! replays them.

use std::sync::Arc;

use rangemark_format::Role;
use rangemark_format::calls::{Handle, captured};
use rustc_hash::FxHashMap;

use crate::model::{Labels, Meaning, NodeId};
use crate::read::stack::{Frame, What};
use crate::read::sums::Sums;
use crate::recent::Recent;

/// The names of a thread's open ranges, from the outside in.
type Names = Arc<[Meaning]>;

#[derive(Debug, Default)]
pub(crate) struct Graphs {
    /// By the serial number of a handle that was made or used lately.
    recent: Recent<Names, { 1 << 15 }>,
    /// By the number of a handle's path. These may differ from its own names in their numbers.
    by_path: FxHashMap<u16, Names>,
}

impl Graphs {
    /// Keeps the names of the ranges that `handle` stands for, if it `is_asked_for` or its path is new.
    /// It is the innermost of `frames`.
    pub(crate) fn note(
        &mut self,
        handle: Handle,
        is_asked_for: bool,
        frames: &[Frame],
        labels: &Labels,
    ) {
        if !is_asked_for && self.by_path.contains_key(&handle.path()) {
            return;
        }
        let first = frames.iter().rposition(|frame| frame.stated != Handle::NONE);
        let above = first.and_then(|first| self.names(frames[first].stated)).unwrap_or_default();
        let is_range = |it: &&Frame| it.what != What::Entered && it.role != Some(Role::DeviceWait);
        let own = frames[first.unwrap_or(0)..].iter().filter(is_range);
        let mut names = above.to_vec();
        names.extend(own.map(|frame| labels.meaning(frame.label)));
        // A range directly inside another of its name shares that one's row.
        names.dedup();
        let names = Names::from(names);
        self.by_path.insert(handle.path(), Arc::clone(&names));
        self.recent.insert(handle.serial(), names);
    }

    fn names(&mut self, handle: Handle) -> Option<Names> {
        let own = self.recent.get(handle.serial());
        let names = Arc::clone(
            own.or(self.by_path.get(&handle.path())).filter(|_| handle != Handle::NONE)?,
        );
        self.recent.insert(handle.serial(), Arc::clone(&names));
        Some(names)
    }

    /// The row for a node's work, which `thread` replayed in the row `replay`. The handles are those of
    /// the node's range, and of the one around its capture.
    pub(super) fn row(
        &mut self,
        [range, around]: [Handle; 2],
        thread: usize,
        replay: Option<NodeId>,
        sums: &mut Sums,
    ) -> Option<NodeId> {
        let Some(open) = self.names(range) else { return replay };
        let (tree, labels) = (&sums.profile.tree, &sums.profile.labels);
        let is_inside = |range: &Meaning| {
            let mut around = replay.into_iter().flat_map(|row| tree.lineage(row));
            let named = range.named();
            around.any(|own| {
                (Some(labels.name(own)), labels.domain(own)) == (named.name, named.domain)
            })
        };
        let own = captured(&open, self.names(around).map_or(0, |names| names.len()), is_inside);
        own.iter().fold(replay, |row, range| sums.enter(thread, row, range.named()))
    }
}
