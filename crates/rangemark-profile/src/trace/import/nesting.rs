//! Makes begins and ends that nest out of a process's events, which come in the order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use rangemark_format::Role;
use rangemark_format::calls::{ASYNC, Handle, Link};
use rustc_hash::FxHashMap;

use super::collector::{Ending, Facts};
use super::event::{Domain, Event, Shape};
use super::packets::{Packets, Track};
use crate::trace::proto::{Packet, TrackEvent, kind};

/// Older writers round starts and durations to microseconds, so neighbours overlap by this much.
const ROUNDING_NS: u64 = 1000;
/// The most ranges that are open at once in a process.
const MOST_OPEN: usize = 1 << 20;

/// An open range on a stack.
#[derive(Clone, Copy)]
struct Open {
    serial: u64,
    /// When it will end, unless an event of its own will say so.
    end: Option<u64>,
}

/// A thread, and whether its stack for Python is meant.
type Stack = (u32, bool);

/// An end that is yet to be written: its time, its serial number so that inner ranges come first, its
/// thread, and which stack it is on, unless it is of a start/end range.
type Due = (u64, Reverse<u64>, u32, Option<bool>);

struct Nesting<'a> {
    packets: Packets<'a>,
    stacks: FxHashMap<Stack, Vec<Open>>,
    ends: BinaryHeap<Reverse<Due>>,
    /// The serial numbers and the names of the async calls that are open, by their id.
    calls: FxHashMap<u64, Vec<(u64, String)>>,
    serial: u64,
    open: usize,
    strays: u64,
}

/// Writes all processes, and says whether there were any.
pub(super) fn write(
    events: impl Iterator<Item = io::Result<Event>>,
    facts: &mut Facts,
    ending: &Ending,
    out: &mut dyn Write,
) -> Result<bool> {
    let shift = i128::from(facts.base).max(-i128::from(facts.earliest));
    let time_of = |event: &Event| (i128::from(event.time) + shift).min(i64::MAX.into()) as u64;
    let (mut events, mut has_any, mut strays) = (events.peekable(), false, 0);
    while let Some(first) = events.next().transpose()? {
        let (stacks, ends, calls) = Default::default();
        let (process, packets) =
            (first.process, Packets::start(facts, first.process, time_of(&first), ending, out)?);
        let mut nesting = Nesting { packets, stacks, ends, calls, serial: 0, open: 0, strays: 0 };
        let rest = std::iter::from_fn(|| {
            events.next_if(|it| it.as_ref().map_or(true, |it| it.process == process))
        });
        for event in [Ok(first)].into_iter().chain(rest) {
            let event = event?;
            nesting.add(time_of(&event), event)?;
            ensure!(
                nesting.open <= MOST_OPEN,
                "{} has over {MOST_OPEN} ranges open at once, which is past the limit",
                facts.name
            );
        }
        nesting.end_until(u64::MAX)?;
        nesting.packets.flush()?;
        (has_any, strays) = (true, strays + nesting.strays);
    }
    facts.skipped.extend((strays > 0).then(|| ("ends that have no begin".to_owned(), strays)));
    Ok(has_any)
}

impl Nesting<'_> {
    fn add(&mut self, time: u64, mut event: Event) -> io::Result<()> {
        self.end_until(time)?;
        self.serial += 1;
        let (thread, stack) = (event.thread, (event.thread, event.domain() == Domain::Python));
        match event.shape() {
            Shape::Whole => self.begin_whole(stack, time, event),
            Shape::Begin => self.begin(stack, time, None, event),
            Shape::End => {
                let frames = self.stacks.get(&stack).map_or(&[][..], Vec::as_slice);
                let Some(depth) = frames.iter().rposition(|open| open.end.is_none()) else {
                    self.strays += 1;
                    return Ok(());
                };
                self.close(stack, depth, time, TrackEvent { name: None, ..event.take(kind::END) })
            }
            Shape::AsyncBegin => self.begin_call(time, event),
            Shape::AsyncEnd => self.end_call(time, event),
            Shape::Mark => {
                self.packets.add(thread, time, Track::Thread, packet(event.take(kind::INSTANT), 0))
            }
            Shape::Counter => {
                let value = TrackEvent {
                    kind: kind::COUNTER,
                    float_value: Some(event.value),
                    ..TrackEvent::default()
                };
                self.packets.add(thread, time, Track::Counter(&event.name), packet(value, 0))
            }
            Shape::Work => self.packets.add_work(time, event),
        }
    }

    fn begin_whole(&mut self, stack: Stack, time: u64, mut event: Event) -> io::Result<()> {
        let mut end = time.saturating_add(event.duration);
        while let Some(frames) = self.stacks.get(&stack)
            && let Some(outer) =
                frames.last().and_then(|open| open.end).filter(|&outer| outer < end)
        {
            let (inside, beyond) = (outer.saturating_sub(time), end - outer);
            if inside.min(beyond) > ROUNDING_NS {
                // It crosses the range around it.
                self.launch(time, &event)?;
                self.open += 1;
                self.ends.push(Reverse((end, Reverse(self.serial), stack.0, None)));
                let begin = packet(event.take(kind::BEGIN), event.role);
                return self.packets.add(stack.0, time, Track::New(self.serial), begin);
            } else if beyond <= inside {
                end = outer;
            } else {
                self.close(stack, frames.len() - 1, time, ending())?;
            }
        }
        self.ends.push(Reverse((end, Reverse(self.serial), stack.0, Some(stack.1))));
        self.begin(stack, time, Some(end), event)
    }

    fn begin(
        &mut self,
        stack: Stack,
        time: u64,
        end: Option<u64>,
        mut event: Event,
    ) -> io::Result<()> {
        self.launch(time, &event)?;
        self.open += 1;
        self.stacks.entry(stack).or_default().push(Open { serial: self.serial, end });
        self.packets.add(stack.0, time, track(stack), packet(event.take(kind::BEGIN), event.role))
    }

    /// It comes before the runtime's call, so that the work counts for the range that made the call.
    fn launch(&mut self, time: u64, call: &Event) -> io::Result<()> {
        if call.launches == 0 {
            return Ok(());
        }
        let (flows, name) = (vec![self.packets.flow(call.id)], Some("launch".to_owned()));
        let launch = TrackEvent { kind: kind::INSTANT, name, flows, ..TrackEvent::default() };
        self.packets.add(call.thread, time, Track::Thread, packet(launch, call.launches))
    }

    /// Ends the range at `depth` with the event `last`, after all that are inside it.
    fn close(&mut self, stack: Stack, depth: usize, time: u64, last: TrackEvent) -> io::Result<()> {
        let closed = self.stacks.entry(stack).or_default().drain(depth..).count();
        self.open -= closed;
        let mut ends = std::iter::repeat_with(ending).take(closed - 1).chain([last]);
        ends.try_for_each(|end| self.packets.add(stack.0, time, track(stack), packet(end, 0)))
    }

    fn end_until(&mut self, now: u64) -> io::Result<()> {
        while let Some(&Reverse((time, Reverse(serial), thread, stack))) =
            self.ends.peek().filter(|it| it.0.0 <= now)
        {
            self.ends.pop();
            let Some(stack) = stack.map(|is_python| (thread, is_python)) else {
                self.open -= 1;
                self.packets.add(thread, time, Track::Own(serial), packet(ending(), 0))?;
                continue;
            };
            // It may have been closed early.
            if let Ok(depth) = self.stacks[&stack].binary_search_by_key(&serial, |open| open.serial)
            {
                self.close(stack, depth, time, ending())?;
            }
        }
        Ok(())
    }

    /// Nothing says when the call runs, so it gets one poll of no length, and a slice for Perfetto.
    fn begin_call(&mut self, time: u64, mut event: Event) -> io::Result<()> {
        let (handle, open) =
            (Handle::new(self.serial, 0).0, self.calls.entry(event.id).or_default());
        let parent = open.last().map_or(0, |(serial, _)| Handle::new(*serial, 0).0);
        open.push((self.serial, event.name.clone()));
        self.open += 1;
        let begin = event.take(kind::BEGIN);
        self.packets.add(event.thread, time, Track::New(self.serial), drawing(begin.clone()))?;
        let poll =
            Packet { handle, parent, origin: ASYNC, ..packet(begin, Role::Unwatched as u32) };
        self.packets.add(event.thread, time, Track::Thread, poll)?;
        self.packets.add(event.thread, time, Track::Thread, packet(ending(), 0))
    }

    fn end_call(&mut self, time: u64, event: Event) -> io::Result<()> {
        let mut open = self.calls.remove(&event.id).unwrap_or_default();
        // Calls with one id should nest, but those that tracing-chrome writes for a `join!` do not.
        let mut recent = (open.len().saturating_sub(256)..open.len()).rev();
        let place = recent.find(|&place| open[place].1 == event.name).or(open.len().checked_sub(1));
        let Some((serial, _)) = place.map(|place| open.remove(place)) else {
            self.strays += 1;
            return Ok(());
        };
        self.calls.extend((!open.is_empty()).then_some((event.id, open)));
        self.open -= 1;
        let finish = Packet {
            link: Link::Finish as u32,
            handle: Handle::new(serial, 0).0,
            ..Packet::default()
        };
        self.packets.add(event.thread, time, Track::Thread, finish)?;
        self.packets.add(event.thread, time, Track::Own(serial), drawing(ending()))
    }
}

fn track((_, is_python): Stack) -> Track<'static> {
    if is_python { Track::Python } else { Track::Thread }
}

fn ending() -> TrackEvent {
    TrackEvent { kind: kind::END, ..TrackEvent::default() }
}

fn packet(event: TrackEvent, role: u32) -> Packet {
    Packet { event: Some(event), role, ..Packet::default() }
}

fn drawing(event: TrackEvent) -> Packet {
    Packet { link: Link::Drawing as u32, ..packet(event, 0) }
}
