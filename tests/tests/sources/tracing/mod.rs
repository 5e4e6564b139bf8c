//! `rangemark-tracing`.

mod calls;
mod fields;
mod host;
mod init;
mod layer;
mod spans;
mod trace;

use rangemark_tests::{Run, Scenario};
use tracing_subscriber::prelude::*;

/// Runs `code` under `init()`, and again under `layer()`.
fn on_both(scenario: Scenario, code: fn()) -> [Run; 2] {
    match std::env::var("SET_UP").as_deref() {
        Ok("init") => {
            rangemark_tracing::init();
            // The subscriber is set at the first call site, which threads must not reach all at once.
            let _ = tracing::enabled!(tracing::Level::ERROR);
        }
        Ok(_) => tracing_subscriber::registry().with(rangemark_tracing::layer()).init(),
        Err(_) => {}
    }
    ["init", "layer"].map(|set_up| scenario.clone().env("SET_UP", set_up).run(code))
}

/// A scenario whose NVTX tool takes fields, and logs them as `{name=value ..}`.
fn with_fields() -> Scenario {
    Scenario::new().nvtx().env("STANDIN_NVTX", "extensions")
}
