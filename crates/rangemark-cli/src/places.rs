//! Finds other projects' programs and libraries on this machine. It runs nothing.

use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use rangemark_os::cupti;

use crate::os;
use crate::tools::{self, setting};

/// Where vendors install, besides the search paths. A `*` stands for any part of one name.
const PROGRAMS: [&str; 5] = [
    "/usr/local/cuda/bin",
    "/opt/nvidia/nsight-systems/*/bin",
    "/opt/nvidia/nsight-compute/*",
    "/opt/nvidia/nsight-compute/*/host/target-linux-x64",
    "/opt/rocm/bin",
];
const LIBRARIES: [&str; 6] =
    ["/opt/rocm/lib", "/usr/local/lib", "/usr/local/lib64", "/usr/lib64", "/usr/lib", "/usr/lib/*"];

/// The program that a shell would run for `name`.
pub(crate) fn on_path(name: &OsStr) -> Option<PathBuf> {
    program_in(listed("PATH"), name)
}

/// A program that is where its vendor installs it.
pub(crate) fn off_path(name: &OsStr) -> Option<PathBuf> {
    let rocm = listed("ROCM_PATH").into_iter().map(|root| root.join("bin"));
    program_in(rocm.chain(PROGRAMS.iter().flat_map(|place| expand("/".as_ref(), place))), name)
}

fn program_in(directories: impl IntoIterator<Item = PathBuf>, name: &OsStr) -> Option<PathBuf> {
    let file = [name, EXE_SUFFIX.as_ref()].join("".as_ref());
    directories.into_iter().map(|directory| directory.join(&file)).find(|it| os::is_runnable(it))
}

/// The first library whose name starts with one of `names`, so in any version.
pub(crate) fn library(names: &[&str]) -> Option<PathBuf> {
    let rocm = listed("ROCM_PATH").into_iter().map(|root| root.join("lib"));
    let usual = LIBRARIES.iter().flat_map(|place| expand("/".as_ref(), place));
    library_in(listed("LD_LIBRARY_PATH").into_iter().chain(rocm).chain(usual), names)
}

/// A CUPTI that `run --cuda` can use.
pub(crate) fn cupti() -> Option<PathBuf> {
    let names = cupti::RELEASES.map(|release| release.file);
    // librangemark is the one library that every such run is sure to have loaded.
    let own = tools::find(tools::Library::Main).ok();
    let places = || cupti::directories(own.as_slice()).into_iter();
    library(&names).or_else(|| library_in(places(), &names))
}

fn library_in(directories: impl Iterator<Item = PathBuf>, names: &[&str]) -> Option<PathBuf> {
    let mut files = directories.flat_map(|directory| contents(&directory));
    files.find(|path| names.iter().any(|name| file_name(path).starts_with(name)))
}

fn listed(variable: &str) -> Vec<PathBuf> {
    setting(variable).map(|value| env::split_paths(&value).collect()).unwrap_or_default()
}

/// The directories that `pattern` stands for in `root`, newest version first.
fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').filter(|part| !part.is_empty()).fold(vec![root.to_owned()], |found, part| {
        let Some((start, end)) = part.split_once('*') else {
            return found.iter().map(|directory| directory.join(part)).collect();
        };
        let entries = found.iter().flat_map(|directory| contents(directory).into_iter().rev());
        entries
            .filter(|it| file_name(it).starts_with(start) && file_name(it).ends_with(end))
            .collect()
    })
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// What a directory holds, by name.
pub(crate) fn contents(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
