//! `rangemark doctor`: what this machine can profile with. It looks for files and runs nothing.

use std::env;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use console::style;

use crate::text::{printable, quoted};
use crate::tools::{self, HOW_TO_INSTALL, KOKKOS_TOOL, LIBRARY, MPI_LIBRARY, NVTX_TOOL, setting};

/// Where vendors install, besides the search paths. A `*` stands for any one directory.
const PROGRAM_PLACES: [&str; 5] = [
    "/usr/local/cuda/bin",
    "/opt/nvidia/nsight-systems/*/bin",
    "/opt/nvidia/nsight-compute/*",
    "/opt/nvidia/nsight-compute/*/host/target-linux-x64",
    "/opt/rocm/bin",
];
const LIBRARY_PLACES: [&str; 6] =
    ["/opt/rocm/lib", "/usr/local/lib", "/usr/local/lib64", "/usr/lib64", "/usr/lib", "/usr/lib/*"];

/// Each profiler's name, program, arguments and the feature that it needs.
const PROFILERS: [(&str, &str, &str, &str); 5] = [
    ("Nsight Systems", "nsys", "profile -t cuda,nvtx ./app", "nvtx"),
    ("Nsight Compute", "ncu", "--nvtx --nvtx-include \"RANGE/\" ./app", "nvtx"),
    ("rocprofv3", "rocprofv3", "--marker-trace --kernel-trace -- ./app", "roctx"),
    ("rocprof", "rocprof", "--roctx-trace --hip-trace ./app", "roctx"),
    ("ROCm Systems", "rocprof-sys-run", "-- ./app", "roctx"),
];

/// The variables that decide where ranges go, besides the tools' own.
const SETTINGS: [&str; 7] = [
    "RANGEMARK",
    "RANGEMARK_FILTER",
    "RANGEMARK_TRACE",
    "RANGEMARK_TRACE_LIMIT",
    "RAJA_CALIPER",
    "CALI_CONFIG",
    "LD_PRELOAD",
];

pub(crate) fn print() -> io::Result<()> {
    let out = &mut io::stdout().lock();
    let needs = |command: &str, feature: &str| format!("{command}    # feature `{feature}`");

    writeln!(out, "{}", style("Profilers").bold())?;
    let recorder = [needs("rangemark run -- ./app", "recorder")];
    entry(out, "Recorder", Some(Path::new("built in")), &recorder)?;
    for (name, program, arguments, feature) in PROFILERS {
        let found = find_program(program);
        let command =
            found.as_ref().map(|(_, call)| needs(&format!("{call} {arguments}"), feature));
        entry(out, name, found.as_ref().map(|(path, _)| &**path), command.as_slice())?;
    }

    writeln!(out, "\n{}", style("Libraries").bold())?;
    let roctx = find_library(&["librocprofiler-sdk-roctx.so", "libroctx64.so"]);
    entry(out, "ROCTX", roctx.as_deref(), &[needs("RANGEMARK=roctx ./app", "roctx")])?;
    let caliper = find_library(&["libcaliper.so"]);
    let preload = caliper.as_ref().map(|path| {
        let library = quoted(&path.to_string_lossy());
        needs(&format!("LD_PRELOAD={library} CALI_CONFIG=runtime-report ./app"), "caliper")
    });
    entry(out, "Caliper", caliper.as_deref(), preload.as_slice())?;

    writeln!(out, "\n{}", style("For programs without annotations").bold())?;
    let (library, mpi_library) = (tools::find(LIBRARY).ok(), tools::find(MPI_LIBRARY).ok());
    for (name, option) in [("Kokkos tool", "--kokkos"), ("NVTX tool", "--nvtx")] {
        entry(out, name, library.as_deref(), &[format!("rangemark run {option} -- ./app")])?;
    }
    let launchers = ["mpirun", "mpiexec", "srun"].into_iter().filter_map(find_program);
    let launcher = launchers.map(|(_, call)| call).next().unwrap_or_else(|| "mpirun".to_owned());
    let command = format!("rangemark run --mpi -- {launcher} -n 4 ./app");
    entry(out, "MPI interposer", mpi_library.as_deref(), &[command])?;
    if library.is_none() || mpi_library.is_none() {
        writeln!(out, "  To get these, {HOW_TO_INSTALL}.")?;
    }

    let variables = SETTINGS.into_iter().chain([NVTX_TOOL]).chain(KOKKOS_TOOL);
    let set: Vec<_> = variables.filter_map(|name| Some((name, setting(name)?))).collect();
    if !set.is_empty() {
        writeln!(out, "\n{}", style("Set in this environment").bold())?;
    }
    for (name, value) in set {
        writeln!(out, "  {name}={}", printable(&value.to_string_lossy()))?;
    }
    writeln!(
        out,
        "\nRANGEMARK_LOG=1 ./app shows which backends a program has, and why each is on or off."
    )
}

fn entry(
    out: &mut impl Write,
    name: &str,
    found: Option<&Path>,
    uses: &[String],
) -> io::Result<()> {
    let Some(path) = found else {
        return writeln!(out, "{}", style(format!("  - {name:<16}not found")).dim());
    };
    writeln!(out, "  {} {name:<16}{}", style("✓").green(), printable(&path.to_string_lossy()))?;
    uses.iter().try_for_each(|command| writeln!(out, "      {}", style(command).cyan()))
}

/// A program's path, and what to type to run it.
fn find_program(name: &str) -> Option<(PathBuf, String)> {
    let runnable = |directory: PathBuf| {
        let path = directory.join(name);
        let metadata = fs::metadata(&path).ok()?;
        (metadata.is_file() && metadata.permissions().mode() & 0o111 != 0).then_some(path)
    };
    if let Some(path) = listed("PATH").into_iter().find_map(runnable) {
        return Some((path, name.to_owned()));
    }
    let rocm = listed("ROCM_PATH").into_iter().map(|root| root.join("bin"));
    let path = rocm.chain(PROGRAM_PLACES.into_iter().flat_map(expand)).find_map(runnable)?;
    let call = quoted(&path.to_string_lossy());
    Some((path, call))
}

/// The first file whose name starts with one of `names`, so in any version.
fn find_library(names: &[&str]) -> Option<PathBuf> {
    let rocm = listed("ROCM_PATH").into_iter().map(|root| root.join("lib"));
    let directories = listed("LD_LIBRARY_PATH").into_iter().chain(rocm);
    let directories = directories.chain(LIBRARY_PLACES.into_iter().flat_map(expand));
    directories.flat_map(|directory| contents(&directory)).find(|path| {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        names.iter().any(|name| file.starts_with(name))
    })
}

fn listed(variable: &str) -> Vec<PathBuf> {
    setting(variable).map(|value| env::split_paths(&value).collect()).unwrap_or_default()
}

/// The directories that `pattern` stands for, newest version first.
fn expand(pattern: &str) -> Vec<PathBuf> {
    let Some((before, after)) = pattern.split_once("/*") else { return vec![pattern.into()] };
    let matches = contents(Path::new(before)).into_iter().rev();
    matches.map(|directory| directory.join(after.trim_start_matches('/'))).collect()
}

fn contents(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
