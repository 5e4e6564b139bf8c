//! Our subscription to CUPTI. Before CUDA 13.4 it has one reader of records, and later it may have several.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::cupti::{self, Cupti, Migration, OnCall, Shared, Subscriber, Subscription, kind};

const KINDS: [u32; 4] = [kind::KERNEL, kind::COPY, kind::PEER_COPY, kind::SET];
/// The first version in which each subscriber can have a clock of its own. Under an older driver, CUPTI
/// accepts a shared subscriber and then refuses its calls.
const FIRST_SHARED: u32 = 130_400;
/// `CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK`
const CLOCK: u32 = 22;

/// Who lends CUPTI its buffers, and takes them back.
pub(super) trait Buffers {
    /// Gives a buffer and its size, or null.
    fn lend() -> (*mut u8, usize);
    fn take_back(buffer: *mut u8, size: usize, used: usize);
}

#[derive(Clone, Copy)]
pub(super) struct Session {
    pub(super) cupti: Cupti,
    subscriber: Subscriber,
    shared: Option<Shared>,
}

// SAFETY: CUPTI takes the subscriber's handle on any thread.
unsafe impl Send for Session {}
// SAFETY: nothing in it is ever changed.
unsafe impl Sync for Session {}

impl Session {
    /// It takes the versions of CUPTI and of the driver. It fails if CUPTI is in use, where the other calls would take over.
    pub(super) fn open(
        cupti: Cupti,
        [version, driver]: [u32; 2],
        on_call: OnCall,
    ) -> Result<Self, String> {
        let (mut subscriber, size) = (null_mut(), size_of::<Subscription>());
        let allows_others = [1, 0, 0, 0, 0, 0, 0, 0];
        let mut wish =
            Subscription { size, name: c"rangemark".as_ptr(), old_name: [0; 2], allows_others };
        let shared =
            cupti.shared().filter(|_| version >= FIRST_SHARED && driver >= FIRST_SHARED / 10);
        // SAFETY: the callback has CUPTI's type, and needs no data.
        let shared = shared.filter(
            |it| unsafe { (it.subscribe)(&mut subscriber, on_call, null_mut(), &mut wish) } == 0,
        );
        if shared.is_none() {
            // SAFETY: the callback has CUPTI's type, and needs no data.
            match unsafe { (cupti.subscribe)(&mut subscriber, on_call, null_mut()) } {
                cupti::OTHER_SUBSCRIBER => {
                    return Err(
                        "another profiler or debugger is using CUPTI, and keeps it".to_owned()
                    );
                }
                status => cupti.check(status)?,
            }
        }
        Ok(Self { cupti, subscriber, shared })
    }

    /// Whether another profiler may join without taking our records.
    pub(super) fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    /// Has CUPTI record the GPU's work into the buffers of `B`.
    pub(super) fn record<B: Buffers>(&self) -> Result<(), String> {
        extern "C" fn lend<B: Buffers>(
            buffer: &mut *mut u8,
            size: &mut usize,
            most_records: &mut usize,
        ) {
            ((*buffer, *size), *most_records) = (B::lend(), 0);
        }
        extern "C" fn lend_shared<B: Buffers>(
            buffer: &mut *mut u8,
            size: &mut usize,
            most: &mut usize,
            _: *mut c_void,
        ) {
            lend::<B>(buffer, size, most);
        }
        extern "C" fn take<B: Buffers>(
            _: *mut c_void,
            _: u32,
            buffer: *mut u8,
            size: usize,
            used: usize,
        ) {
            B::take_back(buffer, size, used);
        }
        extern "C" fn take_shared<B: Buffers>(
            buffer: *mut u8,
            size: usize,
            used: usize,
            _: *mut c_void,
        ) {
            B::take_back(buffer, size, used);
        }
        let (Self { cupti, subscriber, shared }, mut clock) =
            (*self, boot_time as extern "C" fn() -> u64);
        cupti.check(match shared {
            // SAFETY: the value has that size, and no kind of record is enabled yet, as CUPTI requires.
            Some(it) => unsafe {
                (it.set)(subscriber, CLOCK, &mut size_of_val(&clock), &mut clock)
            },
            // SAFETY: no kind of record is enabled yet.
            None => unsafe { (cupti.use_clock)(clock) },
        })?;
        cupti.check(match shared {
            // SAFETY: the callbacks have CUPTI's types.
            Some(it) => unsafe { (it.use_buffers)(subscriber, lend_shared::<B>, take_shared::<B>) },
            // SAFETY: the callbacks have CUPTI's types.
            None => unsafe { (cupti.use_buffers)(lend::<B>, take::<B>) },
        })?;
        KINDS.into_iter().try_for_each(|kind| cupti.check(self.enable(kind)))
    }

    /// Adds the migrations of unified memory, once the driver has started. Not every system has those.
    pub(super) fn record_migrations(&self) {
        const ALL_DEVICES: u32 = 2;
        let counters = Migration::WAYS.map(|way| [ALL_DEVICES, way, 0, 1]);
        // SAFETY: each is a `CUpti_ActivityUnifiedMemoryCounterConfig`.
        if unsafe { (self.cupti.choose_counters)(counters.as_ptr(), counters.len() as u32) } == 0 {
            self.enable(kind::MIGRATION);
        }
    }

    fn enable(&self, kind: u32) -> cupti::Status {
        match self.shared {
            // SAFETY: the buffers' callbacks are in place, and no settings are the defaults.
            Some(it) => unsafe { (it.enable)(self.subscriber, kind, null_mut()) },
            // SAFETY: the buffers' callbacks are in place.
            None => unsafe { (self.cupti.enable)(kind) },
        }
    }

    /// Has CUPTI make the callback `id` of this `domain`.
    pub(super) fn follow(&self, (domain, id): (u32, u32)) -> Result<(), String> {
        // SAFETY: the subscriber is live, and an unknown id is only an error.
        match unsafe { (self.cupti.enable_callback)(1, self.subscriber, domain, id) } {
            // A CUPTI that is newer than the driver names functions that nobody can call.
            cupti::INVALID_PARAMETER if domain == cupti::DRIVER_API => Ok(()),
            status => self.cupti.check(status),
        }
    }

    /// Moves `record` on, and says whether there was another.
    ///
    /// # Safety
    ///
    /// CUPTI must have filled `used` bytes of `buffer`, and `record` must be null or the last that it gave.
    pub(super) unsafe fn next_record(
        &self,
        buffer: *mut u8,
        used: usize,
        record: &mut *const u32,
    ) -> bool {
        0 == match self.shared {
            // SAFETY: the caller vouches for it.
            Some(it) => unsafe { (it.next_record)(self.subscriber, buffer, used, record) },
            // SAFETY: the caller vouches for it.
            None => unsafe { (self.cupti.next_record)(buffer, used, record) },
        }
    }

    /// How many records CUPTI has dropped since it was last asked.
    pub(super) fn dropped(&self) -> usize {
        let mut count = 0;
        let status = match self.shared {
            // SAFETY: no context and no stream stand for the whole process.
            Some(it) => unsafe { (it.dropped)(self.subscriber, null_mut(), 0, &mut count) },
            // SAFETY: no context and no stream stand for the whole process.
            None => unsafe { (self.cupti.dropped)(null_mut(), 0, &mut count) },
        };
        if status == 0 { count } else { 0 }
    }

    /// Leaves CUPTI to others. A shared subscriber's records end with it.
    pub(super) fn close(self) {
        for kind in KINDS.into_iter().filter(|_| !self.is_shared()) {
            // SAFETY: any kind may be disabled.
            unsafe { (self.cupti.disable)(kind) };
        }
        // SAFETY: the subscriber is live.
        unsafe { (self.cupti.unsubscribe)(self.subscriber) };
    }
}

/// The clock of `DeviceWork`, to which CUPTI converts the GPU's times.
extern "C" fn boot_time() -> u64 {
    rangemark_os::clock::boot_time()
}
