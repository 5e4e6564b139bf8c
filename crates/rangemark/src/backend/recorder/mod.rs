//! The recorder: a Perfetto trace that is valid at every instant. docs/trace-format.md has the format.
//!
//! Each thread has a [`writer`], which encodes packets straight into a mapped [`chunk`] of the
//! process's [`file`]. The kernel owns those pages, so nothing needs flushing and a kill loses
//! nothing. The writer adds each event to its [`timeline`] and to its [`totals`]. What the threads
//! share is in the [`recording`].

mod ahead;
mod chunk;
mod clock;
mod copies;
mod encoder;
mod event;
mod fields;
mod file;
mod header;
mod lanes;
mod path;
mod prologue;
mod rank;
mod recording;
mod ring;
mod schema;
mod sequence;
mod settings;
mod standby;
mod streams;
mod threads;
mod timeline;
mod totals;
mod tracks;
mod writer;

use self::settings::Settings;
use self::threads::{quickly, with_writer};
use super::Recorder;
use super::builtin::{Builtin, Connection};
use super::set::Set;
use crate::model::device::DeviceWork;
use crate::model::misuse::Misuse;
use crate::model::name::Text;
use crate::model::{Annotator, Domain, Event, Fields, Site};
use crate::os::loader::Library;
use crate::os::{cold_path, show};

impl Builtin for Recorder {
    /// Makes no file yet: a process that never annotates should leave none. But on standby, the
    /// file is how `rangemark capture` finds the process.
    fn connect(_: Set) -> Connection {
        match Settings::read() {
            Ok(settings) if settings.is_on_standby => {
                threads::start_recording();
                let directory = show::lossy(settings.directory());
                Connection::on(format_args!("writing to {directory} in capture windows"))
            }
            Ok(settings) => {
                Connection::on(format_args!("writing to {}", show::lossy(settings.directory())))
            }
            Err(reason) => Connection::off(format_args!("{reason}")),
        }
    }

    fn has_standby() -> bool {
        Settings::get().is_some_and(|settings| settings.is_on_standby)
    }

    #[inline(always)]
    fn is_asleep() -> bool {
        standby::is_asleep()
    }

    fn dropped(cause: Misuse, events: u64) {
        threads::count_dropped(cause, events);
    }

    fn get_ahead() {
        quickly(|writer| {
            writer.timeline.sequence.get_ahead();
            true
        });
    }
}

impl Annotator for Recorder {
    #[inline(always)]
    fn push(&self, event: &Event<'_>) {
        #[inline(never)]
        fn push_any(event: &Event<'_>) {
            with_writer(|writer| writer.push(event));
        }
        /// Takes only what the hot path has at hand, which then need not build the event.
        #[cold]
        #[inline(never)]
        fn push_literal(site: &'static Site) {
            push_any(&Event::plain(site));
        }
        match (event.plain_site(), event.site) {
            (Some(site), _)
                if quickly(
                    #[inline(always)]
                    |writer| writer.push_plain(site),
                ) => {}
            (Some(site), _) => push_literal(site),
            // In line, the compiler leaves out the attributes that the caller has none of.
            (None, Some(_))
                if quickly(
                    #[inline(always)]
                    |writer| writer.push_quickly(event),
                ) => {}
            // What the site has is read anew, so that the quick way need not keep it.
            (None, Some(site)) => {
                cold_path();
                push_any(&Event { name: site.name, domain: site.domain, ..*event });
            }
            // A copy, so that only this arm builds it in memory.
            (None, None) => push_any(&{ *event }),
        }
    }

    #[inline(always)]
    fn pop(&self, _: &Domain) {
        if !quickly(
            #[inline(always)]
            |writer| writer.pop_quickly(None),
        ) {
            pop_any(None);
        }
    }

    fn mark(&self, event: &Event<'_>) {
        with_writer(|writer| writer.mark(event));
    }

    fn start(&self, event: &Event<'_>) -> u64 {
        with_writer(|writer| writer.start(event, 0))
    }

    fn start_within(&self, event: &Event<'_>, parent: u64) -> u64 {
        with_writer(|writer| writer.start(event, parent))
    }

    fn end(&self, _: &Domain, id: u64) {
        with_writer(|writer| writer.end(id, None));
    }

    #[inline(always)]
    fn pop_with(&self, _: &Domain, fields: &Fields) {
        if !quickly(
            #[inline(always)]
            |writer| writer.pop_quickly(Some(fields)),
        ) {
            pop_any(Some(fields));
        }
    }

    fn end_with(&self, _: &Domain, id: u64, fields: &Fields) {
        with_writer(|writer| writer.end(id, Some(fields)));
    }

    fn launch(&self, event: &Event<'_>, id: u64) {
        with_writer(|writer| writer.launch(event, id));
    }

    fn device_work(&self, event: &Event<'_>, work: &DeviceWork) {
        with_writer(|writer| writer.device_work(event, work));
    }

    fn counter(&self, event: &Event<'_>) {
        with_writer(|writer| writer.counter(event));
    }

    fn name_thread(&self, name: &str) {
        with_writer(|writer| writer.name_thread(writer.thread.tid, name));
    }

    fn name_other_thread(&self, tid: u32, name: &str) {
        with_writer(|writer| writer.name_thread(tid, name));
    }

    fn name_process(&self, name: &str) {
        with_writer(|writer| writer.name_process(name));
    }

    fn name_device(&self, device: u32, name: &str) {
        self.metadata(Text::new().format(&format_args!("device.{device}")).as_str(), name);
    }

    fn metadata(&self, key: &str, value: &str) {
        with_writer(|writer| writer.metadata(key, value));
    }

    fn capture_start(&self) {
        if Self::has_standby() {
            // A forked child has no file yet, and may have to join another copy.
            threads::start_recording();
            if standby::open_window() {
                threads::recording().inspect(|recording| recording.note_breaks());
            }
        }
    }

    fn capture_stop(&self) {
        standby::close_window();
    }

    fn thread_exit(&self) {
        threads::release();
    }

    /// Nothing is buffered. But a reader should know if these times may be only the host's.
    fn flush(&self) {
        let Some(recording) = threads::recording() else { return };
        recording.check_for_deletion();
        if Library::loaded(crate::os::tool_abi::CUDA_DRIVER).is_some() {
            self.metadata("cuda", "loaded");
        }
    }
}

#[cold]
#[inline(never)]
fn pop_any(late: Option<&Fields>) {
    with_writer(|writer| writer.pop(late));
}
