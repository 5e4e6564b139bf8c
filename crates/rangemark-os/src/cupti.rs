//! Where NVIDIA's CUPTI library may be. It is no part of the driver, but comes with the toolkit and
//! as a pip package. librangemark loads what it finds here, and `rangemark doctor` lists it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// CUPTI for one major version of CUDA.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    /// The version of CUDA that a driver must support, as the driver gives it.
    pub oldest_driver: u32,
    /// The library's file name.
    pub file: &'static str,
    /// The pip package that has it.
    pub package: &'static str,
}

/// The releases that rangemark can use, newest first.
pub const RELEASES: [Release; 3] = [
    Release { oldest_driver: 13000, file: "libcupti.so.13", package: "nvidia-cuda-cupti" },
    Release { oldest_driver: 12000, file: "libcupti.so.12", package: "nvidia-cuda-cupti-cu12" },
    Release { oldest_driver: 11080, file: "libcupti.so.11.8", package: "nvidia-cuda-cupti-cu11" },
];

/// The directories to try, best first, for a process that has `loaded` these files. The empty one
/// stands for the loader's own search.
pub fn directories(loaded: &[PathBuf]) -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let loaded = loaded.iter().map(PathBuf::as_path);

    // What the program was installed with, since it may load that copy itself later.
    let is_packages =
        |path: &&Path| path.ends_with("site-packages") || path.ends_with("dist-packages");
    let packages = loaded.clone().filter_map(|file| file.ancestors().find(is_packages));
    let mut places: Vec<_> = packages.flat_map(in_packages).collect();
    places.push(PathBuf::new());

    let is_neighbour = |file: &&Path| {
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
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
    for python in
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
    {
        for packages in ["site-packages", "dist-packages"] {
            places.extend(in_packages(&python.path().join(packages)));
        }
    }
    places
}

fn in_packages(packages: &Path) -> [PathBuf; 2] {
    ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"].map(|part| packages.join(part))
}
