//! Profiling sections, which may overlap and so become start/end ranges.

use std::ffi::c_char;

use rangemark::Interval;
use rangemark::source::Annotation;
use rangemark::source::{self, Misuse};
use rangemark_os::errno::SyscallGuard;

use super::kinds::{SECTION, of_kind};
use crate::slab::Slab;
use crate::text;

struct Section {
    name: Vec<u8>,
    running: Interval,
}

static SECTIONS: Slab<Section, 16384, 32> = Slab::new();

impl Section {
    fn start(&mut self) {
        self.stop();
        self.running = of_kind(&SECTION, Annotation::new(&self.name)).start();
    }

    fn stop(&mut self) {
        self.running = Interval::default();
    }
}

pub(super) fn stop_all() {
    SECTIONS.ids().for_each(|id| _ = SECTIONS.update(id, Section::stop));
}

/// Zero is the id of a section that found no room, which was reported then.
fn check_section<T>(id: u32, found: Option<T>) {
    if found.is_none() && id != 0 {
        source::report(
            Misuse::BadHandle,
            format_args!("a Kokkos section that does not exist is ignored"),
        );
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_create_profile_section(name: *const c_char, id: Option<&mut u32>) {
    let Some(id) = id else { return };
    // SAFETY: Kokkos's rule.
    let given = unsafe { text::c_str(name) }.to_bytes();
    let (_guard, mut name) = (SyscallGuard::new(), Vec::new());
    if name.try_reserve_exact(given.len()).is_err() {
        *id = 0;
        return source::report_dropped(Misuse::NoMemory, 1);
    }
    name.extend_from_slice(given);
    *id = SECTIONS.insert(|| Section { name, running: Interval::default() }).unwrap_or_else(|| {
        source::report(
            Misuse::TooManyOpen,
            format_args!("Kokkos sections beyond 16384 are dropped"),
        );
        0
    }) as u32;
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_start_profile_section(id: u32) {
    if id == 0 {
        of_kind(&SECTION, Annotation::new("")).lost(Misuse::TooManyOpen);
    }
    check_section(id, SECTIONS.update(id.into(), Section::start));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_stop_profile_section(id: u32) {
    check_section(id, SECTIONS.update(id.into(), Section::stop));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_destroy_profile_section(id: u32) {
    check_section(id, SECTIONS.remove(id.into()));
}
