//! `cargo xtask wheel`, as a Python user meets its result.

use std::process::Command;

use rangemark_tests::{Scenario, build, cli};

#[test]
#[ignore = "needs venv, wheel"]
fn pip_install_is_all_that_it_takes() {
    let lock = build::lock("cargo");
    let wheel = build::output(build::cargo().args(["xtask", "wheel", "--debug"]));
    drop(lock);
    let directory = tempfile::Builder::new().prefix("an environment").tempdir().unwrap();
    let home = directory.path();
    build::output(Command::new("python3").args(["-m", "venv"]).arg(home));
    let pip = |arguments: &[&str]| {
        build::output(Command::new(home.join("bin/python")).args(["-m", "pip"]).args(arguments))
    };
    pip(&["install", "--only-binary=:all:", wheel.trim(), "nvtx==0.2.17"]);
    let activated = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(". \"$0/bin/activate\" && {line}")]).arg(home);
        Scenario::new().env("SOURCE", build::root()).command(&mut shell)
    };

    let run = activated(
        "rangemark run --nvtx --cuda -o a.pftrace -- python \"$SOURCE/tests/programs/nvtx_user.py\"",
    );
    let report = cli::report(&run.directory.path().join("a.pftrace"), &[]);
    assert_eq!(
        cli::rows(&report, "ranges", &["name", "count"]),
        ["step 3", "inner 3", "exchange 3", "halo 3", "request 1"]
    );

    let run = activated(
        "cc \"$SOURCE/examples/c/heat.c\" -I\"$0/include\" -L\"$0/lib\" -lrangemark \
         && LD_LIBRARY_PATH=\"$0/lib\" rangemark run --nvtx --kokkos -o a.pftrace -- ./a.out",
    );
    let report = cli::report(&run.directory.path().join("a.pftrace"), &[]);
    assert_eq!(cli::rows(&report, "ranges", &["name", "count"]), ["step 3", "stencil 3"]);

    // The wheel has copies of librangemark, and a process must still load only one.
    let run = activated(
        "rangemark run --nvtx -o a.pftrace -- python -c 'import nvtx, rangemark\n\
         with rangemark.range(\"ours\"), nvtx.annotate(\"theirs\"): \
         print(len({line.split()[4] for line in open(\"/proc/self/maps\") if \"librangemark\" in line}))' \
         && python -c 'import rangemark; print(rangemark.read(\"a.pftrace\")[\"ranges\"][1][\"path\"])'",
    );
    assert_eq!(run.stdout, "1\n['ours', 'theirs']\n");

    assert!(home.join("lib/librangemark_mpi.so").is_file());
    assert!(home.join("lib/librangemark_roctx.so").is_file());
    pip(&["uninstall", "--yes", "rangemark"]);
    assert_eq!(activated("find \"$0\" -iname '*rangemark*' -type f").stdout, "");
}
