//! Fields, locations, flows and GPU work in the recorder's trace, as Perfetto reads them.

use std::time::Duration;

use rangemark::source::{self, Annotation, DeviceWork, Location};
use rangemark::{Category, Color, Fields, Value, mark, range, start};
use rangemark_tests::cli;
use rangemark_tests::recording::{self, perfetto_rows as rows};

#[test]
#[ignore = "needs perfetto"]
fn fields_are_arguments_and_late_ones_replace_early_ones() {
    let run = recording::scenario().run(|| {
        let request = range!(fields: [id = u64::MAX >> 1, path = "/é", status = 0], "handle");
        mark!(fields: [hit = false, ratio = 0.5, offset = -3], "cache");
        request.record("status", 500);
        let upload = start!(payload: 7, "upload");
        upload.record("long", "x".repeat(300));
    });
    let from = "slice join args using (arg_set_id) where key glob 'debug.*' order by ts, key";
    assert_eq!(
        rows(&run, &["name", "key", "display_value"], from),
        [
            "handle debug.id 9223372036854775807",
            "handle debug.path /é",
            "handle debug.status 500",
            "cache debug.hit false",
            "cache debug.offset -3",
            "cache debug.ratio 0.5",
            &format!("upload debug.long {}", "x".repeat(256)),
            "upload debug.payload 7",
        ]
    );
}

/// There are more names than ids to intern them by, and a flight recorder must intern them anew.
#[test]
#[ignore = "needs perfetto"]
fn each_of_many_fields_keeps_its_name() {
    const RANGES: usize = 5000;
    fn names(number: usize) -> [String; 2] {
        ["early", "late"].map(|word| format!("{word}{}", number % 150))
    }
    for (keep, limit) in [("first", "1GB"), ("last", "100kB")] {
        let scenario = recording::scenario().env("RANGEMARK_TRACE_KEEP", keep);
        let run = scenario.env("RANGEMARK_TRACE_LIMIT", limit).run(|| {
            for number in 0..RANGES {
                let [early, late] = names(number);
                let add = |fields: &mut Fields| fields.add(&early, number);
                Annotation::new("step").fields(&add).range().record(&late, number);
            }
        });
        let from = "slice join args using (arg_set_id) where key glob 'debug.*' order by ts, key";
        let in_perfetto = rows(&run, &["substr(key, 7)", "int_value"], from);
        let all =
            (0..RANGES).flat_map(|number| names(number).map(|name| format!("{name} {number}")));
        assert!(Vec::from_iter(all).ends_with(&in_perfetto), "{in_perfetto:?}");
        assert!(in_perfetto.len() > 1000 && (in_perfetto.len() == 2 * RANGES) == (keep == "first"));

        let report = cli::report(&run.directory.path().join("traces"), &["--slowest=5000"]);
        let mut slowest = report["slowest"].as_array().unwrap().clone();
        slowest.sort_by_key(|row| row["start_ns"].as_u64());
        // The totals may add the slowest range, from before the timeline begins.
        let slowest = &slowest[slowest.len() - in_perfetto.len().div_ceil(2)..];
        let fields = slowest.iter().flat_map(|row| row["fields"].as_object().unwrap());
        assert_eq!(
            Vec::from_iter(fields.map(|(name, value)| format!("{name} {value}"))),
            in_perfetto
        );
    }
}

/// Numbered names soon share a path in the totals, and must still keep their own in the timeline.
#[test]
#[ignore = "needs perfetto"]
fn a_name_that_is_made_at_run_time_and_repeats_is_written_once_a_chunk() {
    const RANGES: usize = 20_000;
    fn name(number: usize) -> String {
        match number % 20 {
            0 => format!("tile {}", number % 2000),
            1 => "tile #".into(),
            _ => ["assemble", "solve"][number % 2].repeat(40),
        }
    }
    for (keep, limit) in [("first", "1GB"), ("last", "400kB")] {
        let scenario = recording::scenario().env("RANGEMARK_TRACE_KEEP", keep);
        let run = scenario.env("RANGEMARK_TRACE_LIMIT", limit).run(|| {
            for number in 0..RANGES {
                // A change of colour makes the recorder encode the event anew.
                let color = [Color::RED, Color::WHITE][number / 1000 % 2];
                let _range = Annotation::new(&name(number)).color(color).range();
            }
        });
        let in_perfetto = rows(&run, &["name"], "slice order by ts");
        assert!(Vec::from_iter((0..RANGES).map(name)).ends_with(&in_perfetto));
        assert!(in_perfetto.len() > 2000 && (in_perfetto.len() == RANGES) == (keep == "first"));
        let [file] = cli::files(&run.directory.path().join("traces")).try_into().unwrap();
        assert!(file.metadata().unwrap().len() < 60 * RANGES as u64);
    }
}

#[test]
#[ignore = "needs perfetto"]
fn the_longest_event_is_whole() {
    let run = recording::scenario().run(|| {
        let long = "x".repeat(5000);
        let add = |fields: &mut rangemark::Fields| {
            (0..16).for_each(|number| fields.add(&format!("{number}{long}"), &long));
        };
        drop(Annotation::new(&long).fields(&add).range());
    });
    let from = "slice join args using (arg_set_id) where key glob 'debug.*' and dur > 0";
    assert_eq!(rows(&run, &["length(name)", "count(*)"], from), ["4096 16"]);
}

#[test]
#[ignore = "needs perfetto"]
fn each_event_has_the_place_where_it_is_written() {
    let run = recording::scenario().run(|| {
        println!("{}", line!());
        for i in 0..2 {
            let _first = range!("same");
            let _second = range!("same");
            mark!("made {i}");
        }
    });
    let source = |key| format!("extract_arg(arg_set_id, 'source.{key}')");
    let [file, module, line] = ["file_name", "function_name", "line_number"].map(source);
    let first: u32 = run.stdout.trim().parse().unwrap();
    let at = |name: &str, offset| {
        format!("{name} tests/tests/recorder/fields.rs recorder::fields {}", first + offset)
    };
    let turn = |i| [at("same", 2), at("same", 3), at(&format!("made {i}"), 4)];
    assert_eq!(
        rows(&run, &["name", &file, &module, &line], "slice order by ts"),
        [turn(0), turn(1)].concat()
    );
}

#[test]
#[ignore = "needs perfetto"]
fn a_site_with_no_place_takes_the_one_that_is_given() {
    static HERE: Location = Location::new("here.rs", 7, "here");
    let run = recording::scenario().run(|| {
        let site = source::site(source::domain(""), "step").unwrap();
        for _ in 0..2 {
            drop(Annotation::at(site).range());
            drop(Annotation::at(site).location(&HERE).range());
        }
    });
    let line = "ifnull(extract_arg(arg_set_id, 'source.line_number'), 0)";
    assert_eq!(rows(&run, &["name", line], "slice order by ts"), ["step 0", "step 7"].repeat(2));
}

#[test]
#[ignore = "needs perfetto"]
fn a_path_that_changes_its_look_shows_each() {
    static IO: Category = Category::new(7, "io");
    let run = recording::scenario().run(|| {
        let site = source::site(source::domain(""), "step").unwrap();
        let plain = Annotation::at(site);
        let [red, blue] = [Color::RED, Color::BLUE].map(|color| plain.color(color));
        for look in [red, blue, blue.category(&IO), plain.category(&IO), plain] {
            (0..2).for_each(|_| drop(look.range()));
        }
    });
    let columns = [
        "printf('%x', ifnull(extract_arg(arg_set_id, 'debug.color'), 0))",
        "ifnull(extract_arg(arg_set_id, 'debug.category'), '-')",
    ];
    let expected = ["ffff0000 -", "ff0000ff -", "ff0000ff io", "0 io", "0 -"];
    assert_eq!(rows(&run, &columns, "slice order by ts"), expected.map(|row| [row; 2]).concat());
}

#[test]
fn names_that_are_the_same_once_clean_are_one_field() {
    let (mut fields, long) = (Fields::default(), "x".repeat(300));
    for value in [1, 2] {
        for name in [&b"\xff"[..], long.as_bytes(), b"", b"id", b"sixteen_and_more"] {
            fields.add(name, value);
        }
    }
    let names = ["\u{fffd}", &long[..256], "", "id", "sixteen_and_more"];
    assert_eq!(fields.iter().collect::<Vec<_>>(), names.map(|name| (name, Value::I64(2))));
}

#[test]
#[ignore = "needs perfetto"]
fn a_flow_leads_from_a_range_to_each_that_is_started_within_it() {
    let run = recording::scenario().run(|| {
        let request = start!("request");
        let query = Annotation::new("query").start_within(&request);
        std::thread::scope(|scope| {
            scope.spawn(|| drop(Annotation::new("render").start_within(&request)));
        });
        drop(Annotation::new("row").start_within(&query));
    });
    let from = "flow join slice anchor on anchor.id = slice_out
        join slice parent on parent.id = anchor.parent_id join slice child on child.id = slice_in
        order by child.ts";
    assert_eq!(
        rows(&run, &["parent.name", "child.name"], from),
        ["request query", "request render", "query row"]
    );
}

#[test]
#[ignore = "needs perfetto"]
fn gpu_work_lies_on_its_stream_at_its_own_time_even_if_it_overlaps() {
    let run = recording::scenario().run(|| {
        let step = range!("step");
        Annotation::new("launch").launch(5);
        let uptime = std::fs::read_to_string("/proc/uptime").unwrap();
        let seconds = uptime.split(' ').next().unwrap().parse().unwrap();
        let soon = Duration::from_secs_f64(seconds).as_nanos() as u64 + 1_000_000_000;
        rangemark::pause();
        for (name, stream, from, launch) in [("b", 7, 50, 0), ("a", 7, 0, 5), ("c", 8, 60, 0)] {
            let times = soon + from..soon + from + 100;
            Annotation::new(name).device_work(DeviceWork::new(1, stream, times, launch));
        }
        drop(step);
    });
    let from = "slice s join track on track.id = s.track_id left join flow on slice_in = s.id
        left join slice launch on launch.id = slice_out
        where track.name glob 'GPU*' and s.ts > (select ts + dur from slice where name = 'step')
        order by s.ts";
    assert_eq!(
        rows(&run, &["s.name", "track.name", "s.dur", "launch.name"], from),
        ["a GPU 1 stream 7 100 launch", "b GPU 1 stream 7 100 ", "c GPU 1 stream 8 100 "]
    );
}
