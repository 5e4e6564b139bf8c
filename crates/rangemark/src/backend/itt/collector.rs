//! ITT's binary interface: the collector is handed a struct, and fills in its list of functions.

use std::ffi::{CStr, c_char, c_int, c_long, c_ulong, c_void};
use std::ptr;

use rangemark_os::loader::Library;
use rangemark_os::memory::{self, Zeroed};
use rangemark_os::{loader, threads};

/// `__itt_domain`. The collector keeps more behind these fields.
#[repr(C)]
pub(super) struct IttDomain {
    /// Zero while the collector does not want this domain's events.
    pub(super) flags: std::sync::atomic::AtomicI32,
}

/// `__itt_id`. All zeroes is none, or in a call that adds metadata, the innermost task.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Id(pub(super) [u64; 3]);

pub(super) type DomainHandle = *const IttDomain;
/// A string or a counter, as the collector knows it.
pub(super) type Handle = *mut c_void;

/// `__itt_api_info`.
#[repr(C)]
struct Wanted {
    name: *const c_char,
    place: *mut *mut c_void,
    first_call: *mut c_void,
    fallback: *mut c_void,
    group: c_int,
}

/// `__itt_global`.
#[repr(C)]
struct Global {
    magic: [u8; 8],
    version: [c_ulong; 3],
    is_initialised: c_long,
    has_mutex: c_long,
    counter: c_long,
    mutex: threads::Mutex,
    library: *mut c_void,
    error_handler_and_path: [*mut c_void; 2],
    wanted: *mut Wanted,
    next_and_lists: [*mut c_void; 4],
    state: c_int,
    /// More lists, and room for those that later collectors may expect.
    rest: [*mut c_void; 16],
}

const CONTROL: c_int = 1 << 1;
const THREAD: c_int = 1 << 2;
const COUNTER: c_int = 1 << 8;
const STRUCTURE: c_int = 1 << 12;

macro_rules! functions {
    ($($name:ident $(or $narrow:ident)? in $group:ident: fn($($type:ty),*) $(-> $result:ty)?;)+) => {
        /// The collector's functions. Any may be missing.
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub(super) struct Functions {
            $(pub(super) $name: Option<unsafe extern "C" fn($($type),*) $(-> $result)?>),+
        }

        /// Their names and groups, in the same order.
        const NAMES: [(&str, c_int); [$($group),+].len()] = [$((
            match loader::HAS_WIDE_TWINS {
                $(true => concat!("__itt_", stringify!($narrow), "\0"),)?
                _ => concat!("__itt_", stringify!($name), "\0"),
            },
            $group,
        )),+];
    };
}

functions! {
    domain_create or domain_createA in STRUCTURE: fn(*const c_char) -> DomainHandle;
    string_handle_create or string_handle_createA in STRUCTURE: fn(*const c_char) -> Handle;
    task_begin in STRUCTURE: fn(DomainHandle, Id, Id, Handle);
    task_end in STRUCTURE: fn(DomainHandle);
    task_begin_overlapped in STRUCTURE: fn(DomainHandle, Id, Id, Handle);
    task_end_overlapped in STRUCTURE: fn(DomainHandle, Id);
    id_create in STRUCTURE: fn(DomainHandle, Id);
    id_destroy in STRUCTURE: fn(DomainHandle, Id);
    region_begin in STRUCTURE: fn(DomainHandle, Id, Id, Handle);
    region_end in STRUCTURE: fn(DomainHandle, Id);
    marker in STRUCTURE: fn(DomainHandle, Id, Handle, c_int);
    metadata_add in STRUCTURE: fn(DomainHandle, Id, Handle, c_int, usize, *const u64);
    metadata_str_add or metadata_str_addA in STRUCTURE:
        fn(DomainHandle, Id, Handle, *const c_char, usize);
    counter_create_v3 or counter_createA_v3 in COUNTER:
        fn(DomainHandle, *const c_char, c_int) -> Handle;
    counter_set_value_v3 in COUNTER: fn(Handle, *const u64);
    thread_set_name or thread_set_nameA in THREAD: fn(*const c_char);
    pause in CONTROL: fn();
    resume in CONTROL: fn();
}

/// What the collector keeps pointers into.
#[allow(dead_code, reason = "it is made of zeroes, which Rust 1.85 does not see")]
#[repr(C)]
struct Shared {
    global: Global,
    /// An entry with no name ends it.
    wanted: [Wanted; NAMES.len() + 1],
    functions: Functions,
}

// SAFETY: it is numbers, raw pointers and optional functions.
unsafe impl Zeroed for Shared {}

/// Starts the collector, or says what is wrong.
pub(super) fn attach(library: Library) -> Result<Functions, &'static str> {
    const ENTRY: &CStr = c"__itt_api_init";
    const ALL_GROUPS: c_int = -1;
    const COLLECTOR_IS_LOADED: c_int = 4;

    // SAFETY: ITT gives the entry point this type.
    let entry = unsafe { library.function::<unsafe extern "C" fn(*mut Global, c_int)>(ENTRY) };
    let entry = entry.ok_or("it has no __itt_api_init")?;
    let Shared { global, wanted, functions } = memory::keep_zeroed().ok_or("no memory is left")?;
    let functions = ptr::from_mut(functions);
    for (index, (wanted, (name, group))) in wanted.iter_mut().zip(NAMES).enumerate() {
        wanted.place = functions.cast::<*mut c_void>().wrapping_add(index);
        (wanted.name, wanted.group) = (name.as_ptr().cast(), group);
    }
    global.magic = [0xED, 0xAB, 0xAB, 0xEC, 0x0D, 0xEE, 0xDA, 0x30];
    global.version = [3, 0, 20250807];
    (global.library, global.wanted) = (library.handle(), wanted.as_mut_ptr());
    (global.has_mutex, global.state) = (1, COLLECTOR_IS_LOADED);
    // The collector locks it again while it holds it.
    threads::make_recursive(&mut global.mutex);

    let global = ptr::from_mut(global);
    // SAFETY: this is the protocol's call, and the struct lasts as long as the process.
    unsafe { entry(global, ALL_GROUPS) };
    // SAFETY: the collector only reads this field.
    unsafe { (*global).is_initialised = 1 };
    // SAFETY: each place is null, or holds a function of its type.
    let functions = unsafe { functions.read() };
    let Functions { domain_create, string_handle_create, task_begin, task_end, .. } = functions;
    let has_tasks = domain_create.and(string_handle_create).and(task_begin).and(task_end).is_some();
    has_tasks.then_some(functions).ok_or("it does not collect tasks")
}
