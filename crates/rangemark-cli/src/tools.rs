//! rangemark's shared libraries, and the variables that load them into a program.

use std::env::{self, consts::DLL_PREFIX, consts::DLL_SUFFIX};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub(crate) const HOW_TO_INSTALL: &str =
    "in rangemark's source, run `cargo xtask install --prefix DIR`, and use DIR/bin/rangemark";

pub(crate) const NVTX_TOOL: &str =
    if usize::BITS == 64 { "NVTX_INJECTION64_PATH" } else { "NVTX_INJECTION32_PATH" };
pub(crate) const CUDA_TOOL: &str = "CUDA_INJECTION64_PATH";
pub(crate) const KOKKOS_TOOL: &str = "KOKKOS_TOOLS_LIBS";
/// The only one that Kokkos reads before 3.7.
pub(crate) const OLD_KOKKOS_TOOL: &str = "KOKKOS_PROFILE_LIBRARY";

#[derive(Clone, Copy)]
pub(crate) enum Library {
    /// The C API, which is also the tool for NVTX, Kokkos and CUDA.
    Main,
    Mpi,
    /// It takes the place of AMD's ROCTX.
    Roctx,
    /// The directory of the script that has Python annotate PyTorch.
    PythonStartUp,
}

impl Library {
    pub(crate) fn file_name(self) -> String {
        let name = match self {
            Self::Main => "rangemark",
            Self::Mpi => "rangemark_mpi",
            Self::Roctx => "rangemark_roctx",
            Self::PythonStartUp => return "rangemark/python/rangemark/_startup".to_owned(),
        };
        format!("{DLL_PREFIX}{name}{DLL_SUFFIX}")
    }
}

/// The path of one of our libraries: beside this executable, or in the `lib` of its prefix.
pub(crate) fn find(library: Library) -> Result<PathBuf> {
    ensure!(crate::os::HAS_LIBRARIES, "the flags that record a program with no change need Linux");
    let executable = env::current_exe().context("cannot tell where this command is installed")?;
    let beside = executable.parent().unwrap_or(Path::new("/"));
    let (lib, name) = (beside.parent().unwrap_or(beside).join("lib"), library.file_name());
    [beside.join(&name), lib.join(&name)].into_iter().find(|path| path.exists()).with_context(
        || {
            let (beside, lib) = (beside.display(), lib.display());
            format!("{name} is not in {beside} or {lib}; to get it, {HOW_TO_INSTALL}")
        },
    )
}

/// The value of `variable`, unless it is unset or empty.
pub(crate) fn setting(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}
