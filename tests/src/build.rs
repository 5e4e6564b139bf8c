//! Builds the programs and libraries that tests run. Tests may call these at the same time.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::Platform;

/// The workspace's directory.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The directory for what tests build.
pub fn directory() -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    let directory = root().join(target).join("tests");
    fs::create_dir_all(&directory).unwrap();
    directory
}

/// Runs `command` to success, and gives its stdout.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.into_owned()
}

/// Keeps other tests, in any process, out of the build called `name` until dropped.
pub fn lock(name: &str) -> File {
    let is_misplaced = name == "cargo" && Platform::default() != Platform::Native;
    assert!(!is_misplaced, "this test needs a native build: list it in platforms/arm.rs");
    let file = File::create(directory().join(format!("{name}.lock"))).unwrap();
    file.lock().unwrap();
    file
}

/// A cargo command whose builds go apart from the workspace's, so that its features are its own.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).env("CARGO_TARGET_DIR", directory().join("cargo"));
    // Where Debian has HIP.
    cargo.env("CARGO_INCREMENTAL", "0").env("HIP_PATH", "/usr");
    cargo
}

/// Runs `cargo build` with `arguments`, and gives a copy of `artifact`, such as `debug/app`, that
/// a build with other arguments will not overwrite.
pub fn artifact(arguments: &[&str], artifact: &str) -> PathBuf {
    let _lock = lock("cargo");
    output(cargo().args(["build", "--quiet"]).args(arguments));
    keep_copy(&directory().join("cargo").join(artifact), arguments)
}

pub(crate) fn keep_copy(built: &Path, key: impl Hash) -> PathBuf {
    let copy = own_directory(key).join(built.file_name().unwrap());
    if modified(&copy) < modified(built) {
        // Copied by another process, or a fork of ours could hold it open and make it unrunnable.
        replace(&copy, |partial| _ = output(Command::new("cp").arg(built).arg(partial)));
    }
    copy
}

/// Builds the program `name` of `tests/probes` with exactly these comma-separated features.
pub fn probe(name: &str, features: &str) -> PathBuf {
    Platform::default().program("rangemark-probes", name, features)
}

/// Compiles `source`, given from the workspace's directory, into a file called `name`. The result
/// is reused until `source` or a header beside it changes, so build in a fresh place what depends
/// on other files.
pub fn compile(compiler: &str, source: &str, name: &str, flags: &[&str]) -> PathBuf {
    let built = own_directory((compiler, source, flags)).join(name);
    let source = root().join(source);
    let _lock = lock(name);
    let beside = source.parent().unwrap().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let headers = beside.filter(|path| path.extension().is_some_and(|end| end == "h"));
    if headers.chain([source.clone()]).any(|input| modified(&built) < modified(&input)) {
        replace(&built, |partial| {
            let mut command = Command::new(compiler);
            command.args(["-O1", "-Wall", "-Wextra", "-Werror", "-o"]).arg(partial);
            output(command.arg(&source).args(flags).current_dir(built.parent().unwrap()));
        });
    }
    built
}

/// Compiles `tests/standins/{source}` into a shared library, alone in its directory.
pub fn standin(source: &str, name: &str, flags: &[&str]) -> PathBuf {
    Platform::default().library(&format!("tests/standins/{source}"), name, flags)
}

/// The logging NVTX tool. It is compiled against NVIDIA's headers, so it checks our layouts.
pub(crate) fn nvtx_tool(platform: Platform) -> PathBuf {
    platform.library("tests/standins/nvtx_tool.c", "libnvtx_tool.so", &["-isystem", nvtx_headers()])
}

/// The logging ROCTX library, as the legacy or the SDK one, by its file `name`.
pub fn roctx(name: &str) -> PathBuf {
    roctx_for(Platform::default(), name)
}

pub(crate) fn roctx_for(platform: Platform, name: &str) -> PathBuf {
    let sdk = format!("-DSDK={}", u8::from(name.contains("sdk")));
    platform.library("tests/standins/roctx.c", name, &[&sdk])
}

/// The include directory of NVIDIA's NVTX headers, which ship in the `nvtx-sys` crate.
pub fn nvtx_headers() -> &'static str {
    static HEADERS: LazyLock<PathBuf> = LazyLock::new(|| package("nvtx-sys").join("c/include"));
    HEADERS.to_str().unwrap()
}

/// The directory of a crate that the workspace depends on.
pub fn package(name: &str) -> PathBuf {
    let arguments =
        ["metadata", "--format-version=1", "--all-features", "--filter-platform=host-tuple"];
    let metadata: serde_json::Value =
        serde_json::from_str(&output(cargo().args(arguments))).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == name).unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("")
}

fn own_directory(key: impl Hash) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let directory = directory().join(format!("{:016x}", hasher.finish()));
    fs::create_dir_all(&directory).unwrap();
    directory
}

fn modified(path: &Path) -> Option<std::time::SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// Writes beside `path` and renames, since another test may be running the old file.
fn replace(path: &Path, write: impl FnOnce(&Path)) {
    let partial = path.with_added_extension("partial");
    write(&partial);
    fs::rename(partial, path).unwrap();
}
