//! The rules for payloads, which the table of calls names.
//!
//! An argument that MPI ignores may hold anything. So each rule reads only those that count on
//! this rank whether or not it passes `MPI_IN_PLACE`, which in Fortran has no portable address.

use crate::Word;
use crate::arguments::Arguments;

/// With no elements, the datatype need not be valid, so `size` is not asked.
#[inline(always)]
fn times(count: i64, size: impl FnOnce() -> Option<u64>) -> Option<u64> {
    if count == 0 { Some(0) } else { u64::try_from(count).ok()?.checked_mul(size()?) }
}

impl Arguments<'_> {
    #[inline]
    fn is_nobody(&self, rank: Word) -> bool {
        self.int(rank) == Some(self.mpi.constants.proc_null)
    }

    #[inline]
    pub(crate) fn buffer(&self, count: Word, datatype: Word) -> Option<u64> {
        times(self.count(count)?, || self.size(datatype))
    }

    /// A buffer that goes to or comes from `peer`, which may be `MPI_PROC_NULL`.
    #[inline]
    pub(crate) fn message(&self, count: Word, datatype: Word, peer: Word) -> Option<u64> {
        if self.is_nobody(peer) { Some(0) } else { self.buffer(count, datatype) }
    }

    pub(crate) fn element(&self, datatype: Word, peer: Word) -> Option<u64> {
        if self.is_nobody(peer) { Some(0) } else { self.size(datatype) }
    }

    /// What is sent, or with nobody to send to, what can be received.
    pub(crate) fn exchange(
        &self,
        sendcount: Word,
        sendtype: Word,
        dest: Word,
        recvcount: Word,
        recvtype: Word,
        source: Word,
    ) -> Option<u64> {
        match self.is_nobody(dest) {
            true => self.message(recvcount, recvtype, source),
            false => self.buffer(sendcount, sendtype),
        }
    }

    /// Zero marks a barrier of the whole world, by which `rangemark merge` lines up clocks.
    pub(crate) fn barrier(&self, comm: Word) -> Option<u64> {
        self.comm(comm)?.is_world().then_some(0)
    }

    /// This rank's entry among `counts`.
    pub(crate) fn own_block(&self, counts: Word, datatype: Word, comm: Word) -> Option<u64> {
        times(self.count_at(counts, self.comm(comm)?.rank()?)?, || self.size(datatype))
    }

    /// This rank's block of a gather or scatter. The root takes it from the root's arguments.
    pub(crate) fn rooted(
        &self,
        count: Word,
        datatype: Word,
        root_count: Word,
        root_type: Word,
        root: Word,
        comm: Word,
    ) -> Option<u64> {
        self.block(count, datatype, root, comm, || self.buffer(root_count, root_type))
    }

    pub(crate) fn rooted_v(
        &self,
        count: Word,
        datatype: Word,
        root_counts: Word,
        root_type: Word,
        root: Word,
        comm: Word,
    ) -> Option<u64> {
        self.block(count, datatype, root, comm, || self.own_block(root_counts, root_type, comm))
    }

    fn block(
        &self,
        count: Word,
        datatype: Word,
        root: Word,
        comm: Word,
        at_root: impl FnOnce() -> Option<u64>,
    ) -> Option<u64> {
        match self.int(root)? {
            // The root's group of an intercommunicator has no blocks of its own.
            ..0 => Some(0),
            root if self.comm(comm)?.is_root(root) => at_root(),
            _ => self.buffer(count, datatype),
        }
    }

    /// This rank's block of an allgather. Only between groups does it differ from those received.
    pub(crate) fn gathered(
        &self,
        sendcount: Word,
        sendtype: Word,
        recvcount: Word,
        recvtype: Word,
        comm: Word,
    ) -> Option<u64> {
        match self.comm(comm)?.is_inter() {
            true => self.buffer(sendcount, sendtype),
            false => self.buffer(recvcount, recvtype),
        }
    }

    pub(crate) fn gathered_v(
        &self,
        sendcount: Word,
        sendtype: Word,
        recvcounts: Word,
        recvtype: Word,
        comm: Word,
    ) -> Option<u64> {
        match self.comm(comm)?.is_inter() {
            true => self.buffer(sendcount, sendtype),
            false => self.own_block(recvcounts, recvtype, comm),
        }
    }

    /// What an all-to-all receives from all its partners.
    pub(crate) fn each(&self, count: Word, datatype: Word, comm: Word) -> Option<u64> {
        times(self.partners(comm)?.0 as i64, || self.buffer(count, datatype))
    }

    pub(crate) fn each_v(&self, counts: Word, datatype: Word, comm: Word) -> Option<u64> {
        let add = |sum: i64, index| sum.checked_add(self.count_at(counts, index)?);
        times((0..self.partners(comm)?.0).try_fold(0, add)?, || self.size(datatype))
    }

    pub(crate) fn each_w(&self, counts: Word, datatypes: Word, comm: Word) -> Option<u64> {
        (0..self.partners(comm)?.0).try_fold(0, |sum: u64, index| {
            sum.checked_add(times(self.count_at(counts, index)?, || {
                self.size_at(datatypes, index)
            })?)
        })
    }
}
