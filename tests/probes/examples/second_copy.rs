//! A library with a copy of rangemark of its own, as a preloaded tool has.
#![allow(unsafe_code)]

use rangemark::{range, source};

/// Names the thread and the process, as the MPI interposer does.
#[unsafe(no_mangle)]
pub extern "C" fn second_copy_name() {
    source::name_process("chosen process");
    rangemark::name_thread("chosen thread");
}

/// Calls `inner` inside a range.
#[unsafe(no_mangle)]
pub extern "C" fn second_copy_call(inner: extern "C" fn()) {
    let _range = range!("second");
    inner();
}
