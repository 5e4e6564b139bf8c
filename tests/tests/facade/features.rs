//! What features do to a build. Each set is built apart, since a workspace would unify them.

use std::fs;
use std::path::Path;
use std::process::Command;

use rangemark_tests::{Scenario, build};

fn twins(profile: &str, features: &str) -> std::path::PathBuf {
    let arguments =
        ["--package=rangemark-probes", "--bin=twins", "--profile", profile, "--features", features];
    build::artifact(&arguments, if profile == "dev" { "debug/twins" } else { "release/twins" })
}

fn holds(program: &Path, text: &str) -> bool {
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
    let package = |name: &str, dependencies: &str, code: &str| {
        let manifest =
            format!("[package]\nname = '{name}'\nedition = '2021'\n[dependencies]\n{dependencies}");
        let code = format!("#![forbid(unsafe_code)] #![deny(warnings)] {code}");
        package(&project.path().join(name), &manifest, &code);
    };
    let facade = build::root().join("crates/rangemark");
    for (name, feature) in [("green", "nvtx"), ("red", "roctx")] {
        let dependency = format!("rangemark = {{ path = {facade:?}, features = ['{feature}'] }}");
        package(
            name,
            &dependency,
            &format!("pub use rangemark; pub fn work() {{ rangemark::mark!(\"{name}\"); }}"),
        );
    }
    let main = "fn main() { green::work(); red::work(); \
        println!(\"{}\", red::rangemark::install(red::rangemark::Noop).unwrap_err()); }";
    package("app", "green.path = '../green'\nred.path = '../red'", main);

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

/// A package with this manifest, whose `src/lib.rs` or `src/main.rs` has `code`.
fn package(directory: &Path, manifest: &str, code: &str) {
    fs::create_dir_all(directory.join("src")).unwrap();
    fs::write(directory.join("Cargo.toml"), manifest).unwrap();
    let file = if code.contains("fn main") { "src/main.rs" } else { "src/lib.rs" };
    fs::write(directory.join(file), code).unwrap();
}

#[test]
fn with_no_backend_the_facade_needs_no_std_and_no_allocator() {
    // Linked with `std`, this would have two panic handlers. Linked with `alloc`, it has no allocator.
    let code = r#"#![no_std]
        #[panic_handler]
        fn on_panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[no_mangle]
        #[rangemark::annotate]
        pub extern "C" fn solve(rows: u32) {
            let step = rangemark::range!(fields: [rows], "step {rows}");
            step.record("status", "ok");
            rangemark::counter!("rows", rows);
        }"#;
    let (project, facade) = (tempfile::tempdir().unwrap(), build::root().join("crates/rangemark"));
    let manifest = format!(
        "package = {{ name = 'bare', edition = '2021' }}
        lib.crate-type = ['staticlib']
        profile.dev.panic = 'abort'
        [dependencies]
        rangemark = {{ path = {facade:?}, default-features = false, features = ['macros'] }}"
    );
    package(project.path(), &manifest, code);
    fs::copy(build::root().join("Cargo.lock"), project.path().join("Cargo.lock")).unwrap();
    let manifest = project.path().join("Cargo.toml");
    let library =
        build::artifact(&["--manifest-path", manifest.to_str().unwrap()], "debug/libbare.a");
    assert!(holds(&library, "solve"));
    fs::remove_dir_all(library.parent().unwrap()).unwrap();
}

#[test]
fn a_second_incompatible_version_is_silent_until_the_program_turns_it_on_too() {
    let project = tempfile::tempdir().unwrap();
    let path = |name: &str| project.path().join(name);
    fs::create_dir(path("other")).unwrap();
    let mut copy = Command::new("cp");
    copy.args(["-rL", "crates", "README.md"]).arg(path("other")).current_dir(build::root());
    build::output(&mut copy);
    let workspace = fs::read_to_string(build::root().join("Cargo.toml")).unwrap();
    let members = workspace.lines().find(|line| line.starts_with("members")).unwrap();
    let workspace = workspace.replace(members, "members = ['crates/*']");
    fs::write(path("other/Cargo.toml"), workspace.replace(env!("CARGO_PKG_VERSION"), "99.0.0"))
        .unwrap();

    let other = format!("path = {:?}", path("other/crates/rangemark"));
    let manifest = format!(
        "package = {{ name = 'solver', edition = '2021' }}\ndependencies.rangemark = {{ {other} }}"
    );
    package(&path("solver"), &manifest, r#"pub fn solve() { rangemark::mark!("solver"); }"#);
    let facade = build::root().join("crates/rangemark");
    let second =
        format!("rangemark-99 = {{ package = 'rangemark', {other}, features = ['nvtx'] }}");
    for (more, expected) in [("", &["mark app"][..]), (&second, &["mark app", "mark solver"])] {
        let manifest = format!(
            "package = {{ name = 'versions', edition = '2021' }}
            [dependencies]
            solver.path = '../solver'
            rangemark = {{ path = {facade:?}, features = ['nvtx'] }}
            {more}"
        );
        package(
            &path("app"),
            &manifest,
            r#"fn main() { rangemark::mark!("app"); solver::solve(); }"#,
        );
        fs::copy(build::root().join("Cargo.lock"), path("app/Cargo.lock")).unwrap();
        let manifest = path("app/Cargo.toml");
        let app =
            build::artifact(&["--manifest-path", manifest.to_str().unwrap()], "debug/versions");
        assert_eq!(
            Scenario::new().nvtx().command(&mut Command::new(&app)).events("nvtx"),
            expected
        );
        fs::remove_dir_all(app.parent().unwrap()).unwrap();
    }
}
