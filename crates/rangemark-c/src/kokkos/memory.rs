//! Allocations, deep copies and dual views.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rangemark::source::{self, Annotation, Site};

use super::kinds::{COPY, DUAL_VIEW, KOKKOS, MEMORY, of_kind};
use crate::handles::Handles;
use crate::stacks::{self, Key};
use crate::text::{self, lossy};

/// `Kokkos_Profiling_SpaceHandle`.
#[repr(C)]
struct Space([u8; 64]);

impl Space {
    /// Kokkos never writes the last byte.
    fn name(&self) -> &[u8] {
        self.0[..63].split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// Changes the count of live bytes, even during a pause, and reports it.
    fn count(&self, change: impl Fn(u64) -> u64) {
        const SPACES: usize = 64;
        const SUFFIX: &[u8] = b" live bytes";
        static COUNTERS: Handles<Site, SPACES> = Handles::new();
        /// By the counter's handle.
        static LIVE: [AtomicU64; SPACES] = [const { AtomicU64::new(0) }; SPACES];

        let (space, mut name) = (self.name(), [0; 64 + SUFFIX.len()]);
        let name = &mut name[..space.len() + SUFFIX.len()];
        name.iter_mut().zip(space.iter().chain(SUFFIX)).for_each(|(to, from)| *to = *from);
        if let Some(counter) = source::site(&KOKKOS, name)
            && let Some(live) = LIVE.get(COUNTERS.handle(counter).wrapping_sub(1))
            && let Ok(before) = live.fetch_update(Relaxed, Relaxed, |live| Some(change(live)))
        {
            Annotation::at(counter).payload(change(before)).counter();
        }
    }
}

macro_rules! allocations {
    ($($hook:ident: $verb:literal, $change:ident;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $hook(space: Space, label: *const c_char, _: *const c_void, bytes: u64) {
            if source::enabled() {
                // SAFETY: Kokkos's rule.
                let label = lossy(unsafe { text::c_str(label) }.to_bytes());
                let place = lossy(space.name());
                let name = format_args!("{} {label} ({place})", $verb);
                of_kind(&MEMORY, Annotation::format(name)).payload(bytes).mark();
                space.count(|live| live.$change(bytes));
            }
        }
    )+};
}

allocations! {
    kokkosp_allocate_data: "allocate", saturating_add;
    kokkosp_deallocate_data: "deallocate", saturating_sub;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_begin_deep_copy(
    to_space: Space,
    to: *const c_char,
    _: *const c_void,
    from_space: Space,
    from: *const c_char,
    _: *const c_void,
    bytes: u64,
) {
    // SAFETY: Kokkos's rule.
    let [to, from] = [to, from].map(|label| lossy(unsafe { text::c_str(label) }.to_bytes()));
    let (to_space, from_space) = (lossy(to_space.name()), lossy(from_space.name()));
    let name = format_args!("deep_copy {from} ({from_space}) to {to} ({to_space})");
    let copy = of_kind(&COPY, Annotation::format(name)).payload(bytes);
    stacks::push_range(Key::KokkosCopies, || copy.range());
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_deep_copy() {
    stacks::pop(Key::KokkosCopies);
}

macro_rules! dual_views {
    ($($hook:ident: $verb:literal, $preposition:literal;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $hook(label: *const c_char, _: *const c_void, is_device: bool) {
            // SAFETY: Kokkos's rule.
            let label = lossy(unsafe { text::c_str(label) }.to_bytes());
            let side = if is_device { "device" } else { "host" };
            let name = format_args!("{} {label} {} {side}", $verb, $preposition);
            of_kind(&DUAL_VIEW, Annotation::format(name)).mark();
        }
    )+};
}

dual_views! {
    kokkosp_dual_view_sync: "sync", "to";
    kokkosp_dual_view_modify: "modify", "on";
}
