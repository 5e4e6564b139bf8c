//! Traces that other tools write here, checked against Perfetto's own importer.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use prost::encoding::{bytes, uint64};
use rangemark_tests::{Scenario, assert_says, cli, perfetto};
use tracing::{Subscriber, info, info_span};
use tracing_subscriber::prelude::*;

use super::{ranges, report};

/// Compares the count and the time of each name whose ranges take any.
#[track_caller]
fn assert_perfetto_agrees(trace: &Path, slices: &str) {
    let name = "iif(name glob 'ProfilerStep#*', 'ProfilerStep#', name)";
    let from = format!("slice where dur > 0 and {slices} group by {name}");
    // A range inside another of its name adds nothing to the total.
    let time = "sum(iif(exists(select 1 from ancestor_slice(slice.id) a where a.name = slice.name), 0, dur))";
    let [rows] = perfetto::select(trace, [(&[name, "count()", time], &from)]);
    let expected = BTreeMap::from_iter(rows.iter().map(|row| (row[0].clone(), row[1..].join(" "))));
    let report = cli::report(trace, &["--flat"]);
    let [names, figures] =
        [&["name"][..], &["count", "total_ns"]].map(|keys| cli::rows(&report, "ranges", keys));
    assert!(expected.len() > 1);
    assert_eq!(BTreeMap::from_iter(names.into_iter().zip(figures)), expected);
}

fn work(subscriber: impl Subscriber + Send + Sync) {
    let pause = || std::thread::sleep(std::time::Duration::from_micros(50));
    tracing::subscriber::with_default(subscriber, || {
        for step in 0..3 {
            let _step = info_span!("step", step).entered();
            (0..2).for_each(|_| info_span!("solve").in_scope(pause));
            info!("done");
        }
    });
}

#[test]
#[ignore = "needs perfetto"]
fn tracing_chrome_in_both_styles() {
    for style in [tracing_chrome::TraceStyle::Threaded, tracing_chrome::TraceStyle::Async] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let builder =
            tracing_chrome::ChromeLayerBuilder::new().trace_style(style).include_args(true);
        let (layer, guard) = builder.file(file.path()).build();
        work(tracing_subscriber::registry().with(layer));
        drop(guard);
        let rows = cli::sorted_rows(&cli::report(file.path(), &[]), "ranges", &["path", "count"]);
        assert_eq!(rows, ["step 3", "step/solve 6"]);
        let (report, [times]) = (
            cli::report(file.path(), &[]),
            perfetto::select(file.path(), [(&["sum(dur)"], "slice where name = 'solve'")]),
        );
        // Perfetto cuts off a fraction of a nanosecond, where we round it.
        assert!(
            (cli::figure(&report, "step/solve", "total_ns") - times[0][0].parse::<f64>().unwrap())
                .abs()
                <= 6.0
        );
    }
}

#[test]
#[ignore = "needs perfetto"]
fn tracing_perfetto() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let layer = tracing_perfetto::PerfettoLayer::new(Mutex::new(File::create(&file).unwrap()));
    work(tracing_subscriber::registry().with(layer.with_debug_annotations(true)));
    let rows = cli::sorted_rows(
        &cli::report(file.path(), &["--by=step", "--under=step"]),
        "ranges",
        &["path", "count"],
    );
    assert_eq!(rows[..2], ["step{step=0} 1", "step{step=0}/solve 2"]);
    assert_perfetto_agrees(file.path(), "true");
}

#[test]
#[ignore = "needs perfetto, torch"]
fn torch_profiler() {
    let code = "import torch\n\
                model = torch.nn.Linear(8, 8)\n\
                plan = torch.profiler.schedule(wait=0, warmup=1, active=3)\n\
                save = lambda it: it.export_chrome_trace('trace.json')\n\
                with torch.profiler.profile(schedule=plan, on_trace_ready=save, record_shapes=True) as it:\n \
                for _ in range(4): model(torch.ones(8, 8)).sum().backward(); it.step()";
    let run = Scenario::new().command(Command::new("torch-python").args(["-c", code]));
    let trace = run.directory.path().join("trace.json");
    assert_perfetto_agrees(&trace, "category != 'Trace'");
    let report = cli::report(&trace, &[]);
    assert_eq!(report["steps"]["count"], 3);
    assert_eq!(cli::figure(&report, "ProfilerStep#/aten::linear/aten::addmm", "count"), 3.0);
}

/// A message of numbers and of other messages, each with its tag.
fn message(numbers: &[(u32, u64)], parts: &[(u32, Vec<u8>)]) -> Vec<u8> {
    let mut out = Vec::new();
    numbers.iter().for_each(|(tag, number)| uint64::encode(*tag, number, &mut out));
    parts.iter().for_each(|(tag, part)| bytes::encode(*tag, part, &mut out));
    out
}

/// What Perfetto's own SDK writes: interned names, a default track, and a clock that counts microseconds
/// from the packet before.
pub(super) fn from_the_sdk() -> Vec<u8> {
    let packet = |numbers: &[_], parts: &[_]| (1, message(&[&[(10, 7)], numbers].concat(), parts));
    let event =
        |delta, numbers: &[_]| packet(&[(8, delta), (13, 2)], &[(11, message(numbers, &[]))]);
    let clocks = [&[(1, 6), (2, 5_000_000)][..], &[(1, 64), (2, 5000), (3, 1), (4, 1000)]]
        .map(|it| (1, message(it, &[])));
    let defaults = message(&[(58, 64)], &[(11, message(&[(11, 1)], &[]))]);
    let names =
        [(1, "draw"), (2, "load")].map(|(id, name)| (2, message(&[(1, id)], &[(2, name.into())])));
    let packets = [
        packet(
            &[(13, 1)],
            &[(6, message(&[], &clocks)), (59, defaults), (12, message(&[], &names))],
        ),
        packet(&[], &[(60, message(&[(1, 1)], &[(4, message(&[(1, 40), (2, 41)], &[]))]))]),
        packet(&[], &[(60, message(&[(1, 2), (5, 1)], &[(2, "loads".into())]))]),
        packet(&[], &[(60, message(&[(1, 3), (5, 1)], &[(2, "heap".into()), (8, Vec::new())]))]),
        event(10, &[(9, 1), (10, 1)]),
        event(1, &[(9, 1), (10, 2), (11, 2)]),
        event(2, &[(9, 2)]),
        event(4, &[(9, 2), (11, 2)]),
        event(1, &[(9, 4), (11, 3), (30, 9)]),
        packet(&[], &[(7, Vec::new())]),
    ];
    message(&[], &packets)
}

#[test]
#[ignore = "needs perfetto"]
fn perfettos_sdk() {
    let (report, said) = report(from_the_sdk(), &[]);
    assert_eq!(ranges(&report), ["draw 1 3000", "load 1 6000"]);
    assert_eq!(cli::rows(&report, "counters", &["name", "last"]), ["heap 9.0"]);
    assert_says(&said, &["skipped packets that hold no track event (1)"]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, from_the_sdk()).unwrap();
    assert_perfetto_agrees(file.path(), "true");
}
