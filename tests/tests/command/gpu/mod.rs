//! What the command makes of launches and GPU work.

mod device;
mod findings;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rangemark::range;
use rangemark::source::{self, Annotation, DeviceWork, Role};
use rangemark_tests::{Run, build, cli, perfetto, recording};
use serde_json::Value;

use self::device::{Gpu, SECOND, launch, now};

fn traces(run: &Run) -> PathBuf {
    run.directory.path().join("traces")
}

fn table(traces: &Path, options: &[&str]) -> String {
    build::output(cli::command(&["report"]).arg(traces).args(options))
}

fn closing_line(traces: &Path, options: &[&str]) -> String {
    table(traces, options).lines().last().unwrap().to_owned()
}

const SUMS: [&str; 5] = ["path", "gpu_ns", "gpu_self_ns", "gpu_inferred_ns", "kernels"];

#[test]
fn all_work_has_one_row_and_the_rows_add_up() {
    let run = recording::scenario().run(|| {
        let gpu = Gpu::new();
        gpu.run("a", 1, 1);
        let step = range!("step");
        gpu.run("a", 2, 20);
        {
            let _inner = range!("inner");
            // A graph, whose first kernel seems to begin before its launch.
            let (past, later) = (now() - SECOND, now() + SECOND);
            gpu.kernel("a", 3, past..past + 300);
            launch(3);
            gpu.report("copy", Some(64), DeviceWork::new(1, 7, later..later + 500, 3));
        }
        {
            let _backward = range!("backward");
            let _wait = Annotation::new("cuCtxSynchronize").role(Role::DeviceWait).range();
            thread::scope(|scope| _ = scope.spawn(|| gpu.run("b", 4, 4000)));
        }
        drop(step);
        gpu.kernel("c", 99, SECOND..SECOND + 600000);
    });
    let report = cli::report(&traces(&run), &[]);
    assert_eq!(
        cli::sorted_rows(&report, "ranges", &SUMS),
        [
            "(launch not recorded) 600000 600000 0 1",
            "(no range) 1 1 0 1",
            "step 4820 20 0 3",
            "step/backward 4000 4000 4000 1",
            "step/backward/cuCtxSynchronize null null null null",
            "step/inner 800 800 0 1",
        ]
    );
    assert_eq!(
        cli::sorted_rows(&report, "devices", &["device", "gpu_ns", "kernels"]),
        ["0 604321 5", "1 500 0"]
    );
    assert_eq!(
        cli::rows(&report, "kernels", &["name", "path", "count", "gpu_ns"])[1..4],
        ["b step/backward 1 4000", "a step/inner 1 300", "a step 1 20"]
    );
    assert_eq!(cli::rows(&report, "copies", &["name", "path", "bytes"]), ["copy step/inner 64"]);
    assert!(
        table(&traces(&run), &[]).contains("Inferred GPU time: 4.00 µs in \"step > backward\".")
    );
    assert_eq!(cli::report(&cli::merge(&traces(&run)), &[])["ranges"], report["ranges"]);

    let under = cli::report(&traces(&run), &["--under=inner"]);
    assert_eq!(cli::sorted_rows(&under, "ranges", &SUMS), ["inner 800 800 0 1"]);
    let flat = cli::report(&traces(&run), &["--flat", "--threads"]);
    assert!(
        cli::sorted_rows(&flat, "ranges", &["name", "gpu_ns"])
            .contains(&"backward 4000".to_owned())
    );
}

#[test]
fn a_launch_counts_for_the_ranges_of_every_domain_around_it() {
    let run = recording::scenario().run(|| {
        let gpu = Gpu::new();
        let _step = range!("step");
        let _reduce = Annotation::new("reduce").domain(source::domain("NCCL")).start_stacked();
        gpu.run("ring", 1, 700);
    });
    let report = cli::report(&traces(&run), &[]);
    assert_eq!(
        cli::sorted_rows(&report, "ranges", &SUMS),
        ["step 700 0 0 1", "step/reduce 700 700 0 1"]
    );
}

#[test]
fn the_work_of_a_thread_that_launches_at_a_pace_of_its_own_is_for_no_range() {
    let run = recording::scenario().run(|| {
        let (gpu, (ask, asked), (answer, answered)) =
            (Gpu::new(), mpsc::channel(), mpsc::channel());
        thread::scope(|scope| {
            scope.spawn(|| {
                for id in asked {
                    gpu.run("prefetch", id, 10);
                    answer.send(()).unwrap();
                }
            });
            // One launch falls into every third range, whichever that is.
            for (turn, name) in (1..60).zip(["forward", "backward"].into_iter().cycle()) {
                let _phase = range!("{name}");
                if turn % 3 == 0 {
                    ask.send(turn).unwrap();
                    answered.recv().unwrap();
                }
            }
            drop(ask);
        });
    });
    let rows = cli::sorted_rows(&cli::report(&traces(&run), &[]), "ranges", &["path", "gpu_ns"]);
    assert_eq!(rows, ["(no range) 190", "backward null", "forward null"]);
}

#[test]
fn idle_time_goes_to_the_range_that_the_host_was_in() {
    let run = recording::scenario().run(|| {
        let gpu = Gpu::new();
        for step in 1..=3 {
            let load = range!("load");
            thread::sleep(Duration::from_millis(100));
            drop(load);
            let _compute = range!("compute");
            launch(step);
            let start = now() + 100_000;
            gpu.kernel("tiny", step, start..start + 10);
            while now() < start + 100_000 {}
        }
    });
    let report = cli::report(&traces(&run), &[]);
    let load = cli::rows(&report, "ranges", &["path", "total_ns"]).remove(0);
    assert_eq!(cli::rows(&report, "idle", &["path", "idle_ns"])[0], load);
    assert_eq!(cli::rows(&report, "devices", &["busy_ns", "doubtful_ns"]), ["30 0"]);
    let line = closing_line(&traces(&run), &[]);
    assert!(line.starts_with("- Bound by the host: the GPU is busy 0% of the time. "), "{line}");
    assert!(line.contains(" of its idle time is in \"load\". It idles in "), "{line}");
}

#[test]
fn work_that_overlaps_or_comes_out_of_order_makes_the_gpu_busy_once() {
    let run = recording::scenario().run(|| {
        let gpu = Gpu::new();
        let _solve = range!("solve");
        launch(1);
        let start = now();
        for (from, to) in [(5000, 9000), (6000, 7000), (0, 3000), (2000, 4000)] {
            gpu.kernel("long", 1, start + from * SECOND..start + to * SECOND);
        }
    });
    let figures = |options| {
        let report = cli::report(&traces(&run), options);
        let seconds = |key: &str| (report["devices"][0][key].as_f64().unwrap() / 1e12).round();
        (["gpu_ns", "busy_ns", "idle_ns"].map(seconds), report["bound_by"].clone())
    };
    assert_eq!(figures(&[]), ([10.0, 8.0, 1.0], "gpu".into()));
    assert_eq!(figures(&["--to=3000s"]), ([4.0, 3.0, 0.0], "gpu".into()));
    assert_eq!(figures(&["--from=3000s", "--to=6000s"]), ([2.0, 2.0, 1.0], "both".into()));
    assert_eq!(
        closing_line(&traces(&run), &[]),
        "- Bound by the GPU, which is busy 89% of the time. 100% of GPU time is in \"solve\", and 100% in \
         \"long\" there. Only less or faster work on the GPU helps."
    );
}

#[test]
fn launches_whose_work_never_came_are_owned_up_to() {
    let run = recording::scenario().run(|| {
        let gpu = Gpu::new();
        let _wait = range!("wait");
        // As during the capture of a graph, this one has no work, and none is missing.
        launch(1);
        launch(2);
        gpu.kernel("first", 2, now()..now() + 1);
        launch(3);
        launch(4);
        thread::sleep(Duration::from_millis(200));
    });
    let report = cli::report(&traces(&run), &[]);
    assert_eq!(report["gaps"][0], "The GPU's work is missing for the last 2 launches.");
    assert!(closing_line(&traces(&run), &[]).starts_with("- There is no verdict on the GPU"));
}

#[test]
fn ranks_are_compared_and_their_times_on_a_shared_gpu_may_overlap() {
    let runs = ["0", "1", "2"].map(|rank| {
        recording::scenario().env("RANK", rank).env("WORLD_SIZE", "3").run(|| {
            let rank: u64 = std::env::var("RANK").unwrap().parse().unwrap();
            source::metadata("cuda.device.0.uuid", "one");
            let (gpu, _step) = (Gpu::new(), range!("step"));
            launch(1);
            // Each has the GPU for a different part of the same 9000 seconds.
            let start = now() + [0, 2000, 6000][rank as usize] * SECOND;
            gpu.kernel("turn", 1, start..start + [2000, 4000, 3000][rank as usize] * SECOND);
        })
    });
    let others = [&runs[1], &runs[2]].map(|run| traces(run).to_str().unwrap().to_owned());
    let others = others.each_ref().map(String::as_str);
    let report = cli::report(&traces(&runs[0]), &others);
    let keys = ["name", "gpu_ns", "gpu_max_ns", "gpu_slowest_rank"];
    assert_eq!(cli::rows(&report, "ranks", &keys), ["step 9000000000000 4000000000000 1"]);
    assert_eq!(cli::rows(&report, "devices", &["rank", "kernels"]), ["0 1", "1 1", "2 1"]);
    assert_eq!(report["bound_by"], Value::Null);
    let line = closing_line(&traces(&runs[0]), &others);
    assert!(line.contains("no verdict on the GPU: it is busy 53% to 100% of the time"), "{line}");
    let table = table(&traces(&runs[0]), &others);
    let row = table.lines().skip_while(|line| !line.ends_with("GPU slowest")).nth(2);
    assert!(row.is_some_and(|row| row.starts_with("step") && row.ends_with("rank 1")), "{table}");
}

/// More of each than any buffer of the reader holds: launches, names, and late records.
#[test]
fn nothing_is_lost_when_the_readers_buffers_turn_over() {
    const KERNELS: u64 = 300_000;
    let run = recording::scenario().run(|| {
        let gpu = Gpu::new();
        let all = range!("all");
        launch(u64::MAX);
        let first = now();
        for batch in (0..KERNELS).step_by(1000) {
            for id in batch..batch + 1000 {
                let _step = (id % 10 == 0).then(|| range!("step {id}"));
                launch(id + 1);
            }
            let start = now();
            (batch..batch + 1000).rev().for_each(|id| gpu.kernel("k", id + 1, start..start + 2));
        }
        drop(all);
        gpu.kernel("persistent", u64::MAX, first..now());
    });
    let report = cli::report(&traces(&run), &[]);
    assert_eq!(
        cli::sorted_rows(&report, "kernels", &["name", "path", "count"]),
        ["k all 270000", "k all/step # 30000", "persistent all 1"]
    );
    // The last kernel came too late to fill the gaps between the others.
    assert_eq!(report["bound_by"], Value::Null);
}

#[test]
fn the_flame_has_kernels_as_leaves() {
    let run = recording::scenario().run(|| {
        let (gpu, _step) = (Gpu::new(), range!("step"));
        gpu.run("blas::axpy<float>", 1, 3000);
        let _inner = range!("inner");
        gpu.run("dot", 2, 1000);
    });
    let picture = run.directory.path().join("gpu.svg");
    build::output(cli::command(&["flame", "--gpu", "-o"]).arg(&picture).arg(traces(&run)));
    let picture = fs::read_to_string(picture).unwrap().replace('\u{200b}', "");
    for title in [
        "step · 4.00 µs · 100.0%",
        "axpy&lt;float&gt; · 3.00 µs · 75.0%",
        "inner · 1.00 µs · 25.0%",
        "dot · 1.00 µs · 25.0% (1,000 ns",
    ] {
        assert!(picture.contains(&format!("<title>{title}")), "{title}");
    }

    let mut flame = cli::command(&["flame", "--gpu", "-o", "/dev/null"]);
    let refusal =
        flame.arg(build::root().join("tests/fixtures/format-1.pftrace")).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("record it with `run --cuda`"));
}

#[test]
fn diff_compares_the_time_on_the_gpu_and_can_fail_by_it() {
    let [before, after] = ["2", "3"].map(|seconds| {
        recording::scenario().env("KERNEL_SECONDS", seconds).run(|| {
            let (gpu, _step) = (Gpu::new(), range!("step"));
            let seconds: u64 = std::env::var("KERNEL_SECONDS").unwrap().parse().unwrap();
            gpu.run("a", 1, seconds * SECOND);
        })
    });
    let diff = |format| {
        let mut diff = cli::command(&["diff", "--fail-above=40%", "--format", format]);
        diff.args([traces(&before), traces(&after)]).env("COLUMNS", "80").output().unwrap()
    };
    let (json, table) = (diff("json"), String::from_utf8(diff("table").stdout).unwrap());
    let keys = ["name", "before_gpu_ns", "after_gpu_ns", "after_kernels", "failed"];
    let rows = cli::rows(&serde_json::from_slice(&json.stdout).unwrap(), "ranges", &keys);
    assert_eq!(rows, ["step 2000000000 3000000000 1 true"]);
    assert_eq!(json.status.code(), Some(1));
    assert!(table.contains("\"step\" takes 50.0% longer on the GPU: 2.00 s → 3.00 s."), "{table}");
}

/// `examples/pytorch/transformer.py` on an H200: as it is, or with `--graph --steps 10 --batch 64`.
fn real_trace(mode: &str) -> PathBuf {
    build::root().join(format!("tests/fixtures/h200-{mode}.pftrace.gz"))
}

/// Perfetto follows each flow back to its launch, and finds the phase that was open then.
#[test]
#[ignore = "needs perfetto"]
fn the_phases_of_a_real_training_run_get_the_time_that_perfetto_finds() {
    let from =
        "flow join slice work on work.id = slice_in join slice launch on launch.id = slice_out
        join slice phase on phase.name in ('forward', 'backward', 'optimizer', 'log')
            and launch.ts between phase.ts and phase.ts + phase.dur
        group by phase.name order by phase.name";
    let columns =
        ["phase.name", "sum(work.dur)", "count(extract_arg(work.arg_set_id, 'debug.grid'))"];
    let [expected] = perfetto::select(&real_trace("eager"), [(&columns, from)]);
    let expected: Vec<_> = expected.iter().map(|row| format!("step/{}", row.join(" "))).collect();
    let report = cli::report(&real_trace("eager"), &["--under=step"]);
    let mut rows = cli::sorted_rows(&report, "ranges", &["path", "gpu_ns", "kernels"]);
    rows.retain(|row| row.starts_with("step/") && !row.contains("null"));
    assert_eq!((rows.len(), rows), (4, expected));
}

#[test]
fn the_backward_pass_of_a_real_graph_is_inferred() {
    let report = cli::report(&real_trace("graph"), &[]);
    let rows = cli::sorted_rows(&report, "ranges", &SUMS);
    assert!(
        rows.contains(&"step/backward 340226175 340226175 340218621 450".to_owned()),
        "{rows:?}"
    );
    let ranges = report["ranges"].as_array().unwrap().iter();
    let all: u64 = ranges.filter_map(|row| row["gpu_self_ns"].as_u64()).sum();
    assert_eq!(cli::rows(&report, "devices", &["name", "gpu_ns"]), [format!("NVIDIA H200 {all}")]);
}

#[test]
fn the_manual_shows_the_report_of_the_real_run() {
    let mut report = cli::command(&["report"]);
    let report = build::output(report.arg(real_trace("eager")).env("COLUMNS", "100"));
    let page = fs::read_to_string(build::root().join("docs/gpu.md")).unwrap();
    let shown = page.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(shown.contains("Bound by the GPU"));
    for line in shown.lines().filter(|&line| line != "…") {
        assert!(report.lines().any(|real| real == line), "{line}\nis not in\n{report}");
    }
}
