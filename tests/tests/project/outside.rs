//! rangemark as its users get it: from packages and from git, outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rangemark_tests::{Scenario, build};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CRATES: [&str; 11] = [
    "",
    "-format",
    "-nvtx-abi",
    "-os",
    "-recorder",
    "-macros",
    "-tracing",
    "-c",
    "-mpi",
    "-profile",
    "-cli",
];

const PROGRAM: &str = r#"
#[rangemark::annotate]
fn solve() {
    let _step = rangemark::range!("step");
    load();
}

#[tracing::instrument]
fn load() {}

fn main() {
    rangemark_tracing::init();
    solve();
}
"#;

/// An empty directory that is not in the checkout. Its path is the same in each run, so that
/// cargo's caches do not grow.
fn outside(name: &str) -> PathBuf {
    let checkout = build::root().to_string_lossy().replace('/', "-");
    let directory = std::env::temp_dir().join(format!("rangemark{checkout}")).join(name);
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir_all(&directory).unwrap();
    directory
}

/// Builds `PROGRAM` with rangemark's crates from `source`, and checks that NVTX gets its ranges.
fn new_program(name: &str, source: &str, patches: &str) -> PathBuf {
    let project = outside(name);
    let manifest = format!(
        "package = {{ name = '{name}', edition = '2024' }}
        bin = [{{ name = '{name}', path = 'main.rs' }}]
        [dependencies]
        rangemark = {{ {source}, features = ['macros'] }}
        rangemark-tracing = {{ {source}, features = ['nvtx', 'recorder'] }}
        tracing = '0.1'
        {patches}"
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("main.rs"), PROGRAM).unwrap();
    fs::copy(build::root().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let manifest = project.join("Cargo.toml");
    let program =
        build::artifact(&["--manifest-path", manifest.to_str().unwrap()], &format!("debug/{name}"));
    let run = Scenario::new().nvtx().command(&mut Command::new(&program));
    assert_eq!(run.events("nvtx"), ["push solve", "push step", "push load", "pop", "pop", "pop"]);
    program
}

#[test]
fn from_the_package_archives() {
    let (packed, unpacked) = (outside("packed"), outside("unpacked"));
    let mut package = build::cargo();
    package.args(["package", "--quiet", "--allow-dirty", "--no-verify", "--exclude-lockfile"]);
    package.args(CRATES.map(|name| format!("--package=rangemark{name}")));
    build::output(package.arg("--target-dir").arg(&packed));

    let mut patches = String::from("[patch.crates-io]\n");
    for name in CRATES.map(|name| format!("rangemark{name}")) {
        let archive = packed.join(format!("package/{name}-{VERSION}.crate"));
        // With the time of unpacking, or cargo would reuse its build of older sources.
        build::output(Command::new("tar").arg("-xmf").arg(archive).current_dir(&unpacked));
        let directory = unpacked.join(format!("{name}-{VERSION}"));
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            assert!(directory.join(file).metadata().unwrap().len() > 100, "{name} lacks {file}");
        }
        patches += &format!("{name}.path = {directory:?}\n");
    }
    new_program("from-packages", &format!("version = '{VERSION}'"), &patches);
}

#[test]
#[ignore = "needs git"]
fn from_a_git_url_with_the_installed_command() {
    let repository = outside("repository");
    commit_the_checkout(&repository);
    let url = format!("file://{}", repository.display());
    let program = new_program("from-git", &format!("git = '{url}'"), "");

    let prefix = outside("prefix");
    let lock = build::lock("cargo");
    let mut install = build::cargo();
    install.args(["install", "--quiet", "--debug", "--locked", "--git", &url, "rangemark-cli"]);
    build::output(install.arg("--root").arg(&prefix));
    drop(lock);

    let rangemark = || Command::new(prefix.join("bin/rangemark"));
    let run = Scenario::new().command(rangemark().args(["run", "--"]).arg(program));
    let trace = run.directory.path().join("from-git.pftrace");
    let report = build::output(rangemark().args(["report", "--format=json"]).arg(trace));
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let names: Vec<_> =
        report["ranges"].as_array().unwrap().iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["solve", "step", "load"]);
}

/// Makes a repository of the files as they are now, committed or not.
fn commit_the_checkout(repository: &Path) {
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(repository.join(".git")).arg("--work-tree").arg(build::root());
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@invalid",
            "-c",
            "commit.gpgsign=false",
        ]);
        build::output(git.args(arguments.split(' ')).current_dir(build::root()))
    };
    build::output(Command::new("git").args(["init", "--quiet"]).arg(repository));
    git("add --all");
    git("commit --quiet --message=test");
}
