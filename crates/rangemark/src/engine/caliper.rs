//! What the environment says about Caliper. The gate needs this even without the Caliper backend.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use super::library::Library;
use super::sys;

/// Why the environment says that Caliper is profiling, if it does.
pub(crate) fn why_profiling() -> Option<&'static str> {
    if raja_caliper() == Ok(true) {
        return Some("RAJA_CALIPER is set");
    }
    let set = |name| sys::variable(name).is_some();
    let is_configured = set(c"CALI_CONFIG")
        || set(c"CALI_SERVICES_ENABLE")
        || set(c"CALI_CONFIG_FILE")
        || sys::file_exists(c"caliper.config");
    // The variables may be meant for another process.
    (is_configured && loaded().is_some()).then_some("Caliper is loaded and configured")
}

/// Caliper, if the process has loaded it.
pub(crate) fn loaded() -> Option<Library> {
    Library::defining(c"cali_begin_region").or_else(|| Library::loaded(c"libcaliper.so.2"))
}

/// Whether Caliper's configuration passes its regions on to `vendor`, which is `nvtx` or `roctx`.
pub(crate) fn forwards_to(vendor: &str) -> bool {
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
