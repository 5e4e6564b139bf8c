//! How busy each GPU was.

/// One GPU, as one process used it.
#[derive(Debug)]
pub struct Device {
    /// Its index in that process.
    pub number: u32,
    /// Such as `NVIDIA H200`.
    pub model: Option<String>,
    /// The same in all processes that share the GPU.
    pub(crate) uuid: Option<String>,
    /// The time of all its work. Work on several streams at once counts for each.
    pub time: u64,
    /// How many kernels it ran.
    pub kernels: u64,
    /// The time in which it did any work but communication.
    pub busy: u64,
    /// The time in which it ran a collective's kernel, such as NCCL's.
    pub communication: u64,
    /// The part of `communication` in which it did nothing else. The rest overlaps `busy`.
    pub exposed: u64,
    /// The time in which it did no work.
    pub idle: u64,
    /// How much of `idle` may have been busy, since records are missing or far out of order.
    pub doubtful: u64,
    /// How many times it stood idle for half a millisecond or more, and for how long in all.
    pub(crate) long_gaps: (u64, u64),
    /// Longest first.
    pub idle_in: Vec<Idle>,
    /// The system times that `busy` and `idle` lie between.
    pub(crate) span: (i128, i128),
}

impl Device {
    /// The share of the time in which it was busy, from 0 to 1.
    pub fn busy_share(&self) -> f64 {
        self.busy as f64 / self.watched().max(1) as f64
    }

    /// All the time that its figures are of.
    pub fn watched(&self) -> u64 {
        self.busy.saturating_add(self.exposed).saturating_add(self.idle)
    }
}

/// The time that a GPU stood idle while the host was in one range, and in none inside it.
#[derive(Debug)]
pub struct Idle {
    /// Empty for no range.
    pub path: Vec<String>,
    /// How long it was idle there.
    pub time: u64,
}

/// What a process did with its GPUs.
#[derive(Debug, Default)]
pub struct GpuUse {
    /// Each GPU that did work for it.
    pub devices: Vec<Device>,
    /// The launches of kernels after the last one whose work was recorded.
    pub(crate) unanswered: u64,
    /// The time between its first event and its first range, which the devices' figures leave out.
    pub(crate) set_up: u64,
}
