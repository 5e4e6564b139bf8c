//! The MPI interposer, under real Open MPI and MPICH.

mod callers;
mod host;
mod launch;
mod messages;
mod profiles;
mod table;
mod verdicts;
