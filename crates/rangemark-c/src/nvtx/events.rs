//! An NVTX program's ranges and marks, as annotations.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

use rangemark::source::Annotation;
use rangemark::{Color, Fields};
use rangemark_nvtx_abi::{self as abi, Attributes};
use rangemark_os::text::Text;

use super::payloads::Payloads;
use super::strings::Registered;
use super::{DomainHandle, names};
use crate::attributes::read_sized;
use crate::stacks::{self, Key};
use crate::text;

/// Calls `send` with the annotation that `event` describes.
///
/// # Safety
///
/// `event` must be null, or as large as it says, with a message of the type that it says.
#[inline(always)]
pub(super) unsafe fn described<T>(
    domain: DomainHandle,
    event: *const Attributes,
    send: impl Fn(Annotation<'_>) -> T,
) -> T {
    // SAFETY: the caller vouches for it.
    let event = unsafe { read(event) };
    // SAFETY: the caller vouches for the event's payloads.
    match unsafe { Payloads::of(domain, &event) } {
        // SAFETY: the payloads are the event's own, which the caller vouches for.
        Some(payloads) => unsafe { with_payloads(domain, event, payloads, &send) },
        // SAFETY: the caller vouches for the event's message.
        None => unsafe { translated(domain, &event, send) },
    }
}

/// Like [`described`], with the fields and the attributes that `payloads` hold.
///
/// # Safety
///
/// The message of `event` must have the type that it says.
#[inline(never)]
pub(super) unsafe fn with_payloads<T>(
    domain: DomainHandle,
    mut event: Attributes,
    payloads: Payloads<'_>,
    send: &dyn Fn(Annotation<'_>) -> T,
) -> T {
    let mut name = Text::new();
    if names::domain(domain).is_enabled() {
        payloads.set_attributes(&mut event, &mut name);
    }
    let add = |fields: &mut Fields| payloads.fields(|name, value| fields.add(name, value));
    // SAFETY: the message is the caller's, or else `name`.
    unsafe { translated(domain, &event, |annotation| send(annotation.fields(&add))) }
}

/// # Safety
///
/// As for [`with_payloads`].
#[inline(always)]
unsafe fn translated<T>(
    domain: DomainHandle,
    event: &Attributes,
    send: impl Fn(Annotation<'_>) -> T,
) -> T {
    let send = |annotation: Annotation<'_>| {
        let mut annotation = annotation.domain(names::domain(domain));
        if let Some(category) = names::category(domain, event.category) {
            annotation = annotation.category(category);
        }
        if event.color_type == abi::COLOR_ARGB {
            annotation = annotation.color(Color::argb(event.color));
        }
        send(crate::payload::of(event).map_or(annotation, |payload| annotation.payload(payload)))
    };
    let annotation = match event.message_type {
        // SAFETY: the message has this type.
        abi::MESSAGE_NARROW => unsafe { text::annotation(event.message.cast()) },
        // SAFETY: the message has this type.
        abi::MESSAGE_REGISTERED => unsafe { registered(event.message) },
        abi::MESSAGE_WIDE => {
            // SAFETY: `narrowed` gives null or a C string.
            let send = |name| send(unsafe { text::annotation(name) });
            // SAFETY: the message has this type.
            return unsafe { text::narrowed(event.message.cast(), send) };
        }
        _ => Annotation::from_c_str(c""),
    };
    send(annotation)
}

/// # Safety
///
/// `handle` must be null or come from `strings::register`.
#[inline]
unsafe fn registered(handle: *const c_void) -> Annotation<'static> {
    // SAFETY: the caller vouches for it.
    let string = unsafe { handle.cast::<Registered>().as_ref() };
    string.map_or(Annotation::from_c_str(c"(null)"), Registered::annotation)
}

/// The attributes that lie wholly within the size that `event` gives itself.
///
/// # Safety
///
/// `event` must be null, or as large as it says.
#[inline(always)]
unsafe fn read(event: *const Attributes) -> Attributes {
    // SAFETY: every version begins with a version and a size.
    let Some(&[_, size]) = (unsafe { event.cast::<[u16; 2]>().as_ref() }) else {
        return Attributes::EMPTY;
    };
    // Each bound is the end of a value that comes after its type.
    let bounds = [
        size_of::<Attributes>(),
        offset_of!(Attributes, message_type),
        offset_of!(Attributes, payload_type),
        offset_of!(Attributes, color_type),
    ];
    let size = bounds.into_iter().find(|&bound| bound <= size.into()).unwrap_or(0);
    // SAFETY: it has at least that size, and holds only numbers and a raw pointer.
    unsafe { read_sized(event, size, Attributes::EMPTY) }
}

/// Gives the new range's level in its domain, from 0.
///
/// The default domain's ranges go on the facade's stack. Those of other domains may cross them and
/// each other, so they are start/end ranges that are known to nest.
#[inline]
pub(super) fn push(domain: DomainHandle, annotation: Annotation<'_>) -> c_int {
    level(match domain {
        0 => stacks::push_range(Key::Nvtx(0), || annotation.range()),
        _ => stacks::push_interval(Key::Nvtx(domain), || annotation.start_stacked()),
    })
}

/// `push` for the commonest call, which has only a name.
///
/// # Safety
///
/// `name` must be null or a C string.
#[inline]
pub(super) unsafe fn push_plain(name: *const c_char) -> c_int {
    // SAFETY: the caller vouches for it.
    level(stacks::push_range(Key::Nvtx(0), || unsafe { text::annotation(name) }.range()))
}

/// Gives the closed range's level, or -1 if none was open.
#[inline]
pub(super) fn pop(domain: DomainHandle) -> c_int {
    level(stacks::pop(Key::Nvtx(domain)))
}

/// Like [`pop`], with `payloads` as the range's late fields.
pub(super) fn pop_with(domain: DomainHandle, payloads: Payloads<'_>) -> c_int {
    level(stacks::pop_after(Key::Nvtx(domain), |range, interval| {
        payloads.late_fields(|name, value| {
            range.inspect(|range| range.record(name, value));
            interval.inspect(|interval| interval.record(name, value));
        });
    }))
}

fn level(level: Option<usize>) -> c_int {
    level.and_then(|level| level.try_into().ok()).unwrap_or(-1)
}
