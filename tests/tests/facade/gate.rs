//! Who gets events: variables, claims and pauses, and how `status()` explains it.

use std::ffi::CString;

use rangemark::{Domain, claim, mark, pause, resume, status};
use rangemark_tests::{Log, Run, Scenario, build};

/// Those of the three listeners that got an event.
fn reached(run: &Run) -> String {
    let mut listeners = vec!["nvtx", "roctx", "custom"];
    listeners.retain(|listener| !run.events(listener).is_empty());
    listeners.join(" ")
}

#[test]
fn variables_choose_the_backends() {
    let all = "nvtx roctx custom";
    for (variables, listeners, status, warnings) in [
        (&[][..], all, "nvtx      on: the tool is", &[][..]),
        (&[("RANGEMARK", " Yes ")], all, "custom    on: 1 installed", &[]),
        (&[("RANGEMARK", "OFF")], "", "nvtx      off: RANGEMARK is off", &[]),
        (&[("RANGEMARK", "roctx")], "roctx", "nvtx      off: RANGEMARK does not list it", &[]),
        (&[("RANGEMARK", "custom, NVTX")], "nvtx custom", "", &[]),
        (
            &[("RANGEMARK", "nvtz")],
            all,
            "",
            &["\"nvtz\" is not understood, so auto applies. Use auto, on"],
        ),
        (&[("RANGEMARK_LOG", "loud")], all, "", &["RANGEMARK_LOG=\"loud\""]),
        (&[("RANGEMARK_FILTER", "-")], all, "", &["RANGEMARK_FILTER=\"-\""]),
        (&[("RANGEMARK_FILTER", "MPI")], "", "drops annotations that name none", &["matched no"]),
        (&[("RAJA_CALIPER", "1")], "custom", "Caliper holds a claim (RAJA_CALIPER is set)", &[]),
        (&[("RAJA_CALIPER", " -2abc")], "custom", "", &[]),
        (&[("RAJA_CALIPER", "00")], all, "", &[]),
        (&[("RAJA_CALIPER", "0x1")], all, "", &[]),
        (&[("RAJA_CALIPER", "true")], all, "", &["RAJA_CALIPER=\"true\""]),
        (&[("RAJA_CALIPER", "1"), ("RANGEMARK", "on")], all, "", &[]),
        (&[("RAJA_CALIPER", "1"), ("RANGEMARK", "nvtx")], "nvtx", "", &[]),
        // Caliper is not in this process.
        (&[("CALI_CONFIG", "runtime-report")], all, "", &[]),
    ] {
        let scenario = Scenario::new().nvtx().roctx();
        let run =
            variables.iter().fold(scenario, |s, (name, value)| s.env(name, value)).run(|| {
                Log::install("custom");
                mark!("m");
                println!("{}", rangemark::status());
            });
        assert_eq!(reached(&run), listeners, "{variables:?}");
        assert!(run.stdout.contains(status), "{variables:?}: {}", run.stdout);
        run.assert_warnings(warnings);
    }
}

#[test]
fn a_loaded_and_configured_caliper_holds_a_claim() {
    for (variable, value, is_claimed) in [
        ("CALI_CONFIG", "runtime-report", true),
        ("CALI_SERVICES_ENABLE", "event,trace", true),
        ("CALI_CONFIG_FILE", "other.config", true),
        ("CALI_CONFIG_PROFILE", "serial-trace", true),
        ("WRITE", "caliper.config", true),
        ("CALI_CONFIG", "", false),
    ] {
        // Any library will do under this name. It has none of Caliper's functions.
        let caliper = || build::roctx("libcaliper.so.2");
        let run =
            Scenario::new().nvtx().env_built("LOAD", caliper).env(variable, value).run(|| {
                let path = CString::new(std::env::var("LOAD").unwrap()).unwrap();
                #[allow(unsafe_code)]
                // SAFETY: the path is a C string, and the library has no initialiser.
                let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
                assert!(!library.is_null());
                if let Ok(file) = std::env::var("WRITE") {
                    std::fs::write(file, "").unwrap();
                }
                mark!("m");
            });
        assert_eq!(reached(&run), if is_claimed { "" } else { "nvtx" });
        let warning = "Caliper is loaded and configured, so NVTX and ROCTX stand down";
        run.assert_warnings(&[warning][..usize::from(is_claimed)]);
    }
}

#[test]
fn nothing_is_printed_when_nobody_listens() {
    let run = Scenario::new().env("RAJA_CALIPER", "1").run(|| {
        mark!("m");
        rangemark::pop();
        resume();
        rangemark::source::color("tea");
        assert!(!rangemark::source::enabled());
        assert_eq!(status().misuses(), 0);
    });
    run.assert_warnings(&[]);
}

#[test]
fn claims_and_pauses_nest_and_cross_threads() {
    let run = Scenario::new().nvtx().run(|| {
        Log::install("custom");
        let (first, second) = (claim("first"), claim("second"));
        drop(first);
        mark!("claimed");
        assert!(status().to_string().contains("nvtx      off: \"second\" holds a claim"));
        assert!(!status().is_on("nvtx") && status().is_on("custom"));
        std::thread::spawn(|| drop(second)).join().unwrap();

        pause();
        pause();
        resume();
        std::thread::spawn(|| mark!("paused")).join().unwrap();
        assert!(status().to_string().contains("custom    off: paused"));
        resume();
        resume();
        mark!("open");
        assert!(status().is_on("nvtx"));
    });
    assert_eq!(run.events("nvtx"), ["mark open"]);
    assert_eq!(run.events("custom"), ["mark claimed", "mark open"]);
    run.assert_warnings(&["resume without a matching pause"]);
}

#[test]
fn a_thread_named_under_a_claim_is_named_afterwards() {
    let run = Scenario::new().nvtx().run(|| {
        let held = claim("other");
        rangemark::name_thread("io");
        drop(held);
        rangemark::mark("a");
        rangemark::name_thread("renamed");
    });
    assert_eq!(run.calls("nvtx"), ["thread io", "mark a", "thread renamed"]);
}

#[test]
fn the_filter_selects_domains() {
    static FFT: Domain = Domain::new("dtFFT");
    static MPI: Domain = Domain::new("MPI");
    for (filter, events) in [
        ("dtFFT,MPI", &["push dtFFT@b", "mark MPI@c", "pop dtFFT"][..]),
        ("-MPI", &["push a", "push dtFFT@b", "pop dtFFT", "pop"]),
        ("default", &["push a", "pop"]),
    ] {
        let run = Scenario::new().nvtx().env("RANGEMARK_FILTER", filter).run(|| {
            // Twice, since a call site takes a shorter way once it is known.
            for _ in 0..2 {
                rangemark::push("a");
                let b = rangemark::range!(domain: FFT, "b");
                mark!(domain: MPI, "c");
                drop(b);
                rangemark::pop();
            }
        });
        assert_eq!(run.events("nvtx"), events.repeat(2));
        run.assert_warnings(&[]);
    }
}

#[test]
fn the_log_says_why_there_are_no_ranges() {
    let run = Scenario::new().env("RANGEMARK_LOG", "1").run(|| {
        mark!("a");
        mark!("b");
        println!("{}", status());
    });
    assert_eq!(run.stderr, run.stdout);
    for line in [
        "rangemark: annotations go nowhere\n",
        "  nvtx      off: no tool is attached (NVTX_INJECTION64_PATH is not set)",
        "  roctx     off: found no sign of an AMD profiler; run under rocprofv3 --marker-trace",
        "  custom    off: the program has not called install()",
    ] {
        assert!(run.stderr.contains(line), "{}", run.stderr);
    }
}
