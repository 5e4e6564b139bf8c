//! The part of CUPTI that we use.
//!
//! NVIDIA renames the records in most releases, but only ever adds to their ends. So these
//! beginnings hold from CUDA 11.8 to 13. The tests' stand-in is compiled against NVIDIA's headers.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use rangemark_os::loader::Library;

/// `CUptiResult`, which is zero for success.
pub(super) type Status = c_int;
pub(super) const INVALID_PARAMETER: Status = 1;
pub(super) const OTHER_SUBSCRIBER: Status = 39;

/// What `cuptiGetVersion` gives in CUDA 11.8.
pub(super) const OLDEST_VERSION: u32 = 18;
/// The domain of callbacks for the driver's functions.
pub(super) const DRIVER_API: u32 = 1;
/// The domain of callbacks for what the driver makes, and some of its ids.
pub(super) const RESOURCE: u32 = 3;
pub(super) const DRIVER_STARTED: u32 = 5;
pub(super) const NODE_CREATED: u32 = 13;
pub(super) const NODE_CLONED: u32 = 20;
/// The flag of `cuptiActivityFlushAll` that also gives the records of unfinished work.
pub(super) const FORCED: u32 = 1;

/// The kinds of record.
pub(super) mod kind {
    pub(crate) const COPY: u32 = 1;
    pub(crate) const SET: u32 = 2;
    /// `CONCURRENT_KERNEL`. Asking for plain `KERNEL` would make kernels run one at a time.
    pub(crate) const KERNEL: u32 = 10;
    pub(crate) const PEER_COPY: u32 = 22;
    /// `UNIFIED_MEMORY_COUNTER`
    pub(crate) const MIGRATION: u32 = 25;
}

#[repr(C)]
pub(super) struct Kernel {
    _kind_and_caches: [u32; 4],
    pub(super) start: u64,
    pub(super) end: u64,
    _completed: u64,
    pub(super) device: u32,
    _context: u32,
    pub(super) stream: u32,
    pub(super) grid: [i32; 3],
    pub(super) block: [i32; 3],
    _memory: [u32; 4],
    pub(super) correlation: u32,
    _grid_id: i64,
    pub(super) name: *const c_char,
    _launch: [u64; 4],
    /// The id of its node in a graph, or zero.
    pub(super) node: u64,
}

/// A copy or a set. A copy between GPUs names both, in `PEERS` more words.
#[repr(C)]
pub(super) struct Transfer<const PEERS: usize, const RESERVED: usize> {
    _kind: u32,
    /// For a set, this is part of the value.
    pub(super) direction: u8,
    /// The kinds of the memory at both ends of a copy.
    pub(super) memory: [u8; 2],
    pub(super) bytes: u64,
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) device: u32,
    _context: u32,
    pub(super) stream: u32,
    _peers: [u32; PEERS],
    pub(super) correlation: u32,
    _reserved: [u64; RESERVED],
    /// The id of its node in a graph, or zero.
    pub(super) node: u64,
}

/// Pages of unified memory that the driver has moved.
#[repr(C)]
pub(super) struct Migration {
    _kind: u32,
    /// One of [`Self::WAYS`].
    pub(super) way: u32,
    pub(super) bytes: u64,
    pub(super) start: u64,
    pub(super) end: u64,
    _address: u64,
    /// The devices, where the end is one.
    pub(super) from: u32,
    pub(super) to: u32,
}

impl Migration {
    pub(super) const TO_DEVICE: u32 = 1;
    pub(super) const TO_HOST: u32 = 2;
    pub(super) const WAYS: [u32; 3] = [Self::TO_DEVICE, Self::TO_HOST, 8];
}

/// `CUpti_ResourceData`, for a callback about a graph.
#[repr(C)]
pub(super) struct Resource {
    _context_and_stream: [*const c_void; 2],
    pub(super) graph: *const Graph,
}

/// `CUpti_GraphData`.
#[repr(C)]
pub(super) struct Graph {
    _graph_and_original: [*const c_void; 2],
    pub(super) node: *mut c_void,
    /// The node that `node` is a clone of.
    pub(super) original: *mut c_void,
}

/// `CUpti_CallbackData`.
#[repr(C)]
pub(super) struct Call {
    /// Zero before the driver's function runs, and one after.
    pub(super) site: u32,
    _about: [*const c_void; 5],
    _context_id: u32,
    /// A word of ours, which is kept from before the function until after it.
    pub(super) kept: *mut u64,
    pub(super) correlation: u32,
}

pub(super) type Subscriber = *mut c_void;
pub(super) type OnCall = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
type OnRequest = extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
type OnComplete = extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

macro_rules! functions {
    ($(#[$doc:meta])* $name:ident: $($field:ident = $symbol:literal($($parameter:ty),*);)+) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(super) struct $name {
            #[allow(dead_code, reason = "only one of the two looks further")]
            library: Library,
            $(pub(super) $field: unsafe extern "C" fn($($parameter),*) -> Status),+
        }

        impl $name {
            /// Looks them up, or gives the name of one that is missing.
            pub(super) fn new(library: Library) -> Result<Self, &'static CStr> {
                // SAFETY: these are the types in CUPTI's headers.
                Ok(Self { library, $($field: unsafe { library.function($symbol) }.ok_or($symbol)?),+ })
            }
        }
    };
}

functions! {
    /// CUPTI's functions.
    Cupti:
    version = c"cuptiGetVersion"(&mut u32);
    status_name = c"cuptiGetResultString"(Status, &mut *const c_char);
    subscribe = c"cuptiSubscribe"(&mut Subscriber, OnCall, *mut c_void);
    unsubscribe = c"cuptiUnsubscribe"(Subscriber);
    callback_name = c"cuptiGetCallbackName"(u32, u32, &mut *const c_char);
    enable_callback = c"cuptiEnableCallback"(u32, Subscriber, u32, u32);
    use_clock = c"cuptiActivityRegisterTimestampCallback"(extern "C" fn() -> u64);
    use_buffers = c"cuptiActivityRegisterCallbacks"(OnRequest, OnComplete);
    enable = c"cuptiActivityEnable"(u32);
    disable = c"cuptiActivityDisable"(u32);
    flush = c"cuptiActivityFlushAll"(u32);
    next_record = c"cuptiActivityGetNextRecord"(*mut u8, usize, &mut *const u32);
    node_id = c"cuptiGetGraphNodeId"(*mut c_void, &mut u64);
    dropped = c"cuptiActivityGetNumDroppedRecords"(*mut c_void, u32, &mut usize);
    choose_counters = c"cuptiActivityConfigureUnifiedMemoryCounter"(*const [u32; 4], u32);
}

/// `CUpti_SubscriberParams`
#[repr(C)]
pub(super) struct Subscription {
    pub(super) size: usize,
    pub(super) name: *const c_char,
    pub(super) old_name: [usize; 2],
    pub(super) allows_others: [u8; 8],
}

functions! {
    /// Those for one of several subscribers, each of which gets its own records.
    Shared:
    subscribe = c"cuptiSubscribe_v2"(&mut Subscriber, OnCall, *mut c_void, &mut Subscription);
    set = c"cuptiActivitySetAttribute_v2"(Subscriber, u32, &mut usize, &mut extern "C" fn() -> u64);
    use_buffers = c"cuptiActivityRegisterCallbacks_v2"(
        Subscriber,
        extern "C" fn(&mut *mut u8, &mut usize, &mut usize, *mut c_void),
        extern "C" fn(*mut u8, usize, usize, *mut c_void)
    );
    enable = c"cuptiActivityEnable_v2"(Subscriber, u32, *mut c_void);
    next_record = c"cuptiActivityGetNextRecord_v2"(Subscriber, *mut u8, usize, &mut *const u32);
    dropped = c"cuptiActivityGetNumDroppedRecords_v2"(Subscriber, *mut c_void, u32, &mut usize);
}

impl Cupti {
    pub(super) fn shared(&self) -> Option<Shared> {
        Shared::new(self.library).ok()
    }

    /// The name of the driver's function that has this callback `id`, if any has.
    pub(super) fn function_name(&self, id: u32) -> Option<&'static str> {
        // SAFETY: any id may be asked about.
        text(|name| unsafe { (self.callback_name)(DRIVER_API, id, name) })
    }

    /// Turns a failure into a message with its name, such as `CUPTI_ERROR_NOT_INITIALIZED`.
    pub(super) fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: any status may be asked about.
        let name = text(|name| unsafe { (self.status_name)(status, name) });
        Err(format!("CUPTI would not start: {} ({status})", name.unwrap_or("error")))
    }
}

fn text(ask: impl FnOnce(&mut *const c_char) -> Status) -> Option<&'static str> {
    let mut text = ptr::null();
    let is_given = ask(&mut text) == 0 && !text.is_null();
    // SAFETY: CUPTI's names are constant C strings, and it stays loaded.
    is_given.then(|| unsafe { CStr::from_ptr(text) })?.to_str().ok()
}
