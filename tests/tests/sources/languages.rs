//! The C, C++ and Fortran APIs of librangemark.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{Run, Scenario, build, cli, prefix};

const C: &str = "cc -std=c99 -pedantic tests/programs/api.c";
const CPP: &str = "g++ -pedantic -Wconversion -Wshadow tests/programs/api.cpp";

fn c(what: &str) -> Command {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| prefix::compile("api-c", &format!("{C} -lrangemark")));
    let mut command = Command::new(&*PATH);
    command.arg(what);
    command
}

fn fortran() -> Command {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let sources = "PREFIX/include/rangemark.f90 tests/programs/api.f90";
        let flags = "-std=f2008 -fopenmp -fcheck=bounds -lrangemark";
        prefix::compile("api-fortran", &format!("gfortran {sources} {flags}"))
    });
    Command::new(&*PATH)
}

fn under_nvtx(mut command: Command) -> Run {
    Scenario::new().nvtx().command(&mut command)
}

fn symbols(file: &Path, options: &[&str]) -> BTreeSet<String> {
    let mut nm = Command::new("nm");
    let listing = build::output(nm.arg("--format=just-symbols").args(options).arg(file));
    listing
        .lines()
        .filter(|line| !line.is_empty() && !line.ends_with(':'))
        .map(Into::into)
        .collect()
}

const EVERYTHING: &[&str] = &[
    "push step",
    "domain dtFFT",
    "category dtFFT@7 io",
    "push dtFFT@transpose color=FFFF0000 category=7 payload=u64:42",
    "pop dtFFT",
    "push scope",
    "pop",
    "push dtFFT@scope color=FFFF0000 category=7 payload=u64:42",
    "pop dtFFT",
    "mark checkpoint",
    "mark depth payload=f64:1.5",
    "mark dtFFT@load payload=i32:-3",
    "start dtFFT@wait payload=i32:-3",
    "end dtFFT@wait",
    "device 0 rank 3",
    "start request",
    "thread io",
    "end request",
    "mark released",
    "pop",
];

#[test]
fn every_c_call_reaches_the_tool_from_either_library() {
    let mut with_archive =
        Command::new(prefix::compile("api-static", &format!("{C} -l:librangemark.a")));
    with_archive.arg("everything");
    for program in [c("everything"), with_archive] {
        let run = under_nvtx(program);
        assert_eq!(run.calls("nvtx"), EVERYTHING);
        assert!(run.stdout.starts_with("enabled 1\nrangemark: annotations are being sent"));
        run.assert_warnings(&[]);
    }
}

#[test]
#[ignore = "needs perfetto"]
fn the_same_c_program_serves_the_recorder_and_roctx_at_once() {
    let recorded = Recorded::by(recording::scenario().roctx(), &mut c("everything"));
    assert_eq!(recorded.run.events("roctx")[..3], ["push step", "push transpose", "pop"]);
    let timeline = Timeline::import(&recorded.file());
    let transpose = timeline.slice("transpose");
    assert_eq!(transpose.to_string(), "dtFFT@transpose color=FFFF0000 category=io payload=42");
    assert_eq!((transpose.depth, &*transpose.process), (1, "solver"));
    assert_eq!(timeline.metadata["mesh"], "rod");
}

#[test]
fn nothing_is_printed_when_nobody_listens() {
    for what in ["everything", "names", "misuse", "sizes", "leak", "exit"] {
        let run = Scenario::new().command(&mut c(what));
        assert_eq!(run.stdout.starts_with("enabled 0\n"), what == "everything");
        run.assert_warnings(&[]);
    }
}

#[test]
fn null_invalid_and_huge_names_arrive_clean() {
    let names = [
        "(null)",
        "",
        "bad \u{FFFD}\u{FFFD}",
        "🦀",
        "fifteen letters",
        "sixteen letters.",
        "more than sixteen \u{FFFD}",
        &"x".repeat(4096),
    ];
    let events = names.map(|name| [format!("push {name}"), format!("mark {name}"), "pop".into()]);
    let mut expected = events.concat();
    expected.extend(["thread bad \u{FFFD}".into(), "device 1 (null)".into()]);
    let run = under_nvtx(c("names"));
    assert_eq!(run.calls("nvtx"), expected);
    run.assert_warnings(&[]);
}

#[test]
fn bad_handles_and_surplus_pops_do_no_harm() {
    let run = under_nvtx(c("misuse"));
    assert_eq!(
        run.events("nvtx"),
        [
            "push scope",
            "mark bad handles color=FFFFFFFF",
            "start first",
            "end first",
            "start second",
            "mark both are still open",
            "end second",
            "pop",
        ]
    );
    run.assert_warnings(&[
        "pop without",
        "on another thread",
        "\"reddish\"",
        "invalid handle",
        "resume without",
    ]);
}

#[test]
fn attributes_may_be_shorter_or_longer() {
    let run = under_nvtx(c("sizes"));
    run.assert_warnings(&["start from RANGEMARK_ATTRIBUTES"]);
    assert_eq!(
        run.events("nvtx"),
        [
            "mark m",
            "mark d@m",
            "mark d@m color=FF0000FF",
            "mark d@m color=FF0000FF payload=f32:0.5"
        ]
    );
}

#[test]
fn ranges_that_never_end_fill_a_fixed_table() {
    let run = under_nvtx(c("leak"));
    assert_eq!(run.events("nvtx"), ["start room again", "end room again"]);
    run.assert_warnings(&["start/end ranges beyond 65536 are dropped"]);
    let recorded = Recorded::by(recording::scenario(), &mut c("leak"));
    assert_eq!(cli::report(&recorded.traces, &[])["dropped_events"], 1);
}

#[test]
fn an_exit_handler_may_be_the_first_to_annotate() {
    assert_eq!(under_nvtx(c("exit")).events("nvtx"), ["push at exit", "pop"]);
}

#[test]
#[ignore = "needs g++"]
fn every_cpp_call_reaches_the_tool() {
    for standard in ["c++14", "c++20"] {
        let program = prefix::compile(standard, &format!("{CPP} -std={standard} -lrangemark"));
        let run = under_nvtx(Command::new(program));
        assert_eq!(
            run.calls("nvtx"),
            [
                "thread main",
                "push plain",
                "push with\u{FFFD}nul color=FFFF0000",
                "push ",
                "domain dtFFT",
                "category dtFFT@7 io",
                "push dtFFT@all color=80FF0000 category=7 payload=f64:2.5",
                "pop dtFFT",
                "pop",
                "pop",
                "pop",
                "register throws",
                "push throws #",
                "push left open color=FF0000FF",
                "pop",
                "pop",
                "register coloured",
                "push dtFFT@coloured color=FF123456 #",
                "pop dtFFT",
                "push pushed",
                "pop",
                "push (null)",
                "pop",
                "mark view color=FFFFC0CB",
                "mark dtFFT@n payload=u64:1",
                "mark n payload=i64:-1",
                "mark n payload=i32:-2",
                "mark n payload=u32:1",
                "mark n payload=f32:0.5",
                "start first",
                "start dtFFT@second",
                "end first",
                "start third",
                "end dtFFT@second",
                "end third",
                "device 1 gpu",
            ]
        );
        assert!(run.stdout.starts_with("1 rangemark: annotations are being sent"));
        run.assert_warnings(&["range closed while another was open inside it"]);
    }
}

#[test]
#[ignore = "needs gfortran"]
fn every_fortran_call_reaches_the_tool() {
    let run = under_nvtx(fortran());
    let io = rangemark::source::category(None, "io").unwrap().id();
    assert_eq!(
        run.calls("nvtx"),
        [
            "thread main",
            "domain dtFFT",
            "push dtFFT@padded color=FFFF0000",
            "push plain",
            "pop",
            "pop dtFFT",
            "mark narrow color=FF0000FF category=7 payload=i64:-2",
            &format!("category dtFFT@{io} io"),
            &format!("mark dtFFT@wide color=FF00FF00 category={io} payload=i64:1099511627776"),
            "mark ended",
            "mark bad \u{FFFD}",
            "mark ",
            &format!("mark {}", "x".repeat(4096)),
            "mark load payload=f64:0.25",
            "mark dtFFT@load payload=f64:1.5",
            "start request color=FF008080",
            "end request",
            "device 1 gpu",
        ]
    );
    assert!(run.stdout.starts_with("T rangemark: annotations are being sent"));
    run.assert_warnings(&["pop without", "invalid handle"]);
    assert!(Scenario::new().command(&mut fortran()).stdout.starts_with("F "));
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_threads_make_a_domain_once() {
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "slow").command(fortran().arg("race"));
    assert_eq!(run.threads("nvtx"), [["push race@first", "pop race"]; 8]);
    assert_eq!((run.calls("nvtx")[0], run.calls("nvtx").len()), ("domain race", 1 + 16));
}

#[test]
#[ignore = "needs g++"]
fn disabled_programs_need_no_library_and_keep_no_code() {
    for (name, line) in [("disabled-c", C), ("disabled-cpp", &format!("{CPP} -std=c++14"))] {
        let run =
            under_nvtx(Command::new(prefix::compile(name, &format!("{line} -DRANGEMARK_DISABLE"))));
        assert_eq!(run.calls("nvtx"), [""; 0]);
        assert_eq!(run.stdout.contains("compiled with RANGEMARK_DISABLE"), name == "disabled-cpp");
    }
    let [with, without] = ["", "-DBARE"].map(|bare| {
        let line =
            format!("g++ -std=c++14 -O2 -S -DRANGEMARK_DISABLE {bare} tests/programs/disabled.cpp");
        let assembly = fs::read_to_string(prefix::compile("disabled.s", &line)).unwrap();
        let is_code = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
        assembly.lines().filter(is_code).map(String::from).collect::<Vec<_>>()
    });
    assert!(!with.is_empty());
    assert_eq!(with, without);
}

#[test]
fn the_libraries_export_the_header_and_the_tool_hooks_and_no_more() {
    let private =
        ["idle_", "is_idle_", "filter_is_settled", "call_scope_", "call_start_unwatched_"]
            .map(|it| format!("rangemark_{it}"));
    let declared = header_functions().into_keys().chain(private).collect();
    let (api, hooks): (BTreeSet<_>, _) =
        symbols(&prefix::library(), &["--dynamic", "--defined-only"])
            .into_iter()
            .partition(|name| name.starts_with("rangemark_"));
    assert_eq!(api, declared);
    let others: Vec<_> = hooks.iter().filter(|name| !name.starts_with("kokkosp_")).collect();
    assert_eq!(
        others,
        ["InitializeInjection", "InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"]
    );
    let archive = prefix::path().join("lib/librangemark.a");
    assert_eq!(symbols(&archive, &["--extern-only", "--defined-only"]), declared);
}

#[test]
fn the_header_gives_each_function_the_types_of_its_definition() {
    let source = fs::read_to_string(build::root().join("crates/rangemark-c/src/api.rs")).unwrap();
    for (name, declared) in header_functions() {
        let (_, rest) = source.split_once(&format!("fn {name}(")).unwrap();
        let (parameters, result) = rest.split_once('{').unwrap().0.split_once(')').unwrap();
        let parameters = parameters.split(',').filter_map(|part| Some(part.split_once(':')?.1));
        let types = [result.trim().trim_start_matches("->")].into_iter().chain(parameters);
        let defined = types.map(|rust| match rust.trim() {
            "" => "void",
            "c_int" => "int",
            "u32" => "uint32_t",
            "u64" => "uint64_t",
            "usize" => "size_t",
            "f64" => "double",
            "*const c_char" => "const char *",
            "*mut c_char" => "char *",
            "*const Attributes" => "const rangemark_attributes *",
            "Field" => "rangemark_field",
            other => panic!("{name} uses {other}"),
        });
        assert_eq!(defined.collect::<Vec<_>>(), declared, "{name}");
    }
}

/// The types of each function's result and parameters.
fn header_functions() -> std::collections::BTreeMap<String, Vec<String>> {
    let header = fs::read_to_string(prefix::path().join("include/rangemark.h")).unwrap();
    let function = |line: &str| {
        let (start, parameters) = line.strip_prefix("RANGEMARK_API ")?.split_once('(')?;
        let (result, name) = start.split_once(' ')?;
        let parameters = parameters.strip_suffix(");")?.split(", ").filter(|&part| part != "void");
        let types = parameters.map(|part| part.trim_end_matches(char::is_alphabetic).trim());
        Some((name.into(), [result].into_iter().chain(types).map(Into::into).collect()))
    };
    header.lines().filter_map(function).collect()
}

#[test]
#[ignore = "needs g++, gfortran"]
fn the_code_in_the_docs_builds_and_annotates() {
    for program in prefix::documented("c-cpp-fortran") {
        let run = Scenario::new().nvtx().env("STANDIN_NVTX", "extensions");
        let events = run.command(&mut Command::new(program)).events("nvtx");
        assert_eq!(events[1], "push dtFFT@transpose color=FFFF0000 {rank=3 axis='x'}");
        assert_eq!(events[2], "pop dtFFT {error=0.5}");
    }
}

#[test]
fn the_status_says_what_a_c_user_can_do() {
    let scenario = Scenario::new().env("RANGEMARK_LOG", "1");
    let log = scenario.clone().command(&mut c("exit")).stderr;
    let listed = scenario.env("RANGEMARK", "kokkos").command(&mut c("exit")).stderr;
    for text in [log, listed] {
        assert!(
            text.contains("use `rangemark run --kokkos`") && !text.contains("feature"),
            "{text}"
        );
    }
}
