//! Nsight Systems: installing it, and `cargo xtask demo --nsys`.

use std::fs;

use anyhow::{Context, Result};

use crate::shell::{self, Run, cargo, command, succeeds};
use crate::tools::{self, Source, Tool};

/// It holds a whole `nsys`, which needs no GPU.
const PACKAGE: &str = "nsight-compute=2026.1.0.9";

pub(crate) const TOOL: Tool = Tool {
    name: "nsys",
    test: "nsys --version",
    source: Source::Cached {
        install,
        by_hand: "put Nsight Systems' nsys on PATH, or micromamba, mamba or conda to fetch it",
    },
};

fn install() -> Result<()> {
    let prefix = shell::cache().join("nsight");
    let find = || {
        let mut entries = prefix.read_dir().ok()?.flatten();
        entries
            .find_map(|entry| entry.path().join("host/target-linux-x64/nsys").canonicalize().ok())
    };
    if find().is_none() {
        let mut clients = ["micromamba", "mamba", "conda"].into_iter();
        let client = clients.find(|client| succeeds(&format!("command -v {client}")));
        let mut create = command(client.context("found no conda client")?);
        create.args(["create", "--yes", "--quiet", "--no-deps", "--override-channels"]);
        create.args(["--channel", "conda-forge", "--prefix"]).arg(&prefix).arg(PACKAGE).run()?;
    }
    let link = shell::cache().join("bin/nsys");
    fs::create_dir_all(shell::cache().join("bin"))?;
    let _ = fs::remove_file(&link);
    Ok(std::os::unix::fs::symlink(find().context("the package holds no nsys")?, link)?)
}

pub(crate) fn demo() -> Result<()> {
    tools::require(&["nsys"])?;
    cargo("build --release --package rangemark-examples --bin pipeline").run()?;
    let directory = shell::target().join("demo");
    fs::create_dir_all(&directory)?;
    let report = directory.join("pipeline.nsys-rep");

    let mut profile = command("nsys");
    profile.args([
        "profile",
        "--trace=nvtx",
        "--sample=none",
        "--cpuctxsw=none",
        "--force-overwrite=true",
    ]);
    profile.arg("--output").arg(&report).arg(shell::target().join("release/pipeline")).run()?;
    command("nsys")
        .args(["stats", "--quiet", "--force-export=true", "--report=nvtx_sum"])
        .arg(&report)
        .run()
}
