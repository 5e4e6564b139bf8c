//! Capture windows from each language, and how they reach Nsight through the CUDA driver.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rangemark_tests::{Run, Scenario, build, prefix};

const NSYS: &str = "NSYS_PROFILING_SESSION_ID";
const NCU: &str = "NV_COMPUTE_PROFILER_PERFWORKS_DIR";

fn driver() -> PathBuf {
    build::standin("cuda_contexts.c", "libcuda.so.1", &[])
}

/// Runs the `steps` of `capture.c`, where the driver can be found.
fn steps(scenario: Scenario, steps: &str) -> Run {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        prefix::compile("capture", "cc tests/programs/capture.c -lrangemark -ldl")
    });
    let scenario = scenario.env("LD_LIBRARY_PATH", driver().parent().unwrap());
    scenario.command(Command::new(&*PATH).arg(steps))
}

fn under(sign: &str) -> Scenario {
    Scenario::new().env(sign, "1")
}

#[test]
fn nsight_hears_of_the_outermost_windows_whether_or_not_it_takes_nvtx() {
    for scenario in [under(NSYS), under(NCU), under(NSYS).nvtx()] {
        let run = steps(scenario, "gm(()f)()");
        assert_eq!(run.calls("cuda"), ["start", "stop", "start", "stop"]);
        run.assert_warnings(&[]);
    }
}

#[test]
fn the_driver_is_left_alone_with_no_nsight_or_when_switched_off() {
    let off = |value| under(NSYS).env("RANGEMARK", value);
    for scenario in [Scenario::new(), Scenario::new().nvtx(), off("off"), off("recorder")] {
        assert_eq!(steps(scenario, "g()").calls("cuda"), [""; 0]);
    }
}

#[test]
fn a_thread_with_no_context_borrows_the_programs() {
    assert_eq!(steps(under(NCU), "g(]").calls("cuda"), ["start", "stop", "context given back"]);
}

#[test]
fn a_window_that_opens_before_cuda_starts_is_reported_once_if_cuda_is_then_used() {
    let run = steps(under(NSYS), "()l()(g)()");
    assert_eq!(run.calls("cuda"), ["start", "stop"]);
    run.assert_warnings(&["before CUDA had a context"]);
    steps(under(NSYS), "()l()").assert_warnings(&[]);
    assert_eq!(steps(under(NSYS), "(g()m)").calls("cuda"), ["start", "stop"]);
}

#[test]
fn a_surplus_stop_is_reported_and_spoils_no_later_window() {
    let run = steps(under(NSYS).nvtx(), "g)()");
    assert_eq!(run.calls("cuda"), ["start", "stop"]);
    run.assert_warnings(&["capture stop without a matching start"]);
    steps(Scenario::new(), ")").assert_warnings(&[]);
}

/// A driver that is loaded from the start, and in use.
fn with_a_context() -> Scenario {
    let driver =
        || build::standin("cuda_contexts.c", "libcuda.so.1", &["-Wl,-init,standin_use_gpu"]);
    under(NSYS).env_built("LD_PRELOAD", driver)
}

#[test]
fn a_rust_program_opens_a_window() {
    let run = with_a_context().run(|| drop([rangemark::capture(), rangemark::capture()]));
    // The test's thread is not the one that made the context.
    assert_eq!(run.calls("cuda"), ["start", "context given back", "stop", "context given back"]);
}

#[test]
#[ignore = "needs g++, gfortran"]
fn the_code_in_the_docs_opens_a_window() {
    for program in prefix::documented("capture") {
        let run = with_a_context().command(&mut Command::new(program));
        assert_eq!(run.calls("cuda"), ["start", "stop"]);
    }
}
