//! The project's tasks, as `cargo xtask TASK`. CI runs the same ones.

mod bench;
mod demo;
mod install;
mod lint;
mod nsys;
mod shell;
mod test;
mod tools;
mod wheel;

use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask TASK

  test [ARGS...]        run every test, installing the tools that they need; ARGS go to cargo test
  bench [CASE...]       measure the overhead beside other libraries; fails if a gate does
      --quick           shorter samples, and no cold build
      --json            print JSON
      --counts          only the instruction counts, which are exact
      --gates           only the rows that have a gate
      --built           for target/bench/xtask: use the programs beside it, with no cargo
  lint                  check formatting, lints, feature sets and rustdoc
  demo                  record an example, print its summary, and open its page
  install --prefix DIR  build the command and the libraries, and lay them out with their headers
  wheel                 pack all of that for pip, into target/wheels
  tools NAME...         install or repair these outside tools
  demo --nsys           run an example under Nsight Systems, and print its range summary";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    match arguments {
        ["test", rest @ ..] => test::run(rest),
        ["bench", rest @ ..] => bench::run(rest),
        ["lint"] => lint::run(),
        ["demo"] => demo::run(),
        ["install", rest @ ..] => install::run(rest),
        ["wheel", rest @ ..] => wheel::run(rest),
        ["tools", names @ ..] if !names.is_empty() => tools::require(names),
        ["demo", "--nsys"] => nsys::demo(),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("no such task: {}\n\n{USAGE}", arguments.join(" ")),
    }
}
