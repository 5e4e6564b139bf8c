//! Builds what the cases run into one directory, which can be copied to another machine.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::cases::{Case, Listener, Quantity, Subject};
use crate::shell::{self, Run, cargo, command};
use crate::{install, tools};

/// With `counts_only`, criterion and the peers are left out.
pub(super) fn all(cases: &[Case], counts_only: bool) -> Result<PathBuf> {
    let subjects = || cases.iter().flat_map(Case::subjects);
    let has_mpi = subjects().any(Subject::needs_mpi);
    let tools = [
        ("g++", !counts_only),
        ("gfortran", !counts_only),
        ("libclang", !counts_only),
        ("nsys", subjects().any(|subject| subject.listener == Listener::Nsys)),
        ("openmpi", has_mpi),
        ("valgrind", subjects().any(|subject| subject.quantity == Quantity::Instructions)),
    ];
    tools::require(
        &tools.into_iter().filter(|tool| tool.1).map(|tool| tool.0).collect::<Vec<_>>(),
    )?;

    let directory = shell::target().join("bench");
    fs::create_dir_all(&directory)?;
    copy(&std::env::current_exe()?, &directory.join("xtask"))?;
    // Apart, since cargo would otherwise give the first build the features of the second.
    let features =
        if counts_only { ["", "backends"] } else { ["criterion", "backends,criterion,peers"] };
    for (features, suffix) in features.into_iter().zip(["-no-backend", ""]) {
        let mut build = cargo("build --release --package rangemark-benches --bin exact");
        if !counts_only {
            build.arg("--bench=overhead");
        }
        build.args(["--message-format=json-render-diagnostics", "--features", features]);
        for line in build.read()?.lines() {
            let message: Value = serde_json::from_str(line)?;
            if let (Some(path), Some(name)) =
                (message["executable"].as_str(), message["target"]["name"].as_str())
            {
                copy(path.as_ref(), &directory.join(format!("{name}{suffix}")))?;
            }
        }
    }

    let headers = nvtx_headers()?;
    let compile = |compiler: &str, source: &str, name: &str, flags: &[&str]| {
        let mut cc = command(compiler);
        cc.args(["-O2", "-Wall", "-Wextra", "-Werror", "-isystem"]).arg(&headers);
        cc.arg(format!("benches/{source}")).arg("-o").arg(directory.join(name));
        cc.arg("-L").arg(&directory).arg("-Wl,-rpath,$ORIGIN").args(flags).read()
    };
    compile("cc", "c/null_tool.c", "libnull_tool.so", &["-shared", "-fPIC"])?;
    let release = shell::target().join("release");
    cargo("build --release --package rangemark-c --package rangemark-mpi").read()?;
    copy(&release.join("librangemark_c.so"), &directory.join(install::SONAME))?;
    copy(&release.join("librangemark_mpi.so"), &directory.join("librangemark_mpi.so"))?;
    compile("cc", "c/header.c", "header", &[])?;
    compile("cc", "c/roctx.c", "roctx", &["-lnull_tool"])?;
    let library = ["-Icrates/rangemark-c/include", &format!("-l:{}", install::SONAME)];
    compile("cc", "c/library.c", "library", &library)?;
    if !counts_only {
        let (mut fortran, object) = (command("gfortran"), directory.join("fortran.o"));
        fortran.args(["-O2", "-r", "-J"]).arg(&directory).arg("-o").arg(&object);
        fortran
            .args(["crates/rangemark-c/include/rangemark.f90", "benches/c/languages.f90"])
            .read()?;
        let more = [&*object.to_string_lossy(), "-lgfortran"];
        compile("g++", "c/languages.cpp", "languages", &[more, library].concat())?;
    }
    if has_mpi {
        compile("mpicc.openmpi", "mpi/pingpong.c", "pingpong", &[])?;
        compile("mpicc.openmpi", "mpi/calls.c", "calls", &["-lrangemark_mpi"])?;
    }
    Ok(directory)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to)
        .map(drop)
        .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// NVIDIA's headers ship in the `nvtx-sys` crate.
fn nvtx_headers() -> Result<PathBuf> {
    let metadata =
        cargo("metadata --format-version=1 --all-features --filter-platform=host-tuple").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|package| package["name"] == "nvtx-sys")
        .and_then(|p| p["manifest_path"].as_str());
    Ok(Path::new(manifest.context("nvtx-sys is not a dependency")?).with_file_name("c/include"))
}
