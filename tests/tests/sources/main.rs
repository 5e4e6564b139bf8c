//! The ways into the facade other than its Rust API.

mod cuda_tool;
mod hostile;
mod kokkos_tool;
mod language_fields;
mod languages;
mod mpi;
mod nvtx_extensions;
mod nvtx_tool;
mod parents;
mod python;
mod roctx_tool;
mod tracing;
