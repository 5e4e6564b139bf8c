//! A shared library with its own copy of rangemark.
#![allow(unsafe_code)]

/// Opens and closes a range.
#[unsafe(no_mangle)]
pub extern "C" fn work() {
    let _range = rangemark::range!("in the plug-in");
}
