//! The NVTX backend: events become attribute structs.
//!
//! Everything goes through the domain functions, since the default domain takes registered strings
//! only that way.
#![allow(unsafe_code)]

mod capture;
mod counters;
mod extension;
#[cfg_attr(feature = "nvtx-sdk", allow(dead_code, reason = "the SDK supplies most functions"))]
mod injection;
mod payloads;

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

cfg_if! {
    if #[cfg(has("nvtx-sdk"))] {
        mod sdk;
        use sdk as tool;
    } else {
        use injection as tool;
    }
}

use super::Nvtx;
use super::nvtx_abi::{self as abi, Attributes};
use crate::backend::builtin::{Builtin, Connection};
use crate::backend::peers;
use crate::backend::set::Set;
use crate::model::fields::Value;
use crate::model::name::{Name, Text};
use crate::model::{Annotator, Category, Color, Domain, Event, Fields, Site};
use crate::os::loader::{self, Library};
use crate::os::{environment, memory, process, show};

/// A domain or a registered string, as the tool knows it. Null is the default domain.
type Handle = *mut c_void;

static IS_NSYS: AtomicBool = AtomicBool::new(false);
static IS_RANGEMARK: AtomicBool = AtomicBool::new(false);

impl Builtin for Nvtx {
    fn connect(connected: Set) -> Connection {
        if let Some(off) = peers::fed_by_caliper(connected, "nvtx") {
            return off;
        }
        let variable = abi::TOOL_VARIABLE.to_str().unwrap_or_default();
        let Some(path) = environment::path_variable(abi::TOOL_VARIABLE) else {
            return Connection::off(format_args!(
                "no tool is attached ({variable} is not set); run under nsys or ncu --nvtx"
            ));
        };
        loader::pin_self();
        let library = match Library::open_lazily(path) {
            Ok(library) => library,
            Err(error) => {
                return Connection::failed(format_args!(
                    "cannot load {variable}: {}",
                    show::lossy(error)
                ));
            }
        };
        let nsys = [&b"/libToolsInjection64.so"[..], b"\\ToolsInjection64.dll"];
        IS_NSYS.store(nsys.iter().any(|name| path.to_bytes().ends_with(name)), Relaxed);
        IS_RANGEMARK.store(peers::is_rangemark(library), Relaxed);
        let path = show::lossy(path.to_bytes());
        // SAFETY: the injection protocol gives the entry point this type.
        let entry = unsafe { library.function::<abi::Initialize>(c"InitializeInjectionNvtx2") };
        match entry {
            None => Connection::failed(format_args!(
                "{variable} names {path}, which is not an NVTX tool: it has no \
                 InitializeInjectionNvtx2"
            )),
            Some(_) if peers::would_repeat(library, connected) => Connection::off(format_args!(
                "the tool is rangemark, which would repeat each range"
            )),
            Some(entry) if tool::attach(entry) => {
                // SAFETY: as above.
                if let Some(entry) = unsafe { library.function(abi::extension::ENTRY_POINT) } {
                    extension::attach(entry);
                }
                Connection::on(format_args!("the tool is {path}"))
            }
            Some(_) => Connection::off(format_args!("the tool {path} declined to start")),
        }
    }

    fn windows_changed(is_open: fn() -> bool) {
        capture::follow(is_open);
    }
}

impl Annotator for Nvtx {
    fn yields_to_claims(&self) -> bool {
        true
    }

    fn shows_fields(&self) -> bool {
        extension::register_schema().is_some()
    }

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

    #[inline(always)]
    fn counter(&self, event: &Event<'_>) {
        let sample = |value| counters::sample(create(event.domain), event.name, value);
        let is_sampled = event.payload.and_then(sample).is_some();
        // Nsight's reports list only the mark. rangemark would show the two side by side.
        if !(is_sampled && IS_RANGEMARK.load(Relaxed)) {
            self.mark(event);
        }
    }

    fn pop_with(&self, domain: &'static Domain, fields: &Fields) {
        let (handle, pop) = (created(domain), extension::pop());
        // Nsight Systems keeps a pop's payloads only if the push had none.
        if pop.is_none() || IS_NSYS.load(Relaxed) {
            mark_late_fields(handle, fields, None);
        }
        payloads::encode(handle, fields, None, |payloads| match pop {
            // SAFETY: the handle is the tool's own, and the payloads outlive the call.
            Some(pop) if !payloads.is_empty() => unsafe {
                pop(handle, payloads.as_ptr(), payloads.len());
            },
            _ => self.pop(domain),
        });
    }

    fn end_with(&self, domain: &'static Domain, id: u64, fields: &Fields) {
        let (handle, end) = (created(domain), extension::end());
        // Nsight Systems lacks this function.
        if end.is_none() {
            mark_late_fields(handle, fields, Some(("range id", Value::U64(id))));
        }
        payloads::encode(handle, fields, None, |payloads| match end {
            // SAFETY: the handle and the id are the tool's own, and the payloads outlive the call.
            Some(end) if !payloads.is_empty() => unsafe {
                end(handle, id, payloads.as_ptr(), payloads.len());
            },
            _ => self.end(domain, id),
        });
    }

    fn name_thread(&self, name: &str) {
        self.name_other_thread(process::thread_id(), name);
    }

    fn name_other_thread(&self, tid: u32, name: &str) {
        // SAFETY: the name is a C string for the length of the call.
        unsafe { tool::name_thread(tid, Text::new().clean(name.as_bytes()).as_ptr()) };
    }

    fn name_device(&self, device: u32, name: &str) {
        // SAFETY: the name is a C string for the length of the call.
        unsafe { tool::name_device(device as i32, Text::new().clean(name.as_bytes()).as_ptr()) };
    }
}

/// Calls `send` with the event's domain and attributes.
#[inline(always)]
fn translate<T>(event: &Event<'_>, send: impl FnOnce(Handle, &Attributes) -> T) -> T {
    /// Takes only what the hot path has at hand, which then has less to keep in registers.
    #[cold]
    #[inline(never)]
    fn first_use<T>(site: &'static Site, send: impl FnOnce(Handle, &Attributes) -> T) -> T {
        build(&Event::plain(site), send)
    }
    let Some(site) = event.plain_site() else { return build(event, send) };
    // `registered` would also test the address for null.
    let Some(address) = site.handles.of::<Nvtx>().try_get() else { return first_use(site, send) };
    // SAFETY: `register` stored the address of one that is never freed.
    let site = unsafe { &*(address as *const Registered) };
    send(site.domain, &site.attributes)
}

#[inline(always)]
fn build<T>(event: &Event<'_>, send: impl FnOnce(Handle, &Attributes) -> T) -> T {
    let site = event.site.and_then(|site| registered(site).or_else(|| register(site)));
    let (domain, message_type, message) = match site {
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
    match event.fields {
        Some(fields) => with_fields(domain, &{ attributes }, fields, send),
        None => send(domain, &attributes),
    }
}

/// The fields take the place of the event's payload, so that becomes one of them.
#[inline(never)]
fn with_fields<T>(
    domain: Handle,
    attributes: &Attributes,
    fields: &Fields,
    send: impl FnOnce(Handle, &Attributes) -> T,
) -> T {
    // A tool does more with a plain payload, so fields that say nothing new leave it in its place.
    let repeats_attribute = |field| match field {
        ("color", Value::Text(name)) => Color::parse(name).is_some() && attributes.color_type != 0,
        ("color", _) => attributes.color_type != 0,
        (name, _) => name == "category" && attributes.category != 0,
    };
    if attributes.get_payload().is_some() && fields.iter().all(repeats_attribute) {
        return send(domain, attributes);
    }
    let is_free = |name: &&str| fields.iter().all(|(taken, _)| taken != *name);
    let own = attributes.get_payload().map(|payload| {
        (Some("payload").filter(is_free).unwrap_or("event payload"), payload.into())
    });
    payloads::encode(domain, fields, own, |payloads| {
        send(domain, &payloads::attach(attributes, payloads))
    })
}

/// Sends the fields of a range that is about to close as a mark, for a tool that would lose them.
fn mark_late_fields(domain: Handle, fields: &Fields, own: Option<(&str, Value<'_>)>) {
    let (message_type, message) = (abi::MESSAGE_NARROW, c"late fields".as_ptr().cast());
    let attributes = Attributes { message_type, message, ..Attributes::EMPTY };
    payloads::encode(domain, fields, own, |payloads| {
        if !payloads.is_empty() {
            // SAFETY: the handle is the tool's own, and the payloads outlive the call.
            unsafe { tool::mark(domain, &payloads::attach(&attributes, payloads)) };
        }
    });
}

/// A site as the tool knows it, ready to be sent.
struct Registered {
    attributes: Attributes,
    domain: Handle,
}

#[inline(always)]
fn registered(site: &'static Site) -> Option<&'static Registered> {
    let address = site.handles.of::<Nvtx>().try_get()?;
    // SAFETY: `register` stored the address of one that is never freed.
    Some(unsafe { &*(address as *const Registered) })
}

/// Gives `None` if there is no memory for it.
#[cold]
#[inline(never)]
fn register(site: &'static Site) -> Option<&'static Registered> {
    // NVTX has no locations, so all sites with this name share one string.
    let (domain, text) = (create(site.domain), site.name.as_ptr());
    let address = site.without_location().handles.of::<Nvtx>().try_init(|| {
        // SAFETY: the handle is the tool's own, and the name is a C string.
        let (message_type, message) = match unsafe { tool::register_string(domain, text) } {
            // A tool that does not register strings gets the text.
            handle if handle.is_null() => (abi::MESSAGE_NARROW, text.cast()),
            handle => (abi::MESSAGE_REGISTERED, handle.cast_const()),
        };
        let attributes = Attributes { message_type, message, ..Attributes::EMPTY };
        Some(std::ptr::from_ref(memory::keep(Registered { attributes, domain })?) as usize)
    })?;
    site.handles.of::<Nvtx>().get_or_init(|| address);
    registered(site)
}

#[inline(always)]
fn create(domain: &'static Domain) -> Handle {
    domain.handles.of::<Nvtx>().get_or_init(move || {
        if domain.is_default() {
            return 0;
        }
        // SAFETY: the name is a C string.
        unsafe { tool::create_domain(unreserved(domain.clean_name).as_ptr()) as usize }
    }) as Handle
}

/// Nsight Systems takes a domain `MPI` for its own MPI trace. It would drop the events' attributes,
/// leave them out of its NVTX reports, and count each call twice under `--trace=mpi`.
fn unreserved(domain: Name<'_>) -> Name<'_> {
    match domain.as_str() {
        "MPI" if IS_NSYS.load(Relaxed) => Name::constant(c"MPI calls"),
        _ => domain,
    }
}

/// The handle of a domain in which a range was opened.
#[inline(always)]
fn created(domain: &Domain) -> Handle {
    domain.handles.of::<Nvtx>().get() as Handle
}

#[inline(always)]
fn name_category(category: &'static Category, domain: &'static Domain) {
    let Some(handles) = category.handles_in(domain) else { return };
    handles.of::<Nvtx>().get_or_init(move || {
        if !category.name.is_empty() {
            let name = category.clean_name.as_ptr();
            // SAFETY: the handle is the tool's own, and the name is a C string.
            unsafe { tool::name_category(created(domain), category.id, name) };
        }
        0
    });
}
