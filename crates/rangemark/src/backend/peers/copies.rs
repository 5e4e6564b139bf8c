//! The other copies of rangemark in the process, which may be this one's NVTX or Kokkos tool.

use std::ffi::CStr;

use crate::backend::set::Set;
use crate::backend::{Kokkos, Nvtx, nvtx_abi, selection};
use crate::os::environment;
use crate::os::loader::{self, Library};

/// A symbol that only librangemark defines, by which a loaded tool is recognised as that.
const OUR_SYMBOL: &CStr = c"rangemark_push";

pub(crate) fn is_rangemark(tool: Library) -> bool {
    tool.address(OUR_SYMBOL).is_some()
}

/// Whether `tool` is librangemark, and sending it events would loop or repeat them: it is this very
/// copy, or some backends are `connected` here, so this copy reaches the tool's listeners by itself.
pub(crate) fn would_repeat(tool: Library, connected: Set) -> bool {
    tool.address(OUR_SYMBOL).is_some_and(|address| {
        !connected.is_empty() || loader::file_of(address.as_ptr()) == loader::own_file()
    })
}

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

/// The variable that names a Kokkos tool, and the tool. Like Kokkos, this takes only the first of a
/// list: chaining is up to the tool.
pub(crate) fn kokkos_tool() -> Option<(&'static str, &'static [u8])> {
    [c"KOKKOS_TOOLS_LIBS", c"KOKKOS_PROFILE_LIBRARY"].into_iter().find_map(|name| {
        let list = environment::path_variable(name)?.to_bytes();
        Some((name.to_str().ok()?, list.split(|&byte| byte == b';').next()?))
    })
}

/// Whether another copy gives the main thread a better name, as the MPI library does with the rank.
/// A profiler shows only the latest name.
pub(crate) fn another_copy_names_main() -> bool {
    loader::first(c"rangemark_names_main_thread").is_some()
}

/// Asks the copies in rangemark's C libraries whether the filter is settled, since the filter may be meant
/// for their domains.
pub(crate) fn filter_is_settled_elsewhere() -> bool {
    let libraries = [c"librangemark.so.0", c"librangemark_mpi.so"].map(Library::loaded);
    libraries.into_iter().flatten().fold(false, |is_settled, library| {
        #[allow(unsafe_code)]
        // SAFETY: both libraries export a function of this type under this name.
        let ask =
            unsafe { library.function::<extern "C" fn() -> bool>(c"rangemark_filter_is_settled") };
        let is_own = |&ask: &_| loader::file_of(ask as *const _) == loader::own_file();
        is_settled | ask.filter(|ask| !is_own(ask)).is_some_and(|ask| ask())
    })
}
