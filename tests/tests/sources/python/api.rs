//! `import rangemark`.

use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{Scenario, assert_says, build, cli, nsys, prefix};
use serde_json::json;

use super::{python, script};

const PYTHONS: [&str; 2] = ["python3", "torch-python"];

fn record(interpreter: &str, scene: &str) -> Recorded {
    let recorded = Recorded::by(
        recording::scenario(),
        &mut script(interpreter, &format!("python_api.py {scene}")),
    );
    recorded.run.assert_warnings(&[]);
    recorded
}

#[test]
fn each_call_reaches_each_vendors_tool() {
    let run =
        Scenario::new().nvtx().roctx().command(&mut script("python3", "python_api.py everything"));
    run.assert_warnings(&[]);
    assert_says(&run.stdout, &["True", "nvtx on", "roctx on"]);
    let nvtx = "push io@load color=FFFF0000, push solve, pop, push Grid.make, pop, push mesh@refine, \
                pop mesh, pop io, push pushed payload=i64:7, mark done, mark loss payload=f64:0.25, pop, \
                start request, end request";
    assert_eq!(run.events("nvtx").join(", "), nvtx);
    assert_eq!(run.events("roctx").len(), run.events("nvtx").len());
    assert_eq!(run.events("roctx")[1..4], ["push solve", "pop", "push Grid.make"]);

    let run = Scenario::new().command(&mut script("python3", "python_api.py everything"));
    assert!(run.stdout.starts_with("False") && run.stderr.is_empty(), "{run:?}");
}

#[test]
#[ignore = "needs nsys, sqlite3"]
fn nsight_shows_the_ranges_with_their_fields() {
    let profile = nsys::profile(&script("python3", "python_api.py everything"));
    let ranges = "select domain, name, depth from events where kind = 'range' order by start";
    let expected = [
        "io|load|0",
        "default|solve|0",
        "default|Grid.make|0",
        "mesh|refine|0",
        "default|pushed|0",
    ];
    assert_eq!(profile.query(ranges), expected);
    let fields =
        |name| profile.query(&format!("select jsonText from events where name = '{name}'"));
    assert_eq!(fields("load"), [r#"{"rows":5}"#]);
    assert_says(&fields("late fields").concat(), &[r#""status":200"#]);
}

#[test]
fn a_range_has_its_fields_and_its_place_in_the_source() {
    let report = cli::report(&record("python3", "everything").traces, &["--slowest=9"]);
    let source =
        std::fs::read_to_string(build::root().join("tests/programs/python_api.py")).unwrap();
    for (name, text, fields) in [
        ("load", "with rangemark.range(\"load\"", json!({"rows": 5, "status": 200})),
        ("solve", "@rangemark.range", json!({})),
    ] {
        let line = source.lines().position(|line| line.contains(text)).unwrap() + 1;
        let call =
            report["slowest"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        assert!(
            call["location"].as_str().unwrap().ends_with(&format!("python_api.py:{line}")),
            "{call}"
        );
        assert_eq!(call["fields"], fields);
    }
}

#[test]
fn a_field_of_any_type_never_raises() {
    let report = cli::report(&record("python3", "fields").traces, &["--slowest=1"]);
    let many = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, ...]";
    let expected = json!({
        "yes": true, "big": 1_u64 << 63, "huge": 1e30, "low": -1, "half": 0.5, "text": "a\u{fffd}\u{fffd}\u{fffd}",
        "empty": "", "none": "None", "bad": "<Hostile>", "many": many, "batch": "[Tensor[2, 3]]", "name": "n",
    });
    assert_eq!(report["slowest"][0]["fields"], expected);
}

#[test]
fn a_wrong_argument_raises_whether_or_not_anybody_listens() {
    let expected = [
        "TypeError: the name must be a str, or a function to decorate, not int",
        "TypeError: the name of a range in a `with` must be a str, not NoneType",
        "TypeError: rangemark.range decorates a function or a method, not <class '__main__.Grid'>",
        "ValueError: unknown colour \"blurple\": use a CSS name or #rrggbb",
        "TypeError: the domain must be a str, not int",
        "TypeError: the name must be a str, not bytes",
        "TypeError: the payload must be a number, not str",
        "TypeError: the value must be a number, not str",
    ];
    for scenario in [Scenario::new(), recording::scenario()] {
        let run = scenario.command(&mut script("python3", "python_api.py mistakes"));
        assert_eq!(Vec::from_iter(run.stdout.lines()), expected);
    }
}

#[test]
#[ignore = "needs torch"]
fn it_survives_exceptions_threads_forks_pickling_and_the_exit() {
    for interpreter in PYTHONS {
        let recorded = record(interpreter, "survives");
        let mut rows = recorded.sorted_ranges(&[], &["path", "count", "unfinished"]);
        rows.retain(|row| !row.contains("daemon"));
        let expected = [
            "forks 1 0",
            "shared 1 0",
            "shared/fails 1 0",
            "shared/fails/shared 1 0",
            "shared/fails/shared/<lambda> 1 0",
            "solve 4 0",
            "stage 1 0",
            "stage/shared 3 0",
        ];
        assert_eq!(rows[..8], expected, "{interpreter}");
        let threads = recorded.sorted_ranges(&["--threads"], &["thread", "path"]);
        assert_eq!(threads.iter().filter(|row| *row == "helper stage/shared").count(), 3);
    }
}

#[test]
#[ignore = "needs torch"]
fn coroutines_and_a_with_across_await_are_whole_calls_under_their_tasks_parent() {
    for interpreter in PYTHONS {
        let recorded = record(interpreter, "tasks");
        let expected = [
            "main 1 null",
            "main/request 1 null",
            "main/request/cancelled 1 2",
            "main/request/fetch 2 3",
            "main/request/fetch/wait 2 null",
            "main/request/fetch/wait/parse 2 null",
            "main/request/fetch/wait/parse/solve 2 null",
            "main/request/one 1 null",
            "main/request/one/query 1 null",
            "main/request/one/query/solve 1 null",
            "main/request/stream 1 5",
            "main/request/stream/solve 2 null",
            "main/request/two 1 null",
            "main/request/two/query 1 null",
            "main/request/two/query/solve 1 null",
            "main/solve 1 null",
        ];
        assert_eq!(
            recorded.sorted_ranges(&[], &["path", "count", "polls"]),
            expected,
            "{interpreter}"
        );
        let report = cli::report(&recorded.traces, &["--sum=status"]);
        assert!(cli::figure(&report, "main/request/one/query", "total_ns") >= 2e7);
        assert_eq!(report["ranges"][1]["sums"], json!({"status": 200}));
    }
}

#[test]
#[ignore = "needs torch"]
fn a_generator_is_one_call_and_its_consumers_ranges_stay_outside_it() {
    for interpreter in PYTHONS {
        let expected = [
            "first 1",
            "first/decorated 1",
            "first/decorated/solve 2",
            "first/produce 1",
            "first/produce/solve 1",
            "second 1",
            "second/solve 1",
        ];
        assert_eq!(
            record(interpreter, "generators").sorted_ranges(&[], &["path", "count"]),
            expected
        );
    }
}

#[test]
fn on_standby_only_a_capture_is_recorded() {
    let scenario = recording::scenario().env("RANGEMARK_STANDBY", "1");
    let recorded = Recorded::by(scenario, &mut script("python3", "python_api.py windows"));
    assert_eq!(recorded.sorted_ranges(&[], &["name"]), ["Grid.make"]);
}

#[test]
#[ignore = "needs nvtx-python"]
fn it_shares_one_engine_with_the_tools_that_run_loads() {
    let code = "import sys; sys.path.append(sys.argv[1]); import nvtx, rangemark\n\
                with rangemark.range('ours'), nvtx.annotate('theirs'), rangemark.range('inner'): pass";
    let mut program = python("nvtx-python");
    program.args(["-c", code]).arg(prefix::path().join("lib/rangemark/python"));
    let recorded = Recorded::by(prefix::injected(recording::scenario()), &mut program);
    assert_eq!(
        recorded.sorted_ranges(&[], &["path"]),
        ["ours", "ours/theirs", "ours/theirs/inner"]
    );
    assert_eq!(cli::files(&recorded.traces).len(), 1);
}

#[test]
#[ignore = "needs torch"]
fn pandas_takes_the_tables_that_read_gives() {
    let code = "import sys, pandas, rangemark\n\
                table = pandas.DataFrame(rangemark.read(sys.argv[1], under='load', flat=True)['ranges'])\n\
                print(sorted(table['name']), table['count'].sum())\n\
                try: rangemark.read('nowhere')\n\
                except ValueError as error: print(error)";
    let recorded = record("python3", "everything");
    let printed = build::output(python("torch-python").args(["-c", code]).arg(&recorded.traces));
    assert_says(&printed, &["['Grid.make', 'load', 'refine', 'solve'] 4 cannot open nowhere"]);
}

#[test]
#[ignore = "needs torch"]
fn the_examples_of_the_manual_run() {
    let page = std::fs::read_to_string(build::root().join("docs/python.md")).unwrap();
    let blocks = Vec::from_iter(
        page.split("```python\n").skip(1).map(|rest| rest.split("```").next().unwrap()),
    );
    let [annotates, reads] = blocks[..] else { panic!("the page must have two examples") };
    let recorded =
        Recorded::by(recording::scenario(), python("torch-python").args(["-c", annotates]));
    let directory = recorded.run.directory.path();
    std::fs::rename(recorded.file(), directory.join("python.pftrace")).unwrap();
    let printed = build::output(python("torch-python").args(["-c", reads]).current_dir(directory));
    assert_says(&printed, &["range load", "range solve"]);
}
