//! Caliper's claim, and what its configuration says that it does with the ranges. This matters even
//! without the Caliper backend.

use std::ffi::CStr;

use crate::backend::Caliper;
use crate::backend::builtin::Connection;
use crate::backend::set::Set;
use crate::model::Domain;
use crate::model::name::Text;
use crate::os::loader::Library;
use crate::os::once::Slot;
use crate::os::{environment, files, memory, stderr};

/// Why the environment holds a claim, if it does.
static CLAIM: Slot<&'static str> = Slot::new();

/// Whether the environment holds a claim, for the whole run. If it does and `silences_all` the
/// listeners, the user is told.
pub(crate) fn claim(silences_all: bool) -> bool {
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
pub(crate) fn claim_holder() -> Option<(&'static str, &'static str)> {
    CLAIM.get().map(|&why| ("Caliper", why))
}

/// The reason for the backend of `vendor` to stay off, if Caliper would send it the same ranges.
pub(crate) fn fed_by_caliper(connected: Set, vendor: &str) -> Option<Connection> {
    (connected.has::<Caliper>() && caliper_forwards_to(vendor))
        .then(|| Connection::off(format_args!("Caliper gets the ranges, and forwards them there")))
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
        || files::exists(c"caliper.config");
    // The variables may be meant for another process.
    (is_configured && loaded_caliper().is_some()).then_some("Caliper is loaded and configured")
}

/// Caliper, if the process has loaded it.
pub(crate) fn loaded_caliper() -> Option<Library> {
    Library::defining(c"cali_begin_region").or_else(|| Library::loaded(c"libcaliper.so.2"))
}

/// Whether Caliper's configuration passes its regions on to `vendor`, such as `nvtx`.
pub(crate) fn caliper_forwards_to(vendor: &str) -> bool {
    let is_vendor = |word: &str| word == vendor || (vendor, word) == ("nvtx", "nvprof");
    [c"CALI_CONFIG", c"CALI_SERVICES_ENABLE"].into_iter().any(|name| setting_has(name, is_vendor))
}

/// Whether Caliper's configuration has it make a region of each MPI call.
pub(crate) fn caliper_wraps_mpi() -> bool {
    const OPTIONS: [&str; 6] = [
        "profile.mpi",
        "trace.mpi",
        "mpi-report",
        "mpi.message.size",
        "mpi.message.count",
        "comm.stats",
    ];
    const PROFILES: [&str; 2] = ["mpi-runtime-report", "mpi-msg-trace"];
    let is_on = |word: &str| {
        let (option, value) = word.split_once('=').unwrap_or((word, "true"));
        OPTIONS.contains(&option)
            && ["true", "t", "1"].iter().any(|on| on.eq_ignore_ascii_case(value))
    };
    // The service wraps no call unless one of its two lists is set.
    let has_list = setting_has(c"CALI_MPI_BLACKLIST", |_| true)
        || setting_has(c"CALI_MPI_WHITELIST", |word| word == "all");
    setting_has(c"CALI_CONFIG", is_on)
        || setting_has(c"CALI_CONFIG_PROFILE", |word| PROFILES.contains(&word))
        || (has_list && setting_has(c"CALI_SERVICES_ENABLE", |word| word == "mpi"))
}

/// Whether `domain` is that of the MPI library's ranges.
pub(crate) fn is_mpi(domain: &Domain) -> bool {
    domain.name() == "MPI"
}

/// Whether one of Caliper's settings has a word that `is_it`. As in Caliper, the variable comes
/// first, then the profiles that are selected in its files, and then their default one.
fn setting_has(name: &CStr, is_it: impl Fn(&str) -> bool) -> bool {
    fn variable(name: &CStr) -> Option<&'static str> {
        environment::variable(name)?.to_str().ok()
    }
    if let Some(value) = variable(name) {
        return words(value).any(is_it);
    }
    let paths = environment::path_variable(c"CALI_CONFIG_FILE").unwrap_or(c"caliper.config");
    paths.to_bytes().split(|&byte| byte == b',').any(|path| {
        let mut buffer = [0; 8192];
        let file = files::read(Text::new().clean(path.trim_ascii()).as_c_str(), &mut buffer);
        let selected = variable(c"CALI_CONFIG_PROFILE")
            .or_else(|| in_profile(file, "default", c"CALI_CONFIG_PROFILE"));
        let profiles = words(selected.unwrap_or_default()).rev().chain(["default"]);
        let value = { profiles }.find_map(|profile| in_profile(file, profile, name));
        value.is_some_and(|value| words(value).any(&is_it))
    })
}

fn words(setting: &str) -> impl DoubleEndedIterator<Item = &str> {
    setting.split([',', ':', '(', ')', '"', ' ', '\t', '\n']).filter(|word| !word.is_empty())
}

/// The value of `name` in one profile of a configuration file. A line `# [gpu]` begins a profile.
fn in_profile<'a>(file: &'a [u8], wanted: &str, name: &CStr) -> Option<&'a str> {
    let (mut profile, mut found) = ("default", None);
    let lines = file.split(|&byte| byte == b'\n').filter_map(|line| std::str::from_utf8(line).ok());
    for line in lines.map(str::trim) {
        if let Some(comment) = line.strip_prefix('#') {
            let title = comment.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
            profile = title.map_or(profile, |(title, _)| title);
        } else if let Some((key, value)) = line.split_once('=').filter(|_| profile == wanted) {
            found = (key.trim().as_bytes() == name.to_bytes()).then_some(value).or(found);
        }
    }
    found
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
