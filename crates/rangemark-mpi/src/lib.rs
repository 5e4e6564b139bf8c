//! `librangemark_mpi.so`: preload it, and each MPI call is a range in the domain `MPI`.
//!
//! ```text
//! rangemark run --mpi -- mpirun -n 4 ./app
//! ```
//!
//! One build serves Open MPI, the MPICH family and the standard ABI, and needs no `mpi.h`: every
//! argument of a wrapped call fits a machine word, so it is passed on unread to the next definition
//! of the same name. Only payloads, fields and the rank's name depend on which MPI that is.
//!
//! The crate has no Rust API. To wrap another call, add a line to `calls.rs`.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

#[macro_use]
mod export;
#[macro_use]
mod symbols;

mod abi;
mod arguments;
mod binding;
mod bytes;
mod call;
mod calls;
mod control;
mod domain;
mod entry;
mod gpu;
mod groups;
mod mpi;
mod narrow;
mod polling;
mod range;
mod rank;
mod scope;
mod status;
mod traffic;

/// An argument or a result, of whatever type. For an `int`, the upper half is junk.
type Word = usize;
