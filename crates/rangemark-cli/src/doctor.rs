//! `rangemark doctor`: what this machine can profile with. It looks for files and runs nothing.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use console::style;

use crate::places;
use crate::text::{printable, quoted};
use crate::tools::{
    self, CUDA_TOOL, HOW_TO_INSTALL, KOKKOS_TOOL, Library, NVTX_TOOL, OLD_KOKKOS_TOOL, setting,
};

/// Each profiler's name, program, arguments and the feature that it needs.
const PROFILERS: [(&str, &str, &str, &str); 6] = [
    ("Nsight Systems", "nsys", "profile -t cuda,nvtx ./app", "nvtx"),
    ("Nsight Compute", "ncu", "--nvtx --nvtx-include \"RANGE/\" ./app", "nvtx"),
    ("rocprofv3", "rocprofv3", "--marker-trace --kernel-trace -- ./app", "roctx"),
    ("rocprof", "rocprof", "--roctx-trace --hip-trace ./app", "roctx"),
    ("ROCm Systems", "rocprof-sys-run", "-- ./app", "roctx"),
    ("VTune", "vtune", "-collect hotspots -- ./app", "itt"),
];

/// The variables that decide where ranges go, besides the tools' own.
const SETTINGS: [&str; 11] = [
    "RANGEMARK",
    "RANGEMARK_FILTER",
    "RANGEMARK_FIELDS",
    "RANGEMARK_SPANS",
    "RANGEMARK_STANDBY",
    "RANGEMARK_TRACE",
    "RANGEMARK_TRACE_KEEP",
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
    let roctx = places::library(&["librocprofiler-sdk-roctx.so", "libroctx64.so"]);
    entry(out, "ROCTX", roctx.as_deref(), &[needs("RANGEMARK=roctx ./app", "roctx")])?;
    let caliper = places::library(&["libcaliper.so"]);
    let preload = caliper.as_ref().map(|path| {
        let library = quoted(&path.to_string_lossy());
        needs(&format!("LD_PRELOAD={library} CALI_CONFIG=runtime-report ./app"), "caliper")
    });
    entry(out, "Caliper", caliper.as_deref(), preload.as_slice())?;
    let cupti = places::cupti();
    entry(out, "CUPTI", cupti.as_deref(), &["rangemark run --cuda -- ./app".to_owned()])?;
    if cupti.is_none() {
        writeln!(out, "      For --cuda: pip install nvidia-cuda-cupti (-cu12 for CUDA 12)")?;
    }

    writeln!(out, "\n{}", style("For programs without annotations").bold())?;
    let (library, mpi_library) = (tools::find(Library::Main).ok(), tools::find(Library::Mpi).ok());
    for (name, option) in
        [("Kokkos tool", "--kokkos"), ("NVTX tool", "--nvtx"), ("CUDA tool", "--cuda")]
    {
        entry(out, name, library.as_deref(), &[format!("rangemark run {option} -- ./app")])?;
    }
    for (name, library, line) in [
        ("ROCTX tool", Library::Roctx, "--roctx -- ./app"),
        ("PyTorch", Library::PythonStartUp, "--torch -- python train.py"),
    ] {
        entry(out, name, tools::find(library).ok().as_deref(), &[format!("rangemark run {line}")])?;
    }
    let launchers = ["mpirun", "mpiexec", "srun"].into_iter().filter_map(find_program);
    let launcher = launchers.map(|(_, call)| call).next().unwrap_or_else(|| "mpirun".to_owned());
    let command = format!("rangemark run --mpi -- {launcher} -n 4 ./app");
    entry(out, "MPI interposer", mpi_library.as_deref(), &[command])?;
    if !crate::os::HAS_LIBRARIES {
        writeln!(out, "  These need Linux.")?;
    } else if library.is_none() || mpi_library.is_none() {
        writeln!(out, "  To get these, {HOW_TO_INSTALL}.")?;
    }

    let variables =
        SETTINGS.into_iter().chain([NVTX_TOOL, CUDA_TOOL, KOKKOS_TOOL, OLD_KOKKOS_TOOL]);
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
    if let Some(path) = places::on_path(name.as_ref()) {
        return Some((path, name.to_owned()));
    }
    let path = places::off_path(name.as_ref())?;
    let call = quoted(&path.to_string_lossy());
    Some((path, call))
}
