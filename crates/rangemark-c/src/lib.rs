//! librangemark: four sources of annotations in one C library.
//!
//! - The C API of `include/rangemark.h`, on which the C++ header and the Fortran module are written.
//! - A Kokkos tool, for `KOKKOS_TOOLS_LIBS`.
//! - An NVTX tool, for `NVTX_INJECTION64_PATH`.
//! - A CUDA tool, for `CUDA_INJECTION64_PATH`.
//!
//! It has no Rust API. Build it with `cargo xtask install --prefix DIR`.
#![cfg(target_os = "linux")]

mod api;
mod attributes;
mod calls;
mod cuda;
mod fields;
mod functions;
mod handles;
mod intervals;
mod kokkos;
mod locations;
mod nvtx;
mod payload;
mod slab;
mod stacks;
mod text;
