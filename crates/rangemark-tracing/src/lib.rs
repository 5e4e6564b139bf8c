//! Shows [`tracing`] spans in Nsight, rocprof, Caliper or a Perfetto trace, through [`rangemark`].
//!
//! Every entry of a span is a range under the span's name, so a profiler attributes to it the
//! kernels launched inside. The recorder shows an instrumented future as one call. Every event is a mark with its message.
//!
//! ```
//! #[tracing::instrument(skip_all, fields(color = "orange", category = "io", payload = bytes))]
//! fn load(bytes: u64) {
//!     tracing::info!("cache miss for {}", 42);
//! }
//!
//! rangemark_tracing::init();
//! load(4096);
//! ```
//!
//! Enable a backend by its feature on this crate: `nvtx`, `nvtx-sdk`, `roctx`, `recorder`,
//! `caliper`, `kokkos`, `itt` or `custom`. To combine it with other layers or a filter, use [`layer`].
//!
//! # Fields
//!
//! Fields go with the range as data, and leave its name alone. One that is recorded while the span
//! is entered reaches that range as it closes. Three names also set an attribute:
//!
//! | field | values |
//! |---|---|
//! | `color` | a CSS name, `"#rrggbb"`, `0xRRGGBB` or `0xAARRGGBB_u32` |
//! | `category` | a name or a number |
//! | `payload` | a number or a `bool` |

// `init` and `layer` are the two ways in. Both turn a span into a `span::Span`, which has a
// `callsite` and may have fields `kept` in one of the `slots`, and both enter it in `entered`.
// While the recorder listens, they also `follow` it, to find its parent and whether it is a future.
mod cache;
mod callsite;
mod course;
mod entered;
mod event;
mod filter;
mod follow;
mod given;
mod init;
mod kept;
mod layer;
mod logged;
mod memory;
mod slots;
mod span;
mod subscriber;
mod values;
mod votes;

pub use init::init;
pub use layer::{RangeLayer, layer};
pub use rangemark;

/// Unlike `eprintln!`, this does not panic if stderr is closed.
fn warn(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("rangemark: {message}\n").as_bytes());
}
