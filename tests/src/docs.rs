//! Compiles and runs the Rust examples of the manual.

macro_rules! pages {
    ($($name:ident = $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )+};
}

pages! {
    readme = "README.md",
    async_and_threads = "docs/async-and-threads.md",
    capture = "docs/capture.md",
    custom = "docs/custom.md",
    fields = "docs/fields.md",
    gate = "docs/gate.md",
    libraries = "docs/libraries.md",
    migrating = "docs/migrating.md",
    profile_library = "docs/profile-library.md",
    tracing = "docs/tracing.md",
}
