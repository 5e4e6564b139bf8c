//! Which of a process's events belong to a window. Other windows may come before it, after it, or
//! overlap it.

use std::ops::Range;

use anyhow::Result;
use rangemark_format::calls::Link;
use rustc_hash::{FxHashMap, FxHashSet};

use super::wake::GRACE;
use crate::observer::Meter;
use crate::trace::proto::{Excerpt, Packet, kind};
use crate::trace::{Kind, Place, Process, Step};

#[derive(Debug, Default)]
pub(super) struct Window {
    times: Range<u64>,
    /// `None` if the window has no event.
    pub(super) excerpt: Option<Excerpt>,
    /// The times and tracks of the ends that are exceptions. One in the window is left out, since its
    /// range began earlier. One after it is kept, since its range began in the window.
    exceptions: FxHashSet<(u64, Option<u64>)>,
    launches: FxHashSet<u64>,
    /// Whether the begin of the latest GPU work or async call was kept. Its end comes right after it.
    has_begin: bool,
}

impl Window {
    pub(super) fn find(process: &Process, times: Range<u64>, progress: &Meter) -> Result<Self> {
        let mut window = Self { times: times.clone(), ..Self::default() };
        // For each stack, whether each of its open ranges began in the window.
        let mut stacks = FxHashMap::<_, Vec<bool>>::default();
        process.read(progress, |step| {
            let event = match step {
                Step::Event(event) if window.with_grace().contains(&event.time) => event,
                // A CUDA program that has no annotations has only these.
                Step::Launch(launch) if times.contains(&launch.time) => {
                    window.launches.insert(launch.id);
                    return window.include(launch.time);
                }
                _ => return,
            };
            let stack = |place| match place {
                Place::Thread => (None, event.thread),
                Place::Stack(track) | Place::Own(track) => (Some(track), 0),
            };
            let mut is_kept = times.contains(&event.time);
            match event.kind {
                Kind::Begin(place) => stacks.entry(stack(place)).or_default().push(is_kept),
                Kind::End(place) => {
                    let has_begin = stacks.get_mut(&stack(place)).and_then(Vec::pop) == Some(true);
                    if std::mem::replace(&mut is_kept, has_begin) != has_begin {
                        window.exceptions.insert((event.time, stack(place).0));
                    }
                }
                _ => {}
            }
            if is_kept {
                window.include(event.time);
            }
        })?;
        Ok(window)
    }

    fn with_grace(&self) -> Range<u64> {
        self.times.start..self.times.end.saturating_add(GRACE.as_nanos() as u64)
    }

    fn include(&mut self, time: u64) {
        let first = self.excerpt.map_or(time, |excerpt| excerpt.first);
        self.excerpt = Some(Excerpt { first, last: time });
    }

    pub(super) fn has(&mut self, packet: &Packet, time: u64) -> bool {
        let is_inside = self.times.contains(&time);
        let Some(event) = &packet.event else {
            return match Link::from_number(packet.link.into()) {
                None | Some(Link::IsAsync | Link::IsNotAsync) => true,
                Some(Link::Finish | Link::FinishAfterDrop | Link::Fields) => {
                    self.with_grace().contains(&time)
                }
                Some(_) => is_inside,
            };
        };
        match (packet.own_clock, event.kind) {
            (Some(_), kind::END) => self.has_begin,
            (Some(_), _) => {
                let launch = event.flows.first();
                self.has_begin = launch.map_or(is_inside, |id| self.launches.contains(id));
                self.has_begin
            }
            (None, kind::END) => is_inside != self.exceptions.contains(&(time, event.track)),
            (None, _) => is_inside,
        }
    }
}
