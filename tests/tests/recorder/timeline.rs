//! The recorder, against Perfetto's real trace processor.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::recording::{
    Recorded, assert_is_protobuf, probe, record, scenario, second_copy,
};
use rangemark_tests::{build, cli};

/// Imports the one file of `recorded` as it is.
#[track_caller]
fn import(recorded: &Recorded) -> Timeline {
    assert_is_protobuf(&recorded.file());
    let timeline = Timeline::import(&recorded.file());
    timeline.assert_report_agrees(&recorded.file());
    timeline
}

#[test]
#[ignore = "needs perfetto"]
fn every_kind_of_annotation_reaches_perfetto() {
    let recorded =
        Recorded::by(scenario(), &mut Command::new(build::probe("everything", "recorder")));
    recorded.run.assert_warnings(&[]);
    assert!(recorded.run.stdout.contains(&format!("writing to {}", recorded.traces.display())));
    let transpose = "push dtFFT@transpose color=FFFF0000 category=io payload=42";
    for timeline in [import(&recorded), Timeline::import(&recorded.traces)] {
        #[rustfmt::skip]
        assert_eq!(timeline.events("main"), [
            "push step",
            "push layer 0", transpose, "pop dtFFT", "pop",
            "push layer 1", transpose, "pop dtFFT", "pop",
            "mark checkpoint é payload=-1",
            "push pushed", "pop",
            "pop",
        ]);
        assert_eq!(timeline.events("io"), ["mark on io"]);
        let lanes = timeline.events_where(|slice| slice.track == "start/end ranges");
        assert_eq!(lanes, ["push dtFFT@request 7", "pop dtFFT"]);
        assert_eq!(timeline.counters, [("queue depth".into(), vec![1.5])].into());
        assert_eq!(timeline.metadata, [("device.0".into(), "rank 3".into())].into());

        let (step, io) = (timeline.slice("step"), timeline.slice("on io"));
        assert_eq!((&*step.process, step.tid, io.pid), ("everything", step.pid, step.pid));
        assert_ne!(io.tid, step.tid);
        assert!(recorded.file().to_str().unwrap().ends_with(&format!("-{}.pftrace", step.pid)));
    }
}

#[test]
#[ignore = "needs perfetto"]
fn timestamps_are_the_boot_time() {
    let uptime = || {
        let text = fs::read_to_string("/proc/uptime").unwrap();
        (text.split(' ').next().unwrap().parse::<f64>().unwrap() * 1e9) as i64
    };
    let mut program = probe(&["recursion"]);
    let (before, recorded, after) = (uptime(), Recorded::by(scenario(), &mut program), uptime());
    let timeline = Timeline::import(&recorded.file());
    let all = timeline.slice("all");
    // The file gives hundredths of a second.
    assert!(before <= all.start && all.end() <= after + 10_000_000);
    assert!(all.duration >= 20_000_000);
}

#[test]
#[ignore = "needs perfetto"]
fn every_way_out_leaves_every_event() {
    let ways =
        [("return", 0), ("exit", 3), ("panic", 101), ("abort", -6), ("term", -15), ("kill", -9)];
    for (way, outcome) in ways {
        let recorded = Recorded::by(scenario().may_fail(), &mut probe(&["exit", way]));
        let status = recorded.run.status;
        assert_eq!(status.code().or(status.signal().map(|signal| -signal)), Some(outcome));
        let events = import(&recorded).events("main");
        assert_eq!(events, ["push open", "push closed", "pop", "mark last"], "{way}");
    }
}

#[test]
#[ignore = "needs perfetto"]
fn a_forked_child_has_its_own_file_and_none_of_the_parents_events() {
    for kind in ["libc", "raw"] {
        let recorded = record(&["fork", kind]);
        recorded.run.assert_warnings(&[]);
        assert_eq!(cli::files(&recorded.traces).len(), 6);
        let timeline = Timeline::import(&recorded.traces);
        timeline.assert_report_agrees(&recorded.traces);
        for pid in recorded.run.stdout.lines().map(|pid| pid.parse::<u32>().unwrap()) {
            assert_eq!(
                timeline.events_where(|slice| slice.pid == pid),
                ["push work", "pop", "mark child"]
            );
            assert!(timeline.slices.iter().all(|slice| slice.pid != pid || slice.tid == pid));
        }
        let parent = timeline.slice("around").pid;
        let round = ["push around", "push work", "pop", "push work", "pop", "pop"];
        assert_eq!(timeline.events_where(|slice| slice.tid == parent), round.repeat(5));
    }
}

#[test]
#[ignore = "needs perfetto"]
fn ranges_that_cross_keep_their_durations() {
    let timeline = import(&record(&["overlap"]));
    let mut covered = Vec::new();
    for mark in timeline.slices.iter().filter(|slice| slice.duration == 0) {
        let around = timeline.slices.iter().filter(|s| (s.start..s.end()).contains(&mark.start));
        covered.push(format!("{}: {}", mark.name, around.map(|s| &*s.name).collect::<String>()));
    }
    assert_eq!(covered, ["only A: A", "both: AB", "only B: B", "neither: "].repeat(2));
}

#[test]
#[ignore = "needs perfetto"]
fn stacked_ranges_nest_on_a_track_for_their_thread_and_domain() {
    let recorded = record(&["stacked"]);
    let timeline = import(&recorded);
    let on = |track| timeline.events_where(|slice| slice.thread == "main" && slice.track == track);
    assert_eq!(on("one"), ["push one@outer", "push one@inner", "pop one", "pop one"]);
    assert_eq!(on("two"), ["push two@other", "pop two"]);
    assert_eq!(on(""), ["push own", "pop"]);
    assert_eq!(
        recorded.sorted_ranges(&["--threads"], &["path", "domain", "thread"]),
        ["other two main", "outer one main", "outer/own  main", "outer/own/inner one main"]
    );
}

#[test]
#[ignore = "needs perfetto"]
fn the_longest_texts_and_more_names_than_are_interned_arrive_whole() {
    let timeline = Timeline::import(&record(&["extremes"]).file());
    let (long, mut expected) = ("é".repeat(2048), Vec::new());
    for name in (100..140).chain([0, 4096]).map(|length| "x".repeat(length)) {
        expected.push(format!("{name} color=FFFFFFFF payload={}", i64::MIN));
        expected.push(format!("{long}@{name} color=FFFFFFFF category={long} payload={}", i64::MIN));
    }
    expected.push("numbered category=9 payload=0.5".into());
    expected.extend((0..33_000).map(|twice| format!("d{}@site {}", twice / 2 % 200, twice / 2)));
    assert_eq!(timeline.slices.len(), expected.len());
    for (slice, expected) in timeline.slices.iter().zip(expected) {
        assert_eq!(slice.to_string(), expected);
    }
    assert_eq!(timeline.metadata[&long[..256]], long);
    assert_eq!(timeline.counters["signed"], [-3.0]);
    assert!((timeline.counters["unsigned"][1] / u64::MAX as f64 - 1.0).abs() < 1e-12);
}

#[test]
#[ignore = "needs perfetto"]
fn two_copies_in_one_process_nest_on_its_thread() {
    let library = second_copy();
    let recorded = record(&["copies", library.to_str().unwrap()]);
    assert_eq!(cli::files(&recorded.traces).len(), 2);
    assert_eq!(
        recorded.sorted_ranges(&["--threads"], &["path", "count", "thread", "process"]),
        ["first", "first/second", "first/second/first again"]
            .map(|path| format!("{path} 20000 chosen thread chosen process"))
    );
    let timeline = Timeline::import(&recorded.traces);
    let round = ["push first", "push second", "push first again", "pop", "pop", "pop"];
    assert!(timeline.events("chosen thread") == round.repeat(20_000));
    assert_eq!(timeline.slice("first").process, "chosen process");

    // The library annotated first, so its file has no number.
    let alone = Timeline::import(&cli::files(&recorded.traces)[1]);
    let second = alone.slice("second");
    assert_eq!((&*second.process, &*second.thread), ("chosen process", "chosen thread"));
}

#[test]
#[ignore = "needs perfetto"]
fn a_name_from_another_thread_beats_the_systems() {
    let traces = &record(&["named"]).traces;
    assert_eq!(Timeline::import(traces).events("given"), ["mark hello"]);
    assert_eq!(cli::rows(&cli::report(traces, &["--threads"]), "marks", &["thread"]), ["given"]);
}

#[test]
#[ignore = "needs perfetto"]
fn five_thousand_short_threads_make_a_small_trace() {
    let recorded = record(&["threads", "5000"]);
    assert!(fs::metadata(recorded.file()).unwrap().len() < 1 << 20);
    let slices = import(&recorded).slices;
    assert_eq!(slices.len(), 5000);
    for (number, slice) in slices.iter().enumerate() {
        assert_eq!(format!("{} {slice}", slice.thread), format!("t{number} task payload={number}"));
    }
}

#[test]
#[ignore = "needs perfetto"]
fn hundreds_of_threads_at_once_each_keep_their_events() {
    let recorded = record(&["crowd", "300"]);
    assert!(fs::metadata(recorded.file()).unwrap().len() < 300 * (32 << 20) / 5000);
    let timeline = import(&recorded);
    let tids: BTreeSet<_> = timeline.slices.iter().map(|slice| slice.tid).collect();
    assert_eq!(tids.len(), 300);
    let inner = ["push inner", "pop"].repeat(3);
    let mark = format!("mark {:200}", "long");
    for tid in tids {
        let events = timeline.events_where(|slice| slice.tid == tid);
        assert_eq!(events, [&["push outer"], &inner[..], &[&mark, "pop"]].concat());
    }
}

#[test]
fn memory_is_flat_and_a_range_takes_under_40_bytes() {
    let [few, many] = [1_000, 1_000_000].map(|count| {
        let recorded = record(&["ranges", &count.to_string()]);
        assert!(fs::metadata(recorded.file()).unwrap().len() <= 40 * count + 16_000);
        recorded.run.stdout.trim().parse::<u64>().unwrap()
    });
    assert!(many < few + 4096, "the peak grew from {few} to {many} kB");
}

/// Asserts that the program ran on, with one warning, and that its trace owns up to the loss.
#[track_caller]
fn assert_dropped(recorded: &Recorded, cause: &str, limit: u64) {
    recorded.run.assert_warnings(&[cause]);
    assert!(!recorded.run.stdout.is_empty());
    assert!((limit * 3 / 4..=limit).contains(&fs::metadata(recorded.file()).unwrap().len()));
    assert_is_protobuf(&recorded.file());
    let slices = Timeline::import(&recorded.file()).slices;
    let (notice, steps) = slices.split_last().unwrap();
    assert!(notice.name.starts_with("events dropped: ") && notice.name.contains(cause));
    assert!(steps.iter().all(|step| step.name == "step" && step.depth == 0));

    let report = cli::report(&recorded.file(), &[]);
    let kept: u64 = steps.iter().map(|step| if step.duration < 0 { 1 } else { 2 }).sum();
    let accounted_for = report["dropped_events"].as_u64().unwrap() + kept;
    assert!((20_000 - 1023..=20_000).contains(&accounted_for), "{accounted_for}");
    assert_eq!(cli::rows(&report, "ranges", &["name", "count"]), ["step 10000"]);
    let table = build::output(cli::command(&["report"]).arg(cli::merge(&recorded.traces)));
    let table = table.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(table.contains("The timeline covers the first") && table.contains(cause), "{table}");
}

#[test]
#[ignore = "needs perfetto"]
fn the_size_limits_drop_events_and_say_so() {
    let limited = scenario().env("RANGEMARK_TRACE_LIMIT", "50kB");
    assert_dropped(
        &Recorded::by(limited, &mut probe(&["ranges", "10000"])),
        "RANGEMARK_TRACE_LIMIT",
        50_000,
    );
    assert_dropped(&record(&["rlimit", "50001"]), "ulimit -f", 50_001);
}

#[test]
#[ignore = "needs perfetto, unshare"]
fn a_full_disk_drops_events_and_says_so() {
    let script = "mkdir disk && mount -t tmpfs -o size=128k none disk &&
        RANGEMARK_TRACE=disk \"$0\" ranges 10000 && cp -r disk traces";
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(probe(&[]).get_program());
    assert_dropped(&Recorded::by(scenario(), &mut unshare), "the disk is nearly full", 68 << 10);
}

#[test]
#[ignore = "needs unshare"]
fn a_read_only_directory_gets_one_warning() {
    let script = "mkdir traces && mount -t tmpfs -o ro none traces && \"$0\" fork libc";
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(probe(&[]).get_program());
    scenario()
        .command(&mut unshare)
        .assert_warnings(&["nothing is recorded: Read-only file system"]);
}

#[test]
fn a_size_limit_that_stops_even_the_warning_does_no_harm() {
    let recorded = record(&["rlimit", "0"]);
    assert_eq!((&*recorded.run.stderr, recorded.traces.exists()), ("", false));
}

#[test]
fn a_directory_that_cannot_be_made_gets_one_warning() {
    let run =
        scenario().env("RANGEMARK_TRACE", "/dev/null/traces").command(&mut probe(&["unnoticed"]));
    run.assert_warnings(&["in /dev/null/traces, so nothing is recorded: Not a directory"]);
}

#[test]
fn ranges_past_the_depth_limit_are_counted() {
    let run = scenario().run(|| {
        (0..16384 + 5).for_each(|_| rangemark::push("deep"));
        rangemark::pause();
        rangemark::push("nobody would have got it");
    });
    assert_eq!(cli::report(&run.directory.path().join("traces"), &[])["dropped_events"], 5);
}

#[test]
fn events_that_cannot_wait_for_a_slow_file_are_counted() {
    let recorded = record(&["stalled"]);
    recorded.run.assert_warnings(&["kept them waiting"]);
    let report = cli::report(&recorded.traces, &[]);
    assert_eq!(cli::rows(&report, "marks", &["name"]), ["first"]);
    assert_eq!(report["dropped_events"], 3);
}

#[test]
fn a_limit_that_is_not_understood_gets_one_warning() {
    let recorded =
        Recorded::by(scenario().env("RANGEMARK_TRACE_LIMIT", "lots"), &mut probe(&["ranges", "3"]));
    recorded.run.assert_warnings(&["RANGEMARK_TRACE_LIMIT=\"lots\" is not understood"]);
    assert_eq!(recorded.sorted_ranges(&[], &["name", "count"]), ["step 3"]);
}

#[test]
fn recording_keeps_errno_and_never_allocates() {
    let deep = ["a-long-directory-name"; 40].join("/");
    scenario()
        .env("RANGEMARK_TRACE", deep)
        .command(&mut probe(&["unnoticed"]))
        .assert_warnings(&[]);
    let limited = scenario().env("RANGEMARK_TRACE_LIMIT", "20kB");
    limited.command(&mut probe(&["unnoticed"])).assert_warnings(&["events are dropped"]);
}

#[test]
#[ignore = "needs perfetto"]
fn closing_descriptors_moving_and_exec_harm_neither_side() {
    let recorded = record(&["daemon"]);
    recorded.run.assert_warnings(&[]);
    assert_eq!(cli::files(&recorded.traces).len(), 2);
    assert_eq!(
        recorded.sorted_ranges(&[], &["path", "count", "unfinished"]),
        ["before exec 1 1", "before exec/closed all 5000 0", "step 2 0"]
    );
    assert_eq!(Timeline::import(&recorded.traces).slice("step").depth, 0);
}

#[test]
#[ignore = "needs perfetto"]
fn a_file_system_that_cannot_map_loses_nothing() {
    let recorded = Recorded::by(scenario().may_fail(), &mut probe(&["unmappable"]));
    recorded.run.assert_warnings(&[]);
    let last = ["push open", "push closed", "pop", "mark last"];
    assert_eq!(
        import(&recorded).events("main"),
        [&["push step", "pop"].repeat(2000)[..], &last].concat()
    );
}

#[test]
fn a_disk_that_made_the_program_wait_is_left_alone() {
    let recorded = record(&["slow-disk"]);
    recorded.run.assert_warnings(&[]);
    assert_eq!(recorded.run.stdout, "wrote 524288 bytes, aligned: true\n");
    assert_eq!(recorded.sorted_ranges(&[], &["name", "count"]), ["step 250000"]);
}

#[test]
#[ignore = "needs g++"]
fn a_program_under_leak_sanitizer_still_passes() {
    let library = build::output(Command::new("g++").arg("-print-file-name=libasan.so"));
    let sanitized = scenario().env("LD_PRELOAD", library.trim());
    let recorded = Recorded::by(sanitized, &mut probe(&["ranges", "3"]));
    assert_eq!(recorded.run.stderr, "");
    assert_eq!(recorded.sorted_ranges(&[], &["name", "count"]), ["step 3"]);
}

#[test]
fn a_process_that_never_annotates_leaves_nothing() {
    assert!(!record(&["silent"]).traces.exists());
}

#[test]
fn variables_mean_what_was_meant_as_people_type_them() {
    for off in ["0", "off", "False", "no\r", "\"\"", " "] {
        let run = scenario().env("RANGEMARK_TRACE", off).command(&mut probe(&["ranges", "3"]));
        run.assert_warnings(&[]);
        assert!(run.directory.path().read_dir().unwrap().all(|it| !it.unwrap().path().is_dir()));
    }
    for directory in ["~/traces", "'traces'", "\"~/traces\"\r", "traces\r"] {
        let typed = keeping("\"Totals\"\r").env("RANGEMARK_TRACE_LIMIT", "'5 MB'");
        let typed = typed.env("RANGEMARK_TRACE", directory).env("HOME", ".");
        let recorded = Recorded::by(typed, &mut probe(&["ranges", "3"]));
        recorded.run.assert_warnings(&[]);
        assert_eq!(recorded.sorted_ranges(&[], &["name", "count"]), ["step 3"]);
        assert_eq!(cli::report(&recorded.traces, &[])["processes"][0]["timeline"]["part"], "none");
    }
    let run = keeping("all").command(&mut probe(&["ranges", "3"]));
    run.assert_warnings(&["KEEP=\"all\" is not understood, so first applies"]);
}

fn keeping(word: &str) -> rangemark_tests::Scenario {
    scenario().env("RANGEMARK_TRACE_KEEP", word)
}

#[test]
fn a_filter_that_matches_no_domain_gets_one_line() {
    for (filter, warnings) in [
        ("!MPI", &["\"!MPI\" matched no domain that this process used, so none was kept"][..]),
        ("-MPl", &["so every annotation was kept"]),
        ("-MPI", &[]),
        ("typo,default", &[]),
    ] {
        let run = scenario().env("RANGEMARK_FILTER", filter).command(&mut probe(&["phases", "1"]));
        run.assert_warnings(warnings);
    }
}

#[test]
fn a_first_annotation_in_a_vfork_child_leaves_the_parent_its_own_ids() {
    let recorded = record(&["vfork"]);
    recorded.run.assert_warnings(&[]);
    let pid = recorded.run.stdout.lines().last().unwrap();
    let rows = recorded.sorted_ranges(&["--threads"], &["name", "count", "pid", "tid"]);
    assert_eq!(rows, [format!("step 3000 {pid} {pid}")]);
}
