//! The claim that Caliper holds while it profiles. It matters even without the Caliper backend.

use std::ffi::CStr;

use rangemark_os::loader::Library;
use rangemark_os::once::OnceRef;
use rangemark_os::{environment, memory, stderr};

/// Why the environment holds a claim, if it does.
static CLAIM: OnceRef<&'static str> = OnceRef::new();

/// Whether the environment holds a claim, for the whole run. If it does and `silences_all` the
/// listeners, the user is told.
pub(crate) fn hold(silences_all: bool) -> bool {
    if let Err(value) = raja_caliper() {
        stderr::warn(format_args!(
            "RAJA_CALIPER={value:?} is not understood, so 0 applies. Use 1 or 0"
        ));
    }
    let Some(why) = why_caliper_profiles() else { return false };
    CLAIM.get_or_try(|| memory::keep(why));
    if silences_all {
        stderr::warn(format_args!(
            "{why}, so NVTX and ROCTX stand down and the ranges go nowhere. Set RANGEMARK=on to \
             send them anyway, or {}",
            match cfg!(feature = "caliper") {
                true => "load Caliper into the program",
                false => "use the `caliper` feature with Caliper loaded",
            }
        ));
    }
    true
}

/// Who holds that claim, and how we know.
pub(crate) fn holder() -> Option<(&'static str, &'static str)> {
    CLAIM.get().map(|&why| ("Caliper", why))
}

/// Why the environment says that Caliper is profiling, if it does.
pub(crate) fn why_caliper_profiles() -> Option<&'static str> {
    if raja_caliper() == Ok(true) {
        return Some("RAJA_CALIPER is set");
    }
    let set = |name| environment::variable(name).is_some();
    let is_configured = set(c"CALI_CONFIG")
        || set(c"CALI_SERVICES_ENABLE")
        || set(c"CALI_CONFIG_FILE")
        || set(c"CALI_CONFIG_PROFILE")
        || environment::file_exists(c"caliper.config");
    // The variables may be meant for another process.
    (is_configured && loaded_caliper().is_some()).then_some("Caliper is loaded and configured")
}

/// Caliper, if the process has loaded it.
pub(crate) fn loaded_caliper() -> Option<Library> {
    Library::defining(c"cali_begin_region").or_else(|| Library::loaded(c"libcaliper.so.2"))
}

/// Reads `RAJA_CALIPER` as RAJA does: by the integer that it starts with.
fn raja_caliper() -> Result<bool, &'static CStr> {
    let Some(value) = environment::variable(c"RAJA_CALIPER") else { return Ok(false) };
    let text = value.to_bytes().trim_ascii_start();
    let rest = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let mut digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).peekable();
    match digits.peek() {
        Some(_) => Ok(digits.any(|&digit| digit != b'0')),
        None => Err(value),
    }
}
