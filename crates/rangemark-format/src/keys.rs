//! The keys of metadata, and the names of fields, that the reader gives a meaning to.

use core::ffi::CStr;

/// The rank that a launcher gave the process.
pub const RANK: &str = "rank";
/// How many processes that launcher started.
pub const SIZE: &str = "size";
/// The rank in `MPI_COMM_WORLD`.
pub const MPI_RANK: &str = "mpi.rank";
/// The size of `MPI_COMM_WORLD`.
pub const MPI_SIZE: &str = "mpi.size";
/// Set if the calls have the fields by which messages and collectives are matched across ranks.
pub const MPI_MATCHED: &str = "mpi.matched";
/// Set if `MPI_Pcontrol` has paused, so that some MPI calls are missing.
pub const MPI_PAUSED: &str = "mpi.paused";
/// Set if time between the process's events may have been spent on standby.
pub const STANDBY_BREAKS: &str = "standby.breaks";
/// Followed by the kind of a mistake in the program's annotations: what was said of the first.
pub const MISUSE: &str = "misuse.";

/// Set if the process had loaded NVIDIA's driver.
pub const CUDA: &str = "cuda";
/// The version of CUPTI, which is set if the GPU's work is recorded.
pub const CUPTI: &str = "cuda.cupti";
/// Why the GPU's work is not recorded, though that was asked for.
pub const CUDA_ERROR: &str = "cuda.error";
/// Set if work was launched in a pause, and so is missing.
pub const CUDA_PAUSED: &str = "cuda.paused";
/// Followed by a GPU's index: its model. With [`UUID`] after that: its id.
pub const CUDA_DEVICE: &str = "cuda.device.";
/// See [`CUDA_DEVICE`].
pub const UUID: &str = ".uuid";

/// The libraries that a reader wants to know of. At exit, the recorder sets the key of each that is
/// loaded. Each has its file names on Linux and on Windows.
pub const LIBRARIES: [(&str, [&CStr; 2]); 1] = [(CUDA, [c"libcuda.so.1", c"nvcuda.dll"])];

/// The field with the bytes that a range moved. The totals add it up.
pub const BYTES: &str = "bytes";
/// The field that is true on a copy whose memory on the host is not pinned.
pub const PAGEABLE: &str = "pageable";
/// The field with the rank at the other end of a message.
pub const PEER: &str = "peer";
/// The field with a message's tag.
pub const TAG: &str = "tag";
/// The field that is true on the sending side of a message.
pub const SENT: &str = "sent";
/// The field that tells a communicator from all others, and is the same on each of its ranks.
/// `MPI_COMM_WORLD` has none.
pub const COMM: &str = "comm";
/// The field with the number of ranks that take part in a collective.
pub const COMM_SIZE: &str = "comm_size";
/// The field with the number of a non-blocking receive, on the calls that post, cancel and complete it.
pub const RECEIVE: &str = "receive";
/// The field with the rank that a posted receive or a probe asks for, unless that is any.
pub const SOURCE: &str = "source";
/// The field with the tag that it asks for, unless that is any.
pub const RECEIVE_TAG: &str = "recvtag";
