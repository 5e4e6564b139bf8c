//! Heat spreads along a rod that is split between MPI ranks, and one rank has more work than the
//! others. They wait for it in MPI, and the report names it.
//!
//! ```text
//! cargo build --release --package rangemark-examples --features mpi --bin halo
//! rangemark run --mpi -- mpirun -n 4 target/release/halo
//! ```

use std::hint::black_box;

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use rangemark::{Color, annotate, range};

const CELLS: usize = 50_000;
const STEPS: usize = 20;
const SLOW_RANK: i32 = 1;

fn main() {
    let universe = mpi::initialize().expect("MPI starts only once");
    let world = universe.world();
    // The first and last cells are the halo: copies of the neighbours' edges.
    let mut rod = vec![f64::from(world.rank()); CELLS + 2];
    let mut next = rod.clone();
    let sweeps = if world.rank() == SLOW_RANK { 16 } else { 2 };

    world.barrier();
    let mut change = 0.0;
    for _ in 0..STEPS {
        let _step = range!("step");
        exchange(&world, &mut rod);
        let own = relax(&rod, &mut next, sweeps);
        std::mem::swap(&mut rod, &mut next);

        let _converge = range!(color: Color::BLUE, "converge");
        world.all_reduce_into(&own, &mut change, SystemOperation::max());
    }
    let is_first = world.rank() == 0;
    drop(universe);

    if is_first {
        let _print = range!("print");
        println!("after {STEPS} steps, the largest change is {change:.4}");
    }
}

/// Swaps edges with both neighbours on a ring.
#[annotate]
fn exchange(world: &SimpleCommunicator, rod: &mut [f64]) {
    let at = |offset: i32| world.process_at_rank((world.rank() + offset).rem_euclid(world.size()));
    let (first, last) = (rod[1], rod[CELLS]);
    send_receive_into(&last, &at(1), &mut rod[0], &at(-1));
    send_receive_into(&first, &at(-1), &mut rod[CELLS + 1], &at(1));
}

/// Takes one time step, `sweeps` times over, and gives the largest change.
#[annotate]
fn relax(rod: &[f64], next: &mut [f64], sweeps: u32) -> f64 {
    let mut change = 0.0;
    for _ in 0..sweeps {
        for (cell, around) in next[1..].iter_mut().zip(black_box(rod).windows(3)) {
            *cell = (around[0] + 2.0 * around[1] + around[2]) / 4.0;
            change = f64::max(change, (*cell - around[1]).abs());
        }
    }
    change
}
