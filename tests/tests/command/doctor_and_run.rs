//! `rangemark run` and `rangemark doctor`.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rangemark_tests::recording::probe;
use rangemark_tests::{Scenario, build, cli, with_default_signals};

/// `rangemark run` on a shell script, in which `$0` is the probe.
fn run_script(options: &[&str], script: &str) -> Command {
    let mut command = cli::command(&["run"]);
    command.args(options).args(["--", "sh", "-c", script]).arg(probe(&[]).get_program());
    command
}

#[test]
fn run_merges_all_processes_and_keeps_stdout_and_the_exit_code() {
    let script = "\"$0\" recursion; cd /; \"$0\" overlap; echo out; exit 7";
    let run = Scenario::new().may_fail().command(&mut run_script(&[], script));
    assert_eq!((run.status.code(), &*run.stdout), (Some(7), "out\n"));
    assert_eq!(cli::names(&run.directory), ["recording.pftrace"]);
    for part in [
        "2 processes: 50 events",
        "├─ ",
        "ui.perfetto.dev",
        "rangemark view recording.pftrace",
        "report recording.pftrace",
    ] {
        assert!(run.stderr.contains(part), "no {part:?} in:\n{}", run.stderr);
    }
    let report = cli::report(&run.directory.path().join("recording.pftrace"), &[]);
    assert_eq!(cli::rows(&report, "processes", &["name"]), ["recording"; 2]);
}

#[test]
fn run_names_the_trace_after_the_program_if_there_is_only_one() {
    for (script, name) in [
        ("\"$0\" ranks 2", "recording.pftrace"),
        ("ln -s \"$0\" other; ./other overlap; rm other; \"$0\" overlap", "sh.pftrace"),
        ("ln -s \"$0\" ./-x; ./-x overlap; rm ./-x", "sh.pftrace"),
    ] {
        let run = Scenario::new().command(&mut run_script(&[], script));
        assert_eq!(cli::names(&run.directory), [name]);
    }
}

#[test]
fn run_overwrites_only_a_trace_that_it_is_told_to() {
    let directory = tempfile::tempdir().unwrap();
    let record = |options, count| {
        let mut command = run_script(options, &format!("\"$0\" ranges {count}"));
        Scenario::new().command(command.current_dir(&directory));
    };
    let count =
        |name| cli::rows(&cli::report(&directory.path().join(name), &[]), "ranges", &["count"]);
    record(&[], 1);
    record(&[], 2);
    assert_eq!([count("recording.pftrace"), count("recording-2.pftrace")], [["1"], ["2"]]);
    record(&["-o", "recording.pftrace"], 3);
    assert_eq!(count("recording.pftrace"), ["3"]);
    assert_eq!(cli::files(directory.path()).len(), 2);
}

#[test]
fn run_passes_on_stdin_and_signals_and_keeps_the_trace() {
    for (signal, number) in [("TERM", 15), ("INT", 2), ("USR1", 10)] {
        let directory = tempfile::tempdir().unwrap();
        let script = "\"$0\" exit return; read line; echo \"got $line\"; exec sleep 60";
        let mut command = with_default_signals(&run_script(&["-o", "out.pftrace"], script));
        command.current_dir(&directory).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(b"input\n").unwrap();
        let answer = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert_eq!(answer, "got input");

        build::output(Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", child.id())));
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(128 + number));
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains(&format!("SIG{signal}")) && stderr.contains("1 unfinished range"));
        let report = cli::report(&directory.path().join("out.pftrace"), &[]);
        assert_eq!(
            cli::rows(&report, "ranges", &["path", "unfinished"]),
            ["open 1", "open/closed 0"]
        );
    }
}

#[test]
fn run_says_why_nothing_was_recorded() {
    for (variable, value, script, reason) in [
        ("RANGEMARK", "auto", "true", "without rangemark's `recorder` feature"),
        ("RANGEMARK", "nvtx recorder", "true", "without rangemark's `recorder` feature"),
        ("RANGEMARK", "auto", "\"$0\" silent", "The program has the recorder, but no annotation"),
        ("RANGEMARK_SPANS", "error", "\"$0\" silent", "RANGEMARK_SPANS=error may drop"),
        ("RANGEMARK", "itt", "true", "RANGEMARK=itt leaves the recorder off"),
        ("RANGEMARK", "Off", "\"$0\" overlap", "RANGEMARK=Off leaves the recorder off"),
        ("RANGEMARK_FILTER", "nosuch", "\"$0\" overlap", "RANGEMARK_FILTER=nosuch"),
    ] {
        let mut command = match script {
            "true" => cli::command(&["run", "true"]),
            _ => run_script(&[], script),
        };
        let run = Scenario::new().env(variable, value).command(&mut command);
        // The program has a word to say about its filter too.
        let own = (variable == "RANGEMARK_FILTER").then_some("matched no domain");
        run.assert_warnings(&Vec::from_iter(own.into_iter().chain([reason])));
        assert_eq!(cli::names(&run.directory), [""; 0]);
    }
}

#[test]
fn run_fails_before_it_starts_what_it_could_not_save() {
    for (arguments, code, message) in [
        (&["run", "--", "./missing"][..], 127, "cannot run ./missing"),
        (&["run", "--", "/"], 126, "cannot run /"),
        (
            &["run", "-o", "no/such.pftrace", "--", "touch", "ran"],
            125,
            "cannot write a trace in no",
        ),
        (&["run", "-o", ".", "--", "touch", "ran"], 125, "is a directory"),
        (&["run", "-o", "new/", "--", "touch", "ran"], 125, "is a directory"),
        (&["run", "--mpi", "--", "touch", "ran"], 125, "cargo xtask install --prefix DIR"),
    ] {
        let run = Scenario::new().may_fail().command(&mut cli::command(arguments));
        run.assert_warnings(&[message]);
        assert_eq!((run.status.code(), cli::names(&run.directory)), (Some(code), vec![]));
    }
}

#[test]
fn common_slips_get_a_hint() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("my-app"), "").unwrap();
    for (arguments, hint) in [
        (&["run", "my-app"][..], "did you mean ./my-app?"),
        (&["merge", "my-app", "-o", "-"], "name a file, or /dev/stdout"),
    ] {
        let run =
            Scenario::new().may_fail().command(cli::command(arguments).current_dir(&directory));
        assert!(run.stderr.contains(hint), "{}", run.stderr);
    }
}

#[test]
fn help_fits_80_columns() {
    for topic in ["help", "run", "capture", "report", "view", "diff", "merge", "flame", "doctor"] {
        let arguments = if topic == "help" { &[topic][..] } else { &[topic, "--help"] };
        let help = build::output(&mut cli::command(arguments));
        assert!(help.lines().all(|line| line.len() <= 80), "{help}");
    }
}

/// A prefix with the command, and libraries that do nothing.
fn installed() -> tempfile::TempDir {
    let prefix = tempfile::tempdir().unwrap();
    let script =
        "mkdir bin lib && cp \"$0\" bin && cc -shared -x c /dev/null -o lib/librangemark.so &&
        cp lib/librangemark.so lib/librangemark_mpi.so";
    build::output(Command::new("sh").args(["-c", script]).arg(cli::path()).current_dir(&prefix));
    prefix
}

#[test]
fn run_loads_its_libraries_and_displaces_no_other_tool() {
    let prefix = installed();
    let lib = prefix.path().canonicalize().unwrap().join("lib");
    let show = |scenario: Scenario| {
        let script = "echo $LD_PRELOAD,$KOKKOS_TOOLS_LIBS,$NVTX_INJECTION64_PATH";
        let mut command = Command::new(prefix.path().join("bin/rangemark"));
        let run = scenario
            .command(command.args(["run", "--mpi", "--kokkos", "--nvtx", "sh", "-c", script]));
        (run.stdout.trim().replace(lib.to_str().unwrap(), "LIB"), run)
    };
    let (variables, run) = show(Scenario::new());
    assert_eq!(variables, "LIB/librangemark_mpi.so,LIB/librangemark.so,LIB/librangemark.so");
    run.assert_warnings(&["nothing was recorded. The program must call MPI"]);

    let others =
        Scenario::new().env("LD_PRELOAD", "libm.so.6").env("KOKKOS_TOOLS_LIBS", "timer.so");
    let (variables, run) = show(others.env("NVTX_INJECTION64_PATH", "nsys.so"));
    assert_eq!(variables, "LIB/librangemark_mpi.so:libm.so.6,timer.so,nsys.so");
    run.assert_warnings(&[
        "another Kokkos tool (timer.so)",
        "another NVTX tool (nsys.so)",
        "nothing",
    ]);
}

#[test]
fn run_sets_the_variables_of_cuda_and_the_recorder() {
    let prefix = installed();
    let show = |scenario: Scenario| {
        let script = "echo ${CUDA_INJECTION64_PATH##*/} $RANGEMARK_TRACE_KEEP \
            $RANGEMARK_TRACE_LIMIT $RANGEMARK_STANDBY; echo $RANGEMARK_TRACE";
        let mut command = Command::new(prefix.path().join("bin/rangemark"));
        command.args(["run", "--cuda", "--keep=last", "--limit=5MB", "--standby"]);
        scenario.command(command.args(["sh", "-c", script]))
    };
    let run = show(Scenario::new());
    let (variables, directory) = run.stdout.trim().split_once('\n').unwrap();
    assert_eq!(variables, "librangemark.so last 5MB 1");
    run.assert_warnings(&[&format!("rangemark capture {directory} --for"), "capture window"]);

    let run = show(Scenario::new().env("CUDA_INJECTION64_PATH", "nsys.so"));
    assert!(run.stdout.starts_with("nsys.so last"), "{}", run.stdout);
    run.assert_warnings(&["another CUDA tool (nsys.so)", "on standby", "nothing"]);
}

#[test]
fn doctor_gives_the_command_for_what_it_finds() {
    let prefix = installed();
    let doctor = |executable: &Path| {
        let mut command = Command::new(executable);
        command.arg("doctor").env("PATH", prefix.path().join("bin"));
        let scenario = Scenario::new().env("ROCM_PATH", prefix.path()).env("RANGEMARK", "off");
        scenario.command(&mut command).stdout
    };
    let cupti = "lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12";
    fs::create_dir_all(prefix.path().join(cupti).parent().unwrap()).unwrap();
    for file in ["bin/rocprofv3", "bin/srun", "lib/libroctx64.so.4", cupti] {
        fs::write(prefix.path().join(file), "").unwrap();
        fs::set_permissions(prefix.path().join(file), Permissions::from_mode(0o755)).unwrap();
    }
    let found = doctor(&prefix.path().join("bin/rangemark"));
    for part in [
        "  rocprofv3 --marker-trace",
        "lib/libroctx64.so.4",
        "libcupti.so.1",
        "rangemark run --cuda -- ./app",
        "rangemark run --kokkos -- ./app",
        "rangemark run --nvtx -- ./app",
        "rangemark run --mpi -- srun -n 4 ./app",
        "RANGEMARK=off",
    ] {
        assert!(found.contains(part), "no {part:?} in:\n{found}");
    }
    let alone = doctor(cli::path());
    assert!(alone.contains("cargo xtask install") && !alone.contains("--kokkos"), "{alone}");
}
