//! Each finding on a GPU, with a planted cause and with its near miss.

use std::thread::sleep;
use std::time::Duration;

use rangemark::range;
use rangemark::source::{Annotation, DeviceWork, Role};
use rangemark_tests::recording::{report, scenario};
use rangemark_tests::{Run, assert_says, cli};
use serde_json::json;

use super::device::{Gpu, SECOND, launch, now};

fn findings(run: &Run) -> String {
    cli::rows(&report(run, &[]), "findings", &["kind", "name", "text"]).join("\n")
}

fn setting(name: &str) -> u64 {
    std::env::var(name).unwrap().parse().unwrap()
}

#[test]
fn a_few_long_gaps_are_told_from_many_small_launches() {
    for (period, words) in [
        (100_000, "between many small launches, 100,000 of about 20.0 µs: fuse them"),
        (SECOND, "long gaps of about"),
    ] {
        let run = scenario().env("PERIOD", period.to_string()).run(|| {
            let (gpu, _solve, period) = (Gpu::new(), range!("solve"), setting("PERIOD"));
            launch(1);
            let starts = (now()..).step_by(period as usize).take((10 * SECOND / period) as usize);
            starts.for_each(|start| gpu.kernel("k", 1, start..start + period / 5));
        });
        assert_says(&findings(&run), &["host_bound", words]);
    }
}

#[test]
fn a_host_that_runs_ahead_until_the_queue_is_full_is_no_drift() {
    for (kernel_ms, expected) in [(1000, "!drift"), (1, "drift")] {
        let directory = tempfile::tempdir().unwrap();
        let (mut events, mut now) = (Vec::new(), 0);
        for step in 0..40 {
            let (time, arguments) = (
                if step < 15 { 10_000 } else { 1_000_000 },
                json!({"correlation": step, "device": 0}),
            );
            let event = |category, name, start, time| json!({"ph": "X", "cat": category, "name": name, "ts": start, "dur": time, "args": arguments});
            events.extend([
                event("cpu_op", "ProfilerStep#1", now, time),
                event("cuda_runtime", "cudaLaunchKernel", now, 1),
                event("kernel", "k", now.max(step * 1_000_000), kernel_ms * 1000),
            ]);
            now += time;
        }
        std::fs::write(directory.path().join("a.json"), json!(events).to_string()).unwrap();
        assert_says(
            &cli::rows(&cli::report(directory.path(), &[]), "findings", &["kind"]).join(" "),
            &[expected],
        );
    }
}

#[test]
fn copies_of_pageable_memory_are_found_if_they_take_time() {
    for (pageable, expected) in
        [(300, "pageable_copies upload Copies of pageable memory take 30%"), (30, "!pageable")]
    {
        let run = scenario().env("PAGEABLE", pageable.to_string()).run(|| {
            let (gpu, _upload) = (Gpu::new(), range!("upload"));
            launch(1);
            let [start, middle, end] = [0, setting("PAGEABLE"), 1000].map(|it| now() + it * SECOND);
            gpu.report("pageable", Some(64), DeviceWork::new(0, 7, start..middle, 1));
            gpu.report("pinned", Some(64), DeviceWork::new(0, 7, middle..end, 1));
        });
        assert_says(&findings(&run), &[expected]);
    }
}

#[test]
fn waits_are_found_if_the_gpu_then_idles() {
    for (idle, expected) in
        [(100, "synchronisation log The host waits for the GPU 4 times"), (0, "!synchronisation")]
    {
        let run = scenario().env("IDLE", idle.to_string()).run(|| {
            let (gpu, _log) = (Gpu::new(), range!("log"));
            let mut start = now();
            for id in 1..=4 {
                if setting("IDLE") > 0 {
                    sleep(Duration::from_millis(setting("IDLE")));
                    start = now();
                }
                launch(id);
                let wait = Annotation::new("cuStreamSynchronize").role(Role::DeviceWait).range();
                sleep(Duration::from_millis(100));
                drop(wait);
                gpu.kernel("k", id, std::mem::replace(&mut start, now())..now());
            }
        });
        assert_says(&findings(&run), &[expected]);
    }
}

#[test]
fn the_kernels_of_collectives_are_communication_and_no_busy_gpu() {
    let run = scenario().run(|| {
        let (gpu, _step) = (Gpu::new(), range!("step"));
        launch(1);
        let start = now();
        for (name, from, to) in [("gemm", 0, 3000), ("ncclDevKernel_AllReduce", 2000, 10_000)] {
            gpu.kernel(name, 1, start + from * SECOND..start + to * SECOND);
        }
    });
    let device = &report(&run, &[])["devices"][0];
    let times = ["busy_ns", "communication_ns", "exposed_ns"]
        .map(|key| device[key].as_u64().unwrap() / SECOND);
    assert_eq!(times, [3000, 8000, 7000]);
    assert_says(
        &findings(&run),
        &["Bound by communication: the GPU is busy 30% of the time", "another 70%"],
    );
}
