//! Runs that are longer than their trace: the totals, and the three things to keep.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::recording::{Recorded, assert_is_protobuf, scenario, second_copy};
use rangemark_tests::{Scenario, Writer, build, cli};

const MODES: [&str; 3] = ["first", "last", "totals"];

/// The program `recording`, optimised: these runs are long, and a kill should hit the hot path.
fn probe(arguments: &[&str]) -> Command {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let program = ["--package=rangemark-probes", "--bin=recording", "--features=recorder"];
        build::artifact(&[&["--release"][..], &program].concat(), "release/recording")
    });
    let mut command = Command::new(&*PATH);
    command.args(arguments);
    command
}

fn keeping(keep: &str, limit: &str) -> Scenario {
    scenario().env("RANGEMARK_TRACE_KEEP", keep).env("RANGEMARK_TRACE_LIMIT", limit)
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

/// Copies of the traces that claim to have dropped an event, so that a report goes by their totals.
fn as_if_full(traces: &Path) -> PathBuf {
    let copies = traces.with_file_name("full");
    fs::create_dir(&copies).unwrap();
    for file in cli::files(traces) {
        let mut bytes = fs::read(&file).unwrap();
        bytes[24] = 1;
        fs::write(copies.join(file.file_name().unwrap()), bytes).unwrap();
    }
    copies
}

#[test]
fn the_totals_agree_with_the_timeline_to_the_nanosecond() {
    let library = second_copy();
    let programs: [&[&str]; 10] = [
        &["phases", "20"],
        &["recursion"],
        &["stacked"],
        &["overlap"],
        &["exit", "kill"],
        &["crowd", "20"],
        &["fork", "libc"],
        &["handed-over", "2000"],
        &["launches", "5"],
        &["copies", library.to_str().unwrap()],
    ];
    let ranges = [
        "path",
        "domain",
        "thread",
        "count",
        "unfinished",
        "total_ns",
        "self_ns",
        "unfinished_ns",
        "min_ns",
        "mean_ns",
        "max_ns",
        "p50_ns",
        "p99_ns",
        "bytes",
        "gpu_ns",
        "gpu_self_ns",
        "kernels",
    ];
    let sections: [(&str, &[&str]); 3] = [
        ("ranges", &ranges),
        ("marks", &["name", "domain", "thread", "count"]),
        ("counters", &["name", "count", "min", "mean", "max", "last"]),
    ];
    for program in programs {
        let recorded = Recorded::by(scenario().may_fail(), &mut probe(program));
        let full = as_if_full(&recorded.traces);
        let [timeline, totals, merged] = [&recorded.traces, &full, &cli::merge(&full)]
            .map(|traces| cli::report(traces, &["--threads", "--no-fold"]));
        assert_ne!(totals["dropped_events"], 0);
        for (section, keys) in sections {
            let expected = cli::sorted_rows(&timeline, section, keys);
            assert_eq!(cli::sorted_rows(&totals, section, keys), expected, "{program:?}");
            assert_eq!(cli::sorted_rows(&merged, section, keys), expected, "{program:?}, merged");
        }
    }
}

#[test]
#[ignore = "needs perfetto"]
fn the_totals_cover_the_whole_run_whatever_is_kept() {
    for (keep, limit) in MODES.into_iter().flat_map(|keep| [(keep, 100_000), (keep, 1_000_000)]) {
        let scenario = keeping(keep, &limit.to_string());
        let recorded = Recorded::by(scenario, &mut probe(&["phases", "20000"]));
        recorded.run.assert_warnings(if keep == "first" { &["only into its totals"] } else { &[] });
        assert!(size(&recorded.file()) <= limit);
        for path in [recorded.file(), cli::merge(&recorded.traces)] {
            let timeline = Timeline::import(&path);
            let has = |name| timeline.slices.iter().any(|slice| slice.name == name);
            assert_eq!([has("step 0"), has("solve")], [keep == "first", keep == "last"], "{keep}");

            let report = cli::report(&path, &["--fold", "--threads"]);
            #[rustfmt::skip]
            assert_eq!(cli::sorted_rows(&report, "ranges", &["path", "count", "bytes", "thread"]), [
                "request 20000 null renamed",
                "setup 1 null renamed",
                "setup/step # 20000 null renamed",
                "setup/step #/MPI_Recv 20000 160000 renamed",
                "setup/step #/MPI_Waitall 20000 120000 renamed",
                "setup/step #/layer # 60000 null renamed",
                "solve 1 null renamed",
            ], "{keep} {limit}");
            assert_eq!(cli::rows(&report, "marks", &["name", "count"]), ["message 40000"]);
            let values = cli::rows(&report, "counters", &["count", "min", "mean", "max", "last"]);
            assert_eq!(values, ["20000 0.0 4.5 9.0 9.0"]);
            let metadata = &report["processes"][0]["metadata"];
            assert_eq!([&metadata["early"], &metadata["late"]], ["yes"; 2]);

            let table = build::output(cli::command(&["report"]).arg(&path));
            let table = table.split_whitespace().collect::<Vec<_>>().join(" ");
            let told = match keep {
                "first" => "The timeline covers the first ",
                "last" => "The timeline covers the last ",
                _ => "There is no timeline",
            };
            assert!(table.contains(told) && !table.contains("incomplete"), "{table}");
        }
    }
}

#[test]
fn a_few_numbered_names_stay_apart_under_one_that_never_repeats() {
    let recorded = Recorded::by(keeping("totals", "1GB"), &mut probe(&["phases", "1000"]));
    let rows = recorded.sorted_ranges(&["--no-fold"], &["path", "count"]);
    assert!(rows.contains(&"setup/step #/layer 2 1000".to_owned()), "{rows:?}");
}

#[test]
fn names_that_never_repeat_leave_room_for_a_late_one() {
    let recorded = Recorded::by(keeping("totals", "1GB"), &mut probe(&["unique", "100000"]));
    recorded.run.assert_warnings(&[]);
    assert!(size(&recorded.file()) < 3_000_000, "{}", size(&recorded.file()));
    let report = cli::report(&recorded.traces, &["--fold"]);
    let sum = |section| -> u64 {
        cli::rows(&report, section, &["count"]).iter().map(|n| n.parse::<u64>().unwrap()).sum()
    };
    assert_eq!([sum("ranges"), sum("marks")], [100_001, 100_000]);
    assert!(cli::rows(&report, "ranges", &["name", "count"]).contains(&"checkpoint 1".to_owned()));
}

#[test]
fn totals_that_have_no_room_say_so() {
    let recorded = Recorded::by(keeping("totals", "4kB"), &mut probe(&["crowd", "50"]));
    let table = build::output(cli::command(&["report"]).arg(&recorded.traces));
    assert!(table.contains("incomplete") && table.contains("no room"), "{table}");
    let diff = cli::command(&["diff"]).args([&recorded.traces; 2]).output().unwrap();
    assert_eq!(diff.status.code(), Some(2));
}

#[test]
#[ignore = "needs perfetto"]
fn a_flight_recorder_has_each_threads_final_stretch_and_its_open_ranges() {
    let recorded = Recorded::by(keeping("last", "200kB").may_fail(), &mut probe(&["stuck"]));
    recorded.run.assert_warnings(&[]);
    assert_is_protobuf(&recorded.file());
    for path in [recorded.file(), cli::merge(&recorded.traces)] {
        let timeline = Timeline::import(&path);
        let open = timeline.slices.iter().filter(|slice| slice.duration < 0);
        let open = open.map(|slice| format!("{slice} on {}{}", slice.thread, slice.track));
        #[rustfmt::skip]
        assert_eq!(open.collect::<Vec<_>>(), [
            "serve on quiet", "MPI@lock on quiet", "solve on main", "step 100 on main",
            "request 100 on start/end ranges", "NCCL@ring on mainNCCL",
        ]);
        for (thread, around, repeated, last) in [
            ("quiet", &["push serve"][..], "push poll", "push MPI@lock"),
            ("main", &["push solve", "push step 100"], "push cell", "mark last words"),
        ] {
            let events = timeline.events(thread);
            let rounds = (events.len() - around.len()) / 2;
            assert!((200..10_000).contains(&rounds), "{rounds}");
            assert!(events == [around, &[repeated, "pop"].repeat(rounds), &[last]].concat());
        }
        let cells = &timeline.counters["cells"];
        assert!(cells.iter().rev().zip((0..100_000).rev()).all(|(&is, was)| is == f64::from(was)));
    }
}

#[test]
#[ignore = "needs perfetto"]
fn a_small_flight_recorder_takes_the_longest_texts_and_many_threads() {
    for program in [&["extremes"][..], &["crowd", "100"], &["threads", "3000"], &["flood"]] {
        let [small, whole] = [
            Recorded::by(keeping("last", "500kB"), &mut probe(program)),
            Recorded::by(scenario(), &mut probe(program)),
        ];
        small.run.assert_warnings(&[]);
        assert!(size(&small.file()) <= 500_000);
        Timeline::import(&small.file());
        let events = |it: &Recorded| cli::report(&it.file(), &[])["processes"][0]["events"].clone();
        assert_eq!(events(&small), events(&whole), "{program:?}");
    }
}

#[test]
fn threads_that_start_in_a_full_flight_recorder_take_little_of_it() {
    // The file has about 220 chunks, of 32 KiB.
    let recorded = Recorded::by(keeping("last", "9MB"), &mut probe(&["latecomers", "300"]));
    assert_is_protobuf(&recorded.file());
    let report = cli::report(&recorded.traces, &["--from", "0s", "--to", "1h"]);
    assert!(cli::rows(&report, "ranges", &["name", "count"]).contains(&"waiting 300".to_owned()));
    assert_eq!(report["processes"][0]["dropped_events"], 0);
}

#[test]
fn threads_that_find_no_room_in_a_flight_recorder_are_owned_up_to() {
    let recorded = Recorded::by(keeping("last", "1MB"), &mut probe(&["latecomers", "120"]));
    let table = build::output(cli::command(&["report"]).arg(&recorded.traces));
    assert!(
        table.contains("not get into the timeline") && !table.contains("incomplete"),
        "{table}"
    );
}

#[test]
#[ignore = "needs perfetto"]
fn a_flight_recorder_can_be_read_while_it_runs() {
    let directory = tempfile::tempdir().unwrap();
    let (done, traces) = (directory.path().join("done"), directory.path().join("traces"));
    fs::write(&done, [0; 24]).unwrap();
    let mut program = probe(&["busy"]);
    program.env("RANGEMARK_TRACE", &traces).env("RANGEMARK_TRACE_KEEP", "last");
    let mut writer =
        Writer::spawn(program.env("RANGEMARK_TRACE_LIMIT", "500kB").current_dir(&directory));
    writer.wait_until(|| {
        traces.exists() && cli::files(&traces).iter().any(|file| size(file) > 350_000)
    });
    // The first count is that of "plain".
    writer.wait_until(|| fs::read(&done).unwrap()[..8] != [0; 8]);
    let outcomes = [(); 5].map(|()| {
        let mut merge = cli::command(&["merge", "-o"]);
        merge.arg(traces.with_extension("pftrace")).arg(&traces).output().unwrap()
    });
    // The writer may overwrite all that a reader has found, and the totals must then stand in.
    let reports = [(); 10].map(|()| cli::command(&["report"]).arg(&traces).output().unwrap());
    writer.kill();
    assert!(outcomes.iter().all(|outcome| outcome.status.success()), "{outcomes:?}");
    let has_rows = |table: &[u8]| String::from_utf8_lossy(table).contains("plain");
    assert!(reports.iter().all(|report| has_rows(&report.stdout)), "{reports:?}");
    // For the same reason, the merged timeline may lack any thread.
    let merged = traces.with_extension("pftrace");
    Timeline::import(&merged);
    let names = cli::rows(&cli::report(&merged, &[]), "ranges", &["name"]);
    assert!(names.contains(&"plain".to_owned()), "{names:?}");
}

#[test]
fn a_hundred_million_events_leave_memory_and_file_flat() {
    for (keep, ranges, most) in [("last", 50_000_000, 50_000_000), ("totals", 100_000_000, 50_000)]
    {
        let [few, many] = [5_000_000, ranges].map(|count| {
            let recorded =
                Recorded::by(keeping(keep, "50MB"), &mut probe(&["ranges", &count.to_string()]));
            let rows = recorded.sorted_ranges(&[], &["name", "count"]);
            assert_eq!(rows, [format!("step {count}")]);
            (size(&recorded.file()), recorded.run.stdout.trim().parse::<u64>().unwrap())
        });
        assert!(
            many.0 <= few.0 + 32_000 && many.0 <= most,
            "the file grew from {few:?} to {many:?}"
        );
        assert!(many.1 < few.1 + 1024, "the peak grew from {few:?} to {many:?}");
        assert!(many.1 < 20_000, "the file counts as the program's memory: {many:?}");
    }
}

#[test]
fn a_flight_recorder_maps_all_of_its_file_only_where_that_costs_the_program_nothing() {
    let is_whole = ["0", "1", "2"].map(|constraint| {
        let recorded = Recorded::by(keeping("last", "1MiB"), &mut probe(&["mapped", constraint]));
        assert_eq!(recorded.sorted_ranges(&[], &["name", "count"]), ["step 200000"]);
        recorded.run.stdout.trim().parse::<u64>().unwrap() == 1 << 20
    });
    assert_eq!(is_whole, [true, false, false]);
}
