//! Counters and metadata, as Caliper's attributes.
//!
//! Attributes have one namespace, and Caliper does not check that a value suits the one it goes
//! into. A counter called `region` would break the stack of regions, so such a name gets a prefix.

use std::ffi::c_int;

use rangemark_os::memory::keep_text;
use rangemark_os::table::{Table, hash};
use rangemark_os::text::{CText, Text};

use super::library::Functions;
use super::lifetime::with_caller;
use crate::model::Misuse;
use crate::model::{Event, Payload};

// From `cali_attr_type` and `cali_attr_properties`.
const STRING: c_int = 4;
const DOUBLE: c_int = 6;
const AS_VALUE: c_int = 1;
const GLOBAL: c_int = 512;
const AGGREGATABLE: c_int = 2048;

/// Each counter is in every later snapshot. A snapshot has room for 120 values, and the timers'
/// come last.
const MAX_COUNTERS: usize = 64;

struct Counter {
    name: CText<'static>,
    attribute: CText<'static>,
}

pub(super) fn counter(event: &Event<'_>) {
    static COUNTERS: Table<Counter, 64> = Table::new();

    let (name, value) = (event.c_text(), event.payload().map_or(0.0, number));
    let send = |caliper: &Functions| {
        let set = caliper.set_double?;
        let is_it = |counter: &Counter| counter.name.as_str() == name.as_str();
        let add = |count| {
            if count >= MAX_COUNTERS {
                let repair = format_args!("Caliper gets only the first 64 counters");
                Misuse::TooManyNames.report(repair);
                return None;
            }
            Counter::create(caliper, name)
        };
        let counter = COUNTERS.intern(hash(name.as_str().as_bytes()).into(), is_it, add)?;
        // SAFETY: the name is a C string.
        unsafe { set(counter.attribute.as_ptr(), value) };
        Some(())
    };
    with_caller(|caller| caller.call(send));
}

impl Counter {
    /// Left to itself, Caliper would keep every distinct value for ever, and sum none of them up.
    fn create(caliper: &Functions, name: CText<'_>) -> Option<Self> {
        let mut text = Text::new();
        let attribute =
            keep_text(free_name(caliper, name.as_str(), (DOUBLE, AS_VALUE), &mut text))?;
        if let Some(create) = caliper.create {
            // SAFETY: the name is a C string.
            unsafe { create(attribute.as_ptr(), DOUBLE, AS_VALUE | AGGREGATABLE) };
        }
        Some(Self { name: keep_text(name)?, attribute })
    }
}

fn number(payload: Payload) -> f64 {
    match payload {
        Payload::U64(value) => value as f64,
        Payload::I64(value) => value as f64,
        Payload::F64(value) => value,
        Payload::U32(value) => value.into(),
        Payload::I32(value) => value.into(),
        Payload::F32(value) => value.into(),
    }
}

pub(super) fn metadata(key: &str, value: &str) {
    let send = |caliper: &Functions| {
        let [mut one, mut two] = [Text::new(), Text::new()];
        let key = free_name(caliper, key, (STRING, GLOBAL), &mut one);
        // SAFETY: both are C strings for the length of the call.
        unsafe { (caliper.set_global?)(key.as_ptr(), two.clean(value.as_bytes()).as_ptr()) };
        Some(())
    };
    with_caller(|caller| caller.call(send));
}

/// `name`, with a prefix if Caliper has another use for it, or may have once a service starts.
fn free_name<'a>(
    caliper: &Functions,
    name: &str,
    (kind, flag): (c_int, c_int),
    text: &'a mut Text,
) -> CText<'a> {
    let is_reserved = ["", "count", "path"].contains(&name)
        || ["cali.", "event.", "mpi.", "time."].iter().any(|start| name.starts_with(start));
    let differs = |id| Some((caliper.kind?)(id) != kind || (caliper.flags?)(id) & flag == 0);
    let existing = caliper.attribute(text.clean(name.as_bytes()).as_c_str());
    let prefix = match is_reserved || existing.and_then(differs) == Some(true) {
        true if kind == DOUBLE => "counter.",
        true => "metadata.",
        false => "",
    };
    text.format(&format_args!("{prefix}{name}"))
}
