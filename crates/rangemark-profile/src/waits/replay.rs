//! Goes through the journals of all ranks in the order of time, and splits each call into waiting and the rest.
//!
//! A call waits until the last partner that it depends on has begun its own call. The same pass can work
//! out how much sooner the job would end if some activities were shorter.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::history::{Blame, History};
use super::journal::Journal;
use super::names::Activity;
use super::outcome::Outcome;
use super::spool::{Act, Entry, Spool, flag};

/// A thread's latest sends and collectives that are still under way are kept, up to this many.
const MOST_UNDER_WAY: usize = 64;
/// With more messages or collectives than this under way, most of them have no counterpart.
const MOST_IN_FLIGHT: usize = 1 << 21;
/// The clocks of one host's processes agree within this.
const JITTER_NS: u64 = 100_000;

/// By rank and activity: the share of its time that is taken away.
pub(super) type Change = FxHashMap<(u32, u32), f64>;

/// How a call depends on others, by its name.
#[derive(Clone, Copy, Default)]
struct Manner {
    /// It returns at once, and a later call completes what it has begun.
    is_immediate: bool,
    /// It completes such things.
    completes: bool,
    /// It returns when a message is there.
    probes: bool,
    starts_mpi: bool,
}

impl Manner {
    fn of(activity: &Activity) -> Self {
        let Activity::Call(name) = activity else { return Self::default() };
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        Self {
            is_immediate: starts(&["MPI_I", "MPI_Start", "MPI_Comm_idup"])
                && !starts(&["MPI_Intercomm"]),
            completes: starts(&["MPI_Wait", "MPI_Test", "polling"]),
            probes: starts(&["MPI_Probe", "MPI_Mprobe", "polling"]),
            starts_mpi: starts(&["MPI_Init"]),
        }
    }
}

/// A thread as it begins a call.
#[derive(Clone, Debug, Default)]
struct Arrival {
    time: u64,
    /// When that would have been, with the change.
    sooner: u64,
    history: History,
}

impl Arrival {
    /// Keeps the later of the two.
    fn include(&mut self, other: &Self) {
        self.sooner = self.sooner.max(other.sooner);
        if other.time > self.time {
            (self.time, self.history) = (other.time, other.history.clone());
        }
    }
}

#[derive(Default)]
struct Thread {
    rank: u32,
    /// Its arrival at its current call, or at its last.
    own: Arrival,
    /// The activity of the call that it is in, and the last of itself and its partners to come.
    call: Option<(u32, Arrival)>,
    ran: Vec<(u32, u64)>,
    /// How much sooner it would be where it is, with the change.
    ahead: u64,
    /// Its sends that may be waiting for their receivers, with those ranks.
    sends: VecDeque<(u64, u32)>,
    collectives: VecDeque<u64>,
    /// The start of the call in which it joined the last of those.
    joined: Option<u64>,
    waiting: u64,
}

enum Message {
    /// By this thread.
    Sent(usize, Arrival),
    /// At this time, which can be a little before its send only by the clocks' error.
    Received(u64, u8),
}

struct Collective {
    last: Arrival,
    /// How many ranks have yet to come, and how many have yet to leave.
    to_come: u32,
    to_leave: u32,
}

struct Replay<'a> {
    manners: Vec<Manner>,
    change: Option<&'a Change>,
    threads: Vec<Thread>,
    /// By rank: the places of its threads by their numbers, and the one that last began a call.
    ranks: Vec<(Vec<(u16, usize)>, usize)>,
    messages: FxHashMap<u64, Message>,
    collectives: FxHashMap<u64, Collective>,
    outcome: Outcome,
}

pub(super) fn run(
    journals: &[Journal],
    spool: &Spool,
    names: &[Activity],
    change: Option<Change>,
) -> Result<Outcome> {
    let (threads, messages, collectives) = Default::default();
    let mut replay = Replay {
        manners: names.iter().map(Manner::of).collect(),
        change: change.as_ref(),
        threads,
        ranks: vec![Default::default(); journals.len()],
        messages,
        collectives,
        outcome: Outcome::new(journals, names, Blame::new(usual_lengths(journals))),
    };
    let mut readers =
        Vec::from_iter(journals.iter().map(|journal| (spool.read(&journal.entries), None)));
    let mut next = BinaryHeap::from_iter((0..journals.len()).map(|rank| Reverse((0, false, rank))));
    while let Some(mut earliest) = next.peek_mut() {
        let rank = earliest.0.2;
        let (reader, entry) = &mut readers[rank];
        entry.take().inspect(|entry| replay.step(rank, entry));
        *entry = reader.next().transpose()?;
        match entry {
            // Of what happens at one instant, arrivals come first.
            Some(entry) => {
                earliest.0 = (entry.time, matches!(entry.act, Act::Receive | Act::Leave), rank);
            }
            None => _ = PeekMut::pop(earliest),
        }
    }
    Ok(replay.finish(names))
}

fn usual_lengths(journals: &[Journal]) -> FxHashMap<u32, u64> {
    let mut sums = FxHashMap::<u32, (u64, u64)>::default();
    for (&activity, &(time, count)) in journals.iter().flat_map(|journal| &journal.totals) {
        let sum = sums.entry(activity).or_default();
        *sum = (sum.0.saturating_add(time), sum.1 + count);
    }
    sums.into_iter().map(|(activity, (time, count))| (activity, time / count)).collect()
}

impl Replay<'_> {
    fn step(&mut self, rank: usize, entry: &Entry) {
        let (known, latest) = &mut self.ranks[rank];
        let place =
            known.iter().find(|it| it.0 == entry.thread).map(|it| it.1).unwrap_or_else(|| {
                known.push((entry.thread, self.threads.len()));
                self.threads.push(Thread { rank: rank as u32, ..Thread::default() });
                self.threads.len() - 1
            });
        let thread = &mut self.threads[place];
        match entry.act {
            Act::Ran => {
                thread.ran.push((entry.number, entry.id));
                let cut = self.change.and_then(|change| change.get(&(thread.rank, entry.number)));
                let cut = cut
                    .filter(|_| entry.flags & flag::JUDGED != 0)
                    .map_or(0.0, |cut| cut * entry.id as f64);
                thread.ahead = thread.ahead.saturating_add(cut as u64);
            }
            Act::Enter => {
                let (history, ran) =
                    (std::mem::take(&mut thread.own.history), thread.ran.drain(..));
                let history = if self.change.is_some() {
                    history
                } else {
                    history.then(thread.rank, entry.time, ran)
                };
                thread.own = Arrival {
                    time: entry.time,
                    sooner: entry.time.saturating_sub(thread.ahead),
                    history,
                };
                thread.call = Some((entry.number, thread.own.clone()));
                *latest = place;
            }
            Act::Send => self.send(place, entry),
            Act::Receive => self.receive(place, entry),
            Act::Join => {
                let new = || Collective {
                    last: Arrival::default(),
                    to_come: entry.number,
                    to_leave: entry.number,
                };
                let collective = self.collectives.entry(entry.id).or_insert_with(new);
                collective.last.include(&thread.own);
                collective.to_come = collective.to_come.saturating_sub(1);
                remember(&mut thread.collectives, entry.id);
                thread.joined = Some(thread.own.time);
            }
            Act::Leave => self.leave(place, entry.time, entry.flags),
        }
        if self.messages.len() + self.collectives.len() > MOST_IN_FLIGHT {
            (self.messages, self.collectives) = Default::default();
            self.outcome.strays = u64::MAX;
        }
    }

    /// Has the call of the thread `place` wait for `arrival`, if its manner `fits`.
    fn offer(&mut self, place: usize, arrival: &Arrival, fits: impl Fn(Manner) -> bool) {
        if let Some((_, last)) =
            self.threads[place].call.as_mut().filter(|call| fits(self.manners[call.0 as usize]))
        {
            last.include(arrival);
        }
    }

    fn send(&mut self, place: usize, entry: &Entry) {
        let arrival = self.threads[place].own.clone();
        let receivers = self.ranks.get(entry.number as usize).map_or(0, |rank| rank.0.len());
        for thread in 0..receivers {
            self.offer(self.ranks[entry.number as usize].0[thread].1, &arrival, |manner| {
                manner.probes
            });
        }
        if let Some(Message::Received(time, flags)) = self.messages.remove(&entry.id) {
            let is_stray =
                arrival.time.saturating_sub(time) > JITTER_NS && flags & flag::ASKED != 0;
            self.outcome.strays = self.outcome.strays.saturating_add(is_stray.into());
            return;
        }
        self.messages.insert(entry.id, Message::Sent(place, arrival));
        if entry.flags & flag::MAY_BLOCK != 0 {
            remember(&mut self.threads[place].sends, (entry.id, entry.number));
        }
    }

    fn receive(&mut self, place: usize, entry: &Entry) {
        self.outcome.messages += 1;
        let Some(Message::Sent(sender, arrival)) = self.messages.remove(&entry.id) else {
            self.messages.insert(entry.id, Message::Received(entry.time, entry.flags));
            return;
        };
        self.offer(place, &arrival, |_| true);
        let Thread { sends, own, .. } = &mut self.threads[sender];
        if let Some(at) = sends.iter().position(|send| send.0 == entry.id) {
            sends.remove(at);
            let (is_still_sending, start) = (own.time == arrival.time, own.time);
            let receiver = self.threads[place].own.clone();
            if receiver.time > start {
                self.offer(sender, &receiver, |manner| {
                    manner.completes || (is_still_sending && !manner.is_immediate)
                });
            }
        }
    }

    fn leave(&mut self, place: usize, end: u64, flags: u8) {
        let Some((activity, mut last)) = self.threads[place].call.take() else { return };
        let (manner, start) = (self.manners[activity as usize], self.threads[place].own.time);
        if !manner.is_immediate {
            self.complete(place, manner, &mut last);
        }
        let thread = &mut self.threads[place];
        let released = last.time.clamp(start, end.max(start));
        if self.change.is_none() {
            if released > start && flags & flag::JUDGED != 0 {
                self.outcome.blame.add(&thread.own.history, &last.history, released - start);
            }
            thread.waiting +=
                self.outcome.add_call((thread.rank, activity), [start, released, end], flags);
        }
        // What happened before MPI had started holds nobody up, since all ranks leave that call together.
        thread.own.history = if manner.starts_mpi { History::default() } else { last.history };
        thread.ran.extend((!manner.starts_mpi).then_some((activity, end.saturating_sub(released))));
        thread.ahead = released.saturating_sub(last.sooner);
    }

    /// Adds to `last` the partners of the sends and collectives that the call of the thread `place` may end.
    fn complete(&mut self, place: usize, manner: Manner, last: &mut Arrival) {
        let start = self.threads[place].own.time;
        let mut sends = std::mem::take(&mut self.threads[place].sends);
        sends.retain(|&(id, to)| {
            let is_own = matches!(self.messages.get(&id), Some(Message::Sent(_, sent)) if sent.time == start);
            // Most MPIs move a large message only once its receiver makes a call, and any will do.
            let receiver = self.ranks.get(to as usize).filter(|rank| !rank.0.is_empty() && (is_own || manner.completes));
            receiver.map(|rank| &self.threads[rank.1].own).filter(|it| it.time > start).inspect(|it| last.include(it));
            !is_own
        });
        let thread = &mut self.threads[place];
        thread.sends = sends;
        let own = thread.collectives.back().copied().filter(|_| thread.joined == Some(start));
        thread.collectives.retain(|&id| {
            let Some(collective) = self.collectives.get_mut(&id) else { return false };
            if !(manner.completes || Some(id) == own) {
                return true;
            }
            last.include(&collective.last);
            let is_done = Some(id) == own || collective.to_come == 0;
            collective.to_leave = collective.to_leave.saturating_sub(is_done.into());
            if collective.to_leave == 0 {
                self.collectives.remove(&id);
            }
            !is_done
        });
    }

    fn finish(mut self, names: &[Activity]) -> Outcome {
        // The nameless call stands for the end of the job, and lasts until the last rank has come to it.
        let end = self.threads.iter().map(|thread| thread.own.time).max().unwrap_or(0);
        for place in 0..self.threads.len() {
            let call = self.threads[place].call.as_ref().map(|call| &names[call.0 as usize]);
            if matches!(call, Some(Activity::Call(name)) if name.is_empty()) {
                self.leave(place, end, flag::JUDGED);
            }
        }
        let is_stray =
            |it: &&Message| matches!(it, Message::Received(_, flags) if flags & flag::ASKED != 0);
        let strays = self.messages.values().filter(is_stray).count() as u64;
        let mut outcome =
            Outcome { strays: self.outcome.strays.saturating_add(strays), ..self.outcome };
        for thread in &self.threads {
            let most = &mut outcome.waiting[thread.rank as usize];
            *most = thread.waiting.max(*most);
        }
        let sooner = self.threads.iter().map(|thread| thread.own.sooner).max().unwrap_or(0);
        Outcome { gain: end.saturating_sub(sooner), ..outcome }
    }
}

fn remember<T>(latest: &mut VecDeque<T>, item: T) {
    if latest.len() == MOST_UNDER_WAY {
        latest.pop_front();
    }
    latest.push_back(item);
}
