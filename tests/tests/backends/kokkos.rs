//! The Kokkos backend, against a stand-in that aborts where the official tools crash.

use std::path::PathBuf;
use std::process::Command;

use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::regions::{REGIONS, assert_status, caliper, probe};
use rangemark_tests::{Scenario, build, prefix};

fn tool(name: &str) -> PathBuf {
    build::standin("kokkos_tool.c", name, &[])
}

fn with_tool() -> Scenario {
    Scenario::new().env("KOKKOS_TOOLS_LIBS", tool("libkp_tool.so"))
}

const RANGES: [&str; 4] = ["push step", "push layer 1", "pop", "pop"];

#[test]
fn a_tool_that_links_mpi_is_started_and_finalised_only_while_that_runs() {
    let tool = build::standin("kokkos_tool.c", "libkp_mpi.so", &["-DMPI"]);
    let early = "while MPI is not running";
    for (states, calls, warnings) in [
        (&[][..], "", &[early][..]),
        (&["ended"], "", &[early]),
        (&["running"], "init 0 20211015, push running, pop, finalize", &[early]),
        (
            &["running", "ended"],
            "init 0 20211015, push running, pop, push ended, pop",
            &[early, "so it cannot report"],
        ),
    ] {
        let scenario = Scenario::new().env("KOKKOS_TOOLS_LIBS", &tool);
        let run = scenario.command(probe(&["mpi lifetime"]).args(states));
        let mut all = run.calls("kokkos");
        all.retain(|call| !["settings 1", "interface 1", "argument rangemark"].contains(call));
        assert_eq!(all.join(", "), calls);
        run.assert_warnings(warnings);
    }
}

#[test]
fn a_tool_gets_no_call_after_its_end() {
    for _ in 0..5 {
        let run = with_tool().command(&mut probe(&["exit"]));
        assert!(run.calls("kokkos").ends_with(&["pop", "finalize"]));
    }
}

#[test]
fn a_pool_thread_has_the_stack_only_while_it_works_and_the_main_thread_does_not() {
    let run = with_tool().command(&mut probe(&["pool"]));
    let before = ["push first job", "pop", "push second job", "pop"];
    let after = ["push third job", "pop", "push main again", "pop"];
    assert_eq!(run.events("kokkos"), [before, RANGES, after].concat());
    run.assert_warnings(&["the main thread's first"]);
    assert_status(&run, "or cut short: 2");
}

#[test]
fn a_kokkos_tool_gets_the_calls_that_kokkos_would_make() {
    let list = format!("{};never loaded", tool("libkp_tool.so").display());
    for variable in ["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"] {
        let scenario = Scenario::new().env(variable, &list).env("KOKKOS_TOOLS_ARGS", " a \t0.5");
        let run = scenario.command(&mut probe(&["everything"]));
        let start = ["init 0 20211015", "settings 1", "interface 1", "argument a", "argument 0.5"];
        let sections = ["create 0 first", "start 0", "create 1 second", "start 1"];
        let ends = ["end 0", "destroy 0", "end 1", "destroy 1"];
        let rest = ["mark checkpoint", "mark depth = 12", "metadata mesh=rod", "push ", "pop"];
        let expected = [&start[..], &sections, &RANGES, &ends, &rest, &["finalize"]].concat();
        assert_eq!(run.calls("kokkos"), expected);
        run.assert_warnings(&["pop without"]);
    }
}

#[test]
fn a_kokkos_tool_may_lack_hooks() {
    let bare = build::standin("kokkos_tool.c", "libkp_bare.so", &["-DBARE"]);
    let run = Scenario::new().env("KOKKOS_TOOLS_LIBS", bare).command(&mut probe(&["everything"]));
    assert_eq!(run.calls("kokkos"), [&RANGES[..], &["push ", "pop"]].concat());
}

#[test]
fn one_thread_at_a_time_has_the_tools_stack() {
    let threads = with_tool().command(&mut probe(&["threads"])).threads("kokkos");
    assert_eq!(threads[0], ["push main", "pop"]);
    assert_eq!(threads[1..], [["mark working"; 50]; 4]);
    let run = with_tool().command(&mut probe(&["worker"]));
    assert_eq!(
        run.events("kokkos"),
        ["push left open", "pop", "push worker", "pop", "push main", "pop"]
    );
}

#[test]
fn a_kokkos_tool_gets_no_more_regions_than_it_has_room_for() {
    let expected = [vec!["push deep"; 500], vec!["pop"; 499], vec!["mark in the first", "pop"]];
    let run = with_tool().command(&mut probe(&["deep"]));
    assert_eq!(run.events("kokkos"), expected.concat());
    assert_status(&run, "or cut short: 1500");
}

#[test]
fn what_a_stuck_tool_misses_is_counted_and_its_stack_recovers() {
    let run = with_tool().command(&mut probe(&["stall"]));
    assert_eq!(run.events("kokkos"), ["push before", "mark stall", "pop", "push after", "pop"]);
    run.assert_warnings(&["the Kokkos tool was busy"]);
    assert_status(&run, "busy for over two seconds: 2");
}

#[test]
fn a_forked_child_leaves_the_tool_to_its_parent() {
    let run = with_tool().command(&mut probe(&["fork"]));
    assert_eq!(run.calls("kokkos")[4..], ["push parent", "pop", "finalize"]);
}

#[test]
fn a_tool_that_cannot_be_used_gets_one_warning() {
    let unlinked = build::standin("kokkos_tool.c", "libkp_unlinked.so", &["-DUNLINKED"]);
    for (path, scenario, warning) in [
        (unlinked, "threads", "undefined symbol: defined_nowhere"),
        ("/no/such/tool.so".into(), "threads", "cannot load KOKKOS_TOOLS_LIBS: /no/such/tool.so"),
        ("libm.so.6".into(), "threads", "libm.so.6, which is not a Kokkos tool"),
        (caliper(), "worker", "only the main thread can start"),
    ] {
        let run = Scenario::new().env("KOKKOS_TOOLS_LIBS", path).command(&mut probe(&[scenario]));
        run.assert_warnings(&[warning]);
    }
}

#[test]
fn caliper_as_the_tool_gets_each_range_once_and_none_after_its_end() {
    let scenario = Scenario::new().env("KOKKOS_TOOLS_LIBS", caliper());
    assert_eq!(scenario.clone().command(&mut probe(&[])).events("caliper"), REGIONS);
    let both = scenario.clone().env("LD_PRELOAD", caliper()).env("CALI_CONFIG", "runtime-report");
    assert_eq!(both.command(&mut probe(&[])).events("caliper"), REGIONS);
    let run = scenario.clone().command(&mut probe(&["exit"]));
    assert_eq!(run.calls("caliper"), ["init", "push open", "pop open", "report"]);
    let run = scenario.command(&mut probe(&["worker exit"]));
    assert_eq!(run.calls("caliper"), ["init", "push main", "report"]);
}

#[test]
fn a_tool_that_something_else_feeds_or_runs_is_left_alone() {
    let connector = Scenario::new().env("KOKKOS_TOOLS_LIBS", tool("libkp_nvtx_connector.so"));
    assert_eq!(connector.clone().command(&mut probe(&[])).events("kokkos"), RANGES);
    for (scenario, status) in [
        (connector.nvtx(), "would repeat each range"),
        (with_tool().env("LD_PRELOAD", tool("libkp_tool.so")), "something else has loaded"),
    ] {
        let run = scenario.command(&mut probe(&[]));
        assert_eq!(run.calls("kokkos"), [""; 0]);
        assert_status(&run, status);
    }
}

#[test]
#[ignore = "needs kokkos"]
fn a_real_kokkos_in_the_process_keeps_its_tool() {
    let scenario = with_tool().env("LD_PRELOAD", "libtrilinos_kokkoscore.so");
    let run = scenario.command(&mut probe(&[]));
    assert_eq!(run.calls("kokkos"), [""; 0]);
    assert_status(&run, "the program has a Kokkos");
}

#[test]
fn librangemark_as_the_tool_neither_loops_nor_doubles() {
    let only_kokkos = Command::new(build::probe("regions", "kokkos"));
    for mut program in [probe(&[]), only_kokkos] {
        let scenario = recording::scenario().env("KOKKOS_TOOLS_LIBS", prefix::library());
        let recorded = Recorded::by(scenario, &mut program);
        assert_eq!(recorded.sorted_ranges(&[], &["path", "count"]), ["step 1", "step/layer 1 1"]);
        recorded.run.assert_warnings(&[]);
    }
}

/// A build of the whole workspace gives librangemark this backend too.
#[test]
fn a_librangemark_with_the_kokkos_backend_does_not_drive_itself() {
    let arguments = ["--package", "rangemark-c", "--features", "rangemark/kokkos"];
    let library = build::artifact(&arguments, "debug/librangemark_c.so");
    let scenario = Scenario::new().env("KOKKOS_TOOLS_LIBS", library).env("RANGEMARK_LOG", "1");
    let run = scenario.command(&mut Command::new(build::probe("regions", "kokkos")));
    assert_status(&run, "kokkos    on: the tool is");
    assert_eq!(run.stderr.matches("would repeat each range").count(), 1, "{}", run.stderr);
}
