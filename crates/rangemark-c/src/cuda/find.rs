//! Finds CUPTI. It is no part of the driver, but comes with the toolkit and as a pip package.

use std::collections::HashSet;
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use rangemark_os::loader::Library;

use super::cupti::{Cupti, OLDEST_VERSION};

/// Each major version of CUDA, newest first: its oldest driver, CUPTI's file, and the pip package.
const RELEASES: [(u32, &str, &str); 3] = [
    (13000, "libcupti.so.13", "nvidia-cuda-cupti"),
    (12000, "libcupti.so.12", "nvidia-cuda-cupti-cu12"),
    (11080, "libcupti.so.11.8", "nvidia-cuda-cupti-cu11"),
];

/// CUPTI and its version, for a driver that supports CUDA up to the version `driver`.
pub(super) fn cupti(driver: Option<u32>) -> Result<(Cupti, u32), String> {
    let suited = RELEASES.iter().filter(|release| driver.is_none_or(|driver| release.0 <= driver));
    let Some((_, file, package)) = suited.clone().next() else {
        return Err("the driver is too old; CUDA 11.8 or later is needed".to_owned());
    };
    // Two copies in one process would fight, so the program's own comes first.
    let library = rangemark_os::libraries::named("libcupti").or_else(|| {
        let places = places();
        let paths =
            places.iter().flat_map(|place| suited.clone().map(|release| place.join(release.1)));
        paths
            .filter_map(|path| CString::new(path.into_os_string().into_vec()).ok())
            .find_map(|path| Library::open(&path).ok())
    });
    let library = library.ok_or_else(|| {
        format!(
            "{file} was not found. Run `pip install {package}`, or add its directory to \
             LD_LIBRARY_PATH"
        )
    })?;
    let too_old =
        |why| format!("the CUPTI in use is too old ({why}); CUDA 11.8 or later is needed");
    let cupti = Cupti::new(library);
    let cupti =
        cupti.map_err(|symbol| too_old(format!("it has no {}", symbol.to_string_lossy())))?;
    let mut version = 0;
    // SAFETY: this call has no precondition.
    cupti.check(unsafe { (cupti.version)(&mut version) })?;
    if version < OLDEST_VERSION {
        return Err(too_old(format!("version {version}")));
    }
    Ok((cupti, version))
}

/// The directories to try, best first. The empty one stands for the loader's own search.
fn places() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let loaded = rangemark_os::libraries::files();
    let loaded = loaded.iter().map(|file| Path::new(OsStr::from_bytes(file.to_bytes())));

    // What the program was installed with, since it may load that copy itself later.
    let is_packages =
        |path: &&Path| path.ends_with("site-packages") || path.ends_with("dist-packages");
    let packages = loaded.clone().filter_map(|file| file.ancestors().find(is_packages));
    let mut places: Vec<_> = packages.flat_map(in_packages).collect();
    places.push(PathBuf::new());

    let is_neighbour = |file: &&Path| {
        let name = file.file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"libcudart") || name.starts_with(b"librangemark")
    };
    let mut prefixes: Vec<_> =
        loaded.filter(is_neighbour).filter_map(|file| prefix_of(file.parent()?)).collect();
    prefixes.extend(
        ["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable),
    );
    // Wherever `nvcc` or `pip` is.
    let path = env::var_os("PATH").unwrap_or_default();
    prefixes.extend(env::split_paths(&path).filter_map(|directory| prefix_of(&directory)));
    prefixes.extend(variable("HOME").map(|home| home.join(".local")));
    prefixes.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    places.extend(prefixes.iter().flat_map(|prefix| in_prefix(prefix)));

    let mut seen = HashSet::new();
    places.retain(|place| seen.insert(place.clone()));
    places
}

/// The installation that `directory` is part of. Any other parent, such as `/tmp` or the working
/// directory, is no place to load code from.
fn prefix_of(directory: &Path) -> Option<PathBuf> {
    let is_part = ["bin", "lib", "lib64"].iter().any(|part| directory.ends_with(part));
    directory.parent().filter(|_| is_part && directory.is_absolute()).map(Path::to_owned)
}

/// Where a toolkit, or the Python of an environment, would have it.
fn in_prefix(prefix: &Path) -> Vec<PathBuf> {
    let mut places = ["lib64", "lib", "extras/CUPTI/lib64"].map(|part| prefix.join(part)).to_vec();
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    for python in entries.filter(|entry| entry.file_name().as_bytes().starts_with(b"python3")) {
        for packages in ["site-packages", "dist-packages"] {
            places.extend(in_packages(&python.path().join(packages)));
        }
    }
    places
}

fn in_packages(packages: &Path) -> [PathBuf; 2] {
    ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"].map(|part| packages.join(part))
}
