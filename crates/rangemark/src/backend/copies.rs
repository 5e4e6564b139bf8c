//! The other copies of rangemark in the process, which may be this one's NVTX or Kokkos tool.

use std::ffi::CStr;

use rangemark_os::libraries;
use rangemark_os::loader::{self, Library};

use super::set::Set;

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

/// Whether another copy gives the main thread a better name, such as its rank. A profiler shows
/// only the latest name.
pub(crate) fn another_copy_names_main() -> bool {
    loader::first(c"rangemark_names_main_thread").is_some()
}

/// Asks the copies in shared libraries whether the filter is settled, since it may be meant for
/// their domains. This allocates, and so is only for the exit of a process that has a filter.
pub(crate) fn filter_is_settled_elsewhere() -> bool {
    let libraries = libraries::files().into_iter().filter_map(|file| Library::loaded(&file));
    libraries.fold(false, |is_settled, library| {
        #[allow(unsafe_code)]
        // SAFETY: a function of this name is that of `engine/filter.rs`, in some copy.
        let ask =
            unsafe { library.function::<extern "C" fn() -> bool>(c"rangemark_filter_is_settled") };
        let is_own = |&ask: &_| loader::file_of(ask as *const _) == loader::own_file();
        is_settled | ask.filter(|ask| !is_own(ask)).is_some_and(|ask| ask())
    })
}
