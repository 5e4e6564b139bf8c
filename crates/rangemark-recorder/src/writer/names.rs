//! Writes names and metadata, where they outlast the timeline if there is room.

use rangemark_format::Loss;
use rangemark_os::text;

use super::Writer;
use crate::encoder::Encoder;
use crate::tracks;

impl Writer {
    pub(crate) fn name_thread(&mut self, tid: Option<u32>, name: &str) {
        // No thread has the id zero, and its track would be the process's.
        if let tid @ 1.. = tid.unwrap_or(self.timeline.thread.tid) {
            self.describe_thread(tid, name, true);
        }
    }

    pub(super) fn describe_thread(&mut self, tid: u32, name: &str, is_chosen: bool) {
        let identity = self.recording().identity;
        let describe =
            |fields: &mut Encoder| tracks::describe_thread(fields, identity, tid, name, is_chosen);
        if tid != self.timeline.thread.tid || self.has_own_totals {
            return self.note(name.len(), describe);
        }
        self.timeline.thread.name.clean(name.as_bytes());
        self.timeline.thread.is_named = is_chosen;
        self.make_room(name.len());
        self.timeline.sequence.packet(name.len(), describe);
    }

    pub(crate) fn name_process(&mut self, name: &str) {
        let recording = self.recording();
        let describe =
            |fields: &mut Encoder| tracks::describe_process(fields, recording.identity, name, true);
        if let Some(offset) = recording.note(name.len(), describe) {
            recording.replace_name(offset);
        } else {
            self.note(name.len(), describe);
        }
    }

    pub(crate) fn metadata(&mut self, key: &str, value: &str) {
        // A key of some thousand bytes crashes Perfetto's importer.
        let key = text::cut(key, 256);
        self.note(key.len() + value.len(), |fields| tracks::describe_run(fields, key, value));
    }

    /// Writes a packet that should outlast the timeline, or failing that, into the timeline.
    fn note(&mut self, text_len: usize, fields: impl FnOnce(&mut Encoder) + Copy) {
        let recording = self.recording();
        if recording.note(text_len, fields).is_none() {
            self.make_room(text_len);
            if !self.timeline.sequence.packet(text_len, fields) {
                recording.add_dropped(1);
                recording.explain(Loss::NotesFull);
            }
        }
    }
}
