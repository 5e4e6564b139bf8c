//! Parents, coroutines and scopes that go astray, in C, C++ and Fortran.

use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::recording::{self, ranges, report};
use rangemark_tests::{Run, Scenario, assert_says, cli, prefix};

fn c(scene: &str) -> Run {
    static PATH: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
        prefix::compile("parents-c", "cc -fopenmp tests/programs/parents.c -lrangemark")
    });
    recording::scenario().command(Command::new(&*PATH).arg(scene))
}

#[test]
fn openmp_workers_lie_under_the_range_around_their_region_whether_it_is_stated_or_not() {
    for (scene, inferred) in [("inferred", 30), ("stated", 0)] {
        let run = c(scene);
        let rows =
            ["assemble 1 0".into(), format!("assemble/tile 40 {inferred}"), "output 1 0".into()];
        assert_eq!(ranges(&run, &["path", "count", "inferred"]), rows);
        run.assert_warnings(&[]);
    }
}

#[test]
fn a_scope_that_is_closed_on_another_thread_cuts_no_range_short_and_the_report_warns() {
    let run = c("stray");
    run.assert_warnings(&["scope closed on another thread"]);
    let rows = ["after 1 0", "innocent 1 0", "job 1 0"];
    let report = report(&run, &["--flat"]);
    assert_eq!(cli::sorted_rows(&report, "ranges", &["name", "count", "unfinished"]), rows);
    let innocent =
        report["ranges"].as_array().unwrap().iter().find(|row| row["name"] == "innocent");
    assert!(innocent.unwrap()["total_ns"].as_u64().unwrap() >= 20_000_000);
    assert_says(&report["caveats"].to_string(), &["misused", "closed on another thread"]);
    assert!(ranges(&run, &["path"]).contains(&"after".into()));
}

#[test]
fn a_named_pop_closes_what_an_early_return_left_open_and_ignores_a_wrong_name() {
    let run = c("named");
    run.assert_warnings(&["\"solve\" has no pop of its own, and ends with \"step\""]);
    let rows = ["checkpoint 1 0", "step 1 0", "step/solve 1 0"];
    assert_eq!(ranges(&run, &["path", "count", "unfinished"]), rows);
}

#[test]
#[ignore = "needs clang"]
fn a_coroutine_that_changes_threads_is_one_call() {
    for compiler in ["g++", "clang++"] {
        let line = format!("{compiler} -std=c++20 tests/programs/coroutine.cpp");
        let program =
            prefix::compile(&format!("coroutine-{compiler}"), &format!("{line} -lrangemark"));
        let run = recording::scenario().nvtx().command(&mut Command::new(&program));
        run.assert_warnings(&[]);
        let rows =
            ["main 1 null", "main/chunk 1 null", "main/fetch 1 3", "main/fetch/parse 1 null"];
        assert_eq!(ranges(&run, &["path", "count", "polls"]), rows);
        assert!(run.threads("nvtx").contains(&vec!["push fetch".into(), "pop".into()]));

        Scenario::new().command(&mut Command::new(program)).assert_warnings(&[]);
        let disabled = prefix::compile(
            &format!("no-coroutine-{compiler}"),
            &format!("{line} -DRANGEMARK_DISABLE"),
        );
        Scenario::new().command(&mut Command::new(disabled));
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_has_a_scope_that_closes_itself_a_named_pop_and_parents() {
    let line = "gfortran PREFIX/include/rangemark.f90 tests/programs/parents.f90 -std=f2008 -fopenmp -lrangemark";
    let run =
        recording::scenario().command(&mut Command::new(prefix::compile("parents-fortran", line)));
    run.assert_warnings(&["\"leaky\" has no pop of its own"]);
    let rows =
        ["assemble 1 0", "assemble/tile 8 0", "step 3 0", "step/leaky 3 0", "step/solve 3 0"];
    assert_eq!(ranges(&run, &["path", "count", "inferred"]), rows);
}
