//! Boils one rank's timeline down to its calls, its contacts in those, and what it ran between them.

use std::ops::Range;

use anyhow::Result;
use rangemark_format::Role;
use rustc_hash::FxHashMap;

use super::names::{Activity, Cache, Names};
use super::rank::Rank;
use super::spool::{Act, Entries, Entry, Spool, flag};
use crate::clocks::Shift;
use crate::model::{Query, Stand};
use crate::observer::Meter;
use crate::small::{add, grown, hash};
use crate::trace::{Contact, Envelope, Event, Kind, Numbering, Place, Step, family};

/// No MPI makes a send wait for its receiver below this size, unless it is asked to.
const EAGER_BYTES: u64 = 256;
const POLLING: &str = "polling";
const LONGEST_BREAK_NS: u64 = 20_000_000;
/// Threads past this many share the last place.
const MOST_THREADS: usize = u16::MAX as usize;

/// What is the same for all ranks.
pub(super) struct Plan<'a> {
    pub(super) query: &'a Query,
    /// For a job whose calls cannot be matched: the families of the ranges in which its ranks meet.
    pub(super) meetings: Option<&'a Vec<u64>>,
    pub(super) size: u32,
    pub(super) names: &'a Names,
    /// `None` if only the rank's last stand is wanted.
    pub(super) spool: Option<&'a Spool>,
}

#[derive(Debug, Default)]
pub(super) struct Journal {
    pub(super) entries: Entries,
    /// For each activity: its time in the judged part, and in how many stretches between calls.
    pub(super) totals: FxHashMap<u32, (u64, u64)>,
    /// From its first event to its last: on its own clock, and on that of the job.
    pub(super) own_span: Range<u64>,
    pub(super) span: Range<u64>,
    pub(super) stand: Stand,
}

#[derive(Clone, Copy)]
struct Open {
    place: Place,
    activity: u32,
    is_call: bool,
    /// Whether the query wants what happens inside it.
    is_wanted: bool,
}

#[derive(Default)]
struct Thread {
    open: Vec<Open>,
    /// The time up to which `ran` counts.
    since: Option<u64>,
    /// The time of each activity since the last call, and that outside all ranges.
    ran: FxHashMap<u32, u64>,
    outside: u64,
    last_call: Option<u32>,
    /// The call that it is in: its start, its flags and its fields.
    call: Option<(u64, u8, Envelope)>,
    /// The name of that call, or of the last.
    call_name: String,
    /// When that call paused, if it is a loop of polls that has found nothing yet.
    polled: Option<u64>,
    /// That of its innermost range, kept only for the stand.
    range_names: Vec<String>,
}

struct Writer<'a> {
    rank: &'a Rank<'a>,
    shift: &'a Shift,
    plan: &'a Plan<'a>,
    names: Cache<'a>,
    numbering: Numbering,
    /// How often each range has begun, as far as that matters.
    counts: FxHashMap<u64, u64>,
    threads: Vec<Thread>,
    journal: Journal,
}

impl Journal {
    pub(super) fn write(rank: &Rank, shift: &Shift, plan: &Plan, progress: &Meter) -> Result<Self> {
        let (counts, threads, journal) = Default::default();
        let (names, numbering) = (plan.names.cache(), Numbering::new(rank.number));
        let mut writer = Writer { rank, shift, plan, names, numbering, counts, threads, journal };
        let mut span = None::<Range<u64>>;
        rank.process.read(progress, |step| {
            if let Step::Event(event) = step {
                span.get_or_insert(event.time..0).end = event.time;
                writer.add(event);
            }
        })?;
        writer.finish(span.unwrap_or_default())
    }
}

impl Writer<'_> {
    fn add(&mut self, event: &Event) {
        let (place, time) = (event.thread.min(MOST_THREADS), event.time);
        let goes_on = event.name() == Some(POLLING) && matches!(event.kind, Kind::Begin(_));
        if let Some(polled) = grown(&mut self.threads, place).polled.take() {
            // The scheduler may break a loop of polls in two, and it is still one wait.
            if !goes_on || time.saturating_sub(polled) > LONGEST_BREAK_NS {
                self.leave(place, polled);
            }
        }
        let thread = &mut self.threads[place];
        let passed = time.saturating_sub(thread.since.replace(time).unwrap_or(time));
        match thread.open.last() {
            _ if thread.call.is_some() => {}
            Some(open) => add(thread.ran.entry(open.activity).or_default(), passed),
            None => add(&mut thread.outside, passed),
        }
        let is_mpi = event.role == Some(Role::Communication);
        match event.kind {
            Kind::Begin(Place::Own(_)) if !is_mpi => {}
            Kind::Begin(track) => self.begin(place, track, event, is_mpi),
            Kind::End(track) => {
                let Some(at) = thread.open.iter().rposition(|open| open.place == track) else {
                    return;
                };
                thread.range_names.truncate(at);
                if let Some((_, _, begun)) = thread.call.filter(|_| thread.open[at].is_call) {
                    let mut envelope = begun.for_end();
                    envelope.add(event);
                    self.contact(place, time, &envelope);
                    match self.threads[place].call_name == POLLING && envelope.peer.is_none() {
                        true => self.threads[place].polled = Some(time),
                        false => self.leave(place, time),
                    }
                }
                self.threads[place].open.remove(at);
            }
            Kind::Mark if is_mpi => {
                let mut envelope = Envelope::default();
                envelope.add(event);
                // A poll that has no range may complete a receive.
                let is_alone = thread.call.is_none() && envelope.peer.is_some();
                is_alone.then(|| self.enter(place, time, "MPI_Test", Envelope::default()));
                self.contact(place, time, &envelope);
                is_alone.then(|| self.leave(place, time));
            }
            _ => {}
        }
    }

    fn begin(&mut self, place: usize, track: Place, event: &Event, is_mpi: bool) {
        let (name, thread) = (event.name().unwrap_or_default(), &mut self.threads[place]);
        let key = super::meetings::key_of(event);
        let is_meeting = self.plan.meetings.is_some_and(|meetings| meetings.contains(&key));
        let is_resumed = thread.call.is_some() && !thread.open.iter().any(|open| open.is_call);
        let is_call = is_resumed || (is_mpi || is_meeting) && thread.call.is_none();
        let is_wanted = thread.open.last().is_some_and(|open| open.is_wanted)
            || self.plan.query.admits(event.named());
        let count = if is_mpi && !is_meeting {
            0
        } else {
            *self.counts.entry(key).and_modify(|count| *count += 1).or_insert(1)
        };
        if count == 2 {
            self.names.forget(key);
        }
        let activity =
            if is_call { 0 } else { self.names.number(key, || Activity::Range(name.into())) };
        if self.rank.summary.ending.is_in_job && !is_call {
            thread.range_names.resize(thread.open.len(), String::new());
            thread.range_names.push(name.into());
        }
        thread.open.push(Open { place: track, activity, is_call, is_wanted });
        if is_call && !is_resumed {
            let mut envelope = Envelope::default();
            is_mpi.then(|| envelope.add(event));
            self.enter(place, event.time, name, envelope);
            self.contact(place, event.time, &envelope);
            // MPI's end waits for all ranks too.
            if is_meeting || name == "MPI_Finalize" {
                self.push(place, event.time, Act::Join, (hash((key, count)), self.plan.size), 0);
            }
        }
    }

    fn enter(&mut self, place: usize, time: u64, name: &str, envelope: Envelope) {
        let call = self.names.number(!family(name, ""), || Activity::Call(name.into()));
        let thread = &mut self.threads[place];
        let is_wanted =
            thread.open.last().map_or(self.plan.query.under.is_none(), |open| open.is_wanted);
        let bit =
            |window: &Range<u64>, bit| if is_wanted && window.contains(&time) { bit } else { 0 };
        let flags = bit(&self.rank.asked, flag::ASKED) | bit(&self.rank.judged, flag::JUDGED);
        let (before, outside) =
            (thread.last_call.replace(call), std::mem::take(&mut thread.outside));
        let after = Some(call).filter(|_| !name.is_empty());
        let between = (outside > 0)
            .then(|| self.names.number(hash((before, after)), || Activity::Outside(before, after)));
        thread.call = Some((time, flags, envelope));
        name.clone_into(&mut thread.call_name);
        let mut ran = std::mem::take(&mut thread.ran);
        for (activity, length) in ran.drain().chain(between.map(|it| (it, outside))) {
            if flags & flag::JUDGED != 0 {
                let total = self.journal.totals.entry(activity).or_default();
                *total = (total.0.saturating_add(length), total.1 + 1);
            }
            self.push(place, time, Act::Ran, (length, activity), 0);
        }
        self.threads[place].ran = ran;
        self.push(place, time, Act::Enter, (0, call), 0);
    }

    fn contact(&mut self, place: usize, time: u64, envelope: &Envelope) {
        match self.plan.meetings.is_none().then(|| self.numbering.see(envelope)).flatten() {
            Some(Contact::Sent { id, to }) => {
                let is_synchronous =
                    matches!(&*self.threads[place].call_name, "MPI_Ssend" | "MPI_Issend");
                let may_block = is_synchronous || envelope.bytes >= Some(EAGER_BYTES);
                self.push(
                    place,
                    time,
                    Act::Send,
                    (id, to),
                    if may_block { flag::MAY_BLOCK } else { 0 },
                );
            }
            Some(Contact::Received { id }) => self.push(place, time, Act::Receive, (id, 0), 0),
            Some(Contact::Joined { id, size }) => self.push(place, time, Act::Join, (id, size), 0),
            None => {}
        }
    }

    fn leave(&mut self, place: usize, time: u64) {
        self.push(place, time, Act::Leave, (0, 0), 0);
        self.threads[place].call = None;
    }

    /// Adds an entry for the call that the thread is in.
    fn push(&mut self, place: usize, time: u64, act: Act, (id, number): (u64, u32), flags: u8) {
        let flags = flags | self.threads[place].call.map_or(0, |(_, flags, _)| flags);
        if let Some(spool) = self.plan.spool {
            let entry = Entry {
                time: self.shift.apply(time),
                id,
                number,
                thread: place as u16,
                act,
                flags,
            };
            self.journal.entries.push(entry, spool);
        }
    }

    fn finish(mut self, own_span: Range<u64>) -> Result<Journal> {
        self.journal.stand = self.stand(own_span.end);
        for place in 0..self.threads.len() {
            self.threads[place].polled.take().inspect(|&time| self.leave(place, time));
        }
        // Ranks that never meet still end together: the job is done when the last one is.
        if self.plan.meetings.is_some_and(Vec::is_empty) && !self.rank.summary.is_mpi_rank() {
            let busy = |place: &usize| {
                self.threads[*place].ran.values().copied().fold(0, u64::saturating_add)
            };
            if let Some(place) = (0..self.threads.len()).max_by_key(busy) {
                let end = own_span.end.min(self.rank.judged.end.saturating_sub(1));
                self.enter(place, end, "", Envelope::default());
                self.push(place, end, Act::Join, (0, self.plan.size), 0);
            }
        }
        self.journal.entries.check()?;
        let span = self.shift.apply(own_span.start)..self.shift.apply(own_span.end);
        Ok(Journal { own_span, span, ..self.journal })
    }

    /// Where the rank was as its timeline ends, at `last_event`.
    fn stand(&self, last_event: u64) -> Stand {
        let (rank, end) = (self.rank.number, self.rank.process.end().unwrap_or(last_event));
        let in_call = self.threads.iter().filter_map(|thread| Some((thread.call?, thread)));
        let Some(((start, _, envelope), thread)) = in_call.min_by_key(|((start, ..), _)| *start)
        else {
            let caller = self.threads.iter().find(|thread| thread.last_call.is_some());
            let range = caller.and_then(|thread| thread.range_names.last().cloned());
            return Stand {
                rank,
                range,
                length: end.saturating_sub(last_event),
                ..Stand::default()
            };
        };
        let call = thread.call_name.clone();
        let is_for_requests = call.starts_with("MPI_Wait") || call == POLLING;
        let posted = self.numbering.awaited().flatten().filter(|_| is_for_requests);
        Stand {
            rank,
            peers: envelope.peer.or(envelope.source).into_iter().chain(posted).collect(),
            tag: envelope.tag.or(envelope.receive_tag),
            comm: (envelope.comm_size.is_some() || call == "MPI_Finalize").then_some(envelope.comm),
            call: Some(call),
            range: None,
            length: end.saturating_sub(start),
        }
    }
}
