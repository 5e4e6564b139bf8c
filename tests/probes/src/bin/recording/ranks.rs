//! Processes that record what the MPI interposer would.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use rangemark::range;
use rangemark::source::{self, Annotation, Role};

use crate::shapes::sleep;
use crate::system;

/// An event as the interposer makes it.
pub(crate) fn mpi(name: &str) -> Annotation<'static> {
    let site = source::site(source::domain("MPI"), name).unwrap();
    Annotation::at(site).role(Role::Communication)
}

fn init(rank: u32, size: u32) {
    let name = format!("MPI Rank {rank}");
    source::name_process(&name);
    rangemark::name_thread(&name);
    source::metadata("mpi.rank", &rank.to_string());
    source::metadata("mpi.size", &size.to_string());
}

/// Four ranks with two pids. The second host booted earlier, its system time is 5 s off, and its
/// first rank is slow.
pub(crate) fn on_two_hosts() {
    let (world, mut shared) = (system::shared(-1), MaybeUninit::uninit());
    unsafe {
        libc::pthread_barrierattr_init(shared.as_mut_ptr());
        libc::pthread_barrierattr_setpshared(shared.as_mut_ptr(), libc::PTHREAD_PROCESS_SHARED);
        libc::pthread_barrier_init(world, shared.as_ptr(), 4);
    }
    let ranks = [0, 1, 2, 3].map(|rank| {
        system::spawn(|| {
            let host = rank / 2;
            system::HOST.store(host, Relaxed);
            system::PID.store(100 + rank % 2, Relaxed);
            system::BOOT_TIME_AHEAD.store(86_400 * i64::from(host), Relaxed);
            system::SYSTEM_TIME_AHEAD.store(5 * i64::from(host), Relaxed);
            init(rank as u32, 4);
            for _ in 0..5 {
                let _step = range!("step");
                let compute = range!("compute");
                sleep(if rank == 2 { 60 } else { 1 });
                drop(compute);
                drop(mpi("MPI_Send").payload(1000).range());
                if rank == 3 {
                    // On another communicator, so no use for lining up.
                    drop(mpi("MPI_Barrier").range());
                }
                let _barrier = mpi("MPI_Barrier").payload(0).range();
                unsafe { libc::pthread_barrier_wait(world) };
            }
        })
    });
    ranks.into_iter().for_each(system::wait);
}

/// Two hosts whose clocks agree. The second records so much that it keeps only its last barriers.
pub(crate) fn lopsided() {
    let ranks = [0, 1].map(|rank| {
        system::spawn(|| {
            system::HOST.store(rank as i32, Relaxed);
            init(rank, 2);
            for _ in 0..20 {
                (0..rank * 2000).for_each(|_| drop(range!("work")));
                let _barrier = mpi("MPI_Barrier").payload(0).range();
                sleep(20);
            }
        })
    });
    ranks.into_iter().for_each(system::wait);
}

/// Many ranks, eight to a host, that run one after another.
pub(crate) fn one_by_one(size: u32) {
    for rank in 0..size {
        system::wait(system::spawn(|| {
            system::HOST.store(rank as i32 / 8, Relaxed);
            system::PID.store(100 + rank as i32 % 8, Relaxed);
            system::BOOT_TIME_AHEAD.store(86_400 * i64::from(rank / 8), Relaxed);
            init(rank, size);
            drop(mpi("MPI_Send").payload(rank).range());
            if rank < 3 || rank == 7 {
                drop(range!("some"));
            }
        }));
    }
}
