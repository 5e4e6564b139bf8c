//! Compiles and runs the Rust examples of the manual.

macro_rules! pages {
    ($($name:ident = $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )+};
}

// The tutorial quotes pieces of its program, and `tests/project/manual.rs` runs that.
pages! {
    readme = "README.md",
    async_and_threads = "docs/async-and-threads.md",
    capture = "docs/capture.md",
    extending = "docs/extending.md",
    libraries = "docs/libraries.md",
    rust = "docs/rust.md",
    tracing = "docs/tracing.md",
}
