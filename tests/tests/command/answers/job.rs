//! Writes the traces of an MPI job that never ran. Each transfer takes a microsecond.

use super::script::Script;
use super::{Desk, MS};

const TRANSFER: u64 = 1000;

#[derive(Clone)]
pub(super) struct Job {
    pub(super) ranks: Vec<Script>,
    now: Vec<u64>,
}

impl Job {
    pub(super) fn new(size: usize) -> Self {
        let rank = |rank| {
            Script::rank(rank, size as u64).metadata("mpi.matched", 1).range("MPI_Init", 0).clone()
        };
        Self { ranks: (0..size as u64).map(rank).collect(), now: vec![0; size] }
    }

    /// A job of 20 steps, each of which ends with an `MPI_Allreduce`.
    pub(super) fn of_steps(size: usize, step: impl Fn(&mut Self, usize)) -> Self {
        let mut job = Self::new(size);
        for number in 0..20 {
            job.ranks.iter_mut().for_each(|rank| _ = rank.push("step"));
            step(&mut job, number);
            job.collective("MPI_Allreduce", 0..size, 0, TRANSFER);
            job.ranks.iter_mut().for_each(|rank| _ = rank.pop());
        }
        job
    }

    /// With no name, the time is outside any range.
    pub(super) fn work(&mut self, rank: usize, name: &str, ms: u64) {
        self.now[rank] += ms * MS;
        match name {
            "" => self.ranks[rank].wait(ms * MS),
            _ => self.ranks[rank].range(name, ms * MS),
        };
    }

    /// A call that has the fields `early` and `late`, and takes a transfer's time from `until` on.
    pub(super) fn call(
        &mut self,
        rank: usize,
        name: &str,
        [early, late]: [&[(&str, u64)]; 2],
        until: u64,
    ) -> u64 {
        let start = self.now[rank];
        self.now[rank] = start.max(until) + TRANSFER;
        self.ranks[rank].push_with(name, early).wait(self.now[rank] - start).pop_with(late);
        start
    }

    /// A message, whose send waits for the receiver only if it is large.
    pub(super) fn message(&mut self, from: usize, to: usize, bytes: u64) {
        let until = if bytes > 1000 { self.now[to] } else { 0 };
        let sent = [("peer", to as u64), ("tag", 0), ("bytes", bytes), ("sent", 1)];
        let start = self.call(from, "MPI_Send", [&sent, &[]], until);
        self.call(
            to,
            "MPI_Recv",
            [&[("peer", from as u64), ("tag", 0)], &[("bytes", bytes)]],
            start,
        );
    }

    pub(super) fn collective(
        &mut self,
        name: &str,
        ranks: std::ops::Range<usize>,
        comm: u64,
        transfer: u64,
    ) {
        let until = self.now[ranks.clone()].iter().max().unwrap() + transfer - TRANSFER;
        for rank in ranks.clone() {
            self.call(
                rank,
                name,
                [&[("comm", comm), ("comm_size", ranks.len() as u64)], &[]],
                until,
            );
        }
    }

    /// One that is marked as the interposer marks those of the world.
    pub(super) fn barrier(&mut self) {
        let until = *self.now.iter().max().unwrap();
        for rank in 0..self.ranks.len() {
            self.call(
                rank,
                "MPI_Barrier",
                [&[("payload", 0), ("comm_size", self.ranks.len() as u64)], &[]],
                until,
            );
        }
    }

    pub(super) fn end(mut self) -> Desk {
        let until = *self.now.iter().max().unwrap();
        (0..self.ranks.len()).for_each(|rank| _ = self.call(rank, "MPI_Finalize", [&[]; 2], until));
        Desk::with(self.ranks)
    }
}
