//! Follows a wait back to its cause.
//!
//! Each thread has a *history*: the chain of work that brought it to where it is. When it has waited for
//! another, it takes over that one's history, since its own no longer mattered. So two histories part at
//! some point, and a wait is caused by what the later one has more of since then. A rank that was only
//! waiting itself adds nothing to a history, and so is never blamed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// A comparison goes back at most this many stretches, and a history keeps between one and two times that.
const DEPTH: u32 = 512;

/// What one rank ran between two calls.
#[derive(Debug)]
pub(super) struct Stretch {
    earlier: RefCell<History>,
    depth: u32,
    rank: u32,
    end: u64,
    /// Each activity, its time, and the waiting that this has caused so far.
    ran: Box<[(u32, u64, Cell<f64>)]>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct History(Option<Rc<Stretch>>);

impl History {
    /// This one, and then what `rank` `ran` until `end`.
    pub(super) fn then(self, rank: u32, end: u64, ran: impl Iterator<Item = (u32, u64)>) -> Self {
        let depth = self.0.as_ref().map_or(0, |last| last.depth.wrapping_add(1));
        if depth.is_multiple_of(DEPTH) {
            let chain =
                std::iter::successors(self.0.clone(), |stretch| stretch.earlier.borrow().0.clone());
            chain.skip(DEPTH as usize).take(1).for_each(|old| drop(old.earlier.take()));
        }
        let ran = ran.map(|(activity, time)| (activity, time, Cell::new(0.0))).collect();
        Self(Some(Rc::new(Stretch { earlier: self.into(), depth, rank, end, ran })))
    }
}

/// The waiting that one rank has caused in one activity.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Caused {
    pub(super) time: f64,
    /// The part of it by stretches that were longer than is usual for the activity.
    pub(super) by_long: f64,
    /// The stretch that caused most: how much, its length and its end.
    pub(super) worst: (f64, u64, u64),
}

/// How much more of one activity the later history has.
#[derive(Clone, Copy, Default)]
struct Balance {
    /// The time in the waiting thread's history, and in how many stretches.
    own: (f64, f64),
    theirs: f64,
    /// How much longer than the waiting thread's the other's stretches are, one by one.
    longer: f64,
}

#[derive(Default)]
pub(super) struct Blame {
    /// By rank and activity.
    pub(super) caused: FxHashMap<(u32, u32), Caused>,
    /// For each activity, the mean length of its stretches on all ranks.
    pub(super) usual: FxHashMap<u32, u64>,
    balances: FxHashMap<u32, Balance>,
    theirs: Vec<Rc<Stretch>>,
}

impl Blame {
    pub(super) fn new(usual: FxHashMap<u32, u64>) -> Self {
        Self { usual, ..Self::default() }
    }

    /// A thread with its `own` history has had to `wait` for one with the history `late`.
    pub(super) fn add(&mut self, own: &History, late: &History, wait: u64) {
        self.compare(own.0.clone(), late.0.clone());
        let Self { caused, usual, balances, theirs } = self;
        let longer = |balance: &Balance, time: u64| {
            (time as f64 - balance.own.0 / balance.own.1.max(1.0)).max(0.0)
        };
        for &(activity, time, _) in theirs.iter().flat_map(|stretch| &stretch.ran) {
            let balance = balances.entry(activity).or_default();
            balance.theirs += time as f64;
            balance.longer += longer(balance, time);
        }
        let excess = |balance: &Balance| (balance.theirs - balance.own.0).max(0.0);
        let scale = (wait as f64 / balances.values().map(excess).sum::<f64>()).min(1.0);
        for stretch in theirs.drain(..) {
            for (activity, time, so_far) in &stretch.ran {
                let balance = &balances[activity];
                // What longer stretches do not explain is due to more of them.
                let by_length = excess(balance).min(balance.longer);
                let part = scale
                    * (by_length * longer(balance, *time) / balance.longer.max(1.0)
                        + (excess(balance) - by_length) * *time as f64 / balance.theirs.max(1.0));
                if part > 0.0 {
                    let caused = caused.entry((stretch.rank, *activity)).or_default();
                    so_far.set(so_far.get() + part);
                    caused.time += part;
                    caused.by_long += part
                        .min(time.saturating_sub(usual.get(activity).copied().unwrap_or(0)) as f64);
                    if so_far.get() > caused.worst.0 {
                        caused.worst = (so_far.get(), *time, stretch.end);
                    }
                }
            }
        }
        balances.clear();
    }

    /// Goes back through both histories, the later stretch first, to where they parted.
    fn compare(&mut self, mut own: Option<Rc<Stretch>>, mut late: Option<Rc<Stretch>>) {
        for _ in 0..DEPTH {
            let end = |history: &Option<Rc<Stretch>>| {
                history.as_ref().map(|stretch| (stretch.end, stretch.depth))
            };
            let is_own_later = end(&own) > end(&late);
            if own.as_ref().map(Rc::as_ptr) == late.as_ref().map(Rc::as_ptr) {
                return;
            }
            let side = if is_own_later { &mut own } else { &mut late };
            let Some(stretch) = side.take() else { return };
            side.clone_from(&stretch.earlier.borrow().0);
            if is_own_later {
                for &(activity, time, _) in &stretch.ran {
                    let own = &mut self.balances.entry(activity).or_default().own;
                    *own = (own.0 + time as f64, own.1 + 1.0);
                }
            } else {
                self.theirs.push(stretch);
            }
        }
    }
}
