//! Profiling annotations.
