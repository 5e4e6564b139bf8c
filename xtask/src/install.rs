//! `cargo xtask install`: the command, the libraries, the Python package, and what C, C++ and Fortran
//! builds need.
//!
//! No installed file holds the prefix's path, so the prefix can be moved.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::shell::{self, Run, cargo, command};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// As `crates/rangemark-c/build.rs` sets it.
pub(crate) const SONAME: &str = "librangemark.so.0";

/// The directory in the prefix that holds the Python package.
pub(crate) const PYTHON: &str = "lib/rangemark/python";

/// Each file of `crates/rangemark-c` that is installed as text, and its directory in the prefix.
const TEXTS: [(&str, &str); 7] = [
    ("include/rangemark.h", "include"),
    ("include/rangemark.hpp", "include"),
    ("include/rangemark_call.hpp", "include"),
    ("include/rangemark.f90", "include"),
    ("package/rangemark.pc", "lib/pkgconfig"),
    ("package/rangemark-config.cmake", "lib/cmake/rangemark"),
    ("package/rangemark-config-version.cmake", "lib/cmake/rangemark"),
];

pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let is_debug = arguments.contains(&"--debug");
    let rest: Vec<_> = arguments.iter().copied().filter(|&word| word != "--debug").collect();
    let prefix = match rest[..] {
        ["--prefix", directory] => directory,
        [word] => word.strip_prefix("--prefix=").unwrap_or_default(),
        _ => "",
    };
    if prefix.is_empty() {
        bail!("usage: cargo xtask install --prefix DIR [--debug]");
    }
    let prefix = std::path::absolute(prefix)?;
    fill(&prefix, is_debug)?;
    eprintln!("installed rangemark {VERSION} in {}", prefix.display());
    Ok(())
}

pub(crate) fn fill(prefix: &Path, is_debug: bool) -> Result<()> {
    // Before the build, so that a prefix which cannot be written fails at once.
    for directory in TEXTS.map(|(_, directory)| directory).into_iter().chain(["bin"]) {
        let directory = prefix.join(directory);
        fs::create_dir_all(&directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
    }

    let mut build = cargo(
        "build -p rangemark-c -p rangemark-cli -p rangemark-mpi -p rangemark-python -p rangemark-roctx",
    );
    build.args((!is_debug).then_some("--release")).run()?;
    let built = shell::target().join(if is_debug { "debug" } else { "release" });

    let (lib, shared) = (prefix.join("lib"), format!("librangemark.so.{VERSION}"));
    let copy = |name: &str, to: PathBuf| replace(to, |to| Ok(_ = fs::copy(built.join(name), to)?));
    copy("rangemark", prefix.join("bin/rangemark"))?;
    copy("librangemark_c.so", lib.join(&shared))?;
    for preloaded in ["librangemark_mpi.so", "librangemark_roctx.so"] {
        copy(preloaded, lib.join(preloaded))?;
    }
    replace(lib.join(SONAME), |link| Ok(symlink(&shared, link)?))?;
    replace(lib.join("librangemark.so"), |link| Ok(symlink(SONAME, link)?))?;
    replace(lib.join("librangemark.a"), |archive| seal(&built, archive))?;
    let package = prefix.join(PYTHON).join("rangemark");
    for source in shell::sources(&["py", "pyi", "typed"])? {
        if let Ok(inside) = source.strip_prefix("crates/rangemark-python/python/rangemark") {
            let to = package.join(inside);
            to.parent().map(fs::create_dir_all).transpose()?;
            replace(to, |to| Ok(_ = fs::copy(shell::root().join(&source), to)?))?;
        }
    }
    copy("librangemark_python.so", package.join("_native.abi3.so"))?;
    replace(package.join(SONAME), |link| Ok(symlink(Path::new("../../..").join(SONAME), link)?))?;
    for (file, directory) in TEXTS {
        let source = shell::root().join("crates/rangemark-c").join(file);
        let text = fs::read_to_string(&source)?.replace("@VERSION@", VERSION);
        let to = prefix.join(directory).join(source.file_name().unwrap_or_default());
        replace(to, |to| Ok(fs::write(to, text)?))?;
    }
    Ok(())
}

/// Writes beside `path` and renames, since a running program may have the old file mapped.
fn replace(path: PathBuf, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let _ = fs::remove_file(&partial);
    write(&partial)
        .and_then(|()| Ok(fs::rename(&partial, &path)?))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Makes an archive of one object that defines nothing but the C API. Cargo's own also exposes
/// Rust's runtime, which would clash with that of any other Rust library in the program.
fn seal(built: &Path, archive: &Path) -> Result<()> {
    let mut symbols = command("nm");
    symbols.args(["--dynamic", "--defined-only"]).arg(built.join("librangemark_c.so"));
    let symbols = symbols.read()?;
    let api = symbols.split_whitespace().filter(|word| word.starts_with("rangemark_"));

    let object = built.join("rangemark.o");
    let mut link = command("ld");
    link.args(["--relocatable", "--gc-sections", "--force-group-allocation", "--strip-debug"]);
    link.args(api.map(|symbol| format!("--undefined={symbol}")));
    link.arg(built.join("librangemark_c.a")).arg("-o").arg(&object).read()?;
    let mut hide = command("objcopy");
    hide.args(["--wildcard", "--keep-global-symbol=rangemark_*", "--remove-section=.llvm*"]);
    // As in the shared library, Caliper must wait for the settings that the program makes in `main`.
    hide.arg("--remove-section=.init_array").arg(&object).read()?;
    command("ar").arg("crsD").arg(archive).arg(object).read().map(drop)
}
