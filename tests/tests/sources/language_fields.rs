//! Fields, source locations and functions' names from C, C++ and Fortran.

use std::process::Command;

use rangemark_tests::perfetto::select;
use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{Run, Scenario, nsys, prefix};

const STRICT: &str = "-pedantic -Wconversion -Wshadow -lrangemark";

fn c(name: &str) -> Command {
    Command::new(prefix::compile(name, &format!("cc -std=c99 tests/programs/fields.c {STRICT}")))
}

fn cpp(name: &str, compiler: &str, source: &str) -> Command {
    let line = format!("{compiler} tests/programs/{source}.cpp {STRICT}");
    Command::new(prefix::compile(name, &line))
}

fn under_nvtx(command: &mut Command) -> Run {
    Scenario::new().nvtx().env("STANDIN_NVTX", "extensions").command(command)
}

const PUSHED: &str = "push pushed {id=-7 load=0.5 hit=true path='/a'}";

const EVENTS: [&str; 6] = [
    PUSHED,
    "push scope",
    "start interval",
    "end interval {peer='é'}",
    "pop {bytes=4096u}",
    "pop {status=500}",
];

#[test]
fn c_attaches_fields_at_the_open_and_later() {
    let mut program = c("fields-c");
    let run = under_nvtx(&mut program);
    assert_eq!(run.events("nvtx"), EVENTS);
    run.assert_warnings(&[]);
    let without = Scenario::new().nvtx().command(&mut c("fields-c")).events("nvtx");
    assert_eq!(without, EVENTS.map(|event| event.split(" {").next().unwrap()));
}

#[test]
fn a_mistake_costs_only_its_own_field() {
    let run = under_nvtx(c("fields-mistakes").arg("mistakes"));
    let many: Vec<_> = (0..16).map(|at| format!("{}=0", &"abcdefghijklmnopq"[at..])).collect();
    let huge = "x".repeat(256);
    assert_eq!(
        run.events("nvtx"),
        [
            "mark no array",
            &format!("mark odd {{(null)='(null)'}} {{bad \u{FFFD}='\u{FFFD}'}} {{huge='{huge}'}}"),
            "mark old",
            &format!("mark many {{{}}}", many.join(" ")),
        ]
    );
    run.assert_warnings(&["invalid handle", "\"q\" is left out"]);
    Scenario::new().command(c("fields-mistakes").arg("mistakes")).assert_warnings(&[]);
}

#[test]
#[ignore = "needs g++, clang"]
fn cpp_attaches_the_same_fields() {
    for compiler in ["g++ -std=c++14", "clang++ -std=c++17 -O2"] {
        let run = under_nvtx(&mut cpp("fields-cpp", compiler, "fields"));
        let one_place = ["push first", "pop", "push second", "pop", "push first", "pop"];
        assert_eq!(run.events("nvtx"), [EVENTS, one_place].concat());
        run.assert_warnings(&[]);
    }
    cpp("fields-disabled", "g++ -std=c++14 -DRANGEMARK_DISABLE", "fields");
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_attaches_the_same_fields() {
    let sources = "PREFIX/include/rangemark.f90 tests/programs/fields.f90";
    let line = format!("gfortran {sources} -std=f2008 -O2 -fcheck=bounds -lrangemark");
    let run = under_nvtx(&mut Command::new(prefix::compile("fields-fortran", &line)));
    let start = format!("start interval {{long='{}'}}", "x".repeat(256));
    assert_eq!(run.events("nvtx"), [PUSHED, &start, EVENTS[3], "mark odd {e=''}", EVENTS[5]]);
    run.assert_warnings(&["a field of type 0 is left out"]);
}

#[test]
#[ignore = "needs nsys, sqlite3"]
fn nsight_shows_the_fields_of_c() {
    let fields =
        nsys::profile(&c("fields-nsys")).query("select jsonText from events where name = 'pushed'");
    assert_eq!(fields, [r#"{"id":-7,"load":0.5,"hit":"true","path":"\/a"}"#]);
}

/// Each slice's name, and then the arguments with these `keys`.
fn recorded(mut program: Command, keys: &[&str]) -> Vec<Vec<String>> {
    let recorded = Recorded::by(recording::scenario(), &mut program);
    let arguments: Vec<_> =
        keys.iter().map(|key| format!("extract_arg(arg_set_id, '{key}')")).collect();
    let columns: Vec<_> =
        ["name"].into_iter().chain(arguments.iter().map(String::as_str)).collect();
    let [rows] = select(&recorded.file(), [(&columns[..], "slice order by ts")]);
    rows
}

#[test]
#[ignore = "needs g++, clang, perfetto"]
fn the_trace_says_where_each_annotation_is_written() {
    let keys = ["source.file_name", "source.function_name", "source.line_number"];
    let here = ["pushed", "tests/programs/fields.c", "main", "37"];
    assert_eq!(recorded(c("located-c"), &keys)[..2], [here, ["scope", "", "", ""]]);
    for compiler in ["g++", "clang++"] {
        let at = |name, line| [name, "tests/programs/fields.cpp", "main", line];
        let expected = [
            at("pushed", "8"),
            at("scope", "10"),
            at("interval", "11"),
            at("first", "18"),
            at("second", "18"),
            at("first", "18"),
        ];
        assert_eq!(recorded(cpp("located-cpp", compiler, "fields"), &keys), expected);
    }
}

#[test]
#[ignore = "needs g++, clang, perfetto"]
fn a_member_function_is_named_with_its_class_and_a_free_one_without_its_namespace() {
    for compiler in ["g++ -std=c++14", "g++ -std=c++20 -O2 -flto", "clang++ -std=c++14"] {
        let keys = ["debug.expected", "source.file_name", "source.line_number"];
        let rows = recorded(cpp("functions", compiler, "functions"), &keys);
        assert_eq!(rows[0], ["update", "update", "tests/programs/functions.cpp", "8"]);
        let wrong: Vec<_> = rows.iter().filter(|row| row[0] != row[1]).collect();
        assert!(wrong.is_empty() && rows.len() == 26, "{compiler}: {} {wrong:?}", rows.len());
    }
}
