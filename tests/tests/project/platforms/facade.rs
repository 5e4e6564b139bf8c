//! The facade's guarantees, and the backends that drive a tool.

use rangemark_tests::Platform::{self, Aarch64, Native, Windows};
use rangemark_tests::{Run, Scenario, itt};

use super::probe;

#[test]
fn natively() {
    keeps_its_guarantees(Native);
}

#[test]
#[ignore = "needs aarch64"]
fn on_arm() {
    keeps_its_guarantees(Aarch64);
    tools_get_what_they_get_natively(Aarch64);
}

#[test]
#[ignore = "needs windows"]
fn on_windows() {
    keeps_its_guarantees(Windows);
    tools_get_what_they_get_natively(Windows);
}

fn keeps_its_guarantees(platform: Platform) {
    let scene =
        |scenario: Scenario, scene| scenario.command(&mut probe(platform, "portable", &[scene]));
    let new = || Scenario::on(platform);

    scene(new(), "unnoticed").assert_warnings(&[]);
    let run = scene(new().nvtx().env("STANDIN_NVTX", "empty"), "unnoticed");
    assert!(run.stdout.contains("nvtx      on: the tool is"), "{}", run.stdout);
    let run = scene(new().env("NVTX_INJECTION64_PATH", "./no such tool é"), "unnoticed");
    run.assert_warnings(&["cannot load NVTX_INJECTION64_PATH: ./no such tool é: "]);
    let long = "é".repeat(5000);
    let run = scene(new().env("NVTX_INJECTION64_PATH", format!("./{long}")), "unnoticed");
    run.assert_warnings(&["cannot load NVTX_INJECTION64_PATH"]);

    let threads = "thread main\nmark first\nthread a worker with a long name, é\npush kept\n\
                   mark in a destructor\npop\nthread exit\n";
    let run = scene(new(), "return");
    assert_eq!(run.stdout, format!("{threads}mark in an exit handler\nflush\n"));
    run.assert_warnings(&[]);
    let run = scene(new().may_fail(), "exit");
    assert_eq!((run.status.code(), run.stdout), (Some(3), format!("{threads}flush\n")));
}

fn tools_get_what_they_get_natively(platform: Platform) {
    for program in ["everything", "fields", "first_release"] {
        let [native, other] = [Native, platform].map(|platform| {
            let scenario = Scenario::on(platform).nvtx().env("STANDIN_NVTX", "extensions");
            let scenario = scenario.env("INTEL_LIBITTNOTIFY64", itt::collector(platform, true));
            scenario.env("INTEL_LIBITTNOTIFY_LOG_DIR", ".").command(&mut probe(
                platform,
                program,
                &[],
            ))
        });
        for listener in ["nvtx", "itt"] {
            assert!(!native.events(listener).is_empty());
            assert_eq!(other.calls(listener), native.calls(listener), "{program}");
        }
        assert_eq!(tasks(&other), tasks(&native), "{program}");
        assert!(program == "everything" || other.stdout == native.stdout, "{}", other.stdout);
        other.assert_warnings(&[]);
    }
}

/// What the collector logged of tasks, their metadata and counters.
fn tasks(run: &Run) -> Vec<String> {
    let log = itt::log(run);
    assert!(log.contains("task_begin") && !log.contains("[WARN]"), "{log}");
    // It prints numbers as `long`, which has 32 bits on Windows.
    let without_value = |line: &str| {
        line.split(" metadata[]").next()?.split(" counter_value").next().map(Into::into)
    };
    log.lines().filter(|line| !line.contains("create")).filter_map(without_value).collect()
}

#[test]
#[ignore = "needs windows"]
fn windows_says_which_backends_it_lacks() {
    let run = Scenario::on(Windows).command(&mut probe(Windows, "everything", &[]));
    assert!(run.stdout.contains("roctx     off: not available on this platform"), "{}", run.stdout);
}

/// Windows kills the other threads first, whatever they hold.
#[test]
#[ignore = "needs windows"]
fn exit_on_windows_does_not_wait_for_a_thread_that_it_killed() {
    let scenario = Scenario::on(Windows).may_fail();
    let run = scenario.command(&mut probe(Windows, "portable", &["exit-while-stuck"]));
    assert_eq!((run.status.code(), run.stdout.lines().last()), (Some(3), Some("mark stuck")));
}

#[test]
#[ignore = "needs windows"]
fn no_warning_goes_into_a_file_that_took_the_handle_of_stderr() {
    let scenario = Scenario::on(Windows).env("RANGEMARK_TRACE", "traces");
    scenario.command(&mut probe(Windows, "portable", &["stderr-closed"])).assert_warnings(&[]);
}
