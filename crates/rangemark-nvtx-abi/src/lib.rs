//! The binary interface between an NVTX v3 program and its tool. rangemark's NVTX backend is the
//! program's side, and librangemark's NVTX tool is the other.
//!
//! This crate is internal to [rangemark](https://docs.rs/rangemark), and changes with any release.
#![no_std]
#![allow(missing_docs, reason = "the names are NVTX's own")]

use core::ffi::{CStr, c_int, c_uint, c_void};

/// The library of the CUDA driver, through which Nsight is told to start and stop.
pub const CUDA_DRIVER: &CStr = if cfg!(windows) { c"nvcuda.dll" } else { c"libcuda.so.1" };

/// A domain or a registered string, as the tool knows it. Null is the default domain.
pub type Handle = *mut c_void;

pub const VERSION: u16 = 3;

/// The variable that names the tool.
pub const TOOL_VARIABLE: &CStr =
    if usize::BITS == 64 { c"NVTX_INJECTION64_PATH" } else { c"NVTX_INJECTION32_PATH" };

/// The tool's `InitializeInjectionNvtx2`. Zero means failure.
pub type Initialize = unsafe extern "C" fn(GetExportTable) -> c_int;
pub type GetExportTable = unsafe extern "C" fn(id: u32) -> *const c_void;

/// Where a tool writes one of its functions.
pub type FunctionSlot = *mut *mut c_void;

/// Export table 1.
#[derive(Debug)]
#[repr(C)]
pub struct Callbacks {
    pub size: usize,
    /// Gives a module's slots, indexed by function id, and the highest id plus one.
    pub get_module_table:
        unsafe extern "C" fn(c_int, *mut *const FunctionSlot, *mut c_uint) -> c_int,
}

impl Callbacks {
    pub const ID: u32 = 1;
}

/// Export table 3.
#[derive(Debug)]
#[repr(C)]
pub struct VersionInfo {
    pub size: usize,
    pub version: u32,
    pub reserved: u32,
    pub set_injection_version: unsafe extern "C" fn(u32),
}

impl VersionInfo {
    pub const ID: u32 = 3;
}

/// The table size of each module, by module id. There is no module 0.
pub const MODULE_SIZES: [usize; 7] = [0, 16, 9, 15, 7, 16, 7];

/// A function's module, and its index in that module's table.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub module: usize,
    pub id: usize,
}

impl Function {
    /// The wide-string twin of a function whose name ends in `_A`.
    pub const fn wide(self) -> Self {
        Self { module: self.module, id: self.id + 1 }
    }
}

macro_rules! functions {
    ($($module:literal: $($name:ident = $id:literal),+;)+) => {
        $($(pub const $name: Function = Function { module: $module, id: $id };)+)+
    };
}

functions! {
    1: MARK_EX = 1, MARK_A = 2, RANGE_START_EX = 4, RANGE_START_A = 5, RANGE_END = 7,
       RANGE_PUSH_EX = 8, RANGE_PUSH_A = 9, RANGE_POP = 11, NAME_CATEGORY_A = 12,
       NAME_OS_THREAD_A = 14;
    2: NAME_CU_DEVICE_A = 1;
    4: NAME_CUDA_DEVICE_A = 1;
    5: DOMAIN_MARK_EX = 1, DOMAIN_RANGE_START_EX = 2, DOMAIN_RANGE_END = 3,
       DOMAIN_RANGE_PUSH_EX = 4, DOMAIN_RANGE_POP = 5, DOMAIN_RESOURCE_CREATE = 6,
       DOMAIN_NAME_CATEGORY_A = 8,
       DOMAIN_REGISTER_STRING_A = 10, DOMAIN_CREATE_A = 12;
}

pub const COLOR_ARGB: i32 = 1;
pub const MESSAGE_NARROW: i32 = 1;
pub const MESSAGE_WIDE: i32 = 2;
pub const MESSAGE_REGISTERED: i32 = 3;

/// `nvtxEventAttributes_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Attributes {
    pub version: u16,
    pub size: u16,
    pub category: u32,
    pub color_type: i32,
    pub color: u32,
    pub payload_type: i32,
    pub reserved: i32,
    /// A union, in which the 32-bit types take the first four bytes.
    pub payload: u64,
    pub message_type: i32,
    pub message: *const c_void,
}

/// The values of `payload_type`, for a number.
pub const PAYLOAD_U64: i32 = 1;
pub const PAYLOAD_I64: i32 = 2;
pub const PAYLOAD_F64: i32 = 3;
pub const PAYLOAD_U32: i32 = 4;
pub const PAYLOAD_I32: i32 = 5;
pub const PAYLOAD_F32: i32 = 6;

/// How far a 32-bit payload is shifted within the union.
pub const NARROW_SHIFT: u32 = if cfg!(target_endian = "big") { 32 } else { 0 };

impl Attributes {
    /// No attribute and no message.
    pub const EMPTY: Self = Self {
        version: VERSION,
        size: size_of::<Self>() as u16,
        category: 0,
        color_type: 0,
        color: 0,
        payload_type: 0,
        reserved: 0,
        payload: 0,
        message_type: 0,
        message: core::ptr::null(),
    };
}

/// The extensions for structured payloads and for counters.
pub mod extension {
    use core::ffi::{CStr, c_char, c_int, c_long, c_short, c_void};

    /// The tool's entry point, which is called once for each module. Zero means failure.
    pub type Initialize = unsafe extern "C" fn(*const Module) -> c_int;
    pub const ENTRY_POINT: &CStr = c"InitializeInjectionNvtxExtension";

    /// `nvtxExtModuleInfo_t`.
    #[derive(Debug)]
    #[repr(C)]
    pub struct Module {
        pub version: u16,
        pub size: u16,
        pub id: u16,
        /// The version of the module's layouts.
        pub compatibility: u16,
        pub segment_count: usize,
        pub segments: *const Segment,
        pub get_export_function: *const c_void,
        pub info: *const c_void,
    }

    /// Where the tool writes its functions, by their ids.
    #[derive(Debug)]
    #[repr(C)]
    pub struct Segment {
        pub id: usize,
        pub slot_count: usize,
        pub slots: *mut *mut c_void,
    }

    pub const PAYLOADS: u16 = 2;
    pub const PAYLOADS_COMPATIBILITY: u16 = 0x0104;
    pub const SCHEMA_REGISTER: usize = 0;
    pub const ENUM_REGISTER: usize = 1;
    pub const MARK: usize = 2;
    pub const RANGE_PUSH: usize = 3;
    pub const RANGE_POP: usize = 4;
    pub const RANGE_START: usize = 5;
    pub const RANGE_END: usize = 6;
    pub const DOMAIN_IS_ENABLED: usize = 7;
    pub const EVENT_SUBMIT: usize = 16;
    pub const EVENT_BATCH_SUBMIT: usize = 17;

    pub const COUNTERS: u16 = 4;
    pub const COUNTERS_COMPATIBILITY: u16 = 0x0102;
    pub const COUNTER_REGISTER: usize = 0;
    pub const SAMPLE_I64: usize = 1;
    pub const SAMPLE_F64: usize = 2;
    pub const SAMPLE: usize = 3;
    pub const SAMPLE_NO_VALUE: usize = 4;
    pub const SAMPLE_BATCH: usize = 5;

    /// With this payload type, an event's payload points to `reserved` many [`Data`].
    pub const PAYLOAD_STRUCTURED: i32 = 0xDFBD_0009_u32 as i32;

    /// `nvtxPayloadData_t`: bytes, and the schema that explains them.
    #[derive(Clone, Copy, Debug)]
    #[repr(C)]
    pub struct Data {
        pub schema: u64,
        pub size: usize,
        pub bytes: *const u8,
    }

    /// `nvtxPayloadSchemaAttr_t`. A member is set only if its bit is in `mask`.
    #[derive(Clone, Copy, Debug)]
    #[repr(C)]
    pub struct Schema {
        pub mask: u64,
        pub name: *const c_char,
        pub kind: u64,
        pub flags: u64,
        pub entries: *const Entry,
        pub entry_count: usize,
        pub static_size: usize,
        pub pack_align: usize,
        pub id: u64,
        pub extension: *const c_void,
    }

    impl Schema {
        /// The bits of `kind`, `entries` and `entry_count`.
        pub const REQUIRED: u64 = (1 << 2) | (1 << 4) | (1 << 5);
        pub const HAS_STATIC_SIZE: u64 = 1 << 6;
        pub const HAS_PACK_ALIGN: u64 = 1 << 7;
        pub const HAS_ID: u64 = 1 << 8;
        pub const STATIC: u64 = 1;
        pub const DYNAMIC: u64 = 2;
    }

    /// `nvtxPayloadSchemaEntry_t`.
    #[derive(Clone, Copy, Debug)]
    #[repr(C)]
    pub struct Entry {
        pub flags: u64,
        /// A `TYPE_` constant, or the id of a schema or an enum.
        pub kind: u64,
        pub name: *const c_char,
        pub description: *const c_char,
        /// The length of an array or a text.
        pub length: u64,
        /// Zero puts it after the entry before it.
        pub offset: u64,
        pub semantics: *const c_void,
        pub reserved: *const c_void,
    }

    impl Entry {
        /// The flags of a pointer, and of an offset that stands for one.
        pub const INDIRECT: u64 = 7 << 1;
        pub const POINTER: u64 = 1 << 1;
        /// The bits that say which kind of array it is.
        pub const ARRAY: u64 = 7 << 4;
        pub const FIXED_SIZE: u64 = 1 << 4;
        pub const ZERO_TERMINATED: u64 = 2 << 4;
        pub const COUNTED_BY_ENTRY: u64 = 3 << 4;
        pub const COUNTED_BY_PAYLOAD: u64 = 4 << 4;
        pub const HIDDEN: u64 = 1 << 9;
        pub const MESSAGE: u64 = 1 << 10;
        pub const TIMESTAMP: u64 = 2 << 10;
    }

    pub const TYPE_I64: u8 = 17;
    pub const TYPE_U64: u8 = 18;
    pub const TYPE_F64: u8 = 20;
    pub const TYPE_UTF8: u8 = 76;

    /// The size and alignment of each of C's types, by its id. The first pair describes the array.
    pub static TYPE_LAYOUTS: [[u16; 2]; 28] = {
        macro_rules! layouts {
            ($($type:ty),+) => {
                [[28, 4], $([size_of::<$type>() as u16, align_of::<$type>() as u16]),+]
            };
        }
        // These have the layout of `long double` in Microsoft's compiler, and on 64-bit Linux.
        #[cfg(windows)]
        type LongDouble = f64;
        #[cfg(not(windows))]
        type LongDouble = u128;
        layouts![
            u8, u8, c_short, c_short, c_int, c_int, c_long, c_long, i64, u64, i8, u8, i16, u16,
            i32, u32, i64, u64, f32, f64, LongDouble, usize, usize, u32, u8, u16, u32
        ]
    };

    /// `nvtxPayloadEnumAttr_t`. A member is set only if its bit is in `mask`.
    #[derive(Clone, Copy, Debug)]
    #[repr(C)]
    pub struct Enum {
        pub mask: u64,
        pub name: *const c_char,
        pub variants: *const Variant,
        pub variant_count: usize,
        pub size: usize,
        pub id: u64,
        pub extension: *const c_void,
    }

    impl Enum {
        /// The bits of `variants`, `variant_count` and `size`.
        pub const REQUIRED: u64 = 7 << 2;
        pub const HAS_ID: u64 = 1 << 5;
    }

    /// `nvtxPayloadEnum_t`.
    #[derive(Clone, Copy, Debug)]
    #[repr(C)]
    pub struct Variant {
        pub name: *const c_char,
        pub value: u64,
        pub is_flag: i8,
    }

    /// `nvtxCounterAttr_t`.
    #[derive(Clone, Copy, Debug)]
    #[repr(C)]
    pub struct Counter {
        pub size: usize,
        /// A `TYPE_` constant, or the schema of a group of counters.
        pub schema: u64,
        pub name: *const c_char,
        pub description: *const c_char,
        pub scope: u64,
        pub semantics: *const c_void,
        /// Zero lets the tool choose.
        pub id: u64,
    }
}
