//! Older compilers, and other platforms.
//!
//! For a platform, `cargo-NAME` builds and `run-NAME PROGRAM` runs what it built.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{Packages, Recipe, Source, Tool};
use crate::shell::{Run, command};

const CARGO: &str = r#"PATH=$home/bin:$PATH exec cargo "$@""#;

/// A probe that checks an empty library with `$cargo`.
macro_rules! checks {
    ($cargo:literal, $options:literal) => {
        concat!($cargo, " init --lib --vcs=none --name=a && ", $cargo, " check ", $options)
    };
}

/// The oldest Rust for the crates that libraries depend on.
pub(super) const RUST_1_85: Tool = Tool {
    name: "rust-1.85",
    probe: checks!("cargo-1.85", ""),
    source: Source::Cached(Recipe {
        packages: Packages::Conda("--no-deps rust=1.85.0 rust-std-x86_64-unknown-linux-gnu=1.85.0"),
        commands: &[("cargo-1.85", CARGO)],
        ..Recipe::NOTHING
    }),
};

/// The oldest Rust for the others. It also builds for the other platforms.
pub(super) const RUST_1_93: Tool = Tool {
    name: "rust-1.93",
    probe: checks!(
        "cargo-1.93",
        "--target=x86_64-unknown-linux-gnu --target=aarch64-unknown-linux-gnu \
         --target=aarch64-apple-darwin --target=x86_64-pc-windows-msvc --target=wasm32-unknown-unknown"
    ),
    source: Source::Cached(Recipe {
        packages: Packages::Conda(
            "--no-deps rust=1.93.1 rust-src=1.93.1 rust-std-x86_64-unknown-linux-gnu=1.93.1 \
             rust-std-aarch64-unknown-linux-gnu=1.93.1 rust-std-aarch64-apple-darwin=1.93.1 \
             rust-std-x86_64-pc-windows-msvc=1.93.1 rust-std-wasm32-unknown-unknown=1.93.1",
        ),
        commands: &[("cargo-1.93", CARGO)],
        ..Recipe::NOTHING
    }),
};

/// Arm Linux, under qemu.
pub(super) const AARCH64: Tool = Tool {
    name: "aarch64",
    probe: "cargo-aarch64 init --vcs=none --name=a && cargo-aarch64 run --target-dir=target",
    source: Source::Cached(Recipe {
        needs: &["rust-1.93", "aarch64-gcc"],
        commands: &[
            (
                "cargo-aarch64",
                r#"export CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=run-aarch64
exec cargo-1.93 "$@""#,
            ),
            ("run-aarch64", r#"exec qemu-aarch64 -L /usr/aarch64-linux-gnu "$@""#),
        ],
        ..Recipe::NOTHING
    }),
};

/// Windows, under Wine. conda-forge has no standard library for MinGW, so cargo builds one.
pub(super) const WINDOWS: Tool = Tool {
    name: "windows",
    probe: "cargo-windows --version && printf '#include <windows.h>\\n\
            int main(void) { return !LoadLibraryA(\"bcryptprimitives\"); }' > a.c \
            && x86_64-w64-mingw32-gcc a.c && run-windows a.exe > log 2>&1",
    source: Source::Cached(Recipe {
        needs: &["rust-1.93", "mingw", "wine"],
        finish: make_wine_prefix,
        commands: &[
            (
                "cargo-windows",
                r#"export CARGO_BUILD_TARGET=x86_64-pc-windows-gnu
RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind exec cargo-1.93 "$@""#,
            ),
            (
                "run-windows",
                r#"export WINEPREFIX=$home WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
LC_ALL=C.UTF-8 exec wine "$@""#,
            ),
        ],
        ..Recipe::NOTHING
    }),
};

/// Rust's standard library imports this function, and Wine 8 lacks its DLL.
const PROCESS_PRNG: &str = "
    unsigned char SystemFunction036(void *, unsigned long);
    int ProcessPrng(void *bytes, unsigned long long len) { return SystemFunction036(bytes, len); }";

fn make_wine_prefix(home: &Path) -> Result<()> {
    let mut boot = command("wine");
    // Without the overrides, Wine would offer to download .NET and a browser engine, and add menus.
    boot.env("WINEPREFIX", home)
        .env("WINEDEBUG", "-all")
        .env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
    boot.args(["wineboot", "--init"]).run_aside()?;
    fs::write(home.join("prng.c"), PROCESS_PRNG)?;
    let mut compile = command("x86_64-w64-mingw32-gcc");
    compile.args(["-shared", "prng.c", "-o", "drive_c/windows/system32/bcryptprimitives.dll"]);
    compile.current_dir(home).run_aside()
}
