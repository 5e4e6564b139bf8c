//! What differs by platform: reading at an offset, and whether a trace's writer is still running.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub(crate) use self::platform::{
    deleted_traces, is_held, is_recording, is_running, may_be_local, read_exact_at,
};
