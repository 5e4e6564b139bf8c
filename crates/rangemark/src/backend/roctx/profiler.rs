//! Which of AMD's profilers is there. ROCTX cannot be asked, so this reads the signs that their
//! launchers leave.

use std::ffi::CStr;

use rangemark_os::loader;
use rangemark_os::variables;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Profiler {
    /// rocprof v1 or v2, which hear only the legacy library.
    Legacy,
    V3,
    /// rocprof-sys, or Omnitrace as it was once called.
    Systems,
    /// Some other tool of rocprofiler-sdk, or one that may attach later.
    Other,
}

impl Profiler {
    pub(super) fn find() -> Option<Self> {
        let loads = |word| mentions(c"LD_PRELOAD", word) || mentions(c"ROCP_TOOL_LIBRARIES", word);
        let defines = |symbol| loader::first(symbol).is_some();
        if loads("rocprof-sys") || loads("omnitrace") || defines(c"rocprofsys_init") {
            Some(Self::Systems)
        } else if loads("rocprofiler-sdk-tool") {
            Some(Self::V3)
        } else if is_set(c"ROCPROFILER_ROCTX_TRACE")
            || is_set(c"ROCP_TOOL_LIB")
            || mentions(c"ROCTRACER_DOMAIN", "roctx")
            // Tools of the SDK may set this one too.
            || (is_set(c"HSA_TOOLS_LIB") && !is_set(c"ROCP_TOOL_LIBRARIES"))
        {
            Some(Self::Legacy)
        } else {
            const SIGNS: [&CStr; 7] = [
                c"ROCP_TOOL_LIBRARIES",
                c"ROCP_TOOL_ATTACH",
                c"ROCPROFILER_REGISTER_LIBRARY",
                c"ROCPROFILER_REGISTER_FORCE_LOAD",
                c"ROCPROF_MARKER_API_TRACE",
                KERNEL_RENAME,
                SELECTED_REGIONS,
            ];
            let has_sign = SIGNS.into_iter().any(is_set)
                || loads("rocprofiler")
                || defines(c"rocprofiler_configure");
            has_sign.then_some(Self::Other)
        }
    }
}

const KERNEL_RENAME: &CStr = c"ROCPROF_KERNEL_RENAME";
const SELECTED_REGIONS: &CStr = c"ROCPROF_SELECTED_REGIONS";

/// What can be sent without harm to the profiler or its results.
pub(super) struct Takes {
    /// `rocprofv3 --kernel-rename` pushes a mark onto its stack of kernel names, and never pops it.
    pub(super) marks: bool,
    /// rocprof-sys ignores the id of a stop, and closes the thread's latest start. If there is none,
    /// it aborts. Nobody knows at a range's start how it will end, so it gets none of them.
    pub(super) intervals: bool,
    /// Without `--selected-regions`, rocprofv3 is to record the whole run, yet it would obey a pause.
    pub(super) windows: bool,
}

impl Takes {
    pub(super) fn of(profiler: Option<Profiler>) -> Self {
        Self {
            marks: !is_set(KERNEL_RENAME),
            intervals: profiler != Some(Profiler::Systems),
            windows: profiler != Some(Profiler::V3) || is_set(SELECTED_REGIONS),
        }
    }
}

fn is_set(variable: &CStr) -> bool {
    let text = variables::text(variable);
    !text.is_empty() && variables::parse_switch(text) != Some(false)
}

fn mentions(variable: &CStr, word: &str) -> bool {
    variables::text(variable).contains(word)
}
