//! The types by which a trace says what a thing is. Their numbers are part of the format.

use core::fmt;

/// Defines an enum that a trace stores as a number.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $number:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$about])* $variant = $number,)+
        }

        impl $name {
            /// The one that a trace stores as `number`.
            pub fn from_number(number: u64) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use numbered;

numbered! {
    /// Which part of its timeline a trace keeps once it has reached its size limit.
    Keep {
        /// The start of the run.
        First = 1,
        /// The end of the run, as a flight recorder does.
        Last = 2,
        /// None: the trace has only totals.
        Totals = 3,
    }
}

numbered! {
    /// What an event stands for, if not for the program's own work.
    #[non_exhaustive]
    Role {
        /// A call of the library that connects a job's processes, or a mark that describes one.
        Communication = 1,
        /// A call in which the thread waits for a GPU.
        DeviceWait = 2,
        /// A GPU's kernel, or the launch of kernels.
        Kernel = 3,
        /// A copy to, from or within a GPU, or its launch.
        Copy = 4,
        /// The filling of a GPU's memory with one value, or its launch.
        Set = 5,
        /// A mark at the end of a step, such as a frame.
        StepEnd = 6,
        /// An async call whose source is not told when it is suspended. Its polls are only estimates.
        Unwatched = 7,
        /// A range that is known to be a step.
        Step = 8,
    }
}

numbered! {
    /// Why events are missing from a trace.
    #[non_exhaustive]
    Loss {
        /// The trace had reached `RANGEMARK_TRACE_LIMIT`.
        SizeLimit = 1,
        /// The trace had reached `ulimit -f`.
        FileSizeLimit = 2,
        /// The system refused a write, as on a full disk.
        WriteFailed = 3,
        /// The trace was deleted.
        Deleted = 4,
        /// The thread that made the file took too long.
        FileBusy = 5,
        /// In a flight recorder, the thread that was freeing a chunk took too long.
        RingBusy = 6,
        /// A flight recorder had fewer chunks than its threads need.
        RingTooSmall = 7,
        /// An event did not fit in a flight recorder's chunk.
        EventTooLong = 8,
        /// The totals had no room for a new call path.
        TotalsFull = 9,
        /// There was no room for a name or for metadata.
        NotesFull = 10,
        /// The process had no memory left.
        NoMemory = 11,
        /// Ranges were nested past the limit.
        TooDeep = 12,
        /// More ranges were open than their source has room for.
        TooManyOpen = 13,
        /// A thread left an annotation unfinished, and so could make no more.
        Unfinished = 14,
        /// Another thread's start-up took too long.
        SlowStart = 15,
        /// The GPU's own tracing lost records.
        DeviceRecords = 16,
        /// The source does not support such events.
        Unsupported = 17,
        /// The trace gives the cause only in words, as those of formats 1 and 2 do, or not at all.
        Unknown = 18,
        /// The rest of the disk was left to the program.
        DiskFull = 19,
        /// The trace was truncated.
        Truncated = 20,
        /// An annotation in a signal handler came in the middle of another.
        Interrupted = 21,
        /// Another thread held what the event needed for too long.
        Busy = 22,
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SizeLimit => "the size limit RANGEMARK_TRACE_LIMIT is reached",
            Self::FileSizeLimit => "the file size limit (ulimit -f) is reached",
            Self::WriteFailed => "the file could not be written",
            Self::Deleted => "the file was deleted",
            Self::FileBusy => "the trace file kept them waiting",
            Self::RingBusy => "another thread kept them waiting",
            Self::RingTooSmall => "RANGEMARK_TRACE_LIMIT is too small for so many threads",
            Self::EventTooLong => "their texts are too long for so small a RANGEMARK_TRACE_LIMIT",
            Self::TotalsFull => "the totals have no room for another call path",
            Self::NotesFull => "there is no room for more names and metadata",
            Self::NoMemory => "no memory left",
            Self::TooDeep => "range nested more than 16384 deep",
            Self::TooManyOpen => "too many handles in use at once",
            Self::Unfinished => "annotation left unfinished, as by siglongjmp or a signal handler",
            Self::SlowStart => "another thread's start-up took over two seconds",
            Self::DeviceRecords => "the GPU's tracing lost records",
            Self::Unsupported => "events with times of their own are not supported",
            Self::Unknown => "unknown",
            Self::DiskFull => "the disk is nearly full, and the rest is left to the program",
            Self::Truncated => "the file was truncated",
            Self::Interrupted => "a signal handler annotated in the middle of another annotation",
            Self::Busy => "another thread that was stopped kept them waiting",
        })
    }
}
