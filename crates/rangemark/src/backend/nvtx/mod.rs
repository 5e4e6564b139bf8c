//! The NVTX backend: events become attribute structs.
//!
//! Everything goes through the domain functions, since the default domain takes registered strings
//! only that way.
#![allow(unsafe_code)]

#[cfg_attr(feature = "nvtx-sdk", allow(dead_code, reason = "the SDK supplies most functions"))]
mod injection;
#[cfg(feature = "nvtx-sdk")]
mod sdk;

use std::ffi::c_void;

#[cfg(not(feature = "nvtx-sdk"))]
use injection as tool;
#[cfg(feature = "nvtx-sdk")]
use sdk as tool;

use super::Nvtx;
use super::nvtx_abi::{self as abi, Attributes};
use crate::engine::library::{self, Library};
use crate::engine::text::Text;
use crate::engine::{Builtin, Connection, memory, sys};
use crate::source::Site;
use crate::{Annotator, Category, Domain, Event};

/// A domain or a registered string, as the tool knows it. Null is the default domain.
type Handle = *mut c_void;

impl Builtin for Nvtx {
    const YIELDS_TO_CLAIMS: bool = true;

    fn connect(alone: bool) -> Connection {
        let variable = abi::TOOL_VARIABLE.to_str().unwrap_or_default();
        let Some(path) = sys::path_variable(abi::TOOL_VARIABLE) else {
            return Connection::off(format_args!(
                "no tool is attached ({variable} is not set); run under nsys or ncu --nvtx"
            ));
        };
        let library = match Library::open_lazily(path) {
            Ok(library) => library,
            Err(error) => {
                return Connection::failed(format_args!("cannot load {variable}: {error}"));
            }
        };
        let path = sys::lossy(path.to_bytes());
        // SAFETY: the injection protocol gives the entry point this type.
        let entry = unsafe { library.function::<abi::Initialize>(c"InitializeInjectionNvtx2") };
        match entry {
            None => Connection::failed(format_args!(
                "{variable} names {path}, which is not an NVTX tool: it has no \
                 InitializeInjectionNvtx2"
            )),
            Some(_) if library::would_double(library, alone) => Connection::off(format_args!(
                "the tool is rangemark, which would repeat each range"
            )),
            Some(entry) if tool::attach(entry) => {
                library::pin_self();
                Connection::on(format_args!("the tool is {path}"))
            }
            Some(_) => Connection::off(format_args!("the tool {path} declined to start")),
        }
    }
}

impl Annotator for Nvtx {
    #[inline(always)]
    fn push(&self, event: &Event<'_>) {
        // SAFETY: the handles are the tool's own, and the message outlives the call.
        translate(event, |domain, attributes| unsafe { tool::push(domain, attributes) });
    }

    #[inline(always)]
    fn pop(&self, domain: &Domain) {
        // SAFETY: the handle is the tool's own.
        unsafe { tool::pop(created(domain)) };
    }

    #[inline(always)]
    fn mark(&self, event: &Event<'_>) {
        // SAFETY: as in `push`.
        translate(event, |domain, attributes| unsafe { tool::mark(domain, attributes) });
    }

    #[inline(always)]
    fn start(&self, event: &Event<'_>) -> u64 {
        // SAFETY: as in `push`.
        translate(event, |domain, attributes| unsafe { tool::start(domain, attributes) })
    }

    #[inline(always)]
    fn end(&self, domain: &Domain, id: u64) {
        // SAFETY: the handle and the id are the tool's own.
        unsafe { tool::end(created(domain), id) };
    }

    fn name_thread(&self, name: &str) {
        self.name_other_thread(sys::thread_id(), name);
    }

    fn name_other_thread(&self, tid: u32, name: &str) {
        // SAFETY: the name is a C string for the length of the call.
        Text::with_c_str(name, |name| unsafe { tool::name_thread(tid, name.as_ptr()) });
    }

    fn name_device(&self, device: u32, name: &str) {
        // SAFETY: the name is a C string for the length of the call.
        Text::with_c_str(name, |name| unsafe { tool::name_device(device as i32, name.as_ptr()) });
    }
}

/// Calls `send` with the event's domain and attributes.
#[inline(always)]
fn translate<T>(event: &Event<'_>, send: impl FnOnce(Handle, &Attributes) -> T) -> T {
    let (domain, message_type, message) = match event.site.map(register) {
        Some(site) if event.is_plain => return send(site.domain, &site.attributes),
        Some(site) => (site.domain, site.attributes.message_type, site.attributes.message),
        None => (create(event.domain), abi::MESSAGE_NARROW, event.name.as_ptr().cast()),
    };
    let mut attributes = Attributes { message_type, message, ..Attributes::EMPTY };
    if let Some(color) = event.color {
        (attributes.color_type, attributes.color) = (abi::COLOR_ARGB, color.to_argb());
    }
    if let Some(payload) = event.payload {
        attributes.set_payload(payload);
    }
    if let Some(category) = event.category {
        attributes.category = category.id;
        name_category(category, event.domain);
    }
    send(domain, &attributes)
}

/// A site as the tool knows it, ready to be sent.
struct Registered {
    attributes: Attributes,
    domain: Handle,
}

#[inline(always)]
fn register(site: &'static Site) -> &'static Registered {
    #[cold]
    #[inline(never)]
    fn first_use(site: &'static Site) -> usize {
        let (domain, text) = (create(site.domain), site.name.as_ptr());
        site.handles.of::<Nvtx>().get_or_init(|| {
            // SAFETY: the handle is the tool's own, and a site's name is followed by a NUL.
            let (message_type, message) =
                match unsafe { tool::register_string(domain, text.cast()) } {
                    // A tool that does not register strings gets the text.
                    handle if handle.is_null() => (abi::MESSAGE_NARROW, text.cast()),
                    handle => (abi::MESSAGE_REGISTERED, handle.cast_const()),
                };
            let attributes = Attributes { message_type, message, ..Attributes::EMPTY };
            std::ptr::from_ref(memory::keep(Registered { attributes, domain })) as usize
        })
    }
    let address = site.handles.of::<Nvtx>().try_get().unwrap_or_else(|| first_use(site));
    // SAFETY: `first_use` stored the address of one that is never freed.
    unsafe { &*(address as *const Registered) }
}

#[inline(always)]
fn create(domain: &'static Domain) -> Handle {
    domain.handles().of::<Nvtx>().get_or_init(move || {
        if domain.is_default() {
            return 0;
        }
        // SAFETY: an interned domain's name is followed by a NUL, and so is the other.
        unsafe { tool::create_domain(unreserved(domain.name).as_ptr().cast()) as usize }
    }) as Handle
}

/// Nsight Systems takes a domain `MPI` for its own MPI trace. It would drop the events' attributes,
/// leave them out of its NVTX reports, and count each call twice under `--trace=mpi`.
fn unreserved(domain: &str) -> &str {
    let is_nsys = |tool: &std::ffi::CStr| tool.to_bytes().ends_with(b"/libToolsInjection64.so");
    match domain {
        "MPI" if sys::variable(abi::TOOL_VARIABLE).is_some_and(is_nsys) => "MPI calls\0",
        _ => domain,
    }
}

/// The handle of a domain in which a range was opened.
#[inline(always)]
fn created(domain: &Domain) -> Handle {
    domain.handles().of::<Nvtx>().get() as Handle
}

#[inline(always)]
fn name_category(category: &'static Category, domain: &'static Domain) {
    category.handles_in(domain).of::<Nvtx>().get_or_init(move || {
        if !category.name.is_empty() {
            let name = category.name.as_ptr().cast();
            // SAFETY: the handle is the tool's own, and an interned name is followed by a NUL.
            unsafe { tool::name_category(created(domain), category.id, name) };
        }
        0
    });
}
