//! `cargo xtask wheel`: what `install` lays out, as a wheel for pip.
//!
//! pip puts the command into the environment's `bin`, and the rest into the `lib` and `include` beside
//! that, which is where the command looks. The Python package is there a second time, to be imported.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::install::{self, VERSION};
use crate::shell::{self, Run, command};
use crate::tools;

/// CPython 3.10 and later, by the stable ABI.
const INTERPRETERS: &str = "cp310-abi3";

pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let is_debug = match arguments {
        [] => false,
        ["--debug"] => true,
        _ => bail!("usage: cargo xtask wheel [--debug]"),
    };
    tools::require(&["wheel"])?;
    let (tree, wheels) = (shell::target().join("wheel-tree"), shell::target().join("wheels"));
    for directory in [&tree, &wheels] {
        let _ = fs::remove_dir_all(directory);
        fs::create_dir_all(directory)?;
    }

    // The archive cannot hold symbolic links, so each name of the library becomes a copy.
    let data = tree.join(format!("rangemark-{VERSION}.data"));
    install::fill(&data.join("data"), is_debug)?;
    fs::rename(data.join("data/bin"), data.join("scripts"))?;
    let mut programs = files(&data.join("scripts"))?;
    programs.extend(files(&data.join("data/lib"))?);
    let package = data.join("data").join(install::PYTHON).join("rangemark");
    programs.push(package.join("_native.abi3.so"));
    programs.retain(|file| file.extension() != Some("a".as_ref()));
    command("strip").args(programs.iter().filter(|file| !file.is_symlink())).read()?;
    command("cp").args(["--recursive", "--dereference"]).arg(package).arg(&tree).read()?;
    let mut describe = command("readelf");
    describe.env("LC_ALL", "C").args(["--dynamic", "--version-info"]).args(&programs);
    let tag = platform_tag(&describe.read()?)?;

    describe_package(&tree.join(format!("rangemark-{VERSION}.dist-info")), &tag)?;
    command("wheel-tool").arg("pack").arg(&tree).arg("--dest-dir").arg(&wheels).read()?;
    fs::remove_dir_all(tree)?;
    println!("{}", wheels.join(format!("rangemark-{VERSION}-{INTERPRETERS}-{tag}.whl")).display());
    Ok(())
}

fn files(directory: &Path) -> Result<Vec<PathBuf>> {
    let paths = directory.read_dir()?.map(|entry| Ok(entry?.path()));
    Ok(paths.collect::<Result<Vec<_>>>()?.into_iter().filter(|path| path.is_file()).collect())
}

/// The oldest `manylinux` that can run the files which `readelf` has described.
fn platform_tag(description: &str) -> Result<String> {
    const EVERYWHERE: [&str; 7] =
        ["libc.", "libm.", "libdl.", "librt.", "libpthread.", "libgcc_s.", "ld-linux"];
    for line in description.lines().filter(|line| line.contains("(NEEDED)")) {
        let library = line.rsplit('[').next().unwrap_or(line).trim_end_matches(']');
        let is_everywhere = EVERYWHERE.iter().any(|start| library.starts_with(start));
        ensure!(is_everywhere, "the wheel would need {library}, which not every Linux has");
    }
    let minor = |word: &str| match word.strip_prefix("GLIBC_")? {
        "ABI_DT_RELR" => Some(36),
        version => version.strip_prefix("2.")?.split('.').next()?.parse::<u32>().ok(),
    };
    let newest = description.split_whitespace().filter_map(minor).max();
    let newest = newest.context("a wheel can be built only with glibc")?;
    Ok(format!("manylinux_2_{newest}_{}", std::env::consts::ARCH))
}

fn describe_package(directory: &Path, tag: &str) -> Result<()> {
    fs::create_dir_all(directory.join("licenses"))?;
    let mut metadata = format!(
        "Metadata-Version: 2.4\nName: rangemark\nVersion: {VERSION}\n\
         Summary: Profiling annotations for Nsight, rocprof and Caliper, and the rangemark command\n\
         Requires-Python: >=3.10\n\
         License-Expression: {}\nDescription-Content-Type: text/markdown\n",
        env!("CARGO_PKG_LICENSE")
    );
    for license in ["LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(shell::root().join(license), directory.join("licenses").join(license))?;
        metadata += &format!("License-File: {license}\n");
    }
    let readme = fs::read_to_string(shell::root().join("README.md"))?;
    fs::write(directory.join("METADATA"), format!("{metadata}\n{readme}"))?;
    let wheel = "Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false";
    Ok(fs::write(directory.join("WHEEL"), format!("{wheel}\nTag: {INTERPRETERS}-{tag}\n"))?)
}

#[cfg(test)]
mod tests {
    use super::platform_tag;

    #[test]
    fn the_tag_has_the_newest_glibc_and_no_other_library_is_accepted() {
        let files =
            "(NEEDED) Shared library: [libc.so.6]\nGLIBC_2.9 GLIBC_2.28 GLIBC_2.2.5 GCC_4.2";
        assert!(platform_tag(files).unwrap().starts_with("manylinux_2_28_"));
        let error = platform_tag(&format!("{files}\n(NEEDED) Shared library: [libmpi.so.40]"));
        assert!(error.unwrap_err().to_string().contains("libmpi.so.40"));
        assert!(platform_tag("(NEEDED) Shared library: [libc.musl-x86_64.so.1]").is_err());
    }
}
