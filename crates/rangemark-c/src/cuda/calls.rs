//! The program's calls of the driver, heard on the thread that makes them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use rangemark::source::{self, Annotation, Role, Site};
use rangemark::{Domain, Interest};
use rangemark_format::keys;

use super::cupti::{Call, Cupti};
use super::{graphs, rival};

pub(super) static CUDA: Domain = Domain::new("CUDA");

/// One of the driver's functions that we follow.
#[derive(Clone, Copy)]
struct Function {
    site: &'static Site,
    /// The kind of work that it gives the GPU, if any.
    launches: Option<Role>,
    /// Whether it can wait for the GPU, and so gets a range.
    waits: bool,
    /// Whether the thread captures a graph after it, if it changes that.
    captures: Option<bool>,
}

/// By callback id. It is set before any callback is enabled.
static FUNCTIONS: OnceLock<Vec<Option<Function>>> = OnceLock::new();

/// CUDA 13 has fewer than 900.
const MOST_FUNCTIONS: u32 = 2048;

/// Gives the callback ids to enable. They are chosen by name, since each release adds some.
pub(super) fn choose(cupti: &Cupti) -> impl Iterator<Item = u32> {
    let function = |id| Function::named(cupti.function_name(id)?);
    let functions = FUNCTIONS.get_or_init(|| (0..MOST_FUNCTIONS).map(function).collect());
    (0..).zip(functions).filter_map(|(id, function)| function.map(|_| id))
}

impl Function {
    fn named(symbol: &str) -> Option<Self> {
        // Users know `cuMemcpyHtoD_v2_ptds` as `cuMemcpyHtoD`.
        let name = symbol.split('_').next()?;
        let begins = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let launches = match () {
            _ if name == "cuLaunchHostFunc" => None,
            _ if begins(&["cuLaunch", "cuGraphLaunch"]) => Some(Role::Kernel),
            _ if begins(&["cuMemcpy"]) => Some(Role::Copy),
            _ => begins(&["cuMemset"]).then_some(Role::Set),
        };
        // Even an asynchronous copy waits, if the host's memory is not pinned.
        let waits =
            name.ends_with("Synchronize") || (begins(&["cuMemcpy"]) && !name.contains("DtoD"));
        let captures =
            begins(&["cuStreamBeginCapture", "cuStreamEndCapture"]).then(|| name.contains("Begin"));
        let is_followed = launches.is_some() || waits || captures.is_some();
        Some(Self {
            site: is_followed.then(|| source::site(&CUDA, name))??,
            launches,
            waits,
            captures,
        })
    }
}

/// # Safety
///
/// `call` must describe a call of the driver's function with the callback id `id`.
pub(super) unsafe fn on_call(id: u32, call: *const Call) {
    let Some(&Some(function)) = FUNCTIONS.get().and_then(|all| all.get(id as usize)) else {
        return;
    };
    // SAFETY: the caller vouches for it.
    let call = unsafe { &*call };
    let is_before = call.site == 0;
    function.captures.filter(|_| is_before).into_iter().for_each(graphs::set_capturing);
    if let Some(role) = function.launches.filter(|_| is_before) {
        launch(Annotation::at(function.site).role(role), call.correlation);
        rival::look();
    }
    // SAFETY: the word is this call's own.
    match unsafe { call.kept.as_mut() }.filter(|_| function.waits) {
        // It opens after the launch, so that a copy counts for the program's range and not for it.
        Some(range) if is_before => {
            *range = rangemark::Range::into_raw(
                Annotation::at(function.site).role(Role::DeviceWait).range(),
            );
        }
        Some(range) => drop(rangemark::Range::from_raw(*range)),
        None => {}
    }
}

fn launch(annotation: Annotation<'_>, correlation: u32) {
    static HAS_PAUSED: AtomicBool = AtomicBool::new(false);
    static HAS_SAID_SO: AtomicBool = AtomicBool::new(false);
    let interest = CUDA.interest();
    if interest != Interest::Now {
        paused_slot(correlation).store(correlation, Relaxed);
        // Standby is no pause: the recorder itself knows of that.
        if interest == Interest::Paused && !HAS_PAUSED.load(Relaxed) {
            HAS_PAUSED.store(true, Relaxed);
        }
        return;
    }
    // A reader would take the time of the work that was left out for idle time.
    if HAS_PAUSED.load(Relaxed) && !HAS_SAID_SO.swap(true, Relaxed) {
        source::metadata(keys::CUDA_PAUSED, "true");
    }
    annotation.launch(launch_id(correlation));
}

/// The id of a recent launch, which tells how often CUPTI's 32-bit ids have wrapped around.
static RECENT: AtomicU64 = AtomicU64::new(0);

/// The 64-bit id that ends in `correlation` and is nearest to the recent one.
fn launch_id(correlation: u32) -> u64 {
    let recent = RECENT.load(Relaxed);
    let ahead = correlation.wrapping_sub(recent as u32) as i32;
    let id = recent.checked_add_signed(ahead.into()).unwrap_or(correlation.into());
    // Seldom, so that launching threads do not fight over the word.
    if id > recent + (1 << 24) {
        RECENT.store(id, Relaxed);
    }
    id
}

/// The id of the launch that a record comes from, unless that was made during a pause.
pub(super) fn launch_of(correlation: u32) -> Option<u64> {
    match correlation {
        // Work that no call of the program caused.
        0 => Some(0),
        _ => {
            (paused_slot(correlation).load(Relaxed) != correlation).then(|| launch_id(correlation))
        }
    }
}

/// Where a launch made during a pause is remembered, for far longer than its record can take.
fn paused_slot(correlation: u32) -> &'static AtomicU32 {
    static PAUSED: [AtomicU32; 1 << 19] = [const { AtomicU32::new(0) }; 1 << 19];
    &PAUSED[correlation as usize % PAUSED.len()]
}
