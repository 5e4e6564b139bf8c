//! `rangemark._native`, the part of the Python package that runs for every annotation.
//!
//! It is written on librangemark's C API, so that it shares one engine with the tools for CUDA, NVTX
//! and Kokkos. `python/rangemark` has the rest of the package. It has no Rust API.
#![cfg(target_os = "linux")]

mod description;
mod frames;
mod functions;
mod library;
mod ranges;
mod tasks;
mod values;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::functions::{
        Parent, capture_start, capture_stop, counter, current, enabled, flush, mark, name_thread,
        pause, pop, push, resume, status,
    };
    #[pymodule_export]
    use crate::ranges::{
        Interval, Range, Template, close_scope, open_scope, range, start, start_call, template,
    };
    #[pymodule_export]
    use crate::tasks::Call;

    #[pymodule_init]
    fn load(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::library::load()
    }
}
