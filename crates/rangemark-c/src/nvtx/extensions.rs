//! The functions of NVTX's extensions for payloads and for counters.
//!
//! A tool cannot do without the first: NCCL pushes by the core API, and pops with a payload.

use std::ffi::{c_int, c_void};

use rangemark::source;
use rangemark::source::Misuse;
use rangemark_nvtx_abi::Attributes;
use rangemark_nvtx_abi::extension::*;

use super::events::{self, with_payloads};
use super::payloads::Payloads;
use super::{DomainHandle, counters, names, schemas};
use crate::intervals;

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(module: *const Module) -> c_int {
    // SAFETY: every version begins with a version and a size.
    let head = unsafe { module.cast::<[u16; 2]>().as_ref() };
    if head.is_none_or(|&[_, size]| usize::from(size) < size_of::<Module>()) {
        return 0;
    }
    // SAFETY: all of it is there.
    let module = unsafe { &*module };
    // Within a major version, which is the high byte, slots keep their numbers and structs only grow.
    let functions = match (module.id, module.compatibility >> 8) {
        (PAYLOADS, 1) => &payload_functions()[..],
        (COUNTERS, 1) => &counter_functions()[..],
        _ => return 0,
    };
    // SAFETY: the segments are null or as many as the module says. These two use only the first.
    let Some(segment) = (unsafe { module.segments.as_ref() }) else { return 0 };
    if module.segment_count == 0 || segment.slots.is_null() {
        return 0;
    }
    // Early versions have only two slots.
    for &(id, function) in functions.iter().filter(|(id, _)| *id < segment.slot_count) {
        // SAFETY: the slot is there, and `function` has the type that NVTX gives it.
        unsafe { segment.slots.wrapping_add(id).write(function.cast_mut()) };
    }
    1
}

/// Defines a function that lists the slots, each with a function that has this body.
macro_rules! functions {
    ($list:ident: $($slot:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)+) => {
        #[allow(unused_unsafe, clippy::multiple_unsafe_ops_per_block, reason = "the bodies differ")]
        fn $list() -> [(usize, *const c_void); [$($slot),+].len()] {
            [$({
                unsafe extern "C" fn ours($($argument: $type),*) -> $result {
                    // SAFETY: the arguments are what NVTX specifies.
                    unsafe { $body }
                }
                ($slot, ours as *const c_void)
            }),+]
        }
    };
}

const UNNAMED: Attributes = Attributes::EMPTY;

functions! { payload_functions:
    SCHEMA_REGISTER(domain: DomainHandle, schema: *const Schema) -> u64 =
        schemas::register(domain, schema).unwrap_or(0);
    ENUM_REGISTER(domain: DomainHandle, names: *const Enum) -> u64 =
        schemas::register_enum(domain, names).unwrap_or(0);
    MARK(domain: DomainHandle, data: *const Data, count: usize) -> () =
        with_payloads(domain, UNNAMED, Payloads::new(domain, data, count), &|event| event.mark());
    RANGE_PUSH(domain: DomainHandle, data: *const Data, count: usize) -> c_int =
        with_payloads(domain, UNNAMED, Payloads::new(domain, data, count), &|event| events::push(domain, event));
    RANGE_POP(domain: DomainHandle, data: *const Data, count: usize) -> c_int =
        events::pop_with(domain, Payloads::new(domain, data, count));
    RANGE_START(domain: DomainHandle, data: *const Data, count: usize) -> u64 =
        with_payloads(domain, UNNAMED, Payloads::new(domain, data, count), &intervals::start);
    RANGE_END(domain: DomainHandle, id: u64, data: *const Data, count: usize) -> () =
        end_with(id, Payloads::new(domain, data, count));
    // The answer must not change with a pause or on standby, or a program could skip a push and not its pop.
    DOMAIN_IS_ENABLED(domain: DomainHandle) -> u8 =
        (source::enabled() && names::domain(domain).interest() > rangemark::Interest::Never).into();
    EVENT_SUBMIT() -> () = drop_deferred();
    EVENT_BATCH_SUBMIT() -> () = drop_deferred();
}

functions! { counter_functions:
    COUNTER_REGISTER(domain: DomainHandle, counter: *const Counter) -> u64 =
        counters::register(domain, counter).unwrap_or(0);
    SAMPLE_I64(domain: DomainHandle, id: u64, value: i64) -> () = counters::sample(domain, id, value);
    SAMPLE_F64(domain: DomainHandle, id: u64, value: f64) -> () = counters::sample(domain, id, value);
    SAMPLE(domain: DomainHandle, id: u64, bytes: *const u8, size: usize) -> () =
        counters::sample_bytes(domain, id, bytes, size);
    SAMPLE_NO_VALUE(domain: DomainHandle, id: u64, reason: u8) -> () =
        counters::sample_nothing(domain, id, reason);
    SAMPLE_BATCH() -> () = drop_deferred();
}

fn end_with(id: u64, payloads: Payloads<'_>) {
    intervals::record(id, |range| payloads.late_fields(|name, value| range.record(name, value)));
    intervals::end(id);
}

/// Backends take an event's time themselves, so one that has its own cannot be put in its place.
fn drop_deferred() {
    source::report_dropped(Misuse::DeferredEvents, 1);
}
