//! Installs the outside tools that tasks and tests use.
//!
//! Nothing records that a tool was installed. Each is tried every time, and one that fails is
//! installed from scratch, so a set-up that was interrupted or has broken repairs itself.

mod perfetto;
mod python;
mod rust;
mod table;
mod web;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Run, command, succeeds};

pub(crate) struct Tool {
    /// As in `#[ignore = "needs NAME"]`.
    pub(crate) name: &'static str,
    /// A shell command that uses the tool as the tests do. It runs in an empty directory.
    probe: &'static str,
    source: Source,
}

enum Source {
    /// Debian packages, between spaces.
    Debian(&'static str),
    /// A directory of the cache, the tool's home, which needs no root.
    Cached(Recipe),
}

struct Recipe {
    /// The tools that must work first.
    needs: &'static [&'static str],
    packages: Packages,
    /// What is left to do in the home, once the packages are there.
    finish: fn(home: &Path) -> Result<()>,
    /// The names and texts of scripts for the cache's `bin`. One without `#!` is a line for the
    /// shell, in which `$home` is set.
    commands: &'static [(&'static str, &'static str)],
}

impl Recipe {
    const NOTHING: Self =
        Self { needs: &[], packages: Packages::None, finish: |_| Ok(()), commands: &[] };
}

/// Names and versions between spaces, with any options for the client.
enum Packages {
    None,
    Pypi(&'static str),
    Conda(&'static str),
    Npm(&'static str),
}

/// Installs what it can of the tools called `names`, and gives those that are still missing.
pub(crate) fn provide(names: &[&str]) -> Result<Vec<&'static Tool>> {
    let mut tools = Vec::new();
    names.iter().try_for_each(|name| add_with_needs(&mut tools, name))?;
    tools.retain(|tool| !tool.works());

    let has_apt = succeeds("[ $(id -u) = 0 ] && command -v apt-get");
    let can_install = |tool: &&&Tool| has_apt || matches!(tool.source, Source::Cached(_));
    let plan: Vec<_> = tools.iter().filter(can_install).collect();
    if !plan.is_empty() {
        eprintln!("These tools are missing or broken, and will be installed:");
        plan.iter().for_each(|tool| eprintln!("  {}: {}", tool.name, tool.origin()));
    }
    warn(install_debian(plan.iter().filter_map(|tool| match tool.source {
        Source::Debian(packages) => Some(packages),
        Source::Cached(_) => None,
    })));
    for tool in plan {
        if let Source::Cached(recipe) = &tool.source {
            warn(
                recipe.install(tool.name).with_context(|| format!("cannot install {}", tool.name)),
            );
        }
    }
    tools.retain(|tool| !tool.works());
    Ok(tools)
}

/// Like `provide`, but a missing tool is an error.
pub(crate) fn require(names: &[&str]) -> Result<()> {
    let missing = provide(names)?;
    let lines = missing.iter().map(|tool| format!("\n  {}: {}", tool.name, tool.install_line()));
    let is_needed = missing.iter().any(|tool| names.contains(&tool.name));
    ensure!(!is_needed, "tools are missing:{}", lines.collect::<String>());
    Ok(())
}

/// Adds the tool called `name` behind those that it needs.
fn add_with_needs(tools: &mut Vec<&'static Tool>, name: &str) -> Result<()> {
    let tool = table::TOOLS.iter().find(|tool| tool.name == name);
    let tool = tool.with_context(|| format!("xtask's table of tools has no `{name}`"))?;
    if let Source::Cached(recipe) = &tool.source {
        recipe.needs.iter().try_for_each(|need| add_with_needs(tools, need))?;
    }
    if !tools.iter().any(|known| known.name == name) {
        tools.push(tool);
    }
    Ok(())
}

impl Tool {
    fn works(&self) -> bool {
        let empty_directory = "d=$(mktemp -d); trap 'rm -r \"$d\"' EXIT; cd \"$d\"";
        succeeds(&format!("root=$PWD; {empty_directory} && {}", self.probe))
    }

    fn origin(&self) -> String {
        let home = shell::cache().join(self.name);
        match self.source {
            Source::Debian(packages) => format!("{packages}, from Debian"),
            Source::Cached(Recipe { ref packages, .. }) => match packages {
                Packages::None => format!("a set-up in {}", home.display()),
                Packages::Pypi(packages) => {
                    format!("{packages}, from PyPI into {}", home.display())
                }
                Packages::Npm(packages) => format!("{packages}, from npm into {}", home.display()),
                Packages::Conda(packages) => {
                    format!("{packages}, from conda-forge into {}", home.display())
                }
            },
        }
    }

    pub(crate) fn install_line(&self) -> String {
        let task = format!("cargo xtask tools {}", self.name);
        match self.source {
            Source::Debian(packages) => format!("sudo apt-get install {packages}"),
            Source::Cached(Recipe { packages: Packages::Conda(_), .. }) => {
                format!("{task}, with micromamba, mamba or conda on PATH")
            }
            Source::Cached(_) => task,
        }
    }
}

impl Recipe {
    /// The commands go first and come back last, so that no half-made home passes its probe.
    fn install(&self, name: &str) -> Result<()> {
        let (home, bin) = (shell::cache().join(name), shell::cache().join("bin"));
        self.commands.iter().for_each(|(name, _)| _ = fs::remove_file(bin.join(name)));
        let _ = fs::remove_dir_all(&home);
        fs::create_dir_all(&bin)?;
        match self.packages {
            Packages::None => fs::create_dir(&home)?,
            Packages::Pypi(packages) => {
                let mut pip = command("python3");
                pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
                pip.args(["--only-binary=:all:", "--target"]).arg(&home);
                pip.args(packages.split_whitespace()).run_aside()?;
            }
            Packages::Conda(packages) => {
                let mut clients = ["micromamba", "mamba", "conda"].into_iter();
                let client = clients.find(|client| succeeds(&format!("command -v {client}")));
                let mut create = command(client.context("found no conda client")?);
                create.args(["create", "--yes", "--quiet", "--override-channels"]);
                create.args(["--channel", "conda-forge", "--prefix"]).arg(&home);
                create.args(packages.split_whitespace()).run_aside()?;
            }
            Packages::Npm(packages) => {
                let mut npm = command("npm");
                npm.args(["install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]);
                npm.arg("--prefix").arg(&home).args(packages.split_whitespace()).run_aside()?;
            }
        }
        (self.finish)(&home)?;
        for &(command, text) in self.commands {
            let start =
                format!("#!/bin/sh\nhome=$(cd \"$(dirname \"$0\")/../{name}\" && pwd) || exit");
            let script =
                if text.starts_with("#!") { text.into() } else { format!("{start}\n{text}\n") };
            fs::write(bin.join(command), script)?;
            fs::set_permissions(bin.join(command), Permissions::from_mode(0o755))?;
        }
        Ok(())
    }
}

fn install_debian<'a>(lists: impl Iterator<Item = &'a str>) -> Result<()> {
    let packages: Vec<_> = lists.flat_map(str::split_whitespace).collect();
    let apt = || {
        let mut apt = command("apt-get");
        apt.env("DEBIAN_FRONTEND", "noninteractive");
        apt.args(["-qq", "-o=Dpkg::Use-Pty=0", "-o=DPkg::Lock::Timeout=300"]);
        apt
    };
    if !packages.is_empty() {
        apt().arg("update").run_aside()?;
        let options = ["--yes", "--reinstall", "--no-install-recommends"];
        apt().arg("install").args(options).args(packages).run_aside()?;
    }
    Ok(())
}

fn warn(result: Result<()>) {
    if let Err(error) = result {
        eprintln!("warning: {error:#}");
    }
}
