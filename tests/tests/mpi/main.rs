//! The MPI interposer, under real Open MPI and MPICH.

mod callers;
mod host;
mod launch;
mod profiles;
mod table;
