//! Splits each GPU's time into busy and idle, and the idle time by where the host was meanwhile.
//!
//! "The host" is the thread that the GPU's latest kernel was for. The count starts anew at the
//! process's first range, since the set-up before it would swamp a short run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;

use rangemark_format::keys;
use rustc_hash::FxHashMap;

use super::owners::{Owner, Owners};
use crate::kernel_names::is_collective;
use crate::model::{Device, Idle, NodeId, Profile, WorkSum};
use crate::small::add;
use crate::trace::{Details, Work};

/// No host has more GPUs than this. Higher numbers, from a damaged file, share the last account.
const MOST_DEVICES: u32 = 256;
/// How many ranges are kept of those in which a GPU was idle.
const MOST_IDLE: usize = 10;
/// A launch takes some microseconds, so a gap of this length is the host doing something else.
const LONG_GAP_NS: u64 = 500_000;

#[derive(Clone, Debug, Default)]
struct Account {
    host: usize,
    /// The time before this has been counted.
    until: u64,
    /// The end of its last work, and the start of its last stretch without a pause.
    work_end: u64,
    busy_since: u64,
    busy: u64,
    idle: FxHashMap<Option<NodeId>, u64>,
    doubtful: u64,
    /// The idle time since its last work, and the count and the sum of the long ones of those.
    gap: u64,
    long_gaps: (u64, u64),
    /// The parts of `busy` with computation and with communication, each with the end of its last work.
    by_kind: [(u64, u64); 2],
}

#[derive(Debug)]
pub(crate) struct Devices {
    accounts: BTreeMap<u32, Account>,
    /// That of every GPU that has had no work yet. It is absent until the first event.
    unused: Option<Account>,
    /// Each GPU's time and kernels.
    totals: BTreeMap<u32, (u64, u64)>,
    window: Range<u64>,
    /// Whether only the time in certain ranges counts.
    is_selective: bool,
    first_event: u64,
    first_range: Option<u64>,
}

impl Devices {
    pub(crate) fn new(window: Range<u64>, is_selective: bool) -> Self {
        let (accounts, totals) = Default::default();
        Self {
            accounts,
            unused: None,
            totals,
            window,
            is_selective,
            first_event: 0,
            first_range: None,
        }
    }

    /// Starts counting, unless that has been done.
    pub(crate) fn begin(&mut self, time: u64, host: usize) {
        if self.unused.is_none() {
            self.unused = Some(Account { host, until: time, ..Account::default() });
            self.first_event = time;
        }
    }

    /// Counts the time up to a move of `thread`, which is then in a range or in none.
    pub(crate) fn before_move(
        &mut self,
        time: u64,
        thread: usize,
        is_in_range: bool,
        owners: &Owners,
    ) {
        self.begin(time, thread);
        let is_first_range = is_in_range && self.first_range.is_none();
        self.first_range = self.first_range.or(is_in_range.then_some(time));
        for account in self.accounts.values_mut().chain(&mut self.unused) {
            if is_first_range {
                let busy = overlap(time..account.until, &self.window).min(account.busy);
                let until = account.until.max(time);
                let idle = FxHashMap::default();
                *account = Account {
                    host: thread,
                    until,
                    busy,
                    idle,
                    doubtful: 0,
                    gap: 0,
                    long_gaps: (0, 0),
                    by_kind: account
                        .by_kind
                        .map(|(sum, end)| (overlap(time..end, &self.window).min(sum), end)),
                    ..*account
                };
            } else if account.host == thread || owners.masters.get(&account.host) == Some(&thread) {
                account.idle_until(time, &self.window, owners);
            }
        }
    }

    pub(crate) fn work(&mut self, work: &Work, owner: Option<Owner>, owners: &Owners) {
        self.begin(work.start, work.writer);
        let unused = || self.unused.clone().unwrap_or_default();
        let account = self.accounts.entry(work.device.min(MOST_DEVICES)).or_insert_with(unused);
        account.idle_until(work.start, &self.window, owners);
        account.end_gap();
        // Work that comes out of order may lie in time that has been counted as idle.
        let is_running = account.until == account.work_end;
        account.busy_since = if is_running { account.busy_since } else { account.until };
        let late = overlap(work.start..work.end.min(account.busy_since), &self.window);
        add(&mut account.doubtful, late);
        if !self.is_selective || owner.is_some_and(|owner| owner.node.is_some()) {
            add(&mut account.busy, overlap(account.until..work.end, &self.window));
            let (sum, end) = &mut account.by_kind[usize::from(is_collective(&work.name))];
            add(sum, overlap(work.start.max(*end)..work.end, &self.window));
            *end = work.end.max(*end);
        }
        account.until = account.until.max(work.end);
        account.work_end = account.work_end.max(work.end);
        // A copy may be a data loader's, which says nothing of who keeps the GPU waiting.
        if let Some(owner) = owner.filter(|_| work.bytes.is_none()) {
            account.host = owner.thread;
        }
    }

    /// Adds work that the query wants to a GPU's totals.
    pub(crate) fn count(&mut self, device: u32, sum: &WorkSum) {
        let (time, kernels) = self.totals.entry(device.min(MOST_DEVICES)).or_default();
        add(time, sum.time);
        add(kernels, if sum.bytes.is_none() { sum.count } else { 0 });
    }

    pub(crate) fn stop(&mut self, end: u64, owners: &Owners) {
        let lacks_work = owners.unanswered(&(0..u64::MAX)) > 0;
        for account in self.accounts.values_mut() {
            account.idle_until(end, &self.window, owners);
            account.end_gap();
            if lacks_work {
                add(&mut account.doubtful, overlap(account.work_end..end, &self.window));
            }
        }
    }

    /// Takes out the idle times, each with the place of its account, for their nodes to be changed.
    pub(crate) fn take_idle(&mut self) -> Vec<(usize, Option<NodeId>, u64)> {
        let accounts = self.accounts.values_mut().chain(&mut self.unused).enumerate();
        let of_one = |(place, account): (usize, &mut Account)| {
            take(&mut account.idle).into_iter().map(move |(node, time)| (place, node, time))
        };
        accounts.flat_map(of_one).collect()
    }

    pub(crate) fn put_idle(&mut self, idle: Vec<(usize, Option<NodeId>, u64)>) {
        let mut accounts: Vec<_> = self.accounts.values_mut().chain(&mut self.unused).collect();
        for (place, node, time) in idle {
            add(accounts[place].idle.entry(node).or_default(), time);
        }
    }

    pub(crate) fn set_up(&self) -> u64 {
        let end = self.first_range.filter(|_| !self.is_selective);
        overlap(self.first_event..end.unwrap_or(0), &self.window)
    }

    pub(crate) fn finish(
        self,
        profile: &Profile,
        details: &Details,
        system_offset: i128,
    ) -> Vec<Device> {
        let start = self.first_range.unwrap_or(self.first_event);
        let system_time = |time: u64| {
            i128::from(time.max(self.window.start).min(self.window.end)) + system_offset
        };
        let device = |(number, account): (u32, Account)| {
            let &(time, kernels) = self.totals.get(&number)?;
            let mut idle: Vec<_> = account.idle.into_iter().collect();
            idle.retain(|(node, _)| node.is_some() || !self.is_selective);
            idle.sort_by_key(|&(node, time)| (Reverse(time), node));
            let named = |&(node, time): &(Option<NodeId>, u64)| {
                let path = node.iter().flat_map(|&node| profile.path(node));
                Idle { path: path.map(str::to_owned).collect(), time }
            };
            let said =
                |key| details.metadata.get(&format!("{}{number}{key}", keys::CUDA_DEVICE)).cloned();
            let all_idle = idle.iter().map(|(_, time)| *time).fold(0, u64::saturating_add);
            let [computation, communication] =
                account.by_kind.map(|(sum, _)| sum.min(account.busy));
            let exposed = (account.busy - computation).min(communication);
            Some(Device {
                number,
                model: said(""),
                uuid: said(keys::UUID),
                time,
                kernels,
                busy: account.busy - exposed,
                communication,
                exposed,
                idle: all_idle,
                doubtful: account.doubtful.min(all_idle),
                long_gaps: account.long_gaps,
                idle_in: idle.iter().take(MOST_IDLE).map(named).collect(),
                span: (system_time(start), system_time(account.until)),
            })
        };
        self.accounts.into_iter().filter_map(device).collect()
    }
}

impl Account {
    fn end_gap(&mut self) {
        if let gap @ LONG_GAP_NS.. = take(&mut self.gap) {
            self.long_gaps = (self.long_gaps.0 + 1, self.long_gaps.1.saturating_add(gap));
        }
    }

    fn idle_until(&mut self, time: u64, window: &Range<u64>, owners: &Owners) {
        let idle = overlap(self.until..time, window);
        if idle > 0 {
            add(&mut self.gap, idle);
            add(self.idle.entry(owners.place_of(self.host)).or_default(), idle);
        }
        self.until = self.until.max(time);
    }
}

/// How much of `stretch` lies in `window`.
pub(super) fn overlap(stretch: Range<u64>, window: &Range<u64>) -> u64 {
    stretch.end.min(window.end).saturating_sub(stretch.start.max(window.start))
}
