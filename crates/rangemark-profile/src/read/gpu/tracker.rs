//! Adds each piece of a GPU's work to the rows of the ranges that launched it.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use rangemark_format::Role;
use rustc_hash::{FxHashMap, FxHashSet};

use super::devices::{Devices, overlap};
use super::graphs::Graphs;
use super::owners::{Owner, Owners};
use crate::model::stats::OTHER_KERNELS;
use crate::model::{GpuUse, MOST_NAMES, MOST_PATHS, Moves, NodeId, Query, Times, Tree, WorkSum};
use crate::read::sums::Sums;
use crate::small::add;
use crate::trace::{Details, Launch, Node, Work};

/// The most work that waits for a launch which it seems to precede.
const MOST_EARLY: usize = 1 << 16;

#[derive(Debug)]
pub(crate) struct Tracker {
    /// When the last work ended.
    pub(crate) last_work: Option<u64>,
    pub(crate) graphs: Graphs,
    owners: Owners,
    devices: Devices,
    window: Range<u64>,
    /// Whether the rows get all the work that was launched in the window, as that of some steps, and no other.
    goes_by_launch: bool,
    /// By launch. The GPU's clock is a little off, so work can seem to begin before it is launched.
    early: FxHashMap<u64, Vec<Work>>,
    early_count: usize,
    /// What is yet to be added to the rows, which takes a walk up the tree.
    pending: FxHashMap<(Owner, Arc<str>), WorkSum>,
    /// The one copy of each name that the rows share.
    names: FxHashSet<Arc<str>>,
    /// How many names the rows have been given, counting a name once for each row.
    name_count: usize,
}

impl Tracker {
    pub(crate) fn new(window: Range<u64>, query: &Query, masters: FxHashMap<usize, usize>) -> Self {
        let mut owners = Owners::default();
        owners.masters = masters;
        Self {
            last_work: None,
            graphs: Graphs::default(),
            owners,
            devices: Devices::new(window.clone(), query.under.is_some()),
            goes_by_launch: query.has_steps(),
            window,
            early: FxHashMap::default(),
            early_count: 0,
            pending: FxHashMap::default(),
            names: FxHashSet::default(),
            name_count: 0,
        }
    }

    /// Notes that from `time` on, `thread` is `inside` a range with this row, or in none.
    pub(crate) fn moved(&mut self, time: u64, thread: usize, inside: Option<Option<NodeId>>) {
        self.devices.before_move(time, thread, inside.is_some(), &self.owners);
        self.owners.moved(thread, inside);
    }

    pub(crate) fn launch(&mut self, launch: &Launch, mut owner: Owner, sums: &mut Sums) {
        owner.is_left_out = self.goes_by_launch && !self.window.contains(&launch.time);
        self.devices.begin(launch.time, launch.thread);
        self.owners.launch(launch, owner);
        for work in self.early.remove(&launch.id).unwrap_or_default() {
            self.early_count -= 1;
            let owner = self.owners.of(launch.id).expect("it has just been launched");
            self.count(&work, owner, sums);
        }
    }

    pub(crate) fn work(&mut self, work: Work, sums: &mut Sums) {
        self.last_work = self.last_work.max(Some(work.end));
        let owner = work.launch.and_then(|id| self.owners.of(id));
        self.devices.work(&work, owner, &self.owners);
        match (owner, work.launch) {
            (Some(owner), _) => self.count(&work, owner, sums),
            (None, None) => self.count(&work, Owner::unknown(work.writer, sums), sums),
            (None, Some(id)) => {
                self.early.entry(id).or_default().push(work);
                self.early_count += 1;
                if self.early_count == MOST_EARLY {
                    self.give_up_on_launches(sums);
                }
            }
        }
    }

    fn give_up_on_launches(&mut self, sums: &mut Sums) {
        self.early_count = 0;
        for work in take(&mut self.early).into_values().flatten() {
            self.count(&work, Owner::unknown(work.writer, sums), sums);
        }
    }

    fn count(&mut self, work: &Work, mut owner: Owner, sums: &mut Sums) {
        let by_launch = self.goes_by_launch && !owner.is_unknown;
        let window = if by_launch { &(0..u64::MAX) } else { &self.window };
        let time = overlap(work.start..work.end, window);
        owner.node = self.graphs.row(work.captured, owner.thread, owner.node, sums);
        if owner.node.is_none() || owner.is_left_out || (time == 0 && !window.contains(&work.start))
        {
            return;
        }
        let pageable = if work.is_pageable { time } else { 0 };
        let sum = WorkSum { count: 1, time, bytes: work.bytes, pageable };
        self.devices.count(work.device, &sum);
        self.pending.entry((owner, Arc::clone(&work.name))).or_default().merge(&sum);
        if self.pending.len() == MOST_NAMES {
            self.add_to_rows(sums);
        }
    }

    fn add_to_rows(&mut self, sums: &mut Sums) {
        let tree = &mut sums.profile.tree;
        // In an order of their own, so that the same trace always gives the same rows.
        for ((owner, name), sum) in BTreeMap::from_iter(self.pending.drain()) {
            let Some(row) = owner.node else { continue };
            let times = add_time(tree, row, &sum, owner.is_inferred);
            let is_new = !times.works.by_name.contains_key(&*name);
            let is_full = self.name_count >= 10 * MOST_PATHS
                || (self.names.len() >= 2 * MOST_NAMES && !self.names.contains(&name));
            let name =
                if is_new && is_full && sum.bytes.is_none() { OTHER_KERNELS.into() } else { name };
            let name = self.names.get(&name).cloned().unwrap_or(name);
            times.works.add(&name, &sum);
            self.names.insert(name);
            self.name_count += usize::from(is_new);
        }
    }

    /// Does [`Sums::tidy`], which changes the id of every node, also of those that are kept here.
    pub(crate) fn tidy(&mut self, sums: &mut Sums, open: Vec<&mut NodeId>) -> Moves {
        self.add_to_rows(sums);
        let mut idle = self.devices.take_idle();
        let idle_nodes = idle.iter_mut().filter_map(|(_, node, _)| node.as_mut());
        let mut nodes: Vec<_> = self.owners.nodes_mut().chain(idle_nodes).collect();
        nodes.extend(open);
        let moves = sums.tidy(&mut nodes);
        self.devices.put_idle(idle);
        let rows = sums.profile.tree.all().map(|node| &sums.profile.tree[node].times.works);
        self.name_count = rows.map(|works| works.by_name.len()).sum();
        moves
    }

    /// Adds what is left to `sums`, for a process that ran until `end`.
    pub(crate) fn finish(
        mut self,
        end: u64,
        sums: &mut Sums,
        details: &Details,
        system_offset: i128,
    ) -> GpuUse {
        self.devices.stop(end, &self.owners);
        self.give_up_on_launches(sums);
        self.tidy(sums, Vec::new());
        let unanswered = self.owners.unanswered(&self.window);
        let set_up = self.devices.set_up();
        let devices = self.devices.finish(&sums.profile, details, system_offset);
        GpuUse { devices, unanswered, set_up }
    }
}

/// Adds `sum` to `row` as its own time, and to the rows around that. It gives the row's sums.
fn add_time<'a>(
    tree: &'a mut Tree,
    row: NodeId,
    sum: &WorkSum,
    is_inferred: bool,
) -> &'a mut Times {
    for node in Vec::from_iter(tree.ancestors(row)) {
        let gpu = tree[node].times.gpu.get_or_insert_default();
        add(&mut gpu.total, sum.time);
        add(&mut gpu.kernels, if sum.bytes.is_none() { sum.count } else { 0 });
    }
    let times = &mut tree[row].times;
    add(&mut times.gpu.get_or_insert_default().self_time, sum.time);
    add(&mut times.works.inferred, if is_inferred { sum.time } else { 0 });
    times
}

/// Adds a node of the totals to `row`.
pub(crate) fn add_summed(sums: &mut Sums, row: NodeId, node: &Node, is_inferred: bool) {
    let bytes = matches!(node.role, Some(Role::Copy | Role::Set)).then(|| node.amount.unwrap_or(0));
    let sum = WorkSum { count: node.finished, time: node.sum, bytes, pageable: 0 };
    let times = add_time(&mut sums.profile.tree, row, &sum, is_inferred);
    times.works.add(&node.named().name.unwrap_or(OTHER_KERNELS).into(), &sum);
}
