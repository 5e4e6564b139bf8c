//! The ITT backend, for Intel's VTune: ranges become tasks.
//!
//! ITT ties a task to its thread. A start/end range may end on any, and so becomes a region.
#![allow(unsafe_code)]

mod collector;
mod launch;

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rangemark_os::loader::{self, Library};
use rangemark_os::once::OnceWord;
use rangemark_os::table::{Table, hash};
use rangemark_os::text::{CText, Text};
use rangemark_os::{environment, errno::SyscallGuard, hooks, memory, text};

use self::collector::{DomainHandle, Functions, Handle, Id};
use super::builtin;
use super::builtin::{Backend, Connection};
use super::set::Set;
use crate::model::Misuse;
use crate::model::Value;
use crate::model::builtins::Itt;
use crate::model::{Annotator, Domain, Event, Fields, Site};

const VARIABLE: &CStr =
    if usize::BITS == 64 { c"INTEL_LIBITTNOTIFY64" } else { c"INTEL_LIBITTNOTIFY32" };

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();
/// Set at exit, just before the collector frees its domains and strings.
static IS_OVER: AtomicBool = AtomicBool::new(false);

impl Backend for Itt {
    fn connect(&self, connected: Set) -> Connection {
        extern "C" fn at_exit() {
            IS_OVER.store(true, Relaxed);
        }
        let variable = VARIABLE.to_str().unwrap_or_default();
        let Some(path) = environment::path_variable(VARIABLE) else {
            return Connection::off(format_args!(
                "no collector is attached ({variable} is not set); run under vtune"
            ));
        };
        if let Some(off) = builtin::fed_by_another(connected, "vtune") {
            return off;
        }
        loader::pin_self();
        let attached = Library::open_lazily(path).map(collector::attach);
        let path = text::lossy(path.to_bytes());
        match attached {
            Ok(Ok(functions)) => {
                FUNCTIONS.get_or_init(|| functions);
                hooks::at_exit(at_exit);
                Connection::on(format_args!("the collector is {path}"))
            }
            Ok(Err(fault)) => Connection::failed(format_args!(
                "{variable} names {path}, which is not a usable collector: {fault}"
            )),
            Err(error) => {
                Connection::failed(format_args!("cannot load {variable}: {}", text::lossy(error)))
            }
        }
    }
}

/// Calls the collector's function `$name`, if it has one and is still running.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        FUNCTIONS.get().filter(|_| !IS_OVER.load(Relaxed)).and_then(|all| all.$name).map(|function| {
            // SAFETY: the handles are the collector's own, and the texts outlive the call.
            unsafe { function($($argument),*) }
        })
    };
}

/// No task, or the innermost one.
const NO_ID: Id = Id([0; 3]);
/// The bit of a range's number which says that it stays on its thread.
const IS_TASK: u64 = 1 << 63;

impl Annotator for Itt {
    fn push(&self, event: &Event<'_>) {
        if let Some((domain, (name, is_whole))) = enabled(event.domain()).zip(name_of(event)) {
            call!(task_begin(domain, NO_ID, NO_ID, name));
            describe(domain, NO_ID, event, is_whole);
        }
    }

    fn pop(&self, domain: &'static Domain) {
        enabled(domain).and_then(|domain| call!(task_end(domain)));
    }

    fn pop_with(&self, domain: &'static Domain, fields: &Fields) {
        enabled(domain).inspect(|&domain| add_fields(domain, NO_ID, fields));
        self.pop(domain);
    }

    fn mark(&self, event: &Event<'_>) {
        const ON_THIS_THREAD: c_int = 3;
        if let Some((domain, (name, _))) = enabled(event.domain()).zip(name_of(event)) {
            call!(marker(domain, NO_ID, name, ON_THIS_THREAD));
        }
    }

    fn start(&self, event: &Event<'_>) -> u64 {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let number =
            (LAST.fetch_add(1, Relaxed) + 1) | if event.is_stacked() { IS_TASK } else { 0 };
        if let Some((domain, (name, is_whole))) = enabled(event.domain()).zip(name_of(event)) {
            let id = task_id(number);
            if event.is_stacked() {
                call!(task_begin_overlapped(domain, id, NO_ID, name));
            } else {
                call!(id_create(domain, id));
                call!(region_begin(domain, id, NO_ID, name));
            }
            describe(domain, id, event, is_whole);
        }
        number
    }

    fn end(&self, domain: &'static Domain, number: u64) {
        let (Some(domain), id) = (enabled(domain), task_id(number)) else { return };
        if number & IS_TASK != 0 {
            call!(task_end_overlapped(domain, id));
        } else {
            call!(region_end(domain, id));
            call!(id_destroy(domain, id));
        }
    }

    fn end_with(&self, domain: &'static Domain, number: u64, fields: &Fields) {
        enabled(domain).inspect(|&domain| add_fields(domain, task_id(number), fields));
        self.end(domain, number);
    }

    fn counter(&self, event: &Event<'_>) {
        let Some((domain, value)) = enabled(event.domain()).zip(event.payload()) else { return };
        let Some((kind, bits)) = number(value.into()) else { return };
        let name = event.c_text().as_ptr();
        let create = || call!(counter_create_v3(domain, name, kind));
        let refuse = || {
            Misuse::TooManyNames.report(format_args!("ITT gets no new counter after 4096 names"));
        };
        if let Some(counter) = cached((domain.addr(), kind), event.name(), create, refuse) {
            call!(counter_set_value_v3(counter, &bits));
        }
    }

    fn name_thread(&self, name: &str) {
        let mut text = Text::new();
        let name = text.clean(name.as_bytes()).as_ptr();
        call!(thread_set_name(name));
    }

    fn capture_start(&self) {
        call!(resume());
    }

    fn capture_stop(&self) {
        // Otherwise VTune is to record the whole run, yet it would obey a pause.
        if launch::is_paused_at_start() {
            call!(pause());
        }
    }
}

/// The address keeps the ids of several copies of rangemark apart.
fn task_id(number: u64) -> Id {
    Id([(&raw const FUNCTIONS).addr() as u64, number, 0])
}

/// The collector's handle of `domain`, if it wants that domain's events.
fn enabled(domain: &'static Domain) -> Option<DomainHandle> {
    let name = domain.clean_name.as_ptr();
    let create = || call!(domain_create(name)).map_or(0, |handle| handle as usize);
    let handle = domain.handles.of::<Itt>().get_or_init(create) as DomainHandle;
    // SAFETY: the handle is null, or lasts until the collector ends.
    let flags = &unsafe { handle.as_ref().filter(|_| !IS_OVER.load(Relaxed)) }?.flags;
    (flags.load(Relaxed) != 0).then_some(handle)
}

/// The handle of the event's name, and whether it is that name and not a stand-in for it.
fn name_of(event: &Event<'_>) -> Option<(Handle, bool)> {
    static OTHERS: OnceWord = OnceWord::new();
    if let Some(site) = event.site().map(Site::without_location) {
        return Some((constant(site.handles.of::<Itt>(), site.details.name)?, true));
    }
    let others = || Some((constant(&OTHERS, CText::constant(c"(other names)"))?, false));
    string(event.name()).map(|name| (name, true)).or_else(others)
}

/// The handle of a text that never changes, which is kept in `place`.
fn constant(place: &OnceWord, text: CText<'_>) -> Option<Handle> {
    let text = text.as_ptr();
    let create = || call!(string_handle_create(text)).map_or(0, |handle| handle as usize);
    Some(place.get_or_init(create) as Handle).filter(|handle| !handle.is_null())
}

fn string(text: &str) -> Option<Handle> {
    let create = || {
        let mut buffer = Text::new();
        let text = buffer.clean(text.as_bytes()).as_ptr();
        call!(string_handle_create(text))
    };
    cached((0, 0), text, create, || ())
}

/// The handle that `create` gave for `text` and `key`. A collector keeps each for ever, and looks
/// for it under a lock, so this remembers them, and calls `refuse` once there are too many.
fn cached(
    key: (usize, c_int),
    text: &str,
    create: impl FnOnce() -> Option<Handle>,
    refuse: impl FnOnce(),
) -> Option<Handle> {
    static KNOWN: Table<((usize, c_int), CText<'static>, usize), 2048> = Table::new();
    let entry = KNOWN.intern(
        hash(text.as_bytes()).into(),
        |known| known.0 == key && known.1.as_str() == text,
        |len| {
            let _guard = SyscallGuard::new();
            if len >= 4096 {
                refuse();
                return None;
            }
            let name = memory::keep_text(Text::new().clean(text.as_bytes()))?;
            Some((key, name, create()? as usize))
        },
    );
    entry.map(|entry| entry.2 as Handle).filter(|handle| !handle.is_null())
}

/// Adds what a task has beyond its name.
fn describe(domain: DomainHandle, id: Id, event: &Event<'_>, has_its_name: bool) {
    static NAME: OnceWord = OnceWord::new();
    static PAYLOAD: OnceWord = OnceWord::new();
    if !has_its_name {
        add_value(domain, id, constant(&NAME, CText::constant(c"name")), Value::Text(event.name()));
    }
    if let Some(payload) = event.payload() {
        add_value(domain, id, constant(&PAYLOAD, CText::constant(c"payload")), payload.into());
    }
    add_fields(domain, id, event.fields());
}

fn add_fields(domain: DomainHandle, id: Id, fields: &Fields) {
    static OTHERS: OnceWord = OnceWord::new();
    for (name, value) in fields.iter() {
        let key = string(name).or_else(|| constant(&OTHERS, CText::constant(c"(other fields)")));
        add_value(domain, id, key, value);
    }
}

fn add_value(domain: DomainHandle, id: Id, key: Option<Handle>, value: Value<'_>) {
    let Some(key) = key else { return };
    if let Some((kind, bits)) = number(value) {
        call!(metadata_add(domain, id, key, kind, 1, &bits));
    } else {
        let mut buffer = Text::new();
        let text = buffer.format(&format_args!("{value}"));
        let (start, len) = (text.as_ptr(), text.as_str().len());
        call!(metadata_str_add(domain, id, key, start, len));
    }
}

/// The `__itt_metadata_type` and the bits of a number.
fn number(value: Value<'_>) -> Option<(c_int, u64)> {
    match value {
        Value::U64(value) => Some((1, value)),
        Value::Bool(value) => Some((1, value.into())),
        Value::I64(value) => Some((2, value as u64)),
        Value::F64(value) => Some((8, value.to_bits())),
        Value::Text(_) => None,
    }
}
