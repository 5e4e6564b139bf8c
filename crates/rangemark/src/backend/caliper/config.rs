//! What Caliper's configuration says that it does with the ranges.

use std::ffi::CStr;

use rangemark_os::text::Text;
use rangemark_os::{environment, files};

/// Whether Caliper's configuration passes its regions on to `vendor`, such as `nvtx`.
pub(crate) fn forwards_to(vendor: &str) -> bool {
    let is_vendor = |word: &str| word == vendor || (vendor, word) == ("nvtx", "nvprof");
    [c"CALI_CONFIG", c"CALI_SERVICES_ENABLE"].into_iter().any(|name| setting_has(name, is_vendor))
}

/// Whether Caliper's configuration has it make a region of each MPI call.
pub(super) fn wraps_mpi() -> bool {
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
