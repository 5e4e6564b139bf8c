//! librangemark as the NVTX tool of a program that has structured payloads and counters.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::perfetto::{Timeline, select};
use rangemark_tests::prefix::injected;
use rangemark_tests::recording::{self, Recorded};
use rangemark_tests::{Scenario, build, nsys, prefix};

fn c(what: &str) -> Command {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let source = "tests/programs/nvtx_extensions.c";
        prefix::compile(
            "nvtx-extensions",
            &format!("cc {source} -isystem {} -ldl", build::nvtx_headers()),
        )
    });
    let mut command = Command::new(&*PATH);
    command.arg(what);
    command
}

fn record(mut program: Command) -> Recorded {
    Recorded::by(injected(recording::scenario()), &mut program)
}

/// Each slice that ended, as its name and then its fields by the order of their names.
fn slices(recorded: &Recorded) -> Vec<String> {
    let fields = "(select group_concat(' ' || substr(key, 7) || '=' || display_value, '') from
        (select * from args where arg_set_id = s.arg_set_id and key glob 'debug.*' order by key))";
    let [rows] =
        select(&recorded.file(), [(&["name", fields][..], "slice s where dur >= 0 order by ts")]);
    rows.iter().map(|row| row.concat()).collect()
}

#[test]
#[ignore = "needs perfetto, nsys, sqlite3"]
fn a_pop_with_a_payload_closes_its_range_and_the_fields_are_those_of_nsys() {
    let recorded = record(c("collectives"));
    assert_eq!(slices(&recorded), ["init comm=9", "allreduce bytes=65536 comm=9 operation=Max"]);
    recorded.run.assert_warnings(&[]);
    assert_eq!(
        nsys::profile(&c("collectives"))
            .query("select name, jsonText from events where kind = 'range' order by start"),
        [r#"init|{"comm":9}"#, r#"allreduce|{"comm":9,"bytes":65536,"operation":"Max"}"#]
    );
}

#[test]
#[ignore = "needs perfetto"]
fn every_kind_of_entry_and_of_event_arrives() {
    let recorded = record(c("kinds"));
    // Perfetto writes `at.x` as `at_x`.
    let named = "named color=0xff0000ff step=7";
    assert_eq!(
        slices(&recorded),
        [
            "kinds at_entry 1=0.5 at_x=-1 both=read | write half=-2.5 none=none other=8 pointer=far \
             registered=kept shape=[2, 3] tag=abc wide=🦀",
            "dynamic count=2 payload=plain text=hi values=[4, 5]",
            named,
            "named color=0xff0000ff entry 1=0.5 step=7 x=-1",
            named,
            "default payload=7",
        ]
    );
    recorded.run.assert_warnings(&[]);
}

#[test]
#[ignore = "needs perfetto"]
fn a_schema_that_cannot_be_used_costs_only_its_fields() {
    let recorded = record(c("damaged"));
    assert_eq!(
        slices(&recorded),
        [
            "too many entries",
            "beyond its size",
            "a union",
            "unknown",
            "short",
            "no bytes",
            "no array",
            "negative count",
            "one id for two",
            "in part sound=3",
            "late",
        ]
    );
    recorded.run.assert_warnings(&["payload that cannot be read: in the domain \"lib\""]);
}

/// The program asserts the levels that the pushes and pops give.
#[test]
fn with_no_listener_for_fields_the_ranges_still_close_and_nothing_is_reported() {
    for what in ["collectives", "damaged", "counters", "lost", "early"] {
        injected(Scenario::new()).command(&mut c(what)).assert_warnings(&[]);
    }
    let run = injected(Scenario::new().roctx()).command(&mut c("damaged"));
    assert_eq!(run.events("roctx").len(), 2 * 11);
    run.assert_warnings(&[]);
}

/// The program asserts it. One that kept a "no" would be missing from every window.
#[test]
fn on_standby_a_domain_is_said_to_be_enabled() {
    let standby = recording::scenario().env("RANGEMARK_STANDBY", "1");
    Recorded::by(injected(standby), &mut c("kinds")).run.assert_warnings(&[]);
}

#[test]
#[ignore = "needs perfetto"]
fn counters_become_counters_and_a_group_one_for_each_number() {
    let recorded = record(c("counters"));
    let counters: Vec<_> = Timeline::import(&recorded.file()).counters.into_iter().collect();
    let expected = [
        ("depth", [-3.0, 0.0]),
        ("loss", [0.25, 1.5]),
        ("pool.load", [0.5, 0.0]),
        ("pool.used", [42.0, 0.0]),
    ];
    assert_eq!(counters, expected.map(|(name, values)| (name.to_owned(), values.to_vec())));
    recorded.run.assert_warnings(&[]);
}

#[test]
fn samples_that_cannot_be_used_are_reported() {
    let warnings = ["not registered", "the counter \"depth\"", "times of their own"];
    record(c("lost")).run.assert_warnings(&warnings);
}

#[test]
#[ignore = "needs perfetto"]
fn the_fields_and_counters_of_the_nvtx_backend_come_back_as_they_were() {
    let [direct, through_nvtx] = ["recorder", "nvtx"].map(|feature| {
        let recorded = record(Command::new(build::probe("fields", feature)));
        recorded.run.assert_warnings(&[]);
        let mut slices = slices(&recorded);
        // This one has two values for one name, which the backends tell apart in different ways.
        slices.retain(|slice| !slice.starts_with("both"));
        (slices, Timeline::import(&recorded.file()).counters)
    });
    assert_eq!(direct.0[0], "handle hit=false id=-1 load=0.5 path=/ status=200");
    assert_eq!(through_nvtx, direct);
}

#[test]
#[ignore = "needs nvtx-python"]
fn the_lists_and_arrays_of_nvidias_python_package_keep_their_values() {
    let mut python = std::process::Command::new("nvtx-python");
    python.arg(rangemark_tests::build::root().join("tests/programs/nvtx_arrays.py"));
    let run = prefix::injected(recording::scenario()).command(&mut python);
    run.assert_warnings(&[]);
    let slowest = rangemark_tests::cli::sorted_rows(
        &recording::report(&run, &["--slowest=3"]),
        "slowest",
        &["name", "fields"],
    );
    let expected = [
        r#"array {"data":"[0, 0.5]","size":2}"#,
        r#"list {"data":"[1, 2, 3]","size":3}"#,
        r#"tuple {"data":"[32, 128]","size":2}"#,
    ];
    assert_eq!(slowest, expected);
}
