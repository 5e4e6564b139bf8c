//! The NVTX backend: events become attribute structs.
//!
//! Everything goes through the domain functions, since the default domain takes registered strings
//! only that way.
#![allow(unsafe_code)]

mod capture;
mod extension;
#[cfg_attr(feature = "nvtx-sdk", allow(dead_code, reason = "the SDK supplies most functions"))]
mod injection;
mod payloads;

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_nvtx_abi::{self as abi, Attributes, Handle};
use rangemark_os::loader::{self, Library};
use rangemark_os::once::OnceWord;
use rangemark_os::table::Table;
use rangemark_os::text::{self, CText, Text};
use rangemark_os::{environment, thread};

use super::builtin::{self, Backend, Connection};
use super::copies;
use super::set::Set;
use super::translation::{self, Translate};
use crate::model::builtins::Nvtx;
use crate::model::{Annotator, Category, Color, Domain, Event, Fields, Payload, Site, Value};

cfg_if::cfg_if! {
    if #[cfg(all(feature = "nvtx-sdk", target_os = "linux"))] {
        mod sdk;
        use sdk as tool;
    } else {
        use injection as tool;
    }
}

static IS_NSYS: AtomicBool = AtomicBool::new(false);
static IS_RANGEMARK: AtomicBool = AtomicBool::new(false);

impl Backend for Nvtx {
    fn connect(&self, connected: Set) -> Connection {
        if let Some(off) = builtin::fed_by_another(connected, "nvtx") {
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
                    text::lossy(error)
                ));
            }
        };
        let nsys = [&b"/libToolsInjection64.so"[..], b"\\ToolsInjection64.dll"];
        IS_NSYS.store(nsys.iter().any(|name| path.to_bytes().ends_with(name)), Relaxed);
        IS_RANGEMARK.store(copies::is_rangemark(library), Relaxed);
        let path = text::lossy(path.to_bytes());
        // SAFETY: the injection protocol gives the entry point this type.
        let entry = unsafe { library.function::<abi::Initialize>(c"InitializeInjectionNvtx2") };
        match entry {
            None => Connection::failed(format_args!(
                "{variable} names {path}, which is not an NVTX tool: it has no \
                 InitializeInjectionNvtx2"
            )),
            Some(_) if copies::would_repeat(library, connected) => Connection::off(format_args!(
                "the tool is rangemark, which would repeat each range"
            )),
            Some(entry) if tool::attach(entry) => {
                // SAFETY: the protocol gives the extensions' entry point the type that `attach` takes.
                if let Some(entry) = unsafe { library.function(abi::extension::ENTRY_POINT) } {
                    extension::attach(entry);
                }
                Connection::on(format_args!("the tool is {path}"))
            }
            Some(_) => Connection::off(format_args!("the tool {path} declined to start")),
        }
    }

    fn windows_changed(&self, is_open: fn() -> bool) {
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

    fn push(&self, event: &Event<'_>) {
        // SAFETY: the handles are the tool's own, and the message outlives the call.
        with_attributes(event, |domain, attributes| unsafe { tool::push(domain, attributes) });
    }

    fn pop(&self, domain: &'static Domain) {
        // SAFETY: the handle is the tool's own.
        unsafe { tool::pop(create(domain)) };
    }

    fn mark(&self, event: &Event<'_>) {
        // SAFETY: the handles are the tool's own, and the message outlives the call.
        with_attributes(event, |domain, attributes| unsafe { tool::mark(domain, attributes) });
    }

    fn start(&self, event: &Event<'_>) -> u64 {
        // SAFETY: the handles are the tool's own, and the message outlives the call.
        with_attributes(event, |domain, attributes| unsafe { tool::start(domain, attributes) })
    }

    fn end(&self, domain: &'static Domain, id: u64) {
        // SAFETY: the handle and the id are the tool's own.
        unsafe { tool::end(create(domain), id) };
    }

    fn counter(&self, event: &Event<'_>) {
        let sample = |value| extension::sample(create(event.domain()), event.c_text(), value);
        let is_sampled = event.payload().and_then(sample).is_some();
        // Nsight's reports list only the mark. rangemark would show the two side by side.
        if !(is_sampled && IS_RANGEMARK.load(Relaxed)) {
            self.mark(event);
        }
    }

    fn pop_with(&self, domain: &'static Domain, fields: &Fields) {
        let (handle, pop) = (create(domain), extension::pop());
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
        let (handle, end) = (create(domain), extension::end());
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
        self.name_other_thread(thread::id(), name);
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

impl Translate for Nvtx {
    /// The domain, and all attributes but the payload.
    type Heading<'a> = (Handle, Attributes);

    #[inline(always)]
    fn translate<'a>(event: &Event<'a>) -> Self::Heading<'a> {
        let domain = create(event.domain());
        let (message_type, message) = match event.site().map_or(ptr::null_mut(), register) {
            // A tool that does not register strings gets the text.
            handle if handle.is_null() => (abi::MESSAGE_NARROW, event.c_text().as_ptr().cast()),
            handle => (abi::MESSAGE_REGISTERED, handle.cast_const()),
        };
        let mut attributes = Attributes { message_type, message, ..Attributes::EMPTY };
        if let Some(color) = event.color() {
            (attributes.color_type, attributes.color) = (abi::COLOR_ARGB, color.to_argb());
        }
        if let Some(category) = event.category() {
            attributes.category = category.id();
            name_category(category, event.domain());
        }
        (domain, attributes)
    }
}

/// Calls `send` with the event's domain and attributes.
#[inline(always)]
fn with_attributes<T>(event: &Event<'_>, send: impl FnOnce(Handle, &Attributes) -> T) -> T {
    #[inline(never)]
    fn build<T>(event: &Event<'_>, send: impl FnOnce(Handle, &Attributes) -> T) -> T {
        let known = translation::of_any::<Nvtx>(event).copied();
        let (domain, mut attributes) = known.unwrap_or_else(|| Nvtx::translate(event));
        if let Some(payload) = event.payload() {
            (attributes.payload_type, attributes.payload) = encode_payload(payload);
        }
        match event.details.fields {
            Some(fields) => with_fields(domain, &attributes, (event.payload(), fields), send),
            None => send(domain, &attributes),
        }
    }
    match translation::of_bare::<Nvtx>(event) {
        Some((domain, attributes)) => send(*domain, attributes),
        None => build(event, send),
    }
}

/// The type and the bits of a payload.
#[inline(never)] // Inlined, its table of jumps would also be taken for no payload.
fn encode_payload(payload: Payload) -> (i32, u64) {
    let narrow = |bits: u32| u64::from(bits) << abi::NARROW_SHIFT;
    match payload {
        Payload::U64(value) => (abi::PAYLOAD_U64, value),
        Payload::I64(value) => (abi::PAYLOAD_I64, value as u64),
        Payload::F64(value) => (abi::PAYLOAD_F64, value.to_bits()),
        Payload::U32(value) => (abi::PAYLOAD_U32, narrow(value)),
        Payload::I32(value) => (abi::PAYLOAD_I32, narrow(value as u32)),
        Payload::F32(value) => (abi::PAYLOAD_F32, narrow(value.to_bits())),
    }
}

/// The fields take the place of the event's payload, so that becomes one of them.
#[inline(never)]
fn with_fields<T>(
    domain: Handle,
    attributes: &Attributes,
    (payload, fields): (Option<Payload>, &Fields),
    send: impl FnOnce(Handle, &Attributes) -> T,
) -> T {
    // A tool does more with a plain payload, so fields that say nothing new leave it in its place.
    let repeats_attribute = |field| match field {
        ("color", Value::Text(name)) => Color::parse(name).is_some() && attributes.color_type != 0,
        ("color", _) => attributes.color_type != 0,
        (name, _) => name == "category" && attributes.category != 0,
    };
    if payload.is_some() && fields.iter().all(repeats_attribute) {
        return send(domain, attributes);
    }
    let is_free = |name: &&str| fields.iter().all(|(taken, _)| taken != *name);
    let own = payload.map(|payload| {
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

/// The tool's handle for the name of `site`. It is null if the tool registers no strings.
#[inline]
fn register(site: &'static Site) -> Handle {
    #[cold]
    fn first_use(site: &'static Site) -> usize {
        let (domain, name) = (create(site.details.domain), site.details.name.as_ptr());
        // SAFETY: the handle is the tool's own, and the name is a C string.
        let register = || unsafe { tool::register_string(domain, name) as usize };
        // NVTX has no locations, so all sites with this name share one string.
        let shared = site.without_location().handles.of::<Nvtx>().get_or_init(register);
        site.handles.of::<Nvtx>().get_or_init(|| shared)
    }
    site.handles.of::<Nvtx>().get().unwrap_or_else(|| first_use(site)) as Handle
}

/// The tool's handle for `domain`.
#[inline]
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
fn unreserved(domain: CText<'_>) -> CText<'_> {
    match domain.as_str() {
        "MPI" if IS_NSYS.load(Relaxed) => CText::constant(c"MPI calls"),
        _ => domain,
    }
}

/// Tells the tool the name of `category`, once for each domain, since that is where NVTX keeps it.
#[inline(never)] // Few events have a category.
fn name_category(category: &'static Category, domain: &'static Domain) {
    static NAMED: Table<([usize; 2], OnceWord), 256> = Table::new();
    let key = [ptr::from_ref(category).addr(), ptr::from_ref(domain).addr()];
    let add = |_| Some((key, OnceWord::new()));
    let Some((_, named)) = NAMED.intern((key[0] ^ key[1]) as u64, |it| it.0 == key, add) else {
        return;
    };
    let (handle, name) = (create(domain), category.clean_name.as_ptr());
    named.get_or_init(move || {
        if !category.name().is_empty() {
            // SAFETY: the handle is the tool's own, and the name is a C string.
            unsafe { tool::name_category(handle, category.id(), name) };
        }
        0
    });
}
