//! The backends for other makers' profilers.

mod caliper;
mod capture;
mod itt;
mod kokkos;
mod nsys;
mod nvtx;
mod roctx;
