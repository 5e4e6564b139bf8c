//! What MPI calls moved, and between which ranks.
//!
//! The interposer puts a call's message on its range, as fields. If a call has several, each is a
//! mark inside it. A call with no fields, such as a collective, has its bytes as the payload.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::model::{Ending, Pair};
use crate::small::{add, add_bytes};
use crate::trace::{Envelope, Event, Value};

/// The most pairs that are kept. Ten thousand ranks can have a hundred million.
pub(crate) const MOST_PAIRS: usize = 10_000;

pub(crate) fn keep_busiest(pairs: &mut Vec<Pair>) {
    pairs.sort_by_key(|pair| (Reverse((pair.bytes, pair.messages)), pair.from, pair.to));
    pairs.truncate(MOST_PAIRS);
}

/// What is known of an MPI call so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Call {
    peer: Option<u32>,
    bytes: Option<u64>,
    is_sent: bool,
    /// The bytes of the marks inside it.
    marked: Option<u64>,
}

impl Call {
    /// Also follows whether the process is between the start and the end of MPI.
    pub(crate) fn new(begin: &Event, ending: &mut Ending) -> Self {
        match begin.name() {
            Some("MPI_Init" | "MPI_Init_thread") => ending.is_in_job = true,
            Some("MPI_Finalize") => ending.is_in_job = false,
            _ => {}
        }
        Self { bytes: begin.payload().and_then(Value::whole), ..Self::default() }.with(begin)
    }

    fn with(mut self, event: &Event) -> Self {
        let Self { peer, bytes, is_sent, .. } = self;
        let mut all = Envelope { peer, bytes, is_sent, ..Envelope::default() };
        all.add(event);
        (self.peer, self.bytes, self.is_sent) = (all.peer, all.bytes, all.is_sent);
        self
    }
}

/// What one rank sent to each other. Counting only sends counts each message once.
#[derive(Debug, Default)]
pub(crate) struct Traffic(FxHashMap<u32, Pair>);

impl Traffic {
    /// Takes in a call that has ended, and gives its bytes.
    pub(crate) fn add_call(&mut self, call: Call, end: &Event) -> Option<u64> {
        let call = call.with(end);
        self.add(&call);
        // `MPI_Sendrecv` has both, and stands for what it sends.
        call.bytes.or(call.marked)
    }

    pub(crate) fn add_mark(&mut self, mark: &Event, around: Option<&mut Call>) {
        let message = Call::default().with(mark);
        self.add(&message);
        if let Some(call) = around {
            add_bytes(&mut call.marked, message.bytes);
        }
    }

    fn add(&mut self, message: &Call) {
        if let Some(to) = message.peer.filter(|_| message.is_sent) {
            let pair = self.0.entry(to).or_insert(Pair { to, ..Pair::default() });
            pair.messages += 1;
            add(&mut pair.bytes, message.bytes.unwrap_or(0));
        }
    }

    /// The pairs, whose sender is still to be filled in.
    pub(crate) fn into_pairs(self) -> Vec<Pair> {
        self.0.into_values().collect()
    }
}
