//! The NVTX tool: each copy of NVTX in the process has its function slots filled with ours.
//!
//! The unsafe functions rely on the program for pointers that are null or what NVTX specifies.
#![allow(unsafe_code)]

mod counters;
mod decode;
mod events;
mod extensions;
#[cfg(test)]
mod fuzz;
mod layout;
mod memory;
mod names;
mod payloads;
mod registry;
mod schemas;
mod strings;

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use libc::wchar_t;
use rangemark_nvtx_abi::{self as abi, Attributes, Callbacks, Function, VersionInfo};
use rangemark_os::text::Text;

use self::events::{described, pop, push};
use self::names::DomainHandle;
use crate::{intervals, text};

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(exports: Option<abi::GetExportTable>) -> c_int {
    let Some(exports) = exports else { return 0 };
    // SAFETY: the protocol lets a tool ask for any table.
    let [callbacks, version] = [Callbacks::ID, VersionInfo::ID].map(|id| unsafe { exports(id) });
    // SAFETY: this id gives null or this table.
    if let Some(version) = unsafe { whole::<VersionInfo>(version) } {
        // SAFETY: the protocol's call.
        unsafe { (version.set_injection_version)(abi::VERSION.into()) };
    }
    // SAFETY: this id gives null or this table.
    let Some(callbacks) = (unsafe { whole::<Callbacks>(callbacks) }) else { return 0 };
    for (function, ours) in functions() {
        // SAFETY: the table is NVTX's, and `ours` has the type that NVTX gives `function`.
        unsafe { fill(callbacks, function, ours) };
    }
    1
}

/// # Safety
///
/// `table` must be null, or a lasting `T` of some version, which begins with its size.
unsafe fn whole<T>(table: *const c_void) -> Option<&'static T> {
    // SAFETY: the caller vouches for the size.
    let size = *unsafe { table.cast::<usize>().as_ref() }?;
    // SAFETY: all of it is there.
    (size >= size_of::<T>()).then(|| unsafe { &*table.cast() })
}

/// Fills the slot of `function`, if this copy of NVTX is new enough to have one.
///
/// # Safety
///
/// `ours` must have that function's type.
unsafe fn fill(callbacks: &Callbacks, function: Function, ours: *const c_void) {
    let (mut table, mut size) = (ptr::null(), 0);
    // SAFETY: both places are writable.
    let has_module =
        unsafe { (callbacks.get_module_table)(function.module as c_int, &mut table, &mut size) };
    // Early versions give the highest id as the size, later ones add one and end with a null.
    if has_module != 0 && !table.is_null() && function.id <= size as usize {
        // SAFETY: either way, the table has this entry.
        let slot = unsafe { table.wrapping_add(function.id).read() };
        // SAFETY: a slot is null or writable.
        if let Some(slot) = unsafe { slot.as_mut() } {
            *slot = ours.cast_mut();
        }
    }
}

/// Lists NVTX's functions with their bodies. After `@wide`, the last argument is a string, and
/// the function has a twin that takes it wide.
macro_rules! functions {
    (
        $($slot:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)+
        @wide
        $($text_slot:ident($($first:ident: $first_type:ty,)* ..$text:ident) -> $text_result:ty = $text_body:expr;)+
    ) => {
        #[allow(unused_unsafe, clippy::multiple_unsafe_ops_per_block, reason = "the bodies differ")]
        fn functions() -> impl Iterator<Item = (Function, *const c_void)> {
            let plain = [$({
                unsafe extern "C" fn ours($($argument: $type),*) -> $result {
                    // SAFETY: the arguments are what NVTX specifies.
                    unsafe { $body }
                }
                (abi::$slot, ours as *const c_void)
            }),+];
            let twins = [$({
                unsafe extern "C" fn narrow($($first: $first_type,)* $text: *const c_char) -> $text_result {
                    // SAFETY: the arguments are what NVTX specifies.
                    unsafe { $text_body }
                }
                unsafe extern "C" fn wide($($first: $first_type,)* $text: *const wchar_t) -> $text_result {
                    // SAFETY: the arguments are what NVTX specifies, and the narrow copy lasts for the call.
                    unsafe { text::narrowed($text, |$text| narrow($($first,)* $text)) }
                }
                let slot = abi::$text_slot;
                [(slot, narrow as *const c_void), (slot.wide(), wide as *const c_void)]
            }),+];
            plain.into_iter().chain(twins.into_iter().flatten())
        }
    };
}

functions! {
    MARK_EX(event: *const Attributes) -> () = described(0, event, |event| event.mark());
    RANGE_START_EX(event: *const Attributes) -> u64 = described(0, event, intervals::start);
    RANGE_END(id: u64) -> () = intervals::end(id);
    RANGE_PUSH_EX(event: *const Attributes) -> c_int = described(0, event, |event| push(0, event));
    RANGE_POP() -> c_int = pop(0);

    DOMAIN_MARK_EX(domain: DomainHandle, event: *const Attributes) -> () =
        described(domain, event, |event| event.mark());
    DOMAIN_RANGE_START_EX(domain: DomainHandle, event: *const Attributes) -> u64 =
        described(domain, event, intervals::start);
    DOMAIN_RANGE_END(_domain: DomainHandle, id: u64) -> () = intervals::end(id);
    DOMAIN_RANGE_PUSH_EX(domain: DomainHandle, event: *const Attributes) -> c_int =
        described(domain, event, |event| push(domain, event));
    DOMAIN_RANGE_POP(domain: DomainHandle) -> c_int = pop(domain);
    DOMAIN_RESOURCE_CREATE(_domain: DomainHandle, resource: *const names::Resource) -> usize =
        names::name_resource(resource);
    // Domains and resources are never destroyed, so a handle that is used afterwards still works.

    @wide
    MARK_A(..name) -> () = text::annotation(name).mark();
    RANGE_START_A(..name) -> u64 = intervals::start(text::annotation(name));
    RANGE_PUSH_A(..name) -> c_int = events::push_plain(name);
    NAME_CATEGORY_A(id: u32, ..name) -> () = names::name_category(0, id, text::optional(name));
    NAME_OS_THREAD_A(tid: u32, ..name) -> () = names::name_thread(tid.into(), text::string(name, &mut Text::new()));
    NAME_CU_DEVICE_A(device: c_int, ..name) -> () = names::name_device(device, text::string(name, &mut Text::new()));
    NAME_CUDA_DEVICE_A(device: c_int, ..name) -> () = names::name_device(device, text::string(name, &mut Text::new()));
    DOMAIN_NAME_CATEGORY_A(domain: DomainHandle, id: u32, ..name) -> () =
        names::name_category(domain, id, text::optional(name));
    DOMAIN_REGISTER_STRING_A(domain: DomainHandle, ..name) -> Option<&'static strings::Registered> =
        strings::register(names::domain(domain), text::c_str(name));
    DOMAIN_CREATE_A(..name) -> DomainHandle = names::create_domain(text::optional(name));
}
