//! `cargo xtask lint`: formatting, lints, feature sets, other compilers and platforms, and rustdoc.

use anyhow::Result;

use crate::shell::{self, Run, cargo, command, sources};
use crate::tools;

/// The features that change what the facade compiles.
const FEATURES: [&str; 7] = ["nvtx", "roctx", "recorder", "caliper", "kokkos", "itt", "custom"];

const TOOLS: &[&str] = &[
    "biome",
    "cppcheck",
    "fortitude",
    "hip",
    "libclang",
    "mypy",
    "node",
    "openmpi",
    "ruff",
    "rust-1.85",
    "rust-1.93",
    "shellcheck",
    "typescript",
];

pub(crate) fn run() -> Result<()> {
    tools::require(TOOLS)?;
    cargo("fmt --all --check").run()?;
    // That misses the programs that belong to no package.
    command("rustfmt").args(["--check", "--edition=2024"]).args(sources(&["rs"])?).run()?;
    cargo("clippy --workspace --all-targets -- -D warnings").run()?;
    cargo("clippy --workspace --all-targets --all-features -- -D warnings")
        .env("HIP_PATH", "/usr")
        .run()?;
    feature_sets()?;
    other_compilers_and_platforms()?;
    cargo("doc --workspace --lib --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?;

    command("shellcheck").arg(".ci/run").args(sources(&["sh"])?).run()?;
    for script in sources(&["js"])? {
        command("node").arg("--check").arg(script).run()?;
    }
    command("biome-2").args(["ci", "--error-on-warnings"]).run()?;
    command("tsc-5").args(["--project", "crates/rangemark-cli/page"]).run()?;
    for task in ["check --no-cache", "format --check --no-cache"] {
        command("ruff").args(task.split(' ')).args(sources(&["py", "pyi"])?).run()?;
    }
    let mut mypy = command("mypy-1.18");
    mypy.args(["--strict", "--ignore-missing-imports", "--cache-dir=/dev/null"]);
    mypy.args(["crates/rangemark-python/python/rangemark", "benches/python", "examples"]).run()?;
    let mut fortitude = command("fortitude");
    // A C string is an array of assumed size.
    fortitude.args(["check", "--target-std=f2008", "--ignore=C071,C072"]);
    fortitude.args(sources(&["f90", "F90"])?).run()?;
    let mut cppcheck = command("cppcheck");
    cppcheck.args([
        "--quiet",
        "--error-exitcode=1",
        "--enable=warning,portability",
        "--inline-suppr",
        // The files are of separate programs, which may each have a `Solver`.
        "--suppress=ctuOneDefinitionRuleViolation",
        "-Icrates/rangemark-c/include",
    ]);
    cppcheck.args(sources(&["c", "cpp"])?).run()
}

/// Checks each published crate with the oldest Rust that it names, and for each of its platforms.
fn other_compilers_and_platforms() -> Result<()> {
    let features =
        format!("--features macros,{}", FEATURES.map(|it| format!("rangemark/{it}")).join(","));
    let facade = format!("-p rangemark -p rangemark-macros -p rangemark-tracing {features}");
    let with_command = format!("{facade} -p rangemark-cli");
    let everything = format!("{with_command} -p rangemark-c -p rangemark-mpi -p rangemark-roctx");
    let older = |version, task: &str| {
        let mut cargo = command(format!("cargo-{version}"));
        cargo.env("CARGO_TARGET_DIR", shell::target().join("lint"));
        cargo.args(task.split(' ')).run()
    };
    older("1.85", "check --quiet --locked -p rangemark -p rangemark-tracing")?;
    older("1.85", &format!("check --quiet --locked {facade}"))?;
    // What the macros expand to must suit it too.
    let programs = "-p rangemark-probes --bin first_release --bin fields --features first-release";
    older("1.85", &format!("check --quiet --locked {programs}"))?;
    for (target, crates) in [
        ("aarch64-unknown-linux-gnu", &everything),
        ("aarch64-apple-darwin", &with_command),
        ("x86_64-pc-windows-msvc", &with_command),
        ("wasm32-unknown-unknown", &facade),
    ] {
        older("1.93", &format!("clippy --quiet --target {target} {crates} -- -D warnings"))?;
    }
    Ok(())
}

/// Lints each feature alone, and checks that each pair builds, and each set that lacks at most one.
/// All 128 sets would take minutes.
fn feature_sets() -> Result<()> {
    let facade = "--quiet --package rangemark --no-default-features --features";
    for feature in ["noop", "std", "macros", "nvtx-sdk", "testing"].into_iter().chain(FEATURES) {
        cargo(&format!("clippy {facade} {feature} -- -D warnings")).run()?;
    }
    eprintln!("$ cargo check --package rangemark, with sets of {}", FEATURES.join(" "));
    let is_checked = |set: &u32| {
        [0, 2, FEATURES.len() - 1, FEATURES.len()].contains(&(set.count_ones() as usize))
    };
    for set in (0..1 << FEATURES.len()).filter(is_checked) {
        let chosen = (0..).zip(FEATURES).filter(|(bit, _)| set >> bit & 1 == 1);
        let features: Vec<_> = chosen.map(|(_, feature)| feature).collect();
        cargo(&format!("check {facade}"))
            .arg(features.join(","))
            .env("CARGO_INCREMENTAL", "0")
            .read()?;
    }
    cargo("clippy --quiet --package rangemark-tracing -- -D warnings").run()
}
