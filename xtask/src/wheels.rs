//! Tools that come from PyPI, and need only a launcher.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;

use crate::shell::{self, Run, command};
use crate::tools::{self, Source, Tool};

const BY_HAND: &str = "install Python's pip, with which `cargo xtask` fetches it";

/// Python, with NVIDIA's `nvtx` package.
pub(crate) const NVTX_PYTHON: Tool = Tool {
    name: "nvtx-python",
    test: "nvtx-python -c 'import nvtx'",
    source: Source::Cached {
        install: || install("nvtx-python", "nvtx==0.2.17", "python3"),
        by_hand: BY_HAND,
    },
};

/// The Fortran linter.
pub(crate) const FORTITUDE: Tool = Tool {
    name: "fortitude",
    test: "fortitude --version",
    source: Source::Cached {
        install: || install("fortitude", "fortitude-lint==0.10.0", "\"$home/bin/fortitude\""),
        by_hand: BY_HAND,
    },
};

/// Makes the command `name`, which runs `program` with `wheel` installed in `$home`.
fn install(name: &str, wheel: &str, program: &str) -> Result<()> {
    tools::require(&["pip"])?;
    let home = shell::cache().join(name);
    let _ = fs::remove_dir_all(&home);
    let mut pip = command("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
    pip.args(["--only-binary=:all:", wheel, "--target"]).arg(&home).run()?;

    let launcher = shell::cache().join("bin").join(name);
    let script = format!(
        "#!/bin/sh\nhome=$(dirname \"$0\")/../{name}\nPYTHONPATH=$home exec {program} \"$@\"\n"
    );
    fs::create_dir_all(shell::cache().join("bin"))?;
    fs::write(&launcher, script)?;
    Ok(fs::set_permissions(launcher, Permissions::from_mode(0o755))?)
}
