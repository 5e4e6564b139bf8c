//! What features do to a build. Each set is built apart, since a workspace would unify them.

use std::fs;
use std::process::Command;

use rangemark_tests::{Scenario, build};

fn twins(profile: &str, features: &str) -> std::path::PathBuf {
    let arguments =
        ["--package=rangemark-probes", "--bin=twins", "--profile", profile, "--features", features];
    build::artifact(&arguments, if profile == "dev" { "debug/twins" } else { "release/twins" })
}

fn holds(program: &std::path::Path, text: &str) -> bool {
    fs::read(program).unwrap().windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn no_backend_leaves_no_code_and_no_text() {
    let (without, with) = (twins("release", ""), twins("release", "nvtx"));
    assert_eq!(build::output(&mut Command::new(&without)), "same\n");
    assert_eq!(build::output(&mut Command::new(&with)), "different\n");
    for text in ["secret", "RANGEMARK", "NVTX"] {
        assert!(!holds(&without, text) && holds(&with, text), "{text}");
    }
    assert!(!holds(&twins("dev", ""), "secret range"));
}

#[test]
fn no_backend_needs_no_system_and_says_so_when_asked() {
    let tree = build::output(build::cargo().args([
        "tree",
        "--package=rangemark",
        "--edges=no-dev",
        "--prefix=none",
    ]));
    let mut crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    crates.sort();
    crates.dedup();
    assert_eq!(crates, ["cfg-if", "rangemark", "rangemark-os"]);
    let run = Scenario::new().nvtx().command(&mut Command::new(build::probe("everything", "")));
    assert_eq!(run.calls("nvtx"), [""; 0]);
    assert!(run.stdout.contains("no backend is compiled in"), "{}", run.stdout);
}

#[test]
fn asking_for_a_backend_that_is_not_compiled_in_names_the_feature() {
    let program = build::probe("everything", "nvtx");
    let run = Scenario::new().env("RANGEMARK", "roctx").command(&mut Command::new(program));
    run.assert_warnings(&["enable the `roctx` feature"]);
}

#[test]
fn two_dependents_may_turn_on_different_backends() {
    let project = tempfile::tempdir().unwrap();
    let package = |name: &str, dependencies: &str, file: &str, code: &str| {
        let directory = project.path().join(name);
        fs::create_dir_all(directory.join("src")).unwrap();
        let manifest =
            format!("[package]\nname = '{name}'\nedition = '2021'\n[dependencies]\n{dependencies}");
        fs::write(directory.join("Cargo.toml"), manifest).unwrap();
        fs::write(
            directory.join("src").join(file),
            format!("#![forbid(unsafe_code)] #![deny(warnings)] {code}"),
        )
        .unwrap();
    };
    let facade = build::root().join("crates/rangemark");
    for (name, feature) in [("green", "nvtx"), ("red", "roctx")] {
        let dependency = format!("rangemark = {{ path = {facade:?}, features = ['{feature}'] }}");
        package(
            name,
            &dependency,
            "lib.rs",
            &format!("pub use rangemark; pub fn work() {{ rangemark::mark!(\"{name}\"); }}"),
        );
    }
    let main = "fn main() { green::work(); red::work(); \
        println!(\"{}\", red::rangemark::install(red::rangemark::Noop).unwrap_err()); }";
    package("app", "green.path = '../green'\nred.path = '../red'", "main.rs", main);

    fs::copy(build::root().join("Cargo.lock"), project.path().join("app/Cargo.lock")).unwrap();
    let manifest = project.path().join("app/Cargo.toml");
    let app = build::artifact(&["--manifest-path", manifest.to_str().unwrap()], "debug/app");
    let run = Scenario::new().nvtx().roctx().command(&mut Command::new(&app));
    fs::remove_dir_all(app.parent().unwrap()).unwrap();
    for listener in ["nvtx", "roctx"] {
        assert_eq!(run.events(listener), ["mark green", "mark red"]);
    }
    assert!(run.stdout.contains("needs rangemark's `custom` feature"), "{}", run.stdout);
}
