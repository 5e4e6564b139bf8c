//! The harness of rangemark's end-to-end tests.
//!
//! rangemark's state is process-wide, so every scenario gets a process: [`Scenario`] runs a
//! function of the test, or any program, under logging stand-ins, and gives back what they saw.
//!
//! A test that needs an outside tool is marked `#[ignore = "needs TOOL, TOOL"]`, with names from
//! xtask's table of tools. `cargo xtask test` installs those and runs it.

pub mod build;
pub mod cli;
#[cfg(doctest)]
mod docs;
pub mod itt;
mod log;
pub mod nsys;
pub mod perfetto;
mod platform;
pub mod prefix;
mod process;
pub mod recording;
pub mod regions;
mod run;
mod scenario;

pub use log::Log;
pub use platform::Platform;
pub use process::{Writer, with_default_signals};
pub use run::{Run, assert_says};
pub use scenario::Scenario;
