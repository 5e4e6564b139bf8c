//! librangemark as a Kokkos tool: under real Kokkos 3.4, and under a host that plays a later one.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::{Run, Scenario, cli, nsys, prefix, recording};

/// Two views, and the scratch memory that Kokkos keeps from the first reduction on.
const LIVE_BYTES: [u32; 5] = [800_000, 1_600_000, 1_611_264, 811_264, 11_264];

fn dot() -> Command {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let flags = "-isystem /usr/include/trilinos -ltrilinos_kokkoscore -ldl";
        prefix::compile("dot", &format!("g++ -std=c++14 examples/kokkos/dot.cpp {flags}"))
    });
    Command::new(&*PATH)
}

fn host(scenario: Scenario, arguments: &[&str]) -> Run {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| prefix::compile("kokkos_host", "cc tests/programs/kokkos_host.c -ldl"));
    scenario.command(Command::new(&*PATH).arg(prefix::library()).args(arguments))
}

#[test]
#[ignore = "needs g++, kokkos, perfetto"]
fn a_real_kokkos_program_is_recorded_with_its_nesting_and_counters() {
    let run = Scenario::new().command(&mut prefix::run("--kokkos", &dot()));
    assert_eq!(run.stdout, "dot 400000\n");
    let timeline = Timeline::import(&run.directory.path().join("trace.pftrace"));
    assert_eq!(
        timeline.events_where(|slice| slice.track.is_empty()),
        [
            "mark Kokkos@allocate x (Host) category=memory payload=800000",
            "mark Kokkos@allocate y (Host) category=memory payload=800000",
            "push Kokkos@solve category=region",
            "push Kokkos@fill category=parallel_for payload=0",
            "pop Kokkos",
            "push Kokkos@deep_copy x (Host) to y (Host) category=deep_copy payload=800000",
            "pop Kokkos",
            "push Kokkos@dot category=parallel_reduce payload=0",
            "mark Kokkos@allocate Kokkos::Serial::scratch_mem (Host) category=memory payload=11264",
            "pop Kokkos",
            "push Kokkos@offsets category=parallel_scan payload=0",
            "pop Kokkos",
            "mark Kokkos@converged category=event",
            "pop Kokkos",
            "mark Kokkos@deallocate y (Host) category=memory payload=800000",
            "mark Kokkos@deallocate x (Host) category=memory payload=800000",
        ]
    );
    let (setup, solve) = (timeline.slice("setup"), timeline.slice("solve"));
    assert!(setup.start < solve.start && (solve.start..solve.end()).contains(&setup.end()));
    assert_eq!(timeline.counters["Host live bytes"], LIVE_BYTES.map(f64::from));
    assert_eq!(timeline.metadata["mesh"], "rod");
    assert_eq!(timeline.metadata["Kokkos Tools interface"], "20210225");
}

#[test]
#[ignore = "needs g++, kokkos, nsys, sqlite3"]
fn a_real_kokkos_program_shows_in_nsys_with_its_nesting_and_counters() {
    let profile = nsys::profile(dot().env("KOKKOS_PROFILE_LIBRARY", prefix::library()));
    let ranges = "select domain, name, depth, (select text from events c where c.kind = 'category'
        and c.category = events.category) from events where kind in ('range', 'interval') order by start";
    assert_eq!(
        profile.query(ranges),
        [
            "Kokkos|setup|0|section",
            "Kokkos|solve|0|region",
            "Kokkos|fill|1|parallel_for",
            "Kokkos|deep_copy x (Host) to y (Host)|1|deep_copy",
            "Kokkos|dot|1|parallel_reduce",
            "Kokkos|offsets|1|parallel_scan",
        ]
    );
    assert_eq!(
        profile
            .query("select uint64Value from events where name = 'Host live bytes' order by start"),
        LIVE_BYTES.map(|bytes| bytes.to_string())
    );
}

#[test]
#[ignore = "needs g++, kokkos"]
fn real_kokkos_passes_on_help_and_arguments() {
    let scenario = || Scenario::new().nvtx().env("KOKKOS_PROFILE_LIBRARY", prefix::library());
    let help = scenario().command(dot().arg("--kokkos-tools-help"));
    assert!(help.stdout.contains("--fence") && !help.stdout.contains("dot 4"), "{}", help.stdout);
    let fenced = scenario().command(dot().arg("--kokkos-tools-args=--fence --status"));
    assert!(
        fenced.stderr.starts_with("rangemark: annotations are being sent"),
        "{}",
        fenced.stderr
    );
    assert_eq!(fenced.events("nvtx"), scenario().command(&mut dot()).events("nvtx"));
}

#[test]
#[ignore = "needs g++, kokkos"]
fn a_kernel_with_no_label_is_named_by_its_type() {
    let flags = "-isystem /usr/include/trilinos -ltrilinos_kokkoscore -ldl";
    let line = format!("g++ -std=c++14 tests/programs/kokkos_labels.cpp {flags}");
    let scenario = Scenario::new().roctx().env("KOKKOS_PROFILE_LIBRARY", prefix::library());
    let run = scenario.command(&mut Command::new(prefix::compile("kokkos_labels", &line)));
    let events = run.events("roctx");
    let names: Vec<_> = events.iter().filter_map(|event| event.strip_prefix("push ")).collect();
    let types =
        ["sea::Wave<int>", "sea::Wave<int>", "sea::Wave<char>/Shore", "main::{lambda(int)#1}"];
    assert_eq!(
        names,
        [&types[..], &["f", "Pi", "1D", "2nd pass", "N2 flux", "5Shore/x y"]].concat()
    );
}

#[test]
fn the_hooks_of_later_versions_do_their_jobs() {
    let run = host(Scenario::new().nvtx(), &["hooks", "program"]);
    assert_eq!(
        run.events("nvtx"),
        [
            "push Kokkos@region category=5",
            "push Kokkos@axpy category=1 payload=u32:33685505",
            "push Kokkos@inner category=4 payload=u32:33685505",
            "pop Kokkos",
            "pop Kokkos",
            "mark Kokkos@allocate a (Cuda) category=9 payload=u64:5000000000",
            "mark Kokkos@Cuda live bytes payload=u64:5000000000",
            "mark Kokkos@allocate b (Host) category=9 payload=u64:8",
            "mark Kokkos@Host live bytes payload=u64:8",
            "push Kokkos@deep_copy b (Host) to a (Cuda) category=8 payload=u64:8",
            "push Kokkos@copy category=4 payload=u32:33685505",
            "pop Kokkos",
            "pop Kokkos",
            "mark Kokkos@modify v on host category=10",
            "mark Kokkos@sync v to device category=10",
            "mark Kokkos@deallocate a (Cuda) category=9 payload=u64:5000000000",
            "mark Kokkos@Cuda live bytes payload=u64:0",
            "start Kokkos@one category=6",
            "start Kokkos@two category=6",
            "end Kokkos@one",
            "start Kokkos@one category=6",
            "end Kokkos@one",
            "pop Kokkos",
            "end Kokkos@two",
        ]
    );
    assert_eq!(run.stdout, "global fencing 0\n");
    run.assert_warnings(&[]);
}

#[test]
fn fencing_is_only_on_request() {
    for (value, fencing, warnings) in [("1", 1, &[][..]), ("0", 0, &[]), ("x", 0, &["Use 1 or 0"])]
    {
        let run = host(Scenario::new().env("KOKKOS_TOOLS_GLOBALFENCES", value), &["hooks"]);
        assert_eq!(run.stdout, format!("global fencing {fencing}\n"));
        run.assert_warnings(warnings);
    }
    let run = host(Scenario::new().roctx(), &["hooks", "--fence", "--fense"]);
    assert_eq!(
        run.events("roctx")[..7],
        ["push region", "mark waited", "push axpy", "push inner", "pop", "mark waited", "pop"]
    );
    run.assert_warnings(&["no option \"--fense\""]);
}

#[test]
fn the_filter_drops_all_of_it() {
    let run =
        host(Scenario::new().nvtx().env("RANGEMARK_FILTER", "-Kokkos"), &["hooks", "--fence"]);
    assert_eq!(run.calls("nvtx"), [""; 0]);
    run.assert_warnings(&[]);
}

#[test]
fn a_careless_host_does_no_harm() {
    let (run, space) = (host(Scenario::new().roctx(), &["misuse"]), "s".repeat(63));
    assert_eq!(
        run.events("roctx"),
        [
            "push not Kokkos's",
            "push (null)",
            "pop",
            &format!("mark deallocate \u{FFFD} ({space})"),
            &format!("mark {space} live bytes = 0"),
            "pop",
        ]
    );
    run.assert_warnings(&["pop without", "a Kokkos section that does not exist"]);
}

#[test]
fn the_trace_counts_each_start_of_a_section_that_found_no_room() {
    let run = host(recording::scenario(), &["leak"]);
    run.assert_warnings(&["Kokkos sections beyond 16384 are dropped"]);
    assert_eq!(cli::report(&run.directory.path().join("traces"), &[])["dropped_events"], 3);
}

#[test]
#[ignore = "needs perfetto"]
fn on_standby_a_window_knows_the_memory_and_the_sections_from_before_it() {
    let run = host(recording::scenario().env("RANGEMARK_STANDBY", "1"), &["window"]);
    run.assert_warnings(&[]);
    let timeline = Timeline::import(&run.directory.path().join("traces"));
    assert_eq!(
        timeline.events_where(|_| true),
        [
            "push Kokkos@section category=section",
            "mark Kokkos@allocate b (Cuda) category=memory payload=8",
            "push Kokkos@across category=parallel_for payload=33685505",
            "pop Kokkos",
            "pop Kokkos",
        ]
    );
    assert_eq!(timeline.counters["Cuda live bytes"], [108.0]);
}
