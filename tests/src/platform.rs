//! Builds for other platforms, and runs the results under emulation.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::build;

/// Where a program runs. Each foreign one needs xtask's tool of its [`name`](Self::name).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Platform {
    /// This machine.
    Native,
    /// Arm Linux, under qemu.
    Aarch64,
    /// Windows, under Wine.
    Windows,
}

/// The platform that the tests themselves were built for.
impl Default for Platform {
    fn default() -> Self {
        match std::env::var_os(Self::EMULATED) {
            Some(_) => Self::Aarch64,
            None => Self::Native,
        }
    }
}

impl Platform {
    /// This variable is set for tests that themselves run under qemu.
    pub const EMULATED: &str = "TESTS_ARE_EMULATED";

    /// As in `#[ignore = "needs NAME"]`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Cargo, with `task` as its first word, set up for this platform, which is a foreign one.
    pub fn cargo(self, task: &str) -> Command {
        let mut cargo = Command::new(format!("cargo-{}", self.name()));
        cargo.current_dir(build::root()).env("CARGO_INCREMENTAL", "0");
        cargo.args([task, "--quiet", "--target-dir"]).arg(self.target_directory());
        cargo
    }

    fn target_directory(self) -> PathBuf {
        build::directory().join(self.name())
    }

    /// As [`build::artifact`].
    pub fn artifact(self, arguments: &[&str], artifact: &str) -> PathBuf {
        let target = match self {
            Self::Native => return build::artifact(arguments, artifact),
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
            Self::Windows => "x86_64-pc-windows-gnu",
        };
        let _lock = build::lock(&self.name());
        build::output(self.cargo("build").args(arguments));
        build::keep_copy(&self.target_directory().join(target).join(artifact), (target, arguments))
    }

    /// Builds the program `name` of `package` with exactly these comma-separated features.
    pub fn program(self, package: &str, name: &str, features: &str) -> PathBuf {
        let arguments = ["--package", package, "--bin", name, "--features", features];
        let extension = if self == Self::Windows { ".exe" } else { "" };
        self.artifact(&arguments, &format!("debug/{name}{extension}"))
    }

    /// The C compiler.
    pub fn cc(self) -> &'static str {
        match self {
            Self::Native => "cc",
            Self::Aarch64 => "aarch64-linux-gnu-gcc",
            Self::Windows => "x86_64-w64-mingw32-gcc",
        }
    }

    /// Compiles `source` into a shared library, alone in its directory.
    pub fn library(self, source: &str, name: &str, flags: &[&str]) -> PathBuf {
        let soname = format!("-Wl,-soname,{name}");
        let own = match self {
            Self::Windows => &["-shared", "-static-libgcc"][..],
            _ => &["-shared", "-fPIC", "-pthread", &soname],
        };
        build::compile(self.cc(), source, name, &[own, flags].concat())
    }

    /// A command that runs `program`, which was built for this platform.
    pub fn command(self, program: impl AsRef<Path>) -> Command {
        if self == Self::Native {
            return Command::new(program.as_ref());
        }
        let mut command = Command::new(format!("run-{}", self.name()));
        command.arg(program.as_ref());
        command
    }

    /// `original` under the emulator, if this platform needs one.
    pub(crate) fn emulate(self, original: &Command) -> Option<Command> {
        let mut command = (self != Self::Native).then(|| self.command(original.get_program()))?;
        command.args(original.get_args()).current_dir(original.get_current_dir()?);
        // The loader's variables are for the program, and not for the emulator.
        let mut for_loader = Vec::new();
        for (name, value) in original.get_envs() {
            match value {
                Some(value) if name.as_encoded_bytes().starts_with(b"LD_") => {
                    for_loader.push(format!("{}={}", name.display(), value.display()));
                }
                Some(value) => _ = command.env(name, value),
                None => _ = command.env_remove(name),
            }
        }
        command.env_remove("QEMU_SET_ENV");
        command.envs((!for_loader.is_empty()).then(|| ("QEMU_SET_ENV", for_loader.join(","))));
        Some(command)
    }
}
