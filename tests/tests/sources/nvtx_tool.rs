//! librangemark as an NVTX tool, for programs that use NVIDIA's own headers and packages.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::prefix::injected;
use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{Run, Scenario, build, cli, nsys, prefix};

fn compile(name: &str, line: &str) -> PathBuf {
    prefix::compile(name, &format!("{line} -isystem {} -ldl", build::nvtx_headers()))
}

fn c(what: &str) -> Command {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| compile("nvtx-c", "cc tests/programs/nvtx.c"));
    let mut command = Command::new(&*PATH);
    command.arg(what);
    command
}

fn to_roctx(what: &str) -> Run {
    injected(Scenario::new().roctx()).command(&mut c(what))
}

/// The timeline that `rangemark run --nvtx` makes of `program`.
fn record(program: &Command) -> Timeline {
    let run = Scenario::new().command(&mut prefix::run("--nvtx", program));
    assert!(!run.stderr.contains("rangemark: "), "{}", run.stderr);
    Timeline::import(&run.directory.path().join("trace.pftrace"))
}

/// Compares every event's kind, domain, name and depth, in order, and that there are `count`.
#[track_caller]
fn assert_same_as_nsys(program: &Command, count: usize) {
    let expected = nsys::profile(program).query(
        "select kind, domain, name, iif(kind = 'range', depth, 0) from events
         where kind in ('range', 'interval', 'mark') order by start",
    );
    let rows = record(program).slices.into_iter().map(|slice| {
        let (kind, depth) = match (slice.duration, slice.tid) {
            (0, _) => ("mark", 0),
            (_, 0) => ("interval", 0),
            _ => ("range", slice.depth),
        };
        let domain = if slice.domain.is_empty() { "default" } else { &slice.domain };
        format!("{kind}|{domain}|{}|{depth}", slice.name)
    });
    assert_eq!(rows.collect::<Vec<_>>(), expected);
    assert_eq!(expected.len(), count);
}

#[test]
#[ignore = "needs nsys, sqlite3, perfetto"]
fn the_c_header_gives_the_same_ranges_as_in_nsys() {
    assert_same_as_nsys(&c("ranges"), 15);
}

#[test]
#[ignore = "needs g++, nsys, sqlite3, perfetto"]
fn the_cpp_header_gives_the_same_ranges_as_in_nsys() {
    assert_same_as_nsys(&Command::new(compile("nvtx-cpp", "g++ tests/programs/nvtx.cpp")), 14);
}

#[test]
#[ignore = "needs libclang, nsys, sqlite3, perfetto"]
fn the_rust_crate_gives_the_same_ranges_as_in_nsys() {
    assert_same_as_nsys(&Command::new(build::probe("nvidia", "nvidia")), 13);
}

#[test]
#[ignore = "needs nvtx-python, nsys, sqlite3, perfetto"]
fn the_python_package_gives_the_same_ranges_as_in_nsys() {
    let mut python = Command::new("nvtx-python");
    assert_same_as_nsys(python.arg(build::root().join("tests/programs/nvtx_user.py")), 16);
}

#[test]
#[ignore = "needs perfetto"]
fn ranges_of_different_domains_cross_and_keep_their_own_ends() {
    let timeline = record(&c("ranges"));
    let ends = ["send", "reduce", "inner", "step", "invert"].map(|name| timeline.slice(name).end());
    assert!(ends.is_sorted() && ends[4] - ends[3] >= 19_000_000, "{ends:?}");
}

#[test]
fn roctx_gets_every_domain_pushed_and_reopened_where_they_cross() {
    let step = "push step, push reduce, push invert, push send, push inner, mark sent, \
                pop, pop, push inner, \
                pop, pop, pop, push invert, push inner, \
                pop, \
                pop, pop, push invert, \
                pop";
    let step: Vec<_> = step.split(", ").collect();
    let run = to_roctx("ranges");
    let main = [&["start request"], &step[..], &step, &["start load", "end load"]].concat();
    assert_eq!(run.threads("roctx"), [main, vec!["push worker", "end request", "pop"]]);
    run.assert_warnings(&[]);
}

#[test]
fn the_filter_selects_among_the_programs_domains() {
    let scenario = injected(Scenario::new().roctx()).env("RANGEMARK_FILTER", "QUDA");
    assert_eq!(
        scenario.command(&mut c("ranges")).events("roctx"),
        ["push invert", "pop", "push invert", "pop", "start load", "end load"]
    );
}

#[test]
#[ignore = "needs perfetto"]
fn every_kind_of_string_attribute_and_name_is_recorded() {
    let timeline = record(&c("attributes"));
    assert_eq!(
        timeline.events("named by another"),
        [
            "push push 🦀",
            "mark mark \u{FFFD}",
            "pop",
            "mark dé@registered category=its own",
            "mark red color=FFFF0000 category=plain",
            "mark red color=FFFF0000 category=wide",
            "mark red color=FFFF0000 category=3",
            "mark p payload=1099511627776",
            "mark p payload=-1099511627776",
            "mark p payload=0.25",
            "mark p payload=4294967295",
            "mark p payload=-7",
            "mark p payload=0.5",
        ]
    );
    assert_eq!(timeline.slice("start").track, "start/end ranges");
    assert_eq!(timeline.events("named by handle"), ["mark by handle"]);
    assert_eq!(timeline.events("named as a resource"), ["mark by resource"]);
    assert_eq!(
        [&timeline.metadata["device.0"], &timeline.metadata["device.1"]],
        ["runtime", "driver"]
    );
}

/// The program asserts the values.
#[test]
fn depths_and_ids_are_as_specified_whoever_listens() {
    to_roctx("results").assert_warnings(&["pop without"]);
    injected(Scenario::new()).command(&mut c("results")).assert_warnings(&[]);
    let deep = to_roctx("deep");
    let expected = [vec!["push deep"; 16384], vec!["pop"; 16384], vec!["mark after"]];
    assert!(deep.events("roctx") == expected.concat());
    deep.assert_warnings(&["nested more than 16384 deep"]);
    let recorded = Recorded::by(injected(recording::scenario()), &mut c("deep"));
    assert_eq!(cli::report(&recorded.traces, &[])["dropped_events"], 20000 - 16384);
}

#[test]
fn null_short_structs_dead_domains_and_extensions_do_no_harm() {
    let run = to_roctx("misuse");
    assert_eq!(
        run.calls("roctx"),
        [
            "push (null)",
            "pop",
            "push ",
            "pop",
            "mark (null)",
            "mark (null)",
            "mark after its domain",
            "mark in a made-up domain",
            "mark ",
            "mark ",
            "mark ",
            "mark after the extensions",
        ]
    );
    run.assert_warnings(&["invalid handle"]);
}

#[test]
fn a_threads_last_destructor_may_close_a_range() {
    assert_eq!(to_roctx("destructor").events("roctx"), ["push whole thread", "pop"]);
}

#[test]
fn repeated_registrations_and_finished_threads_take_no_memory() {
    let run =
        injected(Scenario::new().roctx()).env("RANGEMARK_FILTER", "none").command(&mut c("memory"));
    let peaks: Vec<u64> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert!(peaks[1] - peaks[0] < 512, "{peaks:?} KiB");
}

#[test]
fn strings_beyond_the_facades_cap_keep_their_text() {
    let run = to_roctx("strings");
    assert_eq!(run.events("roctx"), ["mark string 69999"]);
    run.assert_warnings(&["too many distinct names or schemas"]);
}

#[test]
fn several_copies_of_nvtx_start_the_tool_from_racing_threads() {
    let plugins = ["a", "b"].map(|name| {
        let line = format!("cc -shared -fPIC -DPLUGIN=\"{name}\" tests/programs/nvtx.c");
        compile(&format!("lib{name}.so"), &line)
    });
    let run = injected(Scenario::new().roctx()).command(c("plugins").args(plugins));
    let mut threads: Vec<_> = run.threads("roctx").iter().map(|events| events.join(", ")).collect();
    threads.sort();
    let [a, b] = ["push a, mark a, pop", "push b, mark b, pop"];
    assert_eq!(threads, ["mark main", a, a, b, b]);
}

#[test]
fn a_program_with_rangemark_in_it_shows_each_range_once() {
    let heat = prefix::compile("heat", "cc examples/c/heat.c -lrangemark");
    for (program, expected) in [
        (build::probe("regions", "nvtx,roctx,recorder,caliper,kokkos"), ["layer 1 1", "step 1"]),
        (build::probe("regions", "nvtx"), ["layer 1 1", "step 1"]),
        (heat, ["stencil 3", "step 3"]),
    ] {
        let run = Scenario::new().command(&mut prefix::run("--nvtx", &Command::new(program)));
        let report = cli::report(&run.directory.path().join("trace.pftrace"), &["--flat"]);
        let mut rows = cli::rows(&report, "ranges", &["name", "count"]);
        rows.sort();
        assert_eq!(rows, expected);
    }
}

#[test]
fn the_variable_alone_records_and_the_command_displaces_no_tool() {
    let recorded = Recorded::by(injected(recording::scenario()), &mut c("ranges"));
    assert!(recorded.sorted_ranges(&[], &["path", "domain"]).contains(&"reduce/send NCCL".into()));

    let everything = Command::new(build::probe("everything", "nvtx"));
    let run = Scenario::new().nvtx().may_fail().command(&mut prefix::run("--nvtx", &everything));
    assert!(run.stderr.contains("another NVTX tool"), "{}", run.stderr);
    assert_eq!(run.events("nvtx")[0], "push step");
}
