//! The variables that the flags of `run` stand for.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, ensure};

use super::options::Run;
use super::programs::{self, holds};
use crate::output::warn;
use crate::tools::{self, CUDA_TOOL, KOKKOS_TOOL, Library, NVTX_TOOL, OLD_KOKKOS_TOOL, setting};
use crate::{os, places};

pub(super) fn of(options: &Run) -> Result<Vec<(&'static str, OsString)>> {
    let mut variables = Vec::new();
    let preloads = [(options.mpi, Library::Mpi), (options.roctx, Library::Roctx)];
    let preloads = preloads.into_iter().filter(|(is_wanted, _)| *is_wanted);
    let preloads = preloads.map(|(_, library)| loadable(library, &[' ', ':']));
    let preloads = preloads.collect::<Result<Vec<_>>>()?;
    if let Some(variable) = os::PRELOAD.filter(|_| !preloads.is_empty()) {
        // Ours go first: we pass calls on to other MPI tools, which they may not do for us.
        variables.push(put_first(variable, &preloads.join(":".as_ref())));
        // AddressSanitizer refuses to run behind another library, in case that replaces `malloc`.
        variables.push(put_first("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
    }
    if options.kokkos && is_free("Kokkos", &[KOKKOS_TOOL, OLD_KOKKOS_TOOL]) {
        let library = loadable(Library::Main, &[';'])?;
        // Kokkos aborts if the two differ.
        if setting(OLD_KOKKOS_TOOL).is_some() || has_old_kokkos(&options.command) {
            variables.push((OLD_KOKKOS_TOOL, library.clone()));
        }
        variables.push((KOKKOS_TOOL, library));
    }
    if options.nvtx && is_free("NVTX", &[NVTX_TOOL]) {
        variables.push((NVTX_TOOL, loadable(Library::Main, &[])?));
    }
    if options.cuda && is_free("CUDA", &[CUDA_TOOL]) {
        variables.push((CUDA_TOOL, loadable(Library::Main, &[])?));
    }
    if options.torch {
        variables.push(put_first("PYTHONPATH", &loadable(Library::PythonStartUp, &[':'])?));
    }
    variables.extend(options.keep.as_ref().map(|part| ("RANGEMARK_TRACE_KEEP", part.into())));
    variables.extend(options.limit.as_ref().map(|size| ("RANGEMARK_TRACE_LIMIT", size.into())));
    variables.extend(options.standby.then(|| ("RANGEMARK_STANDBY", "1".into())));
    Ok(variables)
}

/// Adds `item` to the front of a list with colons.
fn put_first(variable: &'static str, item: &OsStr) -> (&'static str, OsString) {
    let items: Vec<_> = [item.to_owned()].into_iter().chain(setting(variable)).collect();
    (variable, items.join(":".as_ref()))
}

/// Whether the command has a Kokkos that reads only the old variable. No setting suits all: later
/// versions warn of that variable on every rank, and abort if the job then sets the new one.
fn has_old_kokkos(command: &[OsString]) -> bool {
    let mut copies = programs::named_by(command, "kokkos");
    copies.retain(|file| holds(file, OLD_KOKKOS_TOOL));
    if copies.is_empty() {
        // The program is out of sight, so the machine's own Kokkos is the best guess.
        copies.extend(places::library(&["libtrilinos_kokkoscore.so", "libkokkoscore.so"]));
    }
    copies.iter().any(|file| !holds(file, KOKKOS_TOOL))
}

/// The library's path, if it can stand in a list with these `separators`.
fn loadable(library: Library, separators: &[char]) -> Result<OsString> {
    let path = tools::find(library)?;
    ensure!(
        !path.to_string_lossy().contains(separators),
        "cannot load {}: its path must not hold any of {separators:?}",
        path.display()
    );
    Ok(path.into())
}

/// A program has room for one tool of a kind, and the user's own choice stands.
fn is_free(kind: &str, variables: &[&str]) -> bool {
    let is_ours = |tool: &OsString| {
        let name = Path::new(tool).file_name().unwrap_or_default();
        name.to_string_lossy().starts_with(&Library::Main.file_name())
    };
    for variable in variables {
        if let Some(tool) = setting(variable).filter(|tool| !is_ours(tool)) {
            warn(format_args!(
                "{variable} already names another {kind} tool ({}), which stays in place; \
                 unset it to record {kind} events",
                tool.display()
            ));
            return false;
        }
    }
    true
}
