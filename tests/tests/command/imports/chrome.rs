//! Chrome's JSON, written by hand.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rangemark_tests::perfetto::{self, Timeline};
use rangemark_tests::{assert_says, build, cli};
use serde_json::{Value, json};

use super::{on, ranges, report};

fn whole(name: &str, start: u64, duration: u64) -> Value {
    json!({"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": start, "dur": duration})
}

fn list(events: &[Value]) -> String {
    Value::from(events).to_string()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn every_kind() -> Vec<Value> {
    let event = |phase: &str, name: &str, thread: &str, time: f64, more: Value| {
        let mut event = json!({"ph": phase, "name": name, "pid": "1", "tid": thread, "ts": time});
        event.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        event
    };
    vec![
        event("M", "process_name", "0", 0.0, json!({"args": {"name": "app"}})),
        event("M", "thread_name", "1", 0.0, json!({"args": {"name": "main"}})),
        event(
            "B",
            "outer",
            "1",
            1.0,
            json!({"args": {"rows": 5, "path": "a\"b", "shape": [1, 2]}}),
        ),
        whole("inner", 2, 3),
        whole("innermost", 2, 1),
        event("i", "hit", "1", 2.5, json!({"s": "t"})),
        event("E", "", "1", 100.001, json!({"args": {"status": -1}})),
        event("b", "request", "1", 200.0, json!({"cat": "net", "id": "0x1"})),
        event("b", "query", "io", 210.0, json!({"cat": "net", "id": "0x1"})),
        event("e", "query", "io", 220.0, json!({"cat": "net", "id": "0x1"})),
        event("e", "request", "io", 250.0, json!({"cat": "net", "id": "0x1"})),
        event("C", "queue", "1", 3.0, json!({"args": {"value": 4}})),
        event("C", "heap", "1", 3.0, json!({"args": {"used": 1.5, "free": "2"}})),
    ]
}

const EVERY_RANGE: [&str; 5] = [
    "outer 1 99001",
    "outer/inner 1 3000",
    "outer/inner/innermost 1 1000",
    "request 1 50000",
    "request/query 1 10000",
];

#[test]
fn each_kind_of_event_is_read_in_any_order_and_any_wrapping() {
    let (mut events, mut random) = (every_kind(), fastrand::Rng::with_seed(1));
    for round in 0..5 {
        let object =
            format!("{{\"before\": [{{}}], \"traceEvents\": {}, \"after\": 1}}", list(&events));
        let bytes = match round {
            0 => list(&events).into_bytes(),
            1 => object.into_bytes(),
            2 => gzip(object.as_bytes()),
            3 => format!("\u{feff}\r\n{object}").into_bytes(),
            _ => format!("\n{}", list(&events).replace("}]", "},\n]")).into_bytes(),
        };
        let (report, said) = report(bytes, &["--slowest=1"]);
        assert_eq!((ranges(&report), &*said), (EVERY_RANGE.map(String::from).to_vec(), ""));
        assert_eq!(cli::rows(&report, "marks", &["name", "count"]), ["hit 1"]);
        assert_eq!(
            cli::sorted_rows(&report, "counters", &["name", "last"]),
            ["heap free 2.0", "heap used 1.5", "queue 4.0"]
        );
        assert_eq!(cli::rows(&report, "slowest", &["process", "thread"]), ["app main"]);
        assert_eq!(
            report["slowest"][0]["fields"],
            json!({"rows": 5, "path": "a\"b", "shape": "[1,2]", "status": -1})
        );
        assert_eq!(report["incomplete"], false);
        random.shuffle(&mut events);
    }
}

#[test]
#[ignore = "needs perfetto"]
fn a_merged_import_is_one_of_our_traces() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("a.pt.trace.json"), list(&every_kind())).unwrap();
    let merged = directory.path().join("merged");
    build::output(cli::command(&["merge", "-o"]).arg(&merged).arg(directory.path()));
    assert_eq!(ranges(&cli::report(&merged, &[])), EVERY_RANGE);
    Timeline::import(&merged);
    let [slices] =
        perfetto::select(&merged, [(&["name", "dur"], "slice where dur > 0 order by ts, depth")]);
    let expected = ["outer 99001", "inner 3000", "innermost 1000", "request 50000", "query 10000"];
    assert_eq!(Vec::from_iter(slices.iter().map(|row| row.join(" "))), expected);
}

#[test]
fn rounding_is_no_overlap_and_a_range_that_crosses_another_keeps_its_time() {
    let events = [
        whole("first", 0, 11),
        whole("second", 10, 10),
        whole("inside", 15, 6),
        whole("left", 100, 50),
        whole("right", 120, 50),
    ];
    let expected = [
        "first 1 10000",
        "left 1 50000",
        "right 1 50000",
        "second 1 10000",
        "second/inside 1 5000",
    ];
    assert_eq!(ranges(&report(list(&events), &[]).0), expected);
}

#[test]
fn more_events_than_are_sorted_in_memory_are_all_read() {
    let events = (0..150_000_u64)
        .rev()
        .map(|at| format!(r#"{{"ph":"X","name":"é","ts":{},"dur":1}}"#, 2 * at));
    let (report, _) = report(format!("[{}]", Vec::from_iter(events).join(",")), &[]);
    assert_eq!(ranges(&report), ["é 150000 150000000"]);
}

#[test]
fn a_file_that_is_cut_off_or_damaged_gives_what_it_has_and_is_incomplete() {
    let text = list(&Vec::from_iter((0..2000).map(|step| whole("step", 10 * step, 5))));
    let second = text.match_indices("},").nth(1).unwrap().0 + 2;
    let packed = gzip(text.as_bytes());
    for (bytes, words) in [
        (text.as_bytes()[..second].to_vec(), "cut off"),
        (text.as_bytes()[..second + 9].to_vec(), "cut off"),
        (packed[..packed.len() / 2].to_vec(), "cut off"),
        (
            format!("{}{{\"ts\": NaN}}]", &text[..second]).into_bytes(),
            &*format!("damaged at byte {second}"),
        ),
    ] {
        let (report, said) = report(bytes, &[]);
        assert!(said.contains(words) && report["incomplete"] == true, "{said}");
        assert!(cli::figure(&report, "step", "count") >= 2.0);
    }
}

#[test]
fn what_is_skipped_is_said() {
    let odd = [
        json!({"ph": "s", "ts": 1}),
        json!({"ph": "P", "ts": 1}),
        json!({"ph": "E", "ts": 9}),
        json!({"ph": "X"}),
    ];
    let mut bytes = list(&[&[whole("caf?", 0, 1)], &odd[..]].concat()).into_bytes();
    bytes.iter_mut().filter(|byte| **byte == b'?').for_each(|byte| *byte = 0xe9);
    let (report, said) = report(bytes, &[]);
    assert_eq!(ranges(&report), ["caf\u{fffd} 1 1000"]);
    let parts = [
        "input: skipped ends that have no begin (1)",
        "events of the phase \"P\" (1)",
        "events with no valid time (1)",
        "flow events (1)",
    ];
    assert_says(&said, &parts);
}

#[test]
fn any_other_file_is_called_what_it_seems_to_be() {
    let huge = format!("[{{\"args\": {{\"a\": {}", "[".repeat(70 << 20));
    let crowd =
        Vec::from_iter((0..140_000).map(|tid| format!(r#"{{"ph":"i","ts":0,"tid":{tid}}}"#)));
    for (bytes, words) in [
        (&b"\x7fELF\x02\x01"[..], "it seems to be a program"),
        (b"SQLite format 3\0", "an SQLite database"),
        (b"\xff\xfe[\0{\0", "UTF-16"),
        (b"\nsome notes", "it seems to be text"),
        (b"[section]\nkey = 1", "it seems to be text"),
        (br#"{"shared": {}, "profiles": []}"#, "JSON with no \"traceEvents\""),
        (br#"{"traceEvents": []}"#, "has no events"),
        (br#"[{"name": "row"}]"#, "only entries that have no \"ph\" (1)"),
        (br#"{"traceEvents": [{"ph": "X""#, "cut off before its first event"),
        (b"\x0a\x02\x0a\x00", "only packets that hold no track event (1)"),
        (huge.as_bytes(), "past the limit"),
        (format!("[{}]", crowd.join(",")).as_bytes(), "past the limit"),
    ] {
        let run = on(bytes, &["report"]);
        assert!(
            run.status.code() == Some(1) && run.stderr.contains(words),
            "{words}: {}",
            run.stderr
        );
    }
}

/// What `torch.profiler` writes for two steps on a GPU, whose runtime's names begin with `api`.
fn from_torch(api: &str, rank: u32) -> String {
    let mut events = vec![
        json!({"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "pid": "Spans", "ts": 0, "dur": 999}),
    ];
    for step in [3, 4] {
        let at = |category: &str, name: &str, start: u64, duration: u64, id: u64| {
            let is_on_gpu = category == "kernel" || category.starts_with("gpu");
            let arguments =
                json!({"correlation": 10 * step + id, "device": 0, "stream": 7, "bytes": 64});
            let place = if is_on_gpu { 0 } else { 4000 + rank };
            let start = 100 * step + start;
            json!({"ph": "X", "cat": category, "name": name, "pid": place, "tid": place, "ts": start, "dur": duration, "args": arguments})
        };
        events.extend([
            at("kernel", "gemm", 20, 30, 1),
            at("kernel", "ncclDevKernel_AllReduce", 50, 20, 2),
            at("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 70, 5, 3),
            at("gpu_user_annotation", "ProfilerStep", 20, 55, 0),
            at("user_annotation", &format!("ProfilerStep#{step}"), 0, 90, 0),
            at("cpu_op", "aten::mm", 10, 10, 0),
            at("cuda_runtime", &format!("{api}LaunchKernel"), 10, 5, 1),
            at("cuda_runtime", &format!("{api}LaunchKernel"), 30, 5, 2),
            at("cuda_runtime", &format!("{api}MemcpyAsync"), 40, 40, 3),
        ]);
    }
    let devices = json!([{"id": 0, "name": "Model 0"}]);
    json!({"traceEvents": events, "distributedInfo": {"rank": rank}, "deviceProperties": devices})
        .to_string()
}

#[test]
fn torchs_kernels_lie_under_their_operators_in_its_steps() {
    for api in ["cuda", "hip"] {
        let (report, said) = report(from_torch(api, 5), &[]);
        let mut rows = cli::sorted_rows(&report, "ranges", &["path", "count", "gpu_self_ns"]);
        rows.retain(|row| !row.ends_with("null"));
        assert_eq!(rows, ["ProfilerStep# 2 50000", "ProfilerStep#/aten::mm 2 60000"]);
        let device =
            cli::rows(&report, "devices", &["name", "rank", "kernels", "busy_ns", "exposed_ns"]);
        assert_eq!((device, &*said), (vec!["Model 0 5 4 70000 40000".to_owned()], ""));
        assert_eq!(cli::rows(&report, "copies", &["count", "bytes"]), ["2 128"]);
        assert_eq!([&report["steps"]["count"], &report["steps"]["median_ns"]], [2, 90_000]);
        assert_eq!(report["incomplete"], false);
    }
}

#[test]
fn imports_pass_through_the_gate_and_the_flame_graph() {
    let directory = tempfile::tempdir().unwrap();
    for (name, time) in [("before", 1000), ("after", 3000)] {
        let events = Vec::from_iter((0..20).map(|step| whole("step", step * time, time)));
        std::fs::write(directory.path().join(name), list(&events)).unwrap();
    }
    let code = |line: &str| {
        let mut command = cli::command(&Vec::from_iter(line.split(' ')));
        command.current_dir(&directory).output().unwrap().status.code()
    };
    assert_eq!(code("diff before after --fail-above=10%"), Some(1));
    assert_eq!(code("diff after before --fail-above=10%"), Some(0));
    assert_eq!(code("flame before -o a.svg"), Some(0));
}

/// `ROUNDS` sets how many changed files are tried.
#[test]
fn no_change_to_a_file_makes_a_reader_panic() {
    use rangemark_profile::{Profile, Query, Trace};
    let seeds = [
        list(&every_kind()).into_bytes(),
        from_torch("cuda", 0).into_bytes(),
        super::writers::from_the_sdk(),
    ];
    let words = [
        "-",
        "9999999999999999",
        "1e18",
        "\"",
        "{",
        "}",
        "\\u",
        "null",
        "é",
        "E",
        "B",
        "b",
        "e",
        "0",
        "\u{7f}",
    ];
    let (file, mut random) = (tempfile::NamedTempFile::new().unwrap(), fastrand::Rng::with_seed(2));
    let mut read = 0;
    for round in 0..std::env::var("ROUNDS").map_or(1500, |it| it.parse().unwrap()) {
        let mut bytes = seeds[round % seeds.len()].clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            let end = bytes.len().min(at + random.usize(..3));
            match random.bool() {
                true => bytes[at] = random.u8(..),
                false => drop(bytes.splice(at..end, words[random.usize(..words.len())].bytes())),
            }
        }
        std::fs::write(&file, bytes).unwrap();
        let Ok(mut trace) = Trace::open(&[&file]) else { continue };
        let profile = Profile::read(&mut trace, &Query { slowest: 2, ..Query::default() }).unwrap();
        read += usize::from(profile.findings().len() <= 5);
        trace.write(&mut std::io::sink()).unwrap();
    }
    assert!(read > 500, "{read}");
}

#[test]
fn no_picture_overwrites_an_imported_trace() {
    let text = list(&[whole("step", 0, 5)]).into_bytes();
    for bytes in [gzip(&text), text] {
        let run = on(&bytes, &["flame", "-o", "input"]);
        assert_says(&run.stderr, &["it is a trace, which would be lost"]);
    }
}
