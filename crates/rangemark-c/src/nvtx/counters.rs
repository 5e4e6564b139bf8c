//! An NVTX program's counters. Each number in a group is a counter of its own, `GROUP.ENTRY`.

use rangemark::source::Misuse;
use rangemark::source::{self, Annotation};
use rangemark::{Payload, Value};
use rangemark_nvtx_abi::extension as abi;

use super::decode::decode;
use super::layout::{Kept, Role, Type};
use super::registry::{Ids, Store, keep_name};
use super::{DomainHandle, names, payloads, schemas};
use crate::attributes::read_sized;
use crate::text;

static IDS: Ids<Counter> = Ids::new();
static COUNTERS: Store<Counter> = Store::new();

#[derive(Clone, Copy, PartialEq)]
struct Counter {
    name: Kept<&'static str>,
    kind: Type,
}

/// Gives the counter's id.
///
/// # Safety
///
/// `given` must be null, or as large as it says, with a name that is null or a C string.
pub(super) unsafe fn register(domain: DomainHandle, given: *const abi::Counter) -> Option<u64> {
    // SAFETY: every version begins with its size, and then the schema and the name.
    let size = *unsafe { given.cast::<usize>().as_ref() }?;
    if size < std::mem::offset_of!(abi::Counter, description) {
        return None;
    }
    // SAFETY: it holds only numbers and raw pointers.
    let empty = unsafe { std::mem::zeroed() };
    // SAFETY: it has that size.
    let given = unsafe { read_sized(given, size, empty) };
    // SAFETY: the caller vouches for it.
    let name = keep_name(unsafe { text::c_str(given.name) }.to_bytes())?;
    let counter = Counter { name, kind: schemas::find(domain, given.schema) };
    IDS.add(domain, given.id, COUNTERS.keep(name.address(), counter)?)
}

pub(super) fn sample(domain: DomainHandle, id: u64, value: impl Into<Payload>) {
    if let Some(counter) = find(domain, id) {
        Annotation::new(*counter.name).domain(names::domain(domain)).payload(value).counter();
    }
}

/// # Safety
///
/// `start` must be null, or have `size` bytes.
pub(super) unsafe fn sample_bytes(domain: DomainHandle, id: u64, start: *const u8, size: usize) {
    let Some(counter) = find(domain, id) else { return };
    // SAFETY: the caller vouches for it.
    let bytes = unsafe { payloads::bytes(counter.kind, start, size) };
    let mut is_lost = false;
    let mut visit = |entry: &str, role, value: Value<'_>| match (role, number(value)) {
        (Role::Data, Some(value)) if matches!(counter.kind, Type::Struct(_)) => {
            sample_in_group(domain, counter, entry, value);
        }
        (Role::Data, Some(value)) => sample(domain, id, value),
        (role, _) => is_lost |= role == Role::Data,
    };
    if !bytes.is_some_and(|bytes| decode(counter.kind, bytes, &mut visit)) || is_lost {
        let name = *counter.name;
        let repair = format_args!("values of the counter \"{name}\" are left out");
        source::report(Misuse::BadPayload, repair);
    }
}

/// A sample that says only why it has no value. One that is unchanged or unavailable adds no point.
pub(super) fn sample_nothing(domain: DomainHandle, id: u64, reason: u8) {
    const IS_ZERO: u8 = 0;
    let Some(counter) = find(domain, id).filter(|_| reason == IS_ZERO) else { return };
    let Type::Struct(group) = counter.kind else { return sample(domain, id, 0u64) };
    // Decoding zeroes gives each entry the name that its other samples have.
    static ZEROES: [u8; 4096] = [0; 4096];
    decode(Type::Struct(group), &ZEROES, &mut |entry, role, value| {
        if let (Role::Data, Some(zero)) = (role, number(value)) {
            sample_in_group(domain, counter, entry, zero);
        }
    });
}

fn sample_in_group(domain: DomainHandle, group: &Counter, entry: &str, value: Payload) {
    let (group, domain) = (*group.name, names::domain(domain));
    Annotation::format(format_args!("{group}.{entry}")).domain(domain).payload(value).counter();
}

/// Gives `None` also while nobody listens.
fn find(domain: DomainHandle, id: u64) -> Option<&'static Counter> {
    let counter = source::enabled().then(|| IDS.get(domain, id))?;
    if counter.is_none() {
        let repair = format_args!("the samples of a counter that is not registered are left out");
        source::report(Misuse::BadHandle, repair);
    }
    counter
}

fn number(value: Value<'_>) -> Option<Payload> {
    match value {
        Value::I64(value) => Some(value.into()),
        Value::U64(value) => Some(value.into()),
        Value::F64(value) => Some(value.into()),
        Value::Bool(value) => Some(u64::from(value).into()),
        _ => None,
    }
}
