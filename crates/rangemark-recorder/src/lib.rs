//! Writes plain [records](Record) into a Perfetto trace that is valid at every instant.
//! docs/trace-format.md has the format.
//!
//! Each thread has a *writer*, which encodes packets straight into a mapped *chunk* of the process's
//! file. The kernel owns those pages, so nothing needs flushing and a kill loses nothing. The writer
//! adds each event to its *timeline* and to its *totals*. What the threads share is the *recording*.
//!
//! Call [`connect`] first. A thread's pushes and pops must be balanced, and its texts must be at
//! most 4096 bytes. No function but [`dropped`] may interrupt another, as from a signal handler.
//!
//! This crate is internal to [rangemark](https://docs.rs/rangemark), and changes with any release.
#![cfg(any(target_os = "linux", target_os = "macos", all(windows, target_pointer_width = "64")))]

mod call;
mod chunk;
mod clock;
mod copies;
mod drawings;
mod encoder;
mod event;
mod fields;
mod file;
mod flight;
mod growth;
mod handles;
mod hash;
mod header;
mod lanes;
mod path_buffer;
mod record;
mod recording;
mod recycle;
mod ring;
mod room;
mod schema;
mod sequence;
mod settings;
mod standby;
mod streams;
mod template;
mod threads;
mod timeline;
mod totals;
mod tracks;
mod writer;

use rangemark_format::calls::Handle;
use rangemark_format::keys;
use rangemark_os::loader::Library;

pub use self::call::{Call, Origin};
pub use self::record::{About, Field, Heading, Location, Record, Term, Value, Work};
pub use self::settings::Settings;
pub use self::standby::{close_window, is_awake};
use self::threads::{at_once_or, with_writer};
pub use self::threads::{count_dropped as dropped, release as thread_exit};
use self::writer::Writer;

/// Reads the settings from the environment. If the recorder is to stay off, it says why.
/// `on_no_memory` is called for each event that is lost for want of memory.
///
/// This makes no file yet, since a process that never annotates should leave none. But on standby,
/// the file is how `rangemark capture` finds the process.
pub fn connect(on_no_memory: fn()) -> Result<&'static Settings, &'static str> {
    let settings = Settings::read(on_no_memory)?;
    if settings.is_on_standby {
        threads::start_recording();
    }
    Ok(settings)
}

/// Opens a range on this thread.
pub fn push(record: &Record<'_>) {
    at_once_or(|writer| writer.push_at_once(record), move |writer| writer.push(record));
}

/// Closes this thread's innermost range, which gains the fields that were `late`.
pub fn pop(late: &[Field<'_>]) {
    let at_once = |writer: &mut Writer| late.is_empty().then(|| writer.pop_at_once())?;
    at_once_or(at_once, move |writer| writer.pop(late));
}

/// The handle of this thread's innermost range, or of the parent that it has entered.
pub fn current() -> Handle {
    with_writer(Writer::current)
}

/// Has this thread's next ranges be children of `parent`, until the matching [`pop`].
pub fn enter(parent: Handle) {
    with_writer(|writer| writer.enter(parent));
}

/// Like [`push`], for a poll of `call`. It lies under `parent`, unless that is none.
pub fn poll(record: &Record<'_>, call: &mut Call, parent: Handle) {
    with_writer(|writer| writer.poll(record, call, parent));
}

/// Notes in `call` when its poll ended, which this thread has just popped.
pub fn suspend(call: &mut Call) {
    if call.resumed > call.suspended {
        call.suspended = with_writer(|writer| writer.time());
    }
}

/// Ends `call`, on any thread: at the time `ended`, or else now. If it `has_drop`, its last range was
/// no poll, but the dropping of its future. With a `record`, Perfetto shows the whole call.
pub fn finish(record: Option<&Record<'_>>, call: &Call, ended: Option<u64>, has_drop: bool) {
    with_writer(|writer| writer.finish(record, call, ended, has_drop));
}

/// Says whether the ranges of [`Origin::Place`] are polls. The last word holds for the whole run.
pub fn set_async(place: u16, is_async: bool) {
    threads::recording().inspect(|recording| call::note_place(recording, place, is_async));
}

/// Starts a range that may overlap others, and gives its id. It is part of the range whose id is
/// `parent`, unless that is zero. A range that `is_stacked` nests among those of its domain.
///
/// # Safety
///
/// `parent` must be zero, or come from this function and not have ended.
#[allow(unsafe_code)]
pub unsafe fn start(record: &Record<'_>, is_stacked: bool, parent: u64) -> u64 {
    // SAFETY: the caller vouches for the id.
    let (parent, _) = unsafe { lanes::Lane::find(parent) };
    with_writer(|writer| writer.start(record, is_stacked, parent.track))
}

/// Ends a range, on any thread.
///
/// # Safety
///
/// `id` must be zero, or come from [`start`] and not have ended.
#[allow(unsafe_code)]
pub unsafe fn end(id: u64, late: &[Field<'_>]) {
    // SAFETY: the caller vouches for the id.
    let (range, lane) = unsafe { lanes::Lane::find(id) };
    with_writer(|writer| writer.end(range, lane, late));
}

/// Notes the `late` fields of the open range that has `inside` others of this thread in it, so that a
/// kill does not lose them. Its [`pop`] must still be given them.
pub fn note_fields(inside: usize, late: &[Field<'_>]) {
    with_writer(|writer| writer.note_pushed_fields(inside, late));
}

/// The same for a range from [`start`].
///
/// # Safety
///
/// `id` must be zero, or come from [`start`] and not have ended.
#[allow(unsafe_code)]
pub unsafe fn note_started_fields(id: u64, late: &[Field<'_>]) {
    // SAFETY: the caller vouches for the id.
    let (range, _) = unsafe { lanes::Lane::find(id) };
    with_writer(|writer| writer.note_started_fields(range, late));
}

/// Marks an instant on this thread.
pub fn mark(record: &Record<'_>) {
    with_writer(|writer| writer.mark(record));
}

/// Records the payload as a counter's value.
pub fn counter(record: &Record<'_>) {
    with_writer(|writer| writer.counter(record));
}

/// Notes that this thread gives a GPU the work that [`device_work`] will report under this `id`.
pub fn launch(record: &Record<'_>, id: u64) {
    with_writer(|writer| writer.launch(record, id));
}

/// Records work that a GPU has done.
pub fn device_work(record: &Record<'_>, work: &Work) {
    with_writer(|writer| writer.device_work(record, work));
}

/// Names the thread whose kernel id is `tid`, or else this one.
pub fn name_thread(tid: Option<u32>, name: &str) {
    with_writer(|writer| writer.name_thread(tid, name));
}

/// Names this process.
pub fn name_process(name: &str) {
    with_writer(|writer| writer.name_process(name));
}

/// Records a fact about the run.
pub fn metadata(key: &str, value: &str) {
    with_writer(|writer| writer.metadata(key, value));
}

/// Opens a capture window, which wakes a recorder that is on standby.
pub fn open_window() {
    if Settings::get().is_some_and(|settings| settings.is_on_standby) {
        // A forked child has no file yet, and may have to join another copy.
        threads::start_recording();
        if standby::open_window() {
            threads::recording().inspect(|recording| recording.note_breaks());
        }
    }
}

/// Notes what is known only late in a run. No event is buffered, so none needs this.
pub fn flush() {
    let Some(recording) = threads::recording() else { return };
    recording.check_file();
    for (key, files) in keys::LIBRARIES {
        if files.into_iter().any(|file| Library::loaded(file).is_some()) {
            metadata(key, "loaded");
        }
    }
}
