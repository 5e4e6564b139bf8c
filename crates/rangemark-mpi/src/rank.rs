//! Naming the process, its thread and its GPU after the rank.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark::source;
use rangemark_format::{keys, launcher};
use rangemark_os::variables;

use crate::domain::FOLLOWS_MESSAGES;
use crate::gpu;
use crate::mpi::Mpi;

/// Tells a program's own copy of rangemark not to call its main thread `main`, over the rank's name.
#[allow(unsafe_code)]
#[unsafe(export_name = "rangemark_names_main_thread")]
static NAMES_MAIN_THREAD: u8 = 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    Running,
    /// Just before `MPI_Finalize`.
    Last,
}

/// Names what has no name yet. It runs at other calls than `MPI_Init` too, since a program may
/// never make that one, and most choose their GPU after it.
#[cold]
pub(crate) fn describe(moment: Moment) {
    static NAME: OnceLock<String> = OnceLock::new();
    static HAS_GPU: AtomicBool = AtomicBool::new(false);

    if !source::enabled() {
        return;
    }
    if NAME.get().is_none()
        && let Some((rank, size)) = from_mpi().or_else(from_launcher)
        && let name = format!("MPI Rank {rank}")
        && NAME.set(name.clone()).is_ok()
    {
        source::name_process(&name);
        rangemark::name_thread(&name);
        source::metadata(keys::MPI_RANK, &rank.to_string());
        if FOLLOWS_MESSAGES.load(Relaxed) && from_mpi().is_some() {
            source::metadata(keys::MPI_MATCHED, "true");
        }
        if let Some(size) = size {
            source::metadata(keys::MPI_SIZE, &size.to_string());
        }
    }
    if !HAS_GPU.load(Relaxed)
        && let Some(name) = NAME.get()
        && let Some(device) = gpu::cuda().or_else(|| (moment == Moment::Last).then(gpu::hip)?)
        && !HAS_GPU.swap(true, Relaxed)
    {
        rangemark::name_device(device, name);
    }
}

fn from_mpi() -> Option<(usize, Option<usize>)> {
    let world = Mpi::get()?.world()?;
    Some((world.rank()?, world.size()))
}

fn from_launcher() -> Option<(usize, Option<usize>)> {
    let mut places = launcher::places(|name| variables::text(name).parse().ok());
    let launcher::Place { rank, size, .. } = places.find(|place| place.starts_mpi)?;
    Some((rank as usize, size.map(|size| size as usize)))
}
