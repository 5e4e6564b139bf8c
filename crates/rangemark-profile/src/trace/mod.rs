//! Turns files into events. docs/trace-format.md describes the format.
//!
//! [`Trace::open`] only finds the chunks of each file. Events are then streamed one process at a
//! time on each core, so only those processes' files are open.

mod batch;
pub(crate) mod decode;
mod details;
mod event;
mod events;
mod file;
mod gpu;
mod head;
mod import;
mod index;
mod loss;
mod messages;
mod names;
mod open;
mod process;
pub(crate) mod proto;
mod records;
mod run;
mod salvage;
mod sequence;
mod signature;
mod spool;
mod still;
mod totals;
mod upgrade;
mod value;
mod whole;

pub(crate) use self::details::Details;
pub(crate) use self::event::{Event, Named, Sort, Step};
pub(crate) use self::file::TraceFile;
pub(crate) use self::gpu::{Launch, Work};
pub(crate) use self::head::{Kind, Link, Place};
pub use self::loss::Cause;
pub(crate) use self::messages::{Contact, Envelope, Numbering};
pub(crate) use self::names::{Name, family};
pub use self::open::RunEnd;
pub(crate) use self::open::{Skipped, peek, traces_in};
pub use self::open::{Trace, is_name_of_trace};
pub(crate) use self::process::{Chunk, Process, Source, system_time};
pub use self::proto::Worker;
pub(crate) use self::records::{Input, Records};
pub use self::run::Survivor;
pub use self::signature::Content;
pub(crate) use self::totals::Node;
pub(crate) use self::value::Value;
pub(crate) use self::whole::Whole;
