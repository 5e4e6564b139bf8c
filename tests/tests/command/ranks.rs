//! Merging and reporting across MPI ranks, which a probe plays: it has hosts and clocks to order.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use rangemark_tests::perfetto::{Slice, Timeline};
use rangemark_tests::recording::{Recorded, probe, record, scenario};
use rangemark_tests::{Scenario, build, cli};

#[test]
#[ignore = "needs perfetto"]
fn hosts_with_equal_pids_stay_apart_and_their_barriers_meet() {
    let recorded = record(&["hosts"]);
    let merged = cli::merge(&recorded.traces);
    let timeline = Timeline::import(&merged);
    timeline.assert_report_agrees(&merged);
    let processes: BTreeSet<_> =
        timeline.slices.iter().map(|s| (&*s.process, &*s.thread, s.pid)).collect();
    let [zero, one, two, three] = ["MPI Rank 0", "MPI Rank 1", "MPI Rank 2", "MPI Rank 3"];
    assert_eq!(
        Vec::from_iter(processes),
        [(zero, zero, 100), (one, one, 101), (two, two, 5_000_000), (three, three, 5_000_001)]
    );

    let barriers = [zero, one, two, three].map(|rank| {
        let is_world = |slice: &&Slice| slice.to_string() == "MPI@MPI_Barrier payload=0";
        timeline
            .slices
            .iter()
            .filter(|slice| slice.process == rank)
            .filter(is_world)
            .collect::<Vec<_>>()
    });
    for step in 0..5 {
        let entered = barriers.iter().map(|rank| rank[step].start).max();
        let left = barriers.iter().map(|rank| rank[step].end()).min();
        assert!(entered <= left, "barrier {step}: entered at {entered:?}, and left at {left:?}");
    }
    // Only Perfetto sees the made-up ids.
    assert_eq!(
        cli::rows(&cli::report(&merged, &[]), "processes", &["rank", "host", "pid"]),
        ["0 node0 100", "1 node0 101", "2 node1 100", "3 node1 101"]
    );
}

#[test]
fn the_report_points_at_the_slow_rank() {
    let recorded = record(&["hosts"]);
    let report = cli::report(&recorded.traces, &[]);
    let mut rows = cli::rows(&report, "ranks", &["name", "ranks", "count", "bytes"]);
    rows.sort();
    assert_eq!(
        rows,
        [
            "MPI_Barrier 0-3 25 0",
            "MPI_Send 0-3 20 20000",
            "compute 0-3 20 null",
            "step 0-3 20 null"
        ]
    );

    let threads = cli::report(&recorded.traces, &["--threads", "--flat"]);
    let computing = |rows: &serde_json::Value| -> Vec<_> {
        rows.as_array().unwrap().iter().filter(|row| row["name"] == "compute").cloned().collect()
    };
    let totals: Vec<_> =
        computing(&threads["ranges"]).iter().map(|row| row["total_ns"].as_u64().unwrap()).collect();
    let (spread, mean) = (&computing(&report["ranks"])[0], totals.iter().sum::<u64>() / 4);
    assert_eq!(
        ["min_ns", "mean_ns", "max_ns", "slowest_rank"].map(|key| spread[key].as_u64().unwrap()),
        [*totals.iter().min().unwrap(), mean, totals[2], 2]
    );
    let imbalance = totals[2] as f64 / mean as f64 - 1.0;
    assert!((spread["imbalance"].as_f64().unwrap() - imbalance).abs() < 1e-9);

    let table = || build::output(cli::command(&["report"]).arg(&recorded.traces));
    let whole = table();
    for part in ["always for rank 2", "in \"compute\""] {
        assert!(whole.contains(part), "no {part:?} in:\n{whole}");
    }
    fs::remove_file(&cli::files(&recorded.traces)[0]).unwrap();
    let partial = table();
    for part in ["3 MPI ranks on 2 hosts", "no verdict", "hold 3 of 4 ranks"] {
        assert!(partial.contains(part), "no {part:?} in:\n{partial}");
    }
    assert!(!partial.contains("wait for") && !partial.contains("uneven"), "{partial}");
}

#[test]
fn the_report_says_when_it_mixes_runs() {
    let [first, second] = [(); 2].map(|()| record(&["ranks", "2"]));
    let table = build::output(cli::command(&["report"]).args([&first.traces, &second.traces]));
    assert!(table.contains("4 processes share 2 rank numbers"), "{table}");
}

#[test]
fn without_barriers_the_system_time_lines_hosts_up() {
    // Their boot times are days apart.
    let recorded = record(&["ranks", "24"]);
    let wall = |path| cli::report(path, &[])["wall_ns"].as_u64().unwrap();
    let merged = cli::merge(&recorded.traces);
    assert!(wall(&merged) < 300_000_000_000);
    assert!(wall(&merged).abs_diff(wall(&recorded.traces)) < 1_000_000_000);
}

#[test]
#[ignore = "needs perfetto"]
fn barriers_do_not_move_a_host_whose_start_was_overwritten() {
    let ring = scenario().env("RANGEMARK_TRACE_KEEP", "last").env("RANGEMARK_TRACE_LIMIT", "300kB");
    let recorded = Recorded::by(ring, &mut probe(&["lopsided"]));
    let barriers = |trace: &Path| {
        let mut slices = Timeline::import(trace).slices;
        slices.retain(|slice| slice.name == "MPI_Barrier");
        slices
    };
    // The two hosts have one real clock, so each file by itself has the true times.
    let mut apart: Vec<_> =
        cli::files(&recorded.traces).iter().flat_map(|it| barriers(it)).collect();
    let mut merged = barriers(&cli::merge(&recorded.traces));
    assert!((21..40).contains(&merged.len()) && merged.len() == apart.len(), "{}", merged.len());
    for slices in [&mut apart, &mut merged] {
        slices.sort_by_key(|slice| (slice.process.clone(), slice.start));
    }
    for (apart, merged) in apart.iter().zip(&merged) {
        let moved = merged.start.abs_diff(apart.start);
        assert!(moved < 20_000_000, "{} was moved by {moved} ns", merged.process);
    }
}

#[test]
fn a_thousand_ranks_need_few_descriptors_and_make_no_chatter() {
    let recorded = record(&["ranks", "1000"]);
    let script = "ulimit -n 12 && \"$0\" merge traces -o all.pftrace &&
        \"$0\" report all.pftrace && \"$0\" report traces";
    let mut shell = Command::new("sh");
    // Each core has a file open.
    shell.env("RAYON_NUM_THREADS", "4");
    shell.args(["-c", script]).arg(cli::path()).current_dir(&recorded.run.directory);
    let run = Scenario::new().command(&mut shell);
    assert_eq!(run.stderr, "Merged 1,000 processes into all.pftrace.\n");
    assert!(
        run.stdout.starts_with("1,000 MPI ranks on 125 hosts")
            && run.stdout.lines().count() < 2 * 35
    );

    let report = cli::report(&recorded.run.directory.path().join("all.pftrace"), &[]);
    let mut rows = cli::rows(&report, "ranks", &["name", "ranks", "rank_count", "bytes"]);
    rows.sort();
    assert_eq!(rows, ["MPI_Send 0-999 1000 499500", "some 0-2,7 4 null"]);
}
