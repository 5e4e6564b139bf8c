//! The recorder's backend: events become the plain records of `rangemark-recorder`.
#![allow(unsafe_code)]

use std::fmt::Arguments;
use std::mem::MaybeUninit;
use std::ptr;

use rangemark_format::{self as format, Loss};
use rangemark_os::text::{self, Buffer};
use rangemark_recorder::{self as recorder, About, Field, Heading, Record, Settings, Term, Work};

use super::builtin::{Backend, Connection};
use super::set::Set;
use super::translation::{self, Translate};
use crate::model::builtins::{Handles, Recorder};
use crate::model::domain::DEFAULT_DOMAIN;
use crate::model::fields::MAX_FIELDS;
use crate::model::{Annotator, DeviceWork, Domain, Event, Fields, Misuse, Role, Value};

impl Backend for Recorder {
    fn connect(&self, _: Set) -> Connection {
        match recorder::connect(|| Misuse::NoMemory.report(format_args!("annotations are dropped")))
        {
            Ok(settings) => {
                let when = if settings.is_on_standby { " in capture windows" } else { "" };
                Connection::on(format_args!(
                    "writing to {}{when}",
                    text::lossy(settings.directory())
                ))
            }
            Err(reason) => Connection::off(format_args!("{reason}")),
        }
    }

    fn standby(&self) -> Option<fn() -> bool> {
        Settings::get().filter(|settings| settings.is_on_standby).map(|_| recorder::is_awake as _)
    }

    fn dropped(&self, cause: Misuse, events: u64) {
        let loss = match cause {
            Misuse::NoMemory => Loss::NoMemory,
            Misuse::TooDeep => Loss::TooDeep,
            Misuse::TooManyOpen => Loss::TooManyOpen,
            Misuse::Unfinished => Loss::Unfinished,
            Misuse::Interrupted => Loss::Interrupted,
            Misuse::Busy => Loss::Busy,
            Misuse::SlowStart => Loss::SlowStart,
            Misuse::DeviceRecords => Loss::DeviceRecords,
            Misuse::DeferredEvents => Loss::Unsupported,
            _ => Loss::Unknown,
        };
        recorder::dropped(loss, events);
    }

    fn misused(&self, kind: Misuse, repair: Arguments<'_>) {
        let (mut key, mut value) = (Buffer::<32>::new(), Buffer::<512>::new());
        let key = key.format(&format_args!("{}{kind:?}", format::keys::MISUSE)).as_str();
        recorder::metadata(key, value.format(&format_args!("{}: {repair}", kind.text())).as_str());
    }
}

impl Annotator for Recorder {
    fn push(&self, event: &Event<'_>) {
        with_record(event, recorder::push);
    }

    fn pop(&self, _: &Domain) {
        recorder::pop(&[]);
    }

    fn pop_with(&self, _: &Domain, fields: &Fields) {
        with_fields(fields, recorder::pop);
    }

    fn start(&self, event: &Event<'_>) -> u64 {
        self.start_within(event, 0)
    }

    fn start_within(&self, event: &Event<'_>, parent: u64) -> u64 {
        // SAFETY: the engine gives only the id of a parent that is open.
        with_record(event, |record| unsafe { recorder::start(record, event.is_stacked(), parent) })
    }

    fn end(&self, _: &Domain, id: u64) {
        // SAFETY: the engine ends each range once, with the id that `start` gave.
        unsafe { recorder::end(id, &[]) };
    }

    fn end_with(&self, _: &Domain, id: u64, fields: &Fields) {
        // SAFETY: the engine ends each range once, with the id that `start` gave.
        with_fields(fields, |late| unsafe { recorder::end(id, late) });
    }

    fn mark(&self, event: &Event<'_>) {
        with_record(event, recorder::mark);
    }

    fn counter(&self, event: &Event<'_>) {
        with_record(event, recorder::counter);
    }

    fn launch(&self, event: &Event<'_>, id: u64) {
        with_record(event, |record| recorder::launch(record, id));
    }

    fn device_work(&self, event: &Event<'_>, work: &DeviceWork) {
        let DeviceWork { device, stream, times, launch, captured } = work.clone();
        let captured = captured.map(format::calls::Handle);
        with_record(event, |record| {
            recorder::device_work(record, &Work { device, stream, times, launch, captured });
        });
    }

    fn name_thread(&self, name: &str) {
        recorder::name_thread(None, name);
    }

    fn name_other_thread(&self, tid: u32, name: &str) {
        recorder::name_thread(Some(tid), name);
    }

    fn name_process(&self, name: &str) {
        recorder::name_process(name);
    }

    fn name_device(&self, device: u32, name: &str) {
        let mut key = Buffer::<32>::new();
        recorder::metadata(key.format(&format_args!("device.{device}")).as_str(), name);
    }

    fn metadata(&self, key: &str, value: &str) {
        recorder::metadata(key, value);
    }

    fn capture_start(&self) {
        recorder::open_window();
    }

    fn capture_stop(&self) {
        recorder::close_window();
    }

    fn thread_exit(&self) {
        recorder::thread_exit();
    }

    fn flush(&self) {
        recorder::flush();
    }
}

impl Translate for Recorder {
    type Heading<'a> = Heading<'a>;

    #[inline(always)]
    fn translate<'a>(event: &Event<'a>) -> Heading<'a> {
        let term = |text, handles: &'static Handles| Term { text, number: handles.of::<Self>() };
        let domain = Some(event.domain()).filter(|&domain| !ptr::eq(domain, &DEFAULT_DOMAIN));
        Heading::new(About {
            name: event.name(),
            site: event.site().map(|site| site.handles.of::<Self>()),
            domain: domain.map(|domain| term(domain.name(), &domain.handles)),
            location: event.location().map(|at| recorder::Location {
                file: Term { text: at.file(), number: &at.number },
                module: at.module(),
                line: at.line(),
            }),
            category: event.category().map(|it| (it.id(), term(it.name(), &it.handles))),
            color: event.color().map(|color| color.to_argb()),
            role: event.role().map(role),
        })
    }
}

/// Calls `send` with the record for `event`.
#[inline(always)]
pub(crate) fn with_record<T>(event: &Event<'_>, send: impl FnOnce(&Record<'_>) -> T) -> T {
    #[inline(never)]
    fn build<T>(event: &Event<'_>, send: impl FnOnce(&Record<'_>) -> T) -> T {
        let new;
        let heading = match translation::of_any::<Recorder>(event) {
            Some(known) => known,
            None => {
                new = Recorder::translate(event);
                &new
            }
        };
        let payload = event.payload().map(|payload| value(payload.into()));
        with_fields(event.fields(), |fields| send(&Record { heading, payload, fields }))
    }
    match translation::of_bare::<Recorder>(event) {
        Some(heading) => send(&Record::bare(heading)),
        None => build(event, send),
    }
}

/// Calls `send` with `fields` as the recorder takes them.
#[inline(always)]
pub(crate) fn with_fields<T>(fields: &Fields, send: impl FnOnce(&[Field<'_>]) -> T) -> T {
    let mut list = [const { MaybeUninit::<Field<'_>>::uninit() }; MAX_FIELDS];
    let places = list.iter_mut().zip(fields.iter());
    let len = places.map(|(place, (name, given))| place.write((name, value(given)))).count();
    // SAFETY: the first `len` places have just been written.
    send(unsafe { std::slice::from_raw_parts(list.as_ptr().cast(), len) })
}

fn value(value: Value<'_>) -> recorder::Value<'_> {
    match value {
        Value::I64(value) => recorder::Value::I64(value),
        Value::U64(value) => recorder::Value::U64(value),
        Value::F64(value) => recorder::Value::F64(value),
        Value::Bool(value) => recorder::Value::Bool(value),
        Value::Text(value) => recorder::Value::Text(value),
    }
}

fn role(role: Role) -> format::Role {
    match role {
        Role::Communication => format::Role::Communication,
        Role::DeviceWait => format::Role::DeviceWait,
        Role::Kernel => format::Role::Kernel,
        Role::Copy => format::Role::Copy,
        Role::Set => format::Role::Set,
        Role::StepEnd => format::Role::StepEnd,
        Role::Unwatched => format::Role::Unwatched,
    }
}
