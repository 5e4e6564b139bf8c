//! The Caliper and Kokkos backends, against stand-ins that abort where the real ones crash.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{Run, Scenario, build, prefix};

fn probe(arguments: &[&str]) -> Command {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| build::probe("regions", "nvtx,roctx,recorder,caliper,kokkos"));
    let mut command = Command::new(&*PATH);
    command.args(arguments);
    command
}

fn caliper() -> PathBuf {
    build::standin("caliper.c", "libcaliper.so.2", &["-isystem", build::nvtx_headers()])
}

fn with_caliper(config: &str) -> Scenario {
    Scenario::new().env("LD_PRELOAD", caliper()).env("CALI_CONFIG", config)
}

fn tool(name: &str) -> PathBuf {
    build::standin("kokkos_tool.c", name, &[])
}

fn with_tool() -> Scenario {
    Scenario::new().env("KOKKOS_TOOLS_LIBS", tool("libkp_tool.so"))
}

#[track_caller]
fn assert_status(run: &Run, line: &str) {
    assert!(run.stdout.contains(line), "{}", run.stdout);
}

const REGIONS: [&str; 4] = ["push step", "push layer 1", "pop layer 1", "pop step"];
const RANGES: [&str; 4] = ["push step", "push layer 1", "pop", "pop"];

#[test]
fn caliper_takes_the_ranges_when_it_holds_the_claim() {
    for scenario in [with_caliper("runtime-report"), with_caliper("").env("RAJA_CALIPER", "1")] {
        let run = scenario.nvtx().command(&mut probe(&["everything"]));
        let expected = [&["init"], &REGIONS[..], &["push ", "pop ", "report"]].concat();
        assert_eq!(run.calls("caliper"), expected);
        assert_eq!(run.calls("nvtx"), [""; 0]);
        run.assert_warnings(&["pop without"]);
    }
}

#[test]
fn caliper_is_left_alone_unless_it_profiles_or_is_listed() {
    for scenario in [with_caliper(""), with_caliper("runtime-report").env("RANGEMARK", "nvtx")] {
        let run = scenario.nvtx().command(&mut probe(&[]));
        assert_eq!((run.calls("caliper").len(), run.events("nvtx").len()), (0, 4));
    }
    let listed = Scenario::new().env("RANGEMARK", "caliper");
    let on_path = listed.clone().env("LD_LIBRARY_PATH", caliper().parent().unwrap());
    assert_eq!(on_path.command(&mut probe(&[])).events("caliper"), REGIONS);
    listed.command(&mut probe(&[])).assert_warnings(&["found no libcaliper.so.2"]);
}

#[test]
fn no_range_arrives_twice_when_caliper_forwards() {
    let roctx = build::roctx("librocprofiler-sdk-roctx.so.1");
    let preload = format!("{} {}", caliper().display(), roctx.display());
    for mode in ["auto", "on", "caliper,nvtx,roctx"] {
        for config in
            ["nvtx", "roctx", "runtime-report(output=stdout),nvtx,roctx", "runtime-report"]
        {
            let scenario = with_caliper(config).env("LD_PRELOAD", &preload).env("RANGEMARK", mode);
            let run = scenario.nvtx().command(&mut probe(&[]));
            assert_eq!(run.events("caliper"), REGIONS);
            for vendor in ["nvtx", "roctx"] {
                let gets_them = mode != "auto" || config.contains(vendor);
                assert_eq!(run.events(vendor).len(), 4 * usize::from(gets_them), "{mode} {config}");
            }
        }
    }
}

#[test]
fn forwarding_is_found_in_every_kind_of_configuration() {
    let directory = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(directory.path().join(name), text).unwrap();
        directory.path().join(name).display().to_string()
    };
    for (variable, value, forwards) in [
        ("CALI_CONFIG", "nvprof".into(), true),
        ("CALI_CONFIG", "runtime-report(output=nvtx)".into(), false),
        ("CALI_SERVICES_ENABLE", "event:nvtx".into(), true),
        ("CALI_CONFIG_FILE", file("a", "# all\nCALI_SERVICES_ENABLE = event, nvtx\n"), true),
        ("CALI_CONFIG_FILE", file("b", "# CALI_SERVICES_ENABLE=nvtx\n"), false),
    ] {
        let scenario = with_caliper("").env(variable, &value).env("RANGEMARK", "on");
        let run = scenario.nvtx().command(&mut probe(&[]));
        assert_eq!(
            run.stdout.contains("nvtx      off: Caliper gets the ranges"),
            forwards,
            "{value}"
        );
    }
}

#[test]
fn a_caliper_that_forwards_to_rangemark_does_not_loop() {
    let scenario = with_caliper("nvtx").env("RANGEMARK_TRACE", "traces");
    let scenario = scenario.env("NVTX_INJECTION64_PATH", prefix::library());
    let recorded = Recorded::by(scenario, &mut probe(&[]));
    assert_eq!(recorded.sorted_ranges(&[], &["path", "count"]), ["step 1", "step/layer 1 1"]);
    assert_status(&recorded.run, "so ranges would loop");
}

#[test]
fn a_worker_never_comes_to_own_caliper() {
    let run = with_caliper("runtime-report").command(&mut probe(&["worker"]));
    assert_eq!(
        run.calls("caliper"),
        ["init", "push left open", "push worker", "pop worker", "push main", "pop main", "report"]
    );
}

#[test]
fn librangemark_waits_for_the_main_thread_to_start_caliper() {
    for (name, library) in [("worker", "-lrangemark"), ("worker-static", "-l:librangemark.a")] {
        let program = prefix::compile(name, &format!("cc tests/programs/worker.c {library}"));
        let run = with_caliper("runtime-report").command(&mut Command::new(program));
        assert_eq!(
            run.calls("caliper"),
            ["init", "push main", "push late", "pop late", "pop main", "report"]
        );
        run.assert_warnings(&["only the main thread can start it"]);
    }
}

#[test]
fn caliper_gets_each_threads_regions() {
    let run = with_caliper("runtime-report").command(&mut probe(&["threads"]));
    let threads = run.threads("caliper");
    assert_eq!(threads[0], ["push main", "pop main"]);
    assert_eq!(threads[1..], vec![["push work", "pop work"].repeat(50); 4]);
}

#[test]
fn neither_listener_gets_a_call_after_its_end() {
    for _ in 0..5 {
        let run = with_caliper("runtime-report").command(&mut probe(&["exit"]));
        assert_eq!(run.calls("caliper").last(), Some(&"report"));
        let run = with_tool().command(&mut probe(&["exit"]));
        assert!(run.calls("kokkos").ends_with(&["pop", "finalize"]));
    }
}

#[test]
fn a_thread_inside_caliper_harms_neither_a_fork_nor_another_threads_exit() {
    for scene in ["busy fork", "busy exit"] {
        let run = with_caliper("runtime-report").command(&mut probe(&[scene]));
        assert_eq!(run.calls("caliper").last(), Some(&"report"), "{scene}");
        run.assert_warnings(&[]);
    }
}

#[test]
fn a_kokkos_tool_that_needs_mpi_is_not_finalised_after_it() {
    for (flag, last, warnings) in
        [("-DMPI_ENDED=0", "finalize", &[][..]), ("-DMPI_ENDED=1", "pop", &["without MPI"])]
    {
        let tool = build::standin("kokkos_tool.c", "libkp_mpi.so", &[flag]);
        let run = Scenario::new().env("KOKKOS_TOOLS_LIBS", tool).command(&mut probe(&[]));
        assert_eq!(run.calls("kokkos").last(), Some(&last));
        run.assert_warnings(warnings);
    }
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
    assert_eq!(with_tool().command(&mut probe(&["deep"])).events("kokkos"), expected.concat());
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
    let both = with_caliper("runtime-report").env("KOKKOS_TOOLS_LIBS", caliper());
    assert_eq!(both.command(&mut probe(&[])).events("caliper"), REGIONS);
    let run = scenario.command(&mut probe(&["exit"]));
    assert_eq!(run.calls("caliper"), ["init", "push open", "report"]);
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

#[test]
fn an_nvtx_programs_crossing_domains_become_nested_regions() {
    let headers = build::nvtx_headers();
    let program = prefix::compile(
        "nvtx-for-caliper",
        &format!("cc -isystem {headers} tests/programs/nvtx.c"),
    );
    let scenario = with_caliper("runtime-report").env("NVTX_INJECTION64_PATH", prefix::library());
    let threads = scenario.command(&mut Command::new(program)).threads("caliper");
    let step = "push step, push reduce, push invert, push send, push inner, \
                pop inner, pop send, push inner, \
                pop inner, pop invert, pop reduce, push invert, push inner, \
                pop inner, \
                pop invert, pop step, push invert, \
                pop invert";
    assert_eq!(threads[0].join(", "), [step; 2].join(", "));
    assert_eq!(threads[1], ["push worker", "pop worker"]);
}
