//! The Caliper backend, against a stand-in that aborts where the real one crashes.

use std::process::Command;

use rangemark_tests::recording::Recorded;
use rangemark_tests::regions::{REGIONS, assert_status, caliper, probe};
use rangemark_tests::{Scenario, build, prefix};

fn with_caliper(config: &str) -> Scenario {
    Scenario::new().env("LD_PRELOAD", caliper()).env("CALI_CONFIG", config)
}

/// What Caliper gets in a scene of the probe, which gives no warning.
fn calls(scene: &str) -> Vec<String> {
    let run = with_caliper("runtime-report").command(&mut probe(&[scene]));
    run.assert_warnings(&[]);
    run.calls("caliper").into_iter().map(String::from).collect()
}

#[test]
fn caliper_takes_the_ranges_when_it_holds_the_claim() {
    for scenario in [
        with_caliper("runtime-report"),
        with_caliper("").env("RAJA_CALIPER", "1"),
        with_caliper("").env("CALI_CONFIG_PROFILE", "runtime-report"),
    ] {
        let run = scenario.nvtx().command(&mut probe(&["everything"]));
        let rest = ["counter depth=12", "metadata mesh=rod", "push ", "pop ", "report"];
        let expected = [&["init"], &REGIONS[..], &rest].concat();
        assert_eq!(run.calls("caliper"), expected);
        assert_eq!(run.calls("nvtx"), [""; 0]);
        run.assert_warnings(&["pop without"]);
    }
}

#[test]
fn caliper_is_left_alone_unless_it_profiles_or_is_listed() {
    for scenario in [with_caliper(""), with_caliper("runtime-report").env("RANGEMARK", "nvtx")] {
        let run = scenario.nvtx().command(&mut probe(&[]));
        assert_eq!((run.calls("caliper").len(), run.events("nvtx").len()), (0, 4));
    }
    let listed = Scenario::new().env("RANGEMARK", "caliper");
    let on_path = listed.clone().env("LD_LIBRARY_PATH", caliper().parent().unwrap());
    assert_eq!(on_path.command(&mut probe(&[])).events("caliper"), REGIONS);
    listed.command(&mut probe(&[])).assert_warnings(&["found no libcaliper.so.2"]);
}

#[test]
fn no_range_arrives_twice_when_caliper_forwards() {
    let roctx = build::roctx("librocprofiler-sdk-roctx.so.1");
    let preload = format!("{} {}", caliper().display(), roctx.display());
    for mode in ["auto", "on", "caliper,nvtx,roctx"] {
        for config in
            ["nvtx", "roctx", "runtime-report(output=stdout),nvtx,roctx", "runtime-report"]
        {
            let scenario = with_caliper(config).env("LD_PRELOAD", &preload).env("RANGEMARK", mode);
            let run = scenario.nvtx().command(&mut probe(&[]));
            assert_eq!(run.events("caliper"), REGIONS);
            for vendor in ["nvtx", "roctx"] {
                let gets_them = mode != "auto" || config.contains(vendor);
                assert_eq!(run.events(vendor).len(), 4 * usize::from(gets_them), "{mode} {config}");
            }
        }
    }
}

#[test]
fn forwarding_is_found_in_every_kind_of_configuration() {
    let directory = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(directory.path().join(name), text).unwrap();
        directory.path().join(name).display().to_string()
    };
    let gpu = "CALI_SERVICES_ENABLE=event\n# [gpu]\nCALI_SERVICES_ENABLE=nvtx\n";
    for (variable, value, forwards) in [
        ("CALI_CONFIG", "nvprof".into(), true),
        ("CALI_CONFIG", "runtime-report(output=nvtx)".into(), false),
        ("CALI_SERVICES_ENABLE", "event:nvtx".into(), true),
        ("CALI_CONFIG_FILE", file("a", "# all\nCALI_SERVICES_ENABLE = event, nvtx\n"), true),
        ("CALI_CONFIG_FILE", file("b", "# CALI_SERVICES_ENABLE=nvtx\n"), false),
        ("CALI_CONFIG_FILE", format!("none,{}", file("c", "CALI_SERVICES_ENABLE=nvtx\r\n")), true),
        ("CALI_CONFIG_FILE", file("d", gpu), false),
        ("CALI_CONFIG_FILE", file("e", &format!("CALI_CONFIG_PROFILE=gpu\n{gpu}")), true),
    ] {
        let scenario = with_caliper("").env(variable, &value).env("RANGEMARK", "on");
        let run = scenario.nvtx().command(&mut probe(&[]));
        assert_eq!(
            run.stdout.contains("nvtx      off: Caliper gets the ranges"),
            forwards,
            "{value}"
        );
    }
}

#[test]
fn a_caliper_that_forwards_to_rangemark_does_not_loop() {
    let scenario = with_caliper("nvtx").env("RANGEMARK_TRACE", "traces");
    let scenario = scenario.env("NVTX_INJECTION64_PATH", prefix::library());
    let recorded = Recorded::by(scenario, &mut probe(&[]));
    assert_eq!(recorded.sorted_ranges(&[], &["path", "count"]), ["step 1", "step/layer 1 1"]);
    assert_status(&recorded.run, "so ranges would loop");
}

#[test]
fn a_worker_never_comes_to_own_caliper() {
    assert_eq!(
        calls("worker").join(", "),
        "init, push left open, pop left open, push worker, pop worker, push main, pop main, report"
    );
}

#[test]
fn librangemark_loses_no_range_of_the_workers_that_come_first() {
    for (name, library) in [("worker", "-lrangemark"), ("worker-static", "-l:librangemark.a")] {
        let program = prefix::compile(name, &format!("cc tests/programs/worker.c {library}"));
        let run = |scene| {
            let run = with_caliper("runtime-report").command(Command::new(&program).arg(scene));
            run.assert_warnings(&[]);
            assert_eq!(run.calls("caliper").last(), Some(&"report"), "{scene}");
            run.threads("caliper")
        };
        let range = |name| [format!("push {name}"), format!("pop {name}")];
        assert_eq!(run(""), ["early", "main", "late"].map(range));
        assert_eq!(run("team"), ["chunk"; 8].map(range));
        // The static library has no constructor, with which to watch for the main thread's end.
        if name == "worker" {
            assert_eq!(run("detached"), [range("early")]);
        }
    }
}

#[test]
fn a_worker_may_call_exit() {
    assert_eq!(calls("worker exit"), ["init", "push main", "push worker", "pop worker", "report"]);
}

#[test]
fn a_range_beneath_an_open_region_of_the_programs_stays_open() {
    assert_eq!(
        calls("own region"),
        ["init", "push ours", "push the program's", "push inside", "pop inside", "report"]
    );
}

#[test]
fn a_name_may_be_empty() {
    assert_eq!(
        calls("empty").join(","),
        "init,push ,pop ,push beneath,push ,pop ,pop beneath,push ,pop ,report"
    );
}

#[test]
fn counters_and_metadata_keep_clear_of_other_attributes() {
    let run = with_caliper("runtime-report").command(&mut probe(&["values"]));
    let queues = (0..61).map(|index| format!("counter queue {index}={index}"));
    let first = [
        "init",
        "push step",
        "counter residual=0.5",
        "counter residual=0.25",
        "counter counter.region=3",
        "metadata mesh=rod",
        "metadata mesh=rod",
        "metadata metadata.region=rod",
        "metadata metadata.residual=rod",
        "metadata metadata.mpi.rank=rod",
        "counter counter.mesh=-1",
    ];
    let all = first.map(String::from).into_iter().chain(queues);
    let expected: Vec<_> = all.chain(["pop step".into(), "report".into()]).collect();
    assert_eq!(run.calls("caliper"), expected);
    run.assert_warnings(&["only the first 64 counters"]);
}

#[test]
fn an_mpi_call_that_caliper_wraps_is_not_sent() {
    let service = with_caliper("").env("CALI_SERVICES_ENABLE", "event,mpi");
    for (scenario, wraps) in [
        (with_caliper("runtime-report"), false),
        (with_caliper("runtime-report,profile.mpi"), true),
        (with_caliper("spot(profile.mpi=True)"), true),
        (with_caliper("spot(profile.mpi=false)"), false),
        (with_caliper("mpi-report"), true),
        (with_caliper("").env("CALI_CONFIG_PROFILE", "mpi-runtime-report"), true),
        (service.clone(), false),
        (service.env("CALI_MPI_WHITELIST", "all"), true),
    ] {
        let send = if wraps { &[][..] } else { &["push MPI_Send", "pop MPI_Send"] };
        let expected = [&["push step"], send, &["push operator", "pop operator", "pop step"]];
        let run = scenario.clone().command(&mut probe(&["mpi calls"]));
        assert_eq!(run.events("caliper"), expected.concat(), "{scenario:?}");
    }
}

#[test]
fn caliper_gets_each_threads_regions() {
    let run = with_caliper("runtime-report").command(&mut probe(&["threads"]));
    let threads = run.threads("caliper");
    assert_eq!(threads[0], ["push main", "pop main"]);
    assert_eq!(threads[1..], vec![["push work", "pop work"].repeat(50); 4]);
}

#[test]
fn caliper_gets_the_end_of_a_range_that_is_open_at_exit_and_no_call_after_its_own() {
    for _ in 0..5 {
        let run = with_caliper("runtime-report").command(&mut probe(&["exit"]));
        assert_eq!(run.threads("caliper")[0], ["push open", "pop open"]);
        assert_eq!(run.calls("caliper").last(), Some(&"report"));
    }
}

#[test]
fn a_thread_inside_caliper_harms_neither_a_fork_nor_another_threads_exit() {
    for scene in ["busy fork", "busy exit"] {
        let run = with_caliper("runtime-report").command(&mut probe(&[scene]));
        assert_eq!(run.calls("caliper").last(), Some(&"report"), "{scene}");
        run.assert_warnings(&[]);
    }
}

#[test]
fn an_nvtx_programs_crossing_domains_become_nested_regions() {
    let headers = build::nvtx_headers();
    let program = prefix::compile(
        "nvtx-for-caliper",
        &format!("cc -isystem {headers} tests/programs/nvtx.c"),
    );
    let scenario = with_caliper("runtime-report").env("NVTX_INJECTION64_PATH", prefix::library());
    let threads = scenario.command(&mut Command::new(program)).threads("caliper");
    let step = "push step, push reduce, push invert, push send, push inner, \
                pop inner, pop send, push inner, \
                pop inner, pop invert, pop reduce, push invert, push inner, \
                pop inner, \
                pop invert, pop step, push invert, \
                pop invert";
    assert_eq!(threads[0].join(", "), [step; 2].join(", "));
    assert_eq!(threads[1], ["push worker", "pop worker"]);
}
