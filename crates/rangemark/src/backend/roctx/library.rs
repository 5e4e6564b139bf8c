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

pub(super) type Push = unsafe extern "C" fn(*const c_char) -> c_int;
pub(super) type Pop = extern "C" fn() -> c_int;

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

    /// The best library that has every function. The SDK's calls `setenv` at its first use, so it
    /// is neither loaded nor chosen unless it `may_use_sdk`.
    pub(super) fn find(profiler: Option<Profiler>, may_use_sdk: bool) -> Option<Self> {
        let sdk = if may_use_sdk { &SDK[..] } else { &[] };
        let order = match profiler {
            Some(Profiler::Legacy) => [&LEGACY[..], sdk],
            _ => [sdk, &LEGACY[..]],
        };
        let names = order.into_iter().flatten();
        // A preloaded copy is the profiler's own, and opening one by name would bypass it.
        let linked = Library::defining(c"roctxRangePushA");
        let loaded = names.clone().filter_map(|name| Library::loaded(name));
        let libraries = linked.into_iter().chain(loaded).chain(names.filter_map(|name| open(name)));
        let mut complete = libraries.filter_map(|library| Self::load(library).ok());
        complete.find(|functions| may_use_sdk || !functions.is_sdk())
    }

    pub(super) fn file(&self) -> &'static [u8] {
        loader::file_of(self.push as *const _).unwrap_or_default().to_bytes()
    }

    fn is_sdk(&self) -> bool {
        let name = self.file().rsplit(|&byte| byte == b'/').next();
        name.is_some_and(|name| name.starts_with(b"librocprofiler-sdk"))
    }
}

fn open(name: &CStr) -> Option<Library> {
    let (name, rocm) = (name.to_bytes(), environment::path_variable(c"ROCM_PATH"));
    let mut roots = rocm.map(CStr::to_bytes).into_iter().chain([b"/opt/rocm".as_slice()]);
    Library::open_parts(&[name])
        .or_else(|| roots.find_map(|root| Library::open_parts(&[root, b"/lib/", name])))
}
