//! The functions of `rangemark.h`, which documents them.
//!
//! Those that are unsafe rely on its rule that a pointer is null or points to what its type says.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::fmt::{self, Write};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rangemark::source::{self, Annotation, Misuse, Role};
use rangemark::{Claim, Parent, Range};
use rangemark_os::text::Text;

use crate::attributes::{Attributes, described, function_range, located, shows_locations};
use crate::fields::Field;
use crate::handles::{CATEGORIES, DOMAINS};
use crate::slab::Slab;
use crate::{calls, intervals, text};

/// Set once start-up has found no listener, which is final. The header then skips its calls.
#[unsafe(no_mangle)]
static rangemark_idle_: AtomicU8 = AtomicU8::new(0);

/// Defines functions that do nothing, and give zero, while nobody listens.
macro_rules! gated {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            // Unlike `enabled`, the macros' check is true only once start-up has ended.
            if rangemark::__private::is_idle() {
                if rangemark_idle_.load(Relaxed) == 0 {
                    rangemark_idle_.store(1, Relaxed);
                }
                return Default::default();
            }
            $body
        }
    )+};
}

gated! {
    fn rangemark_push(name: *const c_char) {
        // SAFETY: the header's rule.
        unsafe { text::annotation(name) }.push();
    }

    fn rangemark_push_with(name: *const c_char, attributes: *const Attributes) {
        // SAFETY: the header's rule.
        unsafe { described(name, attributes, |annotation| annotation.push()) };
    }

    fn rangemark_pop() {
        rangemark::pop();
    }

    fn rangemark_pop_named(name: *const c_char) {
        // SAFETY: the header's rule.
        source::pop_named(unsafe { text::c_str(name) }.to_bytes());
    }

    fn rangemark_current() -> u64 {
        rangemark::current().into_raw()
    }

    fn rangemark_enter(parent: u64) {
        source::enter(Parent::from_raw(parent));
    }

    fn rangemark_leave() {
        source::leave();
    }

    fn rangemark_call_start(name: *const c_char, attributes: *const Attributes, parent: u64) -> u64 {
        // SAFETY: the header's rule.
        unsafe { described(name, attributes, |it| calls::start(it, Parent::from_raw(parent))) }
    }

    // These two are for the Python package, and are in no header.
    fn rangemark_call_start_unwatched_(name: *const c_char, attributes: *const Attributes, parent: u64) -> u64 {
        let start = |it: Annotation<'_>| calls::start(it.role(Role::Unwatched), Parent::from_raw(parent));
        // SAFETY: the header's rule.
        unsafe { described(name, attributes, start) }
    }

    fn rangemark_call_scope_(call: u64) -> u64 {
        calls::scope(call)
    }

    fn rangemark_call_suspend(call: u64) {
        calls::suspend(call);
    }

    fn rangemark_call_resume(call: u64) {
        calls::resume(call);
    }

    fn rangemark_call_end(call: u64) {
        calls::end(call);
    }

    fn rangemark_open(name: *const c_char) -> u64 {
        // SAFETY: the header's rule.
        Range::into_raw(unsafe { text::annotation(name) }.range())
    }

    fn rangemark_open_with(name: *const c_char, attributes: *const Attributes) -> u64 {
        // SAFETY: the header's rule.
        Range::into_raw(unsafe { described(name, attributes, |annotation| annotation.range()) })
    }

    fn rangemark_push_at_(name: *const c_char, file: *const c_char, function: *const c_char, line: u32) {
        match shows_locations() {
            // SAFETY: the header's rule.
            true => unsafe { located(name, file, function, line, |annotation| annotation.push()) },
            // SAFETY: the header's rule.
            false => unsafe { rangemark_push(name) },
        }
    }

    fn rangemark_open_at_(name: *const c_char, file: *const c_char, function: *const c_char, line: u32) -> u64 {
        let open = |annotation: Annotation<'_>| Range::into_raw(annotation.range());
        match shows_locations() {
            // SAFETY: the header's rule.
            true => unsafe { located(name, file, function, line, open) },
            // SAFETY: the header's rule.
            false => unsafe { rangemark_open(name) },
        }
    }

    fn rangemark_open_function_(
        name: *const c_char,
        signature: *const c_char,
        variable: *const c_char,
        attributes: *const Attributes
    ) -> u64 {
        // SAFETY: the header's rule.
        Range::into_raw(unsafe { function_range([name, signature, variable], attributes) })
    }

    fn rangemark_record(field: Field) {
        // SAFETY: the header's rule.
        unsafe { field.read(|name, value| source::record(name, value)) };
    }

    fn rangemark_record_scope(scope: u64, field: Field) {
        let range = ManuallyDrop::new(Range::from_raw(scope));
        // SAFETY: the header's rule.
        unsafe { field.read(|name, value| range.record(name, value)) };
    }

    fn rangemark_record_interval(interval: u64, field: Field) {
        // SAFETY: the header's rule.
        intervals::record(interval, |range| unsafe { field.read(|name, value| range.record(name, value)) });
    }

    fn rangemark_mark(name: *const c_char) {
        // SAFETY: the header's rule.
        unsafe { text::annotation(name) }.mark();
    }

    fn rangemark_mark_with(name: *const c_char, attributes: *const Attributes) {
        // SAFETY: the header's rule.
        unsafe { described(name, attributes, |annotation| annotation.mark()) };
    }

    fn rangemark_start(name: *const c_char) -> u64 {
        // SAFETY: the header's rule.
        start(unsafe { text::annotation(name) })
    }

    fn rangemark_start_with(name: *const c_char, attributes: *const Attributes) -> u64 {
        // SAFETY: the header's rule.
        unsafe { described(name, attributes, start) }
    }

    fn rangemark_end(interval: u64) {
        intervals::end(interval);
    }

    fn rangemark_counter(name: *const c_char, value: f64) {
        // SAFETY: the header's rule.
        unsafe { text::annotation(name) }.payload(value).counter();
    }

    fn rangemark_counter_with(name: *const c_char, attributes: *const Attributes) {
        // SAFETY: the header's rule.
        unsafe { described(name, attributes, |annotation| annotation.counter()) };
    }

    fn rangemark_name_thread(name: *const c_char) {
        let mut buffer = Text::new();
        // SAFETY: the header's rule.
        rangemark::name_thread(unsafe { text::string(name, &mut buffer) });
    }

    fn rangemark_name_process(name: *const c_char) {
        let mut buffer = Text::new();
        // SAFETY: the header's rule.
        source::name_process(unsafe { text::string(name, &mut buffer) });
    }

    fn rangemark_name_device(device: u32, name: *const c_char) {
        let mut buffer = Text::new();
        // SAFETY: the header's rule.
        rangemark::name_device(device, unsafe { text::string(name, &mut buffer) });
    }

    fn rangemark_metadata(key: *const c_char, value: *const c_char) {
        // SAFETY: the header's rule.
        unsafe { text::metadata(key, value) };
    }

    fn rangemark_flush() {
        rangemark::flush();
    }

    fn rangemark_enabled() -> c_int {
        source::enabled().into()
    }
}

fn start(annotation: Annotation<'_>) -> u64 {
    if source::enabled() { intervals::start(annotation) } else { 0 }
}

/// What `rangemark_idle_` is to the header, for the Fortran module, which cannot refer to a variable.
#[unsafe(no_mangle)]
extern "C" fn rangemark_is_idle_() -> c_int {
    rangemark::__private::is_idle().into()
}

#[unsafe(no_mangle)]
extern "C" fn rangemark_close(scope: u64) {
    drop(Range::from_raw(scope));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rangemark_domain(name: *const c_char) -> u32 {
    // SAFETY: the header's rule.
    let name = unsafe { text::optional(name) };
    let domain = source::domain(name);
    if domain.is_default() { 0 } else { DOMAINS.handle(domain) as u32 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rangemark_category(id: u32, name: *const c_char) -> u32 {
    // SAFETY: the header's rule.
    let name = unsafe { text::optional(name) };
    if id == 0 && name.is_empty() {
        return 0;
    }
    let category = source::category((id != 0).then_some(id), name);
    category.map_or(0, |category| CATEGORIES.handle(category) as u32)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rangemark_color(name: *const c_char) -> u32 {
    // SAFETY: the header's rule.
    let name = unsafe { text::optional(name) };
    if name.is_empty() { 0 } else { source::color(name).to_argb() }
}

#[unsafe(no_mangle)]
extern "C" fn rangemark_pause() {
    rangemark::pause();
}

#[unsafe(no_mangle)]
extern "C" fn rangemark_resume() {
    rangemark::resume();
}

// These two are not gated, since Nsight may wait for a window without listening to annotations.
#[unsafe(no_mangle)]
extern "C" fn rangemark_capture_start() {
    source::capture_start();
}

#[unsafe(no_mangle)]
extern "C" fn rangemark_capture_stop() {
    source::capture_stop();
}

static CLAIMS: Slab<Claim, 1024> = Slab::new();

#[unsafe(no_mangle)]
unsafe extern "C" fn rangemark_claim(name: *const c_char) -> u64 {
    let mut buffer = Text::new();
    // SAFETY: the header's rule.
    let name = unsafe { text::string(name, &mut buffer) };
    CLAIMS.insert(|| rangemark::claim(name)).unwrap_or_else(|| {
        source::report(Misuse::TooManyOpen, format_args!("claims beyond 1024 are ignored"));
        0
    })
}

#[unsafe(no_mangle)]
extern "C" fn rangemark_release(claim: u64) {
    if claim != 0 && CLAIMS.remove(claim).is_none() {
        source::report(
            Misuse::BadHandle,
            format_args!("the release of a claim that is not held is ignored"),
        );
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rangemark_status(buffer: *mut c_char, size: usize) -> usize {
    let size = if buffer.is_null() { 0 } else { size };
    let room = match size {
        0 => &mut [],
        // SAFETY: the buffer has `size` bytes.
        _ => unsafe { std::slice::from_raw_parts_mut(buffer.cast::<u8>(), size) },
    };
    let mut text = Snprintf { room, len: 0 };
    let _ = write!(text, "{}", rangemark::status());
    text.len
}

/// Keeps the whole characters that fit with a NUL after them, and counts all bytes.
struct Snprintf<'a> {
    room: &'a mut [u8],
    len: usize,
}

impl Write for Snprintf<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if let Some(rest @ [_, ..]) = self.room.get_mut(self.len..) {
            let fits = &text.as_bytes()[..text.floor_char_boundary(rest.len() - 1)];
            rest[..fits.len()].copy_from_slice(fits);
            rest[fits.len()] = 0;
        }
        self.len += text.len();
        Ok(())
    }
}
