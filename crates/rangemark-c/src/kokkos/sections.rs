//! Profiling sections, which may overlap and so become start/end ranges.

use std::ffi::{CStr, c_char};

use rangemark::__private::foreign::{self, Fault};
use rangemark::Interval;
use rangemark::source::Annotation;

use super::{SECTION, of_kind};
use crate::slab::Slab;
use crate::text;

struct Section {
    name: Box<CStr>,
    running: Interval,
}

static SECTIONS: Slab<Section, 16384, 32> = Slab::new();

impl Section {
    fn start(&mut self) {
        self.stop();
        self.running = of_kind(&SECTION, Annotation::from_c_str(&self.name)).start();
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
        foreign::report(Fault::BadHandle, "a Kokkos section that does not exist is ignored");
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_create_profile_section(name: *const c_char, id: Option<&mut u32>) {
    let Some(id) = id else { return };
    // SAFETY: Kokkos's rule.
    let name = unsafe { text::c_str(name) };
    let make = || Section { name: name.into(), running: Interval::default() };
    *id = foreign::keeping_errno(|| SECTIONS.insert(make)).unwrap_or_else(|| {
        foreign::report(Fault::TooManyOpen, "Kokkos sections beyond 16384 are dropped");
        0
    }) as u32;
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_start_profile_section(id: u32) {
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
