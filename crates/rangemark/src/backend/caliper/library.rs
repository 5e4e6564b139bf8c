//! Caliper's C functions, and whether the ranges are to go there.

use std::ffi::{CStr, c_char, c_int};

use rangemark_nvtx_abi as nvtx_abi;
use rangemark_os::environment;
use rangemark_os::loader::Library;

use super::config;
use crate::backend::{caliper_claim, copies, selection};
use crate::model::builtins::Caliper;

/// `cali_id_t`, which names an attribute.
pub(super) type Id = u64;
pub(super) const NO_ID: Id = Id::MAX;

/// `cali_variant_t`.
#[repr(C)]
pub(super) struct Variant {
    /// Zero if there is no value.
    pub(super) type_and_size: u64,
    value: u64,
}

type Text = *const c_char;

pub(super) struct Functions {
    pub(super) begin: unsafe extern "C" fn(name: Text),
    /// Given any name but the innermost region's, Caliper records nothing more.
    pub(super) end: unsafe extern "C" fn(name: Text),
    /// Starts Caliper. If it is running, this makes its data for the calling thread.
    pub(super) init: extern "C" fn(),
    pub(super) is_running: extern "C" fn() -> c_int,
    pub(super) current_region: Option<unsafe extern "C" fn(otherwise: Text) -> Text>,
    pub(super) find: Option<unsafe extern "C" fn(name: Text) -> Id>,
    pub(super) create: Option<unsafe extern "C" fn(name: Text, kind: c_int, flags: c_int) -> Id>,
    pub(super) kind: Option<extern "C" fn(Id) -> c_int>,
    pub(super) flags: Option<extern "C" fn(Id) -> c_int>,
    pub(super) get: Option<extern "C" fn(Id) -> Variant>,
    pub(super) set_double: Option<unsafe extern "C" fn(name: Text, value: f64)>,
    pub(super) set_global: Option<unsafe extern "C" fn(name: Text, value: Text)>,
}

impl Functions {
    /// Caliper's functions if the ranges are to go there, or else the reason why not.
    pub(super) fn load() -> Result<Self, &'static str> {
        let is_listed = selection::lists::<Caliper>() == Some(true);
        if !is_listed && caliper_claim::why_caliper_profiles().is_none() {
            return Err("Caliper is not profiling; load it, and set CALI_CONFIG or RAJA_CALIPER=1");
        }
        let library = caliper_claim::loaded_caliper()
            .or_else(|| is_listed.then(|| Library::open_parts(&[b"libcaliper.so.2"]))?)
            .ok_or("found no libcaliper.so.2; link it, or name it in LD_PRELOAD")?;
        if config::forwards_to("nvtx") && nvtx_tool_is_rangemark() {
            return Err("Caliper forwards to NVTX, whose tool is rangemark, so ranges would loop");
        }
        macro_rules! function {
            ($name:literal) => {
                // SAFETY: the field that this goes into has the type that Caliper declares.
                unsafe { library.function($name) }
            };
        }
        const INCOMPLETE: &str = "the library lacks Caliper's region API";
        Ok(Self {
            begin: function!(c"cali_begin_region").ok_or(INCOMPLETE)?,
            end: function!(c"cali_end_region").ok_or(INCOMPLETE)?,
            init: function!(c"cali_init").ok_or(INCOMPLETE)?,
            is_running: function!(c"cali_is_initialized").ok_or(INCOMPLETE)?,
            current_region: function!(c"cali_get_current_region_or"),
            find: function!(c"cali_find_attribute"),
            create: function!(c"cali_create_attribute"),
            kind: function!(c"cali_attribute_type"),
            flags: function!(c"cali_attribute_properties"),
            get: function!(c"cali_get"),
            set_double: function!(c"cali_set_double_byname"),
            set_global: function!(c"cali_set_global_string_byname"),
        })
    }

    /// The attribute called `name`, if there is one.
    pub(super) fn attribute(&self, name: &CStr) -> Option<Id> {
        // SAFETY: the name is a C string.
        Some(unsafe { (self.find?)(name.as_ptr()) }).filter(|&id| id != NO_ID)
    }

    /// Has Caliper make its data for this thread, which any call that needs them does.
    pub(super) fn meet_thread(&self) {
        (self.init)();
        self.attribute(c"region");
    }
}

fn nvtx_tool_is_rangemark() -> bool {
    let tool = environment::path_variable(nvtx_abi::TOOL_VARIABLE)
        .and_then(|path| Library::open(path).ok());
    tool.is_some_and(copies::is_rangemark)
}
