//! An installed rangemark, and programs that are built against it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{Scenario, build};

/// Runs `cargo xtask install` into `prefix`, with a debug build.
pub fn install(prefix: &Path) {
    let _lock = build::lock("cargo");
    build::output(build::cargo().args(["xtask", "install", "--debug", "--prefix"]).arg(prefix));
}

/// The prefix that tests share.
pub fn path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let prefix = build::directory().join("prefix");
        install(&prefix);
        prefix
    });
    &PATH
}

/// Its `librangemark.so`.
pub fn library() -> PathBuf {
    path().join("lib/librangemark.so")
}

/// `scenario`, with that library as the NVTX tool.
pub fn injected(scenario: Scenario) -> Scenario {
    scenario.env("NVTX_INJECTION64_PATH", library())
}

/// Its `rangemark run OPTION`, which records `program` into the file `trace.pftrace`.
pub fn run(option: &str, program: &Command) -> Command {
    let mut run = Command::new(path().join("bin/rangemark"));
    run.args(["run", option, "--output=trace.pftrace", "--"]);
    run.arg(program.get_program()).args(program.get_args());
    run
}

/// Compiles a program called `name` that may use librangemark, from the workspace's directory and
/// with warnings as errors. `line` is the compiler and its arguments, between spaces.
#[track_caller]
pub fn compile(name: &str, line: &str) -> PathBuf {
    let (directory, prefix) = (build::directory().join("programs").join(name), path().display());
    fs::create_dir_all(&directory).unwrap();
    let mut words = line.split_whitespace().map(|word| word.replace("PREFIX", &prefix.to_string()));
    let mut compiler = Command::new(words.next().unwrap());
    if line.starts_with("gfortran") {
        compiler.arg("-J").arg(&directory);
    }
    compiler.args(["-Wall", "-Wextra", "-Werror", "-pthread"]).args(words);
    compiler.args([format!("-I{prefix}/include"), format!("-L{prefix}/lib")]);
    compiler.arg(format!("-Wl,-rpath,{prefix}/lib")).arg("-o").arg(directory.join(name));
    build::output(compiler.current_dir(build::root()));
    directory.join(name)
}

/// Compiles the C, the C++ and the Fortran program of a page of the manual, which has one of each.
#[track_caller]
pub fn documented(page: &str) -> [PathBuf; 3] {
    let text = fs::read_to_string(build::root().join(format!("docs/{page}.md"))).unwrap();
    let fortran = ("fortran", "f90", "gfortran PREFIX/include/rangemark.f90");
    [("c", "c", "cc -std=c99"), ("cpp", "cpp", "g++ -std=c++14"), fortran].map(
        |(language, extension, compiler)| {
            let [_, block] = text.split(&format!("```{language}\n")).collect::<Vec<_>>()[..] else {
                panic!("the page must have one block of {language}");
            };
            let file = format!("{page}.{extension}");
            fs::write(path().join(&file), block.split_once("```").unwrap().0).unwrap();
            compile(&file, &format!("{compiler} PREFIX/{file} -lrangemark"))
        },
    )
}
