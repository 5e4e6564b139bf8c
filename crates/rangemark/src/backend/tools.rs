//! What the backends of Caliper, Kokkos tools and ROCTX have in common.

use std::ffi::CStr;

use rangemark_nvtx_abi as nvtx_abi;
use rangemark_os::environment;
use rangemark_os::loader::Library;
use rangemark_os::text::{CText, Text};

use super::copies::{is_rangemark, would_repeat};
use super::selection;
use super::set::Set;
use crate::model::builtins::{Kokkos, Nvtx};
use crate::model::{Event, Payload};

/// Whether the NVTX or the Kokkos backend is about to hand the events to librangemark, as under
/// `rangemark run`, if no more backends are `connected` by then.
pub(crate) fn hands_over_to_another_copy(connected: Set) -> bool {
    let nvtx = environment::path_variable(nvtx_abi::TOOL_VARIABLE).map(CStr::to_bytes);
    let nvtx = nvtx.filter(|_| cfg!(feature = "nvtx") && selection::lists::<Nvtx>() != Some(false));
    let kokkos = kokkos_tool()
        .filter(|_| cfg!(feature = "kokkos") && selection::lists::<Kokkos>() != Some(false));
    // Loading any other tool is left to its backend.
    let is_ours = |path: &&[u8]| {
        let file = path.rsplit(|&byte| byte == b'/').next();
        file.is_some_and(|file| file.starts_with(b"librangemark"))
    };
    let paths = nvtx.into_iter().chain(kokkos.map(|(_, path)| path)).filter(is_ours);
    let mut tools = paths.filter_map(|path| Library::open_parts(&[path]));
    tools.any(|tool| is_rangemark(tool) && !would_repeat(tool, connected))
}

/// Whether a variable names a tool for one of the backends that connect after ROCTX.
#[cfg(feature = "roctx")]
pub(crate) fn is_any_later_one_named() -> bool {
    let is_set = |variable| environment::path_variable(variable).is_some();
    (cfg!(feature = "nvtx") && is_set(nvtx_abi::TOOL_VARIABLE))
        || (cfg!(feature = "itt") && is_set(c"INTEL_LIBITTNOTIFY64"))
}

/// The variable that names a Kokkos tool, and the tool. Like Kokkos, this takes only the first of a
/// list: chaining is up to the tool.
pub(crate) fn kokkos_tool() -> Option<(&'static str, &'static [u8])> {
    [c"KOKKOS_TOOLS_LIBS", c"KOKKOS_PROFILE_LIBRARY"].into_iter().find_map(|name| {
        let list = environment::path_variable(name)?.to_bytes();
        Some((name.to_str().ok()?, list.split(|&byte| byte == b';').next()?))
    })
}

/// A counter as a mark, for a tool that has no payloads: the value can only go into the name.
pub(super) fn with_value<'a>(counter: &Event<'_>, text: &'a mut Text) -> CText<'a> {
    let value = counter.payload().unwrap_or(Payload::U64(0));
    text.format(&format_args!("{} = {value}", counter.name()))
}
