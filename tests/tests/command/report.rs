//! `rangemark report`, `merge` and `flame`, on good traces and on bad ones.

use std::fs;
use std::path::{Path, PathBuf};

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::recording::record;
use rangemark_tests::{Run, Scenario, assert_says, build, cli};
use serde_json::Value;

/// Written by the first release. Every later one must read it, so it is never made anew.
fn fixture() -> PathBuf {
    build::root().join("tests/fixtures/format-1.pftrace")
}

fn text(arguments: &[&str], traces: &Path) -> String {
    build::output(cli::command(arguments).arg(traces))
}

/// Runs the command on a file called `input` that holds `bytes`.
fn on_bytes(arguments: &[&str], bytes: &[u8]) -> Run {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("input"), bytes).unwrap();
    Scenario::new().may_fail().command(cli::command(arguments).arg("input").current_dir(&directory))
}

fn number(report: &Value, section: &str, name: &str, key: &str) -> u64 {
    let row = report[section].as_array().unwrap().iter().find(|row| row["name"] == name);
    row.unwrap()[key].as_u64().unwrap()
}

#[test]
fn a_trace_of_format_1_reads_as_it_always_did() {
    for trace in [fixture(), fixture().with_file_name("format-1-merged.pftrace")] {
        let expected = fs::read_to_string(trace.with_extension("txt")).unwrap();
        assert_eq!(text(&["report"], &trace), expected);
    }
}

/// One of each thing that format 2 keeps at its limit. They too are never made anew.
#[test]
#[ignore = "needs perfetto"]
fn stored_traces_with_totals_read_as_they_always_did() {
    let keeps = [("first", true), ("last", true), ("totals", false)];
    for (version, (keep, has_slices)) in [2, 3].into_iter().flat_map(|it| keeps.map(|k| (it, k))) {
        let trace = fixture().with_file_name(format!("format-{version}-{keep}.pftrace"));
        let report = cli::report(&trace, &["--threads", "--fold"]);
        let keys = ["path", "thread", "count", "unfinished", "total_ns", "self_ns", "bytes"];
        let expected = fs::read_to_string(trace.with_extension("txt")).unwrap();
        assert_eq!(cli::rows(&report, "ranges", &keys), Vec::from_iter(expected.lines()));
        assert_eq!(!Timeline::import(&trace).slices.is_empty(), has_slices);
    }
}

#[test]
#[ignore = "needs perfetto"]
fn perfetto_agrees_on_the_trace_of_format_1() {
    Timeline::import(&fixture()).assert_report_agrees(&fixture());
}

#[test]
fn recursion_counts_once_and_self_times_add_up() {
    let recorded = record(&["recursion"]);
    assert_eq!(
        recorded.sorted_ranges(&[], &["depth", "name", "count"]),
        [
            "0 all 1",
            "1 direct 10",
            "1 ping 1",
            "2 pong 1",
            "3 ping 1",
            "4 pong 1",
            "5 ping 1",
            "6 pong 1"
        ]
    );
    assert_eq!(
        recorded.sorted_ranges(&["--flat"], &["name", "count"]),
        ["all 1", "direct 10", "ping 3", "pong 3"]
    );
    for options in [&[][..], &["--flat"]] {
        let report = cli::report(&recorded.traces, options);
        let get = |name, key| number(&report, "ranges", name, key);
        for name in ["direct", "ping", "pong"] {
            assert_eq!(
                get(name, "total_ns"),
                get(name, "max_ns"),
                "the outermost range is the total"
            );
            assert!(get(name, "total_ns") >= 10_000_000);
        }
        let rows = report["ranges"].as_array().unwrap();
        let own: u64 = rows.iter().map(|row| row["self_ns"].as_u64().unwrap()).sum();
        assert_eq!([own, get("all", "total_ns")], [report["wall_ns"].as_u64().unwrap(); 2]);
    }
}

#[test]
fn top_keeps_the_largest_rows_with_their_parents() {
    let all = cli::rows(&cli::report(&fixture(), &[]), "ranges", &["path"]);
    assert_eq!(all[..3], ["step", "step/layer 0", "step/layer 0/transpose"]);
    let top = cli::rows(&cli::report(&fixture(), &["--top", "2"]), "ranges", &["kind", "path"]);
    assert_eq!(top, ["range step", "range step/layer 0", "start_end request 7"]);
    assert!(text(&["report", "--top", "2"], &fixture()).contains("… and 4 smaller rows"));
}

#[test]
fn csv_has_the_rows_of_json() {
    let report = cli::report(&fixture(), &["--threads"]);
    let csv = text(&["report", "--threads", "--format=csv"], &fixture());
    let mut lines = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let keys = lines.next().unwrap();
    let rows =
        ["ranges", "marks", "counters"].map(|key| report[key].as_array().unwrap().clone()).concat();
    assert_eq!(lines.clone().count(), rows.len());
    for (cells, row) in lines.zip(&rows) {
        for (key, value) in row.as_object().unwrap().iter().filter(|(key, _)| *key != "path") {
            let expected = value.as_str().map_or(value.to_string().replace("null", ""), Into::into);
            assert_eq!(cells[keys.iter().position(|known| known == key).unwrap()], expected);
        }
    }
}

#[test]
fn the_table_fits_the_terminal_and_has_colour_only_there() {
    let recorded = record(&["flood"]);
    for columns in [40, 80, 140] {
        let mut report = cli::command(&["report", "--top=80"]);
        let table = build::output(report.arg(&recorded.traces).env("COLUMNS", columns.to_string()));
        let widest = table.lines().map(|line| line.chars().count()).max().unwrap();
        assert!((columns - 10..=columns).contains(&widest) && table.contains("total"), "{table}");
        assert!(!table.contains('\x1b'));
        assert_eq!(table.contains("A wider terminal"), columns < 140, "{table}");
    }
}

#[test]
#[ignore = "needs script"]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let is_coloured = |no_color: Option<&str>| {
        let mut script = std::process::Command::new("script");
        script.args(["-qec", "\"$COMMAND\" report \"$TRACE\"", "/dev/null"]).env_remove("NO_COLOR");
        script.env("COMMAND", cli::path()).env("TRACE", fixture()).env("TERM", "xterm");
        let table =
            Scenario::new().command(script.envs(no_color.map(|value| ("NO_COLOR", value)))).stdout;
        assert!(table.contains("transpose"), "{table}");
        table.contains('\x1b')
    };
    assert_eq!([is_coloured(None), is_coloured(Some("1"))], [true, false]);
}

#[test]
fn names_past_the_limits_fold_and_nothing_is_lost() {
    let recorded = record(&["flood"]);
    let report = cli::report(&recorded.traces, &["--flat", "--no-fold"]);
    assert_eq!(report["ranges"].as_array().unwrap().len(), 10_000 + 5);
    let counts = ["(other names)", "late literal", "even", "odd", "(deeper ranges)"]
        .map(|name| number(&report, "ranges", name, "count"));
    assert_eq!(counts, [500, 1, 32, 32, 136]);
    assert_eq!(cli::rows(&report, "counters", &["name"]), ["late counter"]);
    assert!(text(&["report", "--top=3"], &recorded.traces).contains("10,000 names"));
}

#[test]
fn call_paths_past_the_limit_fold_too() {
    let csv = text(&["report", "--flat", "--no-fold", "--format=csv"], &record(&["paths"]).traces);
    let rows = csv
        .lines()
        .filter(|line| line.starts_with("range,"))
        .map(|line| line.split(',').collect::<Vec<_>>());
    let (folded, kept): (Vec<_>, Vec<_>) = rows.partition(|row| row[1] == "(other names)");
    let count = |rows: Vec<Vec<&str>>| rows.iter().map(|row| row[3].parse::<u32>().unwrap()).sum();
    assert_eq!((count(kept), count(folded)), (100_000_u32, 260 * 401 - 100_000));
}

#[test]
fn names_stay_text_in_every_output() {
    let names = [
        "\x1b[2J\u{9b}31m\u{202e}\nnext",
        "=HYPERLINK(\"a\",\"b\")",
        "<script>alert(1)</script>&",
        "a;b",
        "# layer 3",
        "kernel_[k]",
    ];
    let recorded = record(&[&["names"], &names[..]].concat());
    let mut found = cli::rows(&cli::report(&recorded.traces, &[]), "marks", &["name"]);
    found.sort_by_key(|name| names.iter().position(|known| known == name));
    assert_eq!(found, names);

    let svg = recorded.run.directory.path().join("flame.svg");
    build::output(cli::command(&["flame", "--threads", "-o"]).arg(&svg).arg(&recorded.traces));
    let svg = fs::read_to_string(svg).unwrap();
    let [table, csv, json] = ["table", "csv", "json"]
        .map(|format| text(&["report", "--threads", "--format", format], &recorded.traces));
    for output in [&table, &csv, &json, &svg] {
        assert!(!output.contains(['\x1b', '\u{9b}', '\u{202e}']) && !output.contains("\nnext"));
    }
    assert!(table.contains(r"\u{1b}[2J\u{9b}31m\u{202e}\nnext"));
    assert!(csv.contains("\"'=HYPERLINK(") && !csv.contains(",=") && !csv.contains(",\"="));
    assert!(!svg.contains("<script>alert"));
    let svg = svg.replace('\u{200b}', "");
    for title in [
        "&lt;script&gt;alert(1)",
        "a\u{37e}b [",
        "# layer 3 [# layer 3] · ",
        "kernel_[k] [kernel_[k]] · ",
    ] {
        assert!(svg.contains(&format!("<title>{title}")), "no {title:?}");
    }
}

#[test]
fn the_flame_graph_has_each_path_at_its_total() {
    let directory = tempfile::tempdir().unwrap();
    let svg = directory.path().join("flame.svg");
    build::output(cli::command(&["flame", "-o"]).arg(&svg).arg(fixture()));
    let svg = fs::read_to_string(svg).unwrap().replace(['\u{200b}', ','], "");
    let report = cli::report(&fixture(), &[]);
    for row in report["ranges"].as_array().unwrap().iter().filter(|row| row["kind"] == "range") {
        let domain = row["domain"].as_str().filter(|domain| !domain.is_empty());
        let domain = domain.map_or(String::new(), |domain| format!(" [{domain}]"));
        let (name, total) = (row["name"].as_str().unwrap(), row["total_ns"].as_u64().unwrap());
        let start = format!("{name}{domain} · {} · ", rangemark_profile::text::duration(total));
        let mut titles = svg.split("<title>").filter_map(|rest| rest.split('<').next());
        let end = format!("% ({total} ns");
        assert!(titles.any(|it| it.starts_with(&start) && it.contains(&end)), "no {start}");
    }
}

#[test]
fn merging_drops_the_filler_and_changes_no_figure() {
    let recorded = record(&["crowd", "20"]);
    let merged = cli::merge(&recorded.traces);
    let size = |path: &Path| fs::metadata(path).unwrap().len();
    assert!(size(&merged) < size(&recorded.file()) * 2 / 3);
    let report = cli::report(&recorded.traces, &["--threads"]);
    assert_eq!(cli::report(&merged, &["--threads"]), report);

    // Into one of its inputs, which holds the same events as the other.
    let run = Scenario::new().command(cli::command(&["merge", "-o"]).args([
        &merged,
        &merged,
        &recorded.traces,
    ]));
    assert!(run.stderr.contains("counting it once"));
    assert_eq!(cli::report(&merged, &["--threads"]), report);
}

#[test]
fn a_file_that_is_cut_off_gives_what_is_whole() {
    let bytes = fs::read(record(&["ranges", "500"]).file()).unwrap();
    let mut last = 0;
    for length in (1700..bytes.len()).step_by(401) {
        let run = on_bytes(&["report", "--format=json"], &bytes[..length]);
        run.assert_warnings(&["input: cut off"]);
        let report: Value = serde_json::from_str(&run.stdout).unwrap();
        let events = report["processes"][0]["events"].as_u64().unwrap();
        assert!(report["cut_off"] == true && events >= last);
        last = events;
    }
    assert_eq!(last, 1000);
}

#[test]
fn a_foreign_or_damaged_file_gives_a_clear_message() {
    let good = fs::read(fixture()).unwrap();
    let changed = |at: usize, to: &[u8]| [&good[..at], to, &good[at + to.len()..]].concat();
    for (bytes, message) in [
        (b"{\"traceEvents\": []}".to_vec(), "input is not a rangemark trace"),
        (b"\x0a\x04\x40\x01\x50\x01".to_vec(), "only packets that hold no track event"),
        (changed(19, &[99]), "format version 99, and this release reads up to 3"),
    ] {
        let run = on_bytes(&["report"], &bytes);
        run.assert_warnings(&[message]);
        assert_eq!(run.status.code(), Some(1));
    }
    for damage in [&[0; 200][..], b"\x0a\xff\xff\xff\xff\xff\xff\x7f"] {
        let run = on_bytes(&["report"], &changed(1545, damage));
        assert_says(&run.stderr, &["input", "damaged"]);
        assert_says(&run.stdout, &["These figures are incomplete."]);
    }
    on_bytes(&["flame", "-o=input.pftrace"], &good).assert_warnings(&["-o names the picture"]);
    on_bytes(&["report"], b"").assert_warnings(&["cut off", "nothing was recorded"]);
    on_bytes(&["report", "missing"], &good).assert_warnings(&["cannot open missing: No such file"]);
    on_bytes(&["report", "."], &good).assert_warnings(&[". holds no *.pftrace or *.json file"]);
}

#[test]
fn no_mutation_of_a_trace_crashes_the_command() {
    let seeds = ["1", "1-merged", "2-first", "2-last", "2-totals"].map(|format| {
        let name = format!("format-{format}.pftrace");
        let bytes = fs::read(fixture().with_file_name(&name)).unwrap();
        // Not within a stretch of zeros, so that few mutations are wasted on filler.
        let places: Vec<_> =
            (0..bytes.len() - 12).filter(|&at| bytes[at..][..8] != [0; 8]).collect();
        (name, bytes, places)
    });
    let commands = [
        &["report", "--threads"][..],
        &["report", "--format=csv"],
        &["merge", "-o=out"],
        &["flame", "-o=out"],
        &["view", "-o=page.html"],
    ];
    let (mut random, mut noticed) = (fastrand::Rng::with_seed(11), 0);
    for round in 0..600 {
        let (name, bytes, places) = random.choice(&seeds).unwrap();
        let mut bytes = bytes.clone();
        for _ in 0..random.usize(1..4) {
            let [at, from] = [(); 2].map(|()| *random.choice(places).unwrap());
            match random.u8(..5) {
                0 => bytes[at..][..random.usize(..10)].fill(0xff),
                1 => bytes.copy_within(from..from + 12, at),
                2 => bytes[at] = random.u8(..),
                _ => bytes[at] ^= 1 << random.u8(..8),
            }
        }
        let run = on_bytes(commands[round % commands.len()], &bytes);
        let story = format!("round {round}, from {name}: {}", run.stderr);
        let Some(code @ 0..=1) = run.status.code() else { panic!("{story}") };
        assert_eq!(code == 1, run.stderr.contains("rangemark: error: "), "{story}");
        noticed += usize::from(run.stderr.contains("damaged"));
    }
    assert!((50..550).contains(&noticed), "{noticed}");
}
