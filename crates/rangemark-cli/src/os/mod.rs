//! All that differs by platform, so that no other module of the command needs a `cfg`.
//!
//! Each platform has a module with the names that are listed here.

use std::process::ExitStatus;
use std::time::SystemTime;

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;

pub(crate) use self::platform::{
    PRELOAD, copy_access, create, create_directory, die_of_interrupt, exit_code, is_runnable,
    is_same_file, on_interrupt, parent_id, quoted, run, signal_of,
};

/// Whether there is a librangemark for this platform.
pub(crate) const HAS_LIBRARIES: bool = cfg!(target_os = "linux");

/// Whether a browser that is started from here would come up before the user's eyes.
pub(crate) fn can_show_pages() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_desktop = match cfg!(any(windows, target_os = "macos")) {
        true => !is_set("SSH_CONNECTION"),
        false => ["DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"].into_iter().any(is_set),
    };
    has_desktop || is_set("BROWSER")
}

/// How a command that [`run`] started has ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    pub(crate) pid: u32,
    pub(crate) status: ExitStatus,
    pub(crate) time: SystemTime,
    /// Whether Ctrl-C ended it.
    pub(crate) was_interrupted: bool,
    /// Whether any process that it started is still running, where the system tells.
    pub(crate) has_survivors: Option<bool>,
}
