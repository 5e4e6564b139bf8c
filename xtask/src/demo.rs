//! `cargo xtask demo`: records an example and shows its page, with nothing but Rust.

use std::fs;

use anyhow::Result;

use crate::shell::{self, Run, cargo, command};

pub(crate) fn run() -> Result<()> {
    let packages = "--package rangemark-cli --package rangemark-examples";
    cargo(&format!("build --release {packages} --bin rangemark --bin pipeline")).run()?;

    // Relative where it can be, so that the commands which the summary suggests are short.
    let target = shell::target();
    let target = target.strip_prefix(shell::root()).unwrap_or(&target);
    fs::create_dir_all(shell::target().join("demo"))?;
    let (trace, flame) = (target.join("demo/pipeline.pftrace"), target.join("demo/pipeline.svg"));
    let rangemark = || command(shell::target().join("release/rangemark"));
    let example = target.join("release/pipeline");
    rangemark().args(["run", "-o"]).arg(&trace).arg("--").arg(example).run()?;
    rangemark().arg("flame").arg(&trace).arg("-o").arg(flame).run()?;
    rangemark().arg("view").arg(&trace).run()
}
