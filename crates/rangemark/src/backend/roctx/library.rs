//! Finding the ROCTX library that the profiler hears.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};

use rangemark_os::environment;
use rangemark_os::loader::{self, Library};

use super::profiler::Profiler;

/// rocprofiler-sdk's library, which rocprofv3 and rocprof-sys listen to.
const SDK: [&CStr; 3] = [
    c"librocprofiler-sdk-roctx.so.1",
    c"librocprofiler-sdk-roctx.so.0",
    c"librocprofiler-sdk-roctx.so",
];
/// roctracer's library, which rocprof and rocprofv2 listen to.
const LEGACY: [&CStr; 3] = [c"libroctx64.so.4", c"libroctx64.so.1", c"libroctx64.so"];

/// A symbol that only librangemark_roctx defines.
const OURS: &CStr = c"rangemark_stands_in_for_roctx";

pub(super) type Push = unsafe extern "C" fn(*const c_char) -> c_int;
pub(super) type Pop = extern "C" fn() -> c_int;

#[derive(Clone, Copy)]
pub(super) struct Functions {
    pub(super) push: Push,
    pub(super) pop: Pop,
    pub(super) mark: unsafe extern "C" fn(*const c_char),
    pub(super) start: unsafe extern "C" fn(*const c_char) -> u64,
    pub(super) stop: extern "C" fn(u64),
    pub(super) name_thread: Option<unsafe extern "C" fn(*const c_char) -> c_int>,
    pub(super) name_device: Option<unsafe extern "C" fn(*const c_char, c_int) -> c_int>,
    pub(super) resume: Option<extern "C" fn(thread: u64) -> c_int>,
    pub(super) pause: Option<extern "C" fn(thread: u64) -> c_int>,
}

impl Functions {
    /// Takes every function from one library, or names the first that is missing.
    pub(super) fn load(library: Library) -> Result<Self, &'static CStr> {
        macro_rules! function {
            ($name:literal) => {
                // SAFETY: the field that this goes into has the type that ROCTX declares.
                unsafe { library.function($name) }.ok_or($name)
            };
        }
        Ok(Self {
            push: function!(c"roctxRangePushA")?,
            pop: function!(c"roctxRangePop")?,
            mark: function!(c"roctxMarkA")?,
            start: function!(c"roctxRangeStartA")?,
            stop: function!(c"roctxRangeStop")?,
            name_thread: function!(c"roctxNameOsThread").ok(),
            name_device: function!(c"roctxNameHipDevice").ok(),
            resume: function!(c"roctxProfilerResume").ok(),
            pause: function!(c"roctxProfilerPause").ok(),
        })
    }

    /// The best library that has every function, and that the `profiler` hears.
    pub(super) fn find(profiler: Option<Profiler>) -> Option<Self> {
        let wants_sdk = profiler != Some(Profiler::Legacy);
        // A preloaded copy is the profiler's own, and opening one by name would bypass it.
        let linked = Library::defining(c"roctxRangePushA").filter(|it| it.address(OURS).is_none());
        let linked = linked.and_then(|it| Self::load(it).ok());
        let is_heard =
            |it: &Self| profiler.is_none() || !it.is_one_of(if wants_sdk { LEGACY } else { SDK });
        let of = |names: [&'static CStr; 3]| {
            let loaded = names.into_iter().filter_map(Library::loaded);
            loaded.chain(names.into_iter().filter_map(open)).find_map(|it| Self::load(it).ok())
        };
        let [heard, other] = if wants_sdk { [SDK, LEGACY] } else { [LEGACY, SDK] };
        linked.filter(is_heard).or_else(|| of(heard)).or(linked).or_else(|| of(other))
    }

    /// Those of librangemark_roctx, if it is preloaded and does not lead back to this copy.
    pub(super) fn ours() -> Option<Self> {
        Self::load(Library::defining(OURS).filter(|_| !cfg!(feature = "__library"))?).ok()
    }

    pub(super) fn file(&self) -> &'static [u8] {
        loader::file_of(self.push as *const _).unwrap_or_default().to_bytes()
    }

    /// Whether it is some version of the library that has these `names`.
    fn is_one_of(&self, [.., unversioned]: [&CStr; 3]) -> bool {
        let name = self.file().rsplit(|&byte| byte == b'/').next();
        name.is_some_and(|name| name.starts_with(unversioned.to_bytes()))
    }
}

fn open(name: &CStr) -> Option<Library> {
    let (name, rocm) = (name.to_bytes(), environment::path_variable(c"ROCM_PATH"));
    let mut roots = rocm.map(CStr::to_bytes).into_iter().chain([b"/opt/rocm".as_slice()]);
    Library::open_parts(&[name])
        .or_else(|| roots.find_map(|root| Library::open_parts(&[root, b"/lib/", name])))
}
