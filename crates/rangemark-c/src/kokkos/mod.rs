//! The Kokkos tool: the hooks that Kokkos looks up in `KOKKOS_TOOLS_LIBS`.
//!
//! Those that are unsafe rely on Kokkos for pointers that are null or valid for the call.
#![allow(unsafe_code)]

mod kinds;
mod labels;
mod memory;
mod options;
mod sections;

use std::ffi::{c_char, c_int, c_void};

use rangemark::Category;
use rangemark::source::{self, Annotation};

use self::kinds::{EVENT, FENCE, FOR, KOKKOS, REDUCE, REGION, SCAN, of_kind};
use self::options::{is_for_a_tool, wait_for_devices};
use crate::stacks::{self, Key};
use crate::text;

/// # Safety
///
/// `name` must be null, or a C string that lasts for `'a`.
unsafe fn named<'a>(kind: &'static Category, name: *const c_char) -> Annotation<'a> {
    // SAFETY: the caller vouches for it.
    of_kind(kind, unsafe { text::annotation(name) })
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_init_library(_sequence: c_int, version: u64, _: u32, _: *const c_void) {
    source::metadata(
        "Kokkos Tools interface",
        rangemark_os::text::Text::new().format(&format_args!("{version}")).as_str(),
    );
}

/// Ends what the program left open, so that it has a duration.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_finalize_library() {
    stacks::clear(Key::KokkosRegions);
    sections::stop_all();
}

// The id of a kernel or a fence is the token of its range.
macro_rules! kernels {
    ($($kind:ident: $begin:ident, $end:ident;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(name: *const c_char, device: u32, id: Option<&mut u64>) {
            let Some(id) = id else { return };
            *id = 0;
            if KOKKOS.is_enabled() {
                wait_for_devices();
                // SAFETY: Kokkos's rule.
                let name = labels::readable(unsafe { text::c_str(name) }.to_bytes());
                let kernel = of_kind(&$kind, Annotation::new(name)).payload(device);
                *id = rangemark::Range::into_raw(kernel.range());
            }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(id: u64) {
            if id != 0 {
                wait_for_devices();
                drop(rangemark::Range::from_raw(id));
            }
        }
    )+};
}

kernels! {
    FOR: kokkosp_begin_parallel_for, kokkosp_end_parallel_for;
    REDUCE: kokkosp_begin_parallel_reduce, kokkosp_end_parallel_reduce;
    SCAN: kokkosp_begin_parallel_scan, kokkosp_end_parallel_scan;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_begin_fence(name: *const c_char, device: u32, id: Option<&mut u64>) {
    let Some(id) = id else { return };
    // SAFETY: Kokkos's rule.
    let name = unsafe { text::c_str(name) };
    *id = match KOKKOS.is_enabled() && !is_for_a_tool(name) {
        true => {
            let fence = of_kind(&FENCE, Annotation::from_c_str(name)).payload(device);
            rangemark::Range::into_raw(fence.range())
        }
        false => 0,
    };
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_fence(id: u64) {
    drop(rangemark::Range::from_raw(id));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: Kokkos's rule.
    stacks::push_range(Key::KokkosRegions, || unsafe { named(&REGION, name) }.range());
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    stacks::pop(Key::KokkosRegions);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_profile_event(name: *const c_char) {
    // SAFETY: Kokkos's rule.
    unsafe { named(&EVENT, name) }.mark();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_declare_metadata(key: *const c_char, value: *const c_char) {
    // SAFETY: Kokkos's rule.
    unsafe { text::metadata(key, value) };
}
