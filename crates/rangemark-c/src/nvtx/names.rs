//! What an NVTX program names: domains, categories, threads and devices.

use std::ffi::{c_int, c_void};

use rangemark::source::DEFAULT_DOMAIN;
use rangemark::{Category, Domain, source};
use rangemark_nvtx_abi as abi;
use rangemark_os::once::OnceRef;
use rangemark_os::table::Table;
use rangemark_os::text::Text;

use super::strings::Registered;
use crate::handles::DOMAINS;
use crate::text;

/// A domain, as the program holds it: a handle of `handles::DOMAINS`, or zero for the default one.
pub(super) type DomainHandle = usize;

/// By domain and number.
static CATEGORIES: Table<(u64, OnceRef<Category>), 1024> = Table::new();

/// Equal names get one handle, which is never null.
pub(super) fn create_domain(name: &[u8]) -> DomainHandle {
    DOMAINS.handle(source::domain(name))
}

#[inline]
pub(super) fn domain(handle: DomainHandle) -> &'static Domain {
    DOMAINS.get(handle).unwrap_or(&DEFAULT_DOMAIN)
}

pub(super) fn name_category(domain: DomainHandle, id: u32, name: &[u8]) {
    let key = key(domain, id);
    if id != 0
        && let Some(category) = source::category(Some(id), name)
        && let Some((_, named)) = CATEGORIES.intern(
            key,
            |known| known.0 == key,
            |len| (len < 8192).then(|| (key, OnceRef::new())),
        )
    {
        named.replace(category);
    }
}

/// The category as it was last named. It need not have been.
#[inline]
pub(super) fn category(domain: DomainHandle, id: u32) -> Option<&'static Category> {
    if id == 0 {
        return None;
    }
    let key = key(domain, id);
    let named = CATEGORIES.find(key, |known| known.0 == key).and_then(|known| known.1.get());
    named.or_else(|| source::category(Some(id), ""))
}

fn key(domain: DomainHandle, id: u32) -> u64 {
    (domain as u64) << 32 | u64::from(id)
}

/// NVTX asks for the kernel's id, but many programs name themselves by `pthread_self()`.
pub(super) fn name_thread(id: u64, name: &str) {
    // SAFETY: this call has no precondition.
    if id as u32 == unsafe { libc::pthread_self() } as u32 {
        rangemark::name_thread(name);
    } else {
        source::name_other_thread(id as u32, name);
    }
}

pub(super) fn name_device(device: c_int, name: &str) {
    if let Ok(device) = device.try_into() {
        rangemark::name_device(device, name);
    }
}

/// `nvtxResourceAttributes_t`.
#[repr(C)]
pub(super) struct Resource {
    version: u16,
    size: u16,
    kind: i32,
    id: u64,
    message_type: i32,
    message: *const c_void,
}

const NATIVE_THREAD: i32 = 0x1_0003;
const CUDA_DEVICE: i32 = 0x4_0001;
const CUDART_DEVICE: i32 = 0x5_0000;

/// Names a thread or a device, and ignores other resources. Gives a handle that is not null.
///
/// # Safety
///
/// `resource` must be null, or as large as it says, with a message of the type that it says.
pub(super) unsafe fn name_resource(resource: *const Resource) -> usize {
    // SAFETY: every version begins with a version and a size.
    let head = unsafe { resource.cast::<[u16; 2]>().as_ref() };
    if head.is_none_or(|&[_, size]| usize::from(size) < size_of::<Resource>()) {
        return 0;
    }
    // SAFETY: all of it is there.
    let Resource { kind, id, message_type, message, .. } = unsafe { resource.read() };
    let name = |name| {
        let mut buffer = Text::new();
        // SAFETY: each use below passes null or a C string.
        let name = unsafe { text::string(name, &mut buffer) };
        match kind {
            NATIVE_THREAD => name_thread(id, name),
            CUDA_DEVICE | CUDART_DEVICE => name_device(id as c_int, name),
            _ => {}
        }
    };
    match message_type {
        abi::MESSAGE_NARROW => name(message.cast()),
        // SAFETY: the message has this type.
        abi::MESSAGE_WIDE => unsafe { text::narrowed(message.cast(), name) },
        abi::MESSAGE_REGISTERED => {
            // SAFETY: the message has this type.
            if let Some(string) = unsafe { message.cast::<Registered>().as_ref() } {
                name(string.text.as_ptr());
            }
        }
        _ => {}
    }
    1
}
