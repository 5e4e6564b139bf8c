//! Intel's reference collector, which ships in the `ittapi-sys` crate.

use std::fs;
use std::path::PathBuf;

use crate::{Platform, Run, build, cli};

/// Builds the collector. It lacks markers, overlapped tasks, text and thread names, so `more` can
/// add those, written against Intel's header.
pub fn collector(platform: Platform, more: bool) -> PathBuf {
    let library = build::package("ittapi-sys").join("c-library");
    let [include, private] =
        ["include", "src/ittnotify"].map(|path| format!("-I{}", library.join(path).display()));
    let source = library.join("src/ittnotify_refcol/itt_refcol_impl.c");
    let source = source.to_str().unwrap();
    let mut flags = vec!["-w", "-includestdint.h", &include, &private];
    if !more {
        return platform.library(source, "libittnotify_refcol.so", &flags);
    }
    flags.push(source);
    platform.library("tests/standins/itt_more.c", "libitt_more.so", &flags)
}

/// What the collector logged, in a run whose `INTEL_LIBITTNOTIFY_LOG_DIR` was `.`.
pub fn log(run: &Run) -> String {
    let files = cli::files(run.directory.path());
    let log = files.iter().find(|path| path.extension().is_some_and(|end| end == "log"));
    fs::read_to_string(log.expect("the collector wrote no log")).unwrap()
}
