//! The functions of NVTX's extensions, and what the tool has registered through them.
//!
//! NVIDIA's crate has no extensions, so these come by the injection protocol with either feature.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

use rangemark_nvtx_abi::Handle;
use rangemark_nvtx_abi::{self as abi, extension::*};
use rangemark_os::table::{Table, hash};
use rangemark_os::text::CText;
use rangemark_os::{memory, once};

use crate::model::{Misuse, Payload, Value};

/// As many as NVIDIA's headers offer, in case a tool does not look at the count.
type Slots = [AtomicPtr<c_void>; 63];

static PAYLOAD_SLOTS: Slots = [const { AtomicPtr::new(ptr::null_mut()) }; 63];
static COUNTER_SLOTS: Slots = [const { AtomicPtr::new(ptr::null_mut()) }; 63];

/// Lets the tool fill the slots of each extension that it agrees to.
pub(super) fn attach(initialize: Initialize) {
    for (id, compatibility, slots, info) in [
        (PAYLOADS, PAYLOADS_COMPATIBILITY, &PAYLOAD_SLOTS, TYPE_LAYOUTS.as_ptr().cast()),
        (COUNTERS, COUNTERS_COMPATIBILITY, &COUNTER_SLOTS, ptr::null()),
    ] {
        let mut segment =
            Segment { id: 0, slot_count: slots.len(), slots: slots.as_ptr().cast_mut().cast() };
        let mut module = Module {
            version: abi::VERSION,
            size: size_of::<Module>() as u16,
            id,
            compatibility,
            segment_count: 1,
            segments: &raw mut segment,
            get_export_function: ptr::null(),
            info,
        };
        // SAFETY: this is the protocol's call, and the slots last as long as the process.
        if unsafe { initialize(&raw mut module) } == 0 {
            slots.iter().for_each(|slot| slot.store(ptr::null_mut(), Relaxed));
        }
    }
}

macro_rules! functions {
    ($($name:ident = $slots:ident[$id:ident]($($type:ty),+) -> $result:ty;)+) => {$(
        #[inline]
        pub(super) fn $name() -> Option<unsafe extern "C" fn($($type),+) -> $result> {
            type Function = unsafe extern "C" fn($($type),+) -> $result;
            // A tool may write 1 for a function that it lacks.
            let slot = Some($slots[$id].load(Relaxed)).filter(|slot| slot.addr() > 1)?;
            // SAFETY: anything else is a function of this type.
            Some(unsafe { std::mem::transmute::<*mut c_void, Function>(slot) })
        }
    )+};
}

functions! {
    register_schema = PAYLOAD_SLOTS[SCHEMA_REGISTER](Handle, &Schema) -> u64;
    register_enum = PAYLOAD_SLOTS[ENUM_REGISTER](Handle, &Enum) -> u64;
    pop = PAYLOAD_SLOTS[RANGE_POP](Handle, *const Data, usize) -> c_int;
    end = PAYLOAD_SLOTS[RANGE_END](Handle, u64, *const Data, usize) -> ();
    register_counter = COUNTER_SLOTS[COUNTER_REGISTER](Handle, &Counter) -> u64;
    sample_i64 = COUNTER_SLOTS[SAMPLE_I64](Handle, u64, i64) -> ();
    sample_f64 = COUNTER_SLOTS[SAMPLE_F64](Handle, u64, f64) -> ();
}

/// The tool's ids for things of one kind, each known by its domain, a tag and a description.
pub(super) struct Registry {
    known: Table<Known, 1024>,
    /// What happens to one that does not fit.
    loss: &'static str,
}

struct Known {
    key: (usize, u8, &'static [u8]),
    registration: once::OnceWord,
    id: AtomicU64,
}

impl Registry {
    const CAP: usize = 4096;

    pub(super) const fn new(loss: &'static str) -> Self {
        Self { known: Table::new(), loss }
    }

    /// The id that `register` gave, which runs once. It is `None` if either side has no room.
    pub(super) fn id(
        &self,
        (domain, tag, description): (Handle, u8, &[u8]),
        register: impl FnOnce() -> u64,
    ) -> Option<u64> {
        let key = (domain.addr(), tag, description);
        let mut cause = Misuse::TooManyNames;
        let make = |len| {
            (len < Self::CAP).then(|| cause = Misuse::NoMemory)?;
            let key = (key.0, tag, memory::keep_bytes(description)?);
            Some(Known { key, registration: once::OnceWord::new(), id: AtomicU64::new(0) })
        };
        let hash = u64::from(hash(description)) ^ key.0 as u64;
        let Some(known) = self.known.intern(hash, |known| known.key == key, make) else {
            cause.report(format_args!("{}", self.loss));
            return None;
        };
        known.registration.get_or_init(|| {
            known.id.store(register(), Relaxed);
            0
        });
        Some(known.id.load(Relaxed)).filter(|&id| id != 0)
    }
}

static COUNTER_IDS: Registry = Registry::new("NVTX gets a counter only as marks");

/// Sends a value to an NVTX counter, which Nsight Systems draws as a row of its own. It gives `None`
/// if the tool did not get the sample.
///
/// A counter has one type, and Nsight Systems does not convert, so a name that is given both
/// integers and floats becomes two counters.
pub(super) fn sample(domain: Handle, name: CText<'_>, value: Payload) -> Option<()> {
    let (register, sample_i64, sample_f64) = (register_counter()?, sample_i64()?, sample_f64()?);
    let id = |kind: u8| {
        COUNTER_IDS.id((domain, kind, name.as_str().as_bytes()), || {
            let counter = Counter {
                size: size_of::<Counter>(),
                schema: kind.into(),
                name: name.as_ptr(),
                description: ptr::null(),
                scope: 0,
                semantics: ptr::null(),
                id: 0,
            };
            // SAFETY: the handle is the tool's own, and the name outlives the call.
            unsafe { register(domain, &counter) }
        })
    };
    // SAFETY: the handle and the id are the tool's own.
    let integer = |value| id(TYPE_I64).map(|id| unsafe { sample_i64(domain, id, value) });
    // SAFETY: the handle and the id are the tool's own.
    let float = |value| id(TYPE_F64).map(|id| unsafe { sample_f64(domain, id, value) });
    match value.into() {
        Value::I64(value) => integer(value),
        Value::U64(value) => i64::try_from(value).map_or_else(|_| float(value as f64), integer),
        Value::F64(value) => float(value),
        Value::Bool(_) | Value::Text(_) => None,
    }
}
