//! NVTX's functions by the injection protocol: the tool writes them into our slots.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use rangemark_nvtx_abi::Handle;
use rangemark_nvtx_abi::{
    self as abi, Attributes, Callbacks, FunctionSlot, MODULE_SIZES, VersionInfo,
};

const MODULES: usize = MODULE_SIZES.len();
/// The largest module, and the null that ends a table.
const ROOM: usize = 17;

type Grid = [[AtomicPtr<c_void>; ROOM]; MODULES];

const fn empty() -> Grid {
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; ROOM] }; MODULES]
}

/// The tool's functions, by module and id. Any may stay null.
static SLOTS: Grid = empty();
/// Pointers to those slots, which is how a tool asks for them.
static TABLES: Grid = empty();

/// Lets the tool fill the slots, and says whether it agreed to start.
pub(super) fn attach(initialize: abi::Initialize) -> bool {
    for (module, &size) in MODULE_SIZES.iter().enumerate() {
        for id in 1..size {
            TABLES[module][id].store(SLOTS[module][id].as_ptr().cast(), Relaxed);
        }
    }
    // SAFETY: this is the protocol's call, and the tables last as long as the process.
    unsafe { initialize(get_export_table) != 0 }
}

extern "C" fn get_export_table(id: u32) -> *const c_void {
    static CALLBACKS: Callbacks = Callbacks { size: size_of::<Callbacks>(), get_module_table };
    static VERSION: VersionInfo = VersionInfo {
        size: size_of::<VersionInfo>(),
        version: abi::VERSION as u32,
        reserved: 0,
        set_injection_version,
    };
    match id {
        Callbacks::ID => (&raw const CALLBACKS).cast(),
        VersionInfo::ID => (&raw const VERSION).cast(),
        _ => ptr::null(),
    }
}

extern "C" fn set_injection_version(_: u32) {}

unsafe extern "C" fn get_module_table(
    module: c_int,
    table: *mut *const FunctionSlot,
    size: *mut c_uint,
) -> c_int {
    let module = module as usize;
    if !(1..MODULES).contains(&module) {
        return 0;
    }
    // SAFETY: the tool passes null or a place for the answer.
    if let Some(table) = unsafe { table.as_mut() } {
        *table = TABLES[module].as_ptr().cast();
    }
    // SAFETY: the tool passes null or a place for the size.
    if let Some(size) = unsafe { size.as_mut() } {
        *size = MODULE_SIZES[module] as c_uint;
    }
    1
}

macro_rules! functions {
    ($($name:ident = $slot:ident($($argument:ident: $type:ty),+) -> $result:ty;)+) => {$(
        /// # Safety
        ///
        /// The arguments must be what NVTX specifies for this function.
        #[inline(always)]
        pub(super) unsafe fn $name($($argument: $type),+) -> $result {
            type Function = unsafe extern "C" fn($($type),+) -> $result;
            let slot = SLOTS[abi::$slot.module][abi::$slot.id].load(Relaxed);
            // SAFETY: the slot is null or holds a function of this type.
            match unsafe { std::mem::transmute::<*mut c_void, Option<Function>>(slot) } {
                // SAFETY: the caller vouches for the arguments.
                Some(function) => unsafe { function($($argument),+) },
                None => {
                    // SAFETY: the result is a number, a pointer or nothing.
                    unsafe { std::mem::zeroed() }
                }
            }
        }
    )+};
}

functions! {
    push = DOMAIN_RANGE_PUSH_EX(domain: Handle, event: &Attributes) -> c_int;
    pop = DOMAIN_RANGE_POP(domain: Handle) -> c_int;
    mark = DOMAIN_MARK_EX(domain: Handle, event: &Attributes) -> ();
    start = DOMAIN_RANGE_START_EX(domain: Handle, event: &Attributes) -> u64;
    end = DOMAIN_RANGE_END(domain: Handle, id: u64) -> ();
    create_domain = DOMAIN_CREATE_A(name: *const c_char) -> Handle;
    register_string = DOMAIN_REGISTER_STRING_A(domain: Handle, text: *const c_char) -> Handle;
    name_category = DOMAIN_NAME_CATEGORY_A(domain: Handle, id: u32, name: *const c_char) -> ();
    name_thread = NAME_OS_THREAD_A(tid: u32, name: *const c_char) -> ();
    name_device = NAME_CUDA_DEVICE_A(device: c_int, name: *const c_char) -> ();
}
