//! Other profilers' claims: guards that the program holds, and those that the environment implies.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::gate::Gate;
use super::library::Library;
use super::sys;
use super::text::Text;

/// Room for the names of the first few live claims, which `status()` shows.
static NAMES: [(AtomicBool, Mutex<Text>); 4] =
    [const { (AtomicBool::new(false), Mutex::new(Text::new())) }; 4];

#[derive(Debug)]
pub(crate) struct Claim {
    is_counted: bool,
    name: Option<usize>,
}

impl Claim {
    pub(crate) fn new(name: &str) -> Self {
        let index = NAMES.iter().position(|(taken, _)| !taken.swap(true, Ordering::Acquire));
        // Never waits, since after a fork the holder may be gone.
        if let Some(mut text) = index.and_then(|index| NAMES[index].1.try_lock().ok()) {
            *text = Text::new();
            text.push_str(name);
        }
        Self { is_counted: Gate::update(Gate::claimed), name: index }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.is_counted {
            Gate::update(|gate| Some(Gate { claims: gate.claims.checked_sub(1)?, ..gate }));
        }
        if let Some(index) = self.name {
            NAMES[index].0.store(false, Ordering::Release);
        }
    }
}

/// Calls `show` with the name of one live claim, if any is known.
pub(super) fn with_holder<T>(show: impl FnOnce(Option<&str>) -> T) -> T {
    let mut live = NAMES.iter().filter(|(taken, _)| taken.load(Ordering::Acquire));
    show(live.find_map(|(_, name)| name.try_lock().ok()).as_deref().map(Text::as_str))
}

/// Why the environment says that Caliper is profiling, if it does.
pub(crate) fn from_environment() -> Option<&'static str> {
    if raja_caliper() == Ok(true) {
        return Some("RAJA_CALIPER is set");
    }
    let set = |name| sys::variable(name).is_some();
    let is_configured = set(c"CALI_CONFIG")
        || set(c"CALI_SERVICES_ENABLE")
        || set(c"CALI_CONFIG_FILE")
        || sys::file_exists(c"caliper.config");
    // The variables may be meant for another process.
    (is_configured && loaded_caliper().is_some()).then_some("Caliper is loaded and configured")
}

/// Caliper, if the process has loaded it.
pub(crate) fn loaded_caliper() -> Option<Library> {
    Library::defining(c"cali_begin_region").or_else(|| Library::loaded(c"libcaliper.so.2"))
}

/// Whether Caliper's configuration passes its regions on to `vendor`, which is `nvtx` or `roctx`.
pub(crate) fn caliper_forwards_to(vendor: &str) -> bool {
    const SETTINGS: [&CStr; 2] = [c"CALI_CONFIG", c"CALI_SERVICES_ENABLE"];
    let is_vendor =
        |word: &[u8]| word == vendor.as_bytes() || (vendor, word) == ("nvtx", b"nvprof");
    let names_vendor =
        |list: &[u8]| list.split(|byte| b",:()\" \t\r".contains(byte)).any(is_vendor);

    let mut text = [0; 8192];
    let path = sys::path_variable(c"CALI_CONFIG_FILE").unwrap_or(c"caliper.config");
    let len = File::open(OsStr::from_bytes(path.to_bytes())).and_then(|mut f| f.read(&mut text));
    let lines = text[..len.unwrap_or(0)].split(|&byte| byte == b'\n');
    SETTINGS.into_iter().any(|setting| match sys::variable(setting) {
        Some(list) => names_vendor(list.to_bytes()),
        None => lines.clone().any(|line| {
            let rest = line.trim_ascii().strip_prefix(setting.to_bytes());
            rest.and_then(|rest| rest.trim_ascii().strip_prefix(b"=")).is_some_and(names_vendor)
        }),
    })
}

/// Reads `RAJA_CALIPER` as RAJA does: by the integer that it starts with.
pub(super) fn raja_caliper() -> Result<bool, &'static CStr> {
    let Some(value) = sys::variable(c"RAJA_CALIPER") else { return Ok(false) };
    let text = value.to_bytes().trim_ascii_start();
    let rest = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let mut digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).peekable();
    match digits.peek() {
        Some(_) => Ok(digits.any(|&digit| digit != b'0')),
        None => Err(value),
    }
}
