//! Field numbers: Perfetto's, a module for each message, and the few that are ours.

pub(crate) mod trace {
    pub(crate) const PACKET: u32 = 1;
    // Ours. Perfetto skips top-level fields that it does not know.
    pub(crate) const TOTALS: u32 = 12;
    pub(crate) const HEADER: u32 = 13;
    pub(crate) const CHUNK: u32 = 14;
    pub(crate) const FILLER: u32 = 15;
}

/// A message of ours: the header of a recorder's file.
pub(crate) mod header {
    pub(crate) const FORMAT: u32 = 1;
    pub(crate) const VERSION: u32 = 2;
    pub(crate) const DROPPED_EVENTS: u32 = 3;
    pub(crate) const PROCESS: u32 = 4;
    pub(crate) const SCRATCH: u32 = 5;
    pub(crate) const COPY: u32 = 6;
    pub(crate) const PID: u32 = 7;
    pub(crate) const HOST: u32 = 8;
    pub(crate) const BOOT_ID: u32 = 9;
    pub(crate) const START_NS: u32 = 10;
    pub(crate) const SYSTEM_NS: u32 = 11;
    pub(crate) const PROGRAM: u32 = 12;
    pub(crate) const UNCOUNTED_EVENTS: u32 = 13;
    pub(crate) const KEEP: u32 = 14;
    pub(crate) const IS_ON_STANDBY: u32 = 15;
}

/// A message of ours: the start of a chunk.
pub(crate) mod chunk {
    pub(crate) const SEQUENCE: u32 = 1;
    pub(crate) const LENGTH: u32 = 2;
    pub(crate) const NUMBER: u32 = 3;
}

pub(crate) mod packet {
    pub(crate) const CHROME_EVENTS: u32 = 5;
    pub(crate) const CLOCK_SNAPSHOT: u32 = 6;
    pub(crate) const TIMESTAMP: u32 = 8;
    pub(crate) const SEQUENCE: u32 = 10;
    pub(crate) const EVENT: u32 = 11;
    pub(crate) const INTERNED: u32 = 12;
    pub(crate) const FLAGS: u32 = 13;
    pub(crate) const CLOCK: u32 = 58;
    pub(crate) const DEFAULTS: u32 = 59;
    pub(crate) const TRACK: u32 = 60;
    /// Ours: the `Role` of the packet's event.
    pub(crate) const ROLE: u32 = 2004;
    /// Ours, on the notice that events are dropped: the `Loss`, and the system's own words for it.
    pub(crate) const LOSS: u32 = 2005;
    pub(crate) const LOSS_DETAIL: u32 = 2006;
    /// Ours: the `Handle` of a range or a link. A GPU's work has that of its graph node's range.
    pub(crate) const HANDLE: u32 = 2007;
    /// Ours: the origin of a range that may be a poll.
    pub(crate) const ORIGIN: u32 = 2008;
    /// Ours: the `Handle` of a range's parent, if that is not the range below it on the stack. A
    /// GPU's work has that of the range around its graph's capture.
    pub(crate) const PARENT: u32 = 2009;
    /// Ours: the kind of `Link`, and how long before the packet an async call ended.
    pub(crate) const LINK: u32 = 2010;
    pub(crate) const AGO: u32 = 2011;
    /// Ours: an event with the fields and the track of an open range, which began that long before.
    pub(crate) const FIELDS: u32 = 2012;

    /// The value of `FLAGS` that starts a sequence.
    pub(crate) const STATE_CLEARED: u64 = 1;
}

pub(crate) mod event {
    pub(crate) const CATEGORY_ID: u32 = 3;
    pub(crate) const ANNOTATION: u32 = 4;
    pub(crate) const KIND: u32 = 9;
    pub(crate) const NAME_ID: u32 = 10;
    pub(crate) const TRACK: u32 = 11;
    pub(crate) const NAME: u32 = 23;
    pub(crate) const INT_VALUE: u32 = 30;
    pub(crate) const LOCATION_ID: u32 = 34;
    pub(crate) const FLOAT_VALUE: u32 = 44;
    pub(crate) const FLOW: u32 = 47;
    pub(crate) const LAST_OF_FLOW: u32 = 48;
}

/// The values of `event::KIND`.
pub(crate) mod kind {
    pub(crate) const BEGIN: u64 = 1;
    pub(crate) const END: u64 = 2;
    pub(crate) const INSTANT: u64 = 3;
    pub(crate) const COUNTER: u64 = 4;
}

pub(crate) mod annotation {
    pub(crate) const NAME_ID: u32 = 1;
    pub(crate) const BOOL: u32 = 2;
    pub(crate) const UNSIGNED: u32 = 3;
    pub(crate) const SIGNED: u32 = 4;
    pub(crate) const FLOAT: u32 = 5;
    pub(crate) const TEXT: u32 = 6;
    pub(crate) const HEX: u32 = 7;
    pub(crate) const NAME: u32 = 10;
    pub(crate) const TEXT_ID: u32 = 17;
}

pub(crate) mod interned {
    pub(crate) const CATEGORY: u32 = 1;
    pub(crate) const NAME: u32 = 2;
    pub(crate) const ANNOTATION_NAME: u32 = 3;
    pub(crate) const LOCATION: u32 = 4;
    pub(crate) const ANNOTATION_TEXT: u32 = 29;

    // In each of those.
    pub(crate) const ID: u32 = 1;
    pub(crate) const TEXT: u32 = 2;

    // In a location, whose text is the file.
    pub(crate) const MODULE: u32 = 3;
    pub(crate) const LINE: u32 = 4;
}

pub(crate) mod defaults {
    pub(crate) const EVENT: u32 = 11;
    pub(crate) const CLOCK: u32 = 58;
}

pub(crate) mod track {
    pub(crate) const UUID: u32 = 1;
    pub(crate) const NAME: u32 = 2;
    pub(crate) const PROCESS: u32 = 3;
    pub(crate) const THREAD: u32 = 4;
    pub(crate) const PARENT: u32 = 5;
    pub(crate) const COUNTER: u32 = 8;
    /// Ours: the program chose the name of this thread or process.
    pub(crate) const CHOSEN: u32 = 2001;
    /// Ours: the GPU and the stream of a track of their work. `merge` uses 2002.
    pub(crate) const DEVICE_STREAM: u32 = 2003;

    // In `PROCESS`, `THREAD`, `COUNTER` and `DEVICE_STREAM`.
    pub(crate) const PID: u32 = 1;
    pub(crate) const TID: u32 = 2;
    pub(crate) const THREAD_NAME: u32 = 5;
    pub(crate) const PROCESS_NAME: u32 = 6;
    pub(crate) const COUNTER_CATEGORY: u32 = 2;
    pub(crate) const DEVICE: u32 = 1;
    pub(crate) const STREAM: u32 = 2;
}

pub(crate) mod snapshot {
    pub(crate) const CLOCK: u32 = 1;

    // In each clock.
    pub(crate) const ID: u32 = 1;
    pub(crate) const TIME: u32 = 2;
    pub(crate) const IS_INCREMENTAL: u32 = 3;

    // The values of `ID`.
    pub(crate) const REALTIME: u64 = 1;
    pub(crate) const BOOTTIME: u64 = 6;
    /// The first id that belongs to one sequence alone.
    pub(crate) const OWN: u64 = 64;
}

pub(crate) mod chrome_events {
    pub(crate) const METADATA: u32 = 2;

    // In that.
    pub(crate) const KEY: u32 = 1;
    pub(crate) const VALUE: u32 = 2;
}
