//! Notices `torch.profiler` in a process whose CUPTI has room for one profiler only.
//!
//! We subscribe first, so PyTorch's trace lacks its kernels. CUPTI tells nobody of the refusal, so
//! PyTorch is asked instead. Its state belongs to a thread, and it is asked on those that launch.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_os::loader::Library;

/// `torch::profiler::impl::profilerType()`
static ACTIVE_PROFILER: OnceLock<extern "C" fn() -> u32> = OnceLock::new();
/// `ActiveProfilerType::KINETO`
const KINETO: u32 = 2;

/// Starts to watch, if the program has PyTorch.
pub(super) fn watch() {
    let torch = Library::loaded(c"libtorch_cpu.so");
    let symbol = c"_ZN5torch8profiler4impl12profilerTypeEv";
    // SAFETY: the name says that it takes nothing, and it gives an enumeration.
    if let Some(function) = torch.and_then(|torch| unsafe { torch.function(symbol) }) {
        ACTIVE_PROFILER.get_or_init(|| function);
    }
}

/// Warns once, if PyTorch profiles this thread.
pub(super) fn look() {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let is_profiling = ACTIVE_PROFILER.get().is_some_and(|active| active() == KINETO);
    if is_profiling && !HAS_WARNED.swap(true, Relaxed) {
        rangemark_os::stderr::warn(format_args!(
            "torch.profiler gets no kernels in this run: CUPTI serves one profiler before CUDA 13.4 and its driver. \
             Run without --cuda to let it have them"
        ));
    }
}
