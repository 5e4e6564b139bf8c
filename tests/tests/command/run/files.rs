//! What becomes of the output, and of the parts.

use rangemark_tests::recording::probe;
use rangemark_tests::{Scenario, cli};

use super::{assert_says, column, names, shell};

#[test]
fn runs_that_overlap_share_their_output() {
    // Each waits until all have begun.
    let run = shell(
        r#"$RM run -o job.pftrace $APP ranges 100 2>/dev/null; mkdir begun
        for n in 1 2 4 8 16 32; do
            $RM run -o job.pftrace sh -c "touch begun/$n; $APP ranges $n
                until [ \$(ls begun | wc -l) = 6 ]; do sleep 0.01; done" &
        done; wait"#,
    );
    assert_eq!(column(&run, "job.pftrace", "ranges", "count"), ["63"]);
    assert_says(&run.stderr, &["with 5 processes of other runs"]);
    assert_eq!(names(&run.directory), ["begun", "job.pftrace"]);
}

#[test]
fn ranks_of_one_job_share_their_output_even_in_turn() {
    let job = |ranks: &str| {
        format!(
            r#"for rank in {ranks}; do
                what="ranges $rank"; [ $rank = 3 ] && what=silent
                RANK=$rank WORLD_SIZE=5 $RM run -o job.pftrace $APP $what
            done; "#
        )
    };
    for (text, ranks, count) in [
        (job("1 2 3 4"), &["1", "2", "4"][..], "7"),
        // A rank that comes again is in the next job. So is one with another parent.
        (job("1 2 1"), &["1"], "1"),
        (format!("({}); {}", job("1 2"), job("4")), &["4"], "4"),
    ] {
        let run = shell(&text);
        assert_eq!(column(&run, "job.pftrace", "processes", "rank"), ranks);
        assert_eq!(column(&run, "job.pftrace", "ranges", "count"), [count]);
        assert!(!run.stderr.contains("incomplete"), "{}", run.stderr);
        assert_eq!(names(&run.directory), ["job.pftrace"]);
    }
}

#[test]
fn no_launcher_loses_a_rank_that_ended_before_the_next_began() {
    let elsewhere =
        "sed -i \"s/$(cat /proc/sys/kernel/random/boot_id)/$(printf %036d 0)/g\" job.pftrace";
    for (variables, between, count) in [
        // In a subshell, each has another parent, as on another node.
        ("FLUX_JOB_ID=f1 FLUX_JOB_SIZE=2 FLUX_TASK_RANK", "true", "3"),
        ("PALS_APID=a1 PALS_RANKID", "true", "3"),
        ("NEW_LAUNCHER_TASK_ID", elsewhere, "3"),
        ("NOTHING_KNOWN", elsewhere, "3"),
        // These are one run after another.
        ("NOTHING_KNOWN", "true", "2"),
        ("NOTHING_KNOWN", &format!("{elsewhere}; touch -d '1 hour ago' job.pftrace"), "2"),
    ] {
        let rank = |rank| {
            format!("({variables}={rank} $RM run -o job.pftrace $APP ranges {}; true)", rank + 1)
        };
        let run = shell(&format!("{}; {between}; {}", rank(0), rank(1)));
        assert_eq!(column(&run, "job.pftrace", "ranges", "count"), [count], "{variables}");
    }
    let run = shell("for n in 1 2; do ODD_RANK=$n $RM run -o job.pftrace $APP ranges $n; done");
    assert_eq!(column(&run, "job.pftrace", "ranges", "count"), ["3"]);
}

#[test]
fn a_batch_script_is_no_rank_and_so_hears_of_the_missing_ones() {
    for (step, is_told) in
        [("", true), ("SLURM_STEP_ID=4294967290", true), ("SLURM_STEP_ID=0", false)]
    {
        let run = shell(&format!(
            "SLURM_JOB_ID=9 SLURM_PROCID=0 {step} $RM run env PMI_RANK=0 PMI_SIZE=4 $APP ranges 1"
        ));
        assert_eq!(run.stderr.contains("hold 1 of 4 ranks"), is_told, "{}", run.stderr);
    }
}

#[test]
fn an_earlier_trace_has_another_name_until_there_is_a_new_one() {
    let failures = "$RM run -o a.pftrace $APP ranges 1 2>/dev/null
        $RM run -o a.pftrace true; ! $RM run -o a.pftrace false";
    let run = shell(failures);
    run.assert_warnings(&["nothing was recorded", "is kept as a.pftrace.earlier"].repeat(2));
    assert_eq!(names(&run.directory), ["a.pftrace.earlier"]);
    assert_eq!(column(&run, "a.pftrace.earlier", "ranges", "count"), ["1"]);
    let run = shell(&format!("{failures}; $RM run -o a.pftrace $APP ranges 2"));
    assert_eq!(names(&run.directory), ["a.pftrace"]);
}

#[test]
fn a_command_that_failed_is_the_first_suspect() {
    shell("! $RM run false").assert_warnings(&["nothing was recorded. The command failed"]);
}

#[test]
fn the_parts_of_a_run_that_was_killed_hold_only_its_own_traces() {
    let run = shell(
        "$RM run -o a.pftrace $APP ranges 100
        $RM run -o a.pftrace sh -c '$APP ranges 2; kill -KILL $PPID'; mv rangemark-parts-* left",
    );
    assert_eq!(names(&run.directory), ["a.pftrace.earlier", "left"]);
    assert_eq!(column(&run, "left", "ranges", "count"), ["2"]);
}

#[test]
fn a_command_that_cannot_start_costs_no_trace() {
    let run = shell("$RM run -o a.pftrace $APP ranges 3; ! $RM run -o a.pftrace ./missing");
    assert_eq!(column(&run, "a.pftrace", "ranges", "count"), ["3"]);
    assert_eq!(names(&run.directory), ["a.pftrace"]);
}

#[test]
fn an_output_that_is_a_link_stays_one() {
    let run = shell(
        "mkdir far; ln -s far/trace link
        $RM run -o link $APP ranges 1; $RM run -o link true; $RM run -o link $APP ranges 2",
    );
    assert_eq!(column(&run, "far/trace", "ranges", "count"), ["2"]);
    assert!(run.directory.path().join("link").is_symlink());
}

#[test]
fn no_output_overwrites_a_program_or_an_input() {
    for (line, code, message) in [
        ("run -o app ./app", 125, "app is part of the command"),
        ("run -o link ./app", 125, "link is part of the command"),
        ("run -o app sh -c './app; true'", 125, "app is not a trace"),
        ("run -o trace cat trace", 125, "trace is part of the command"),
        ("flame trace -o trace", 1, "it is a trace"),
        ("flame trace -o picture.svg", 1, "it is a trace"),
    ] {
        let run = shell(&format!(
            "cp /bin/true app; ln -s app link; ln -s trace picture.svg
            $RM run -o trace $APP ranges 3 &>/dev/null
            $RM {line}; echo $?; cmp app /bin/true"
        ));
        run.assert_warnings(&[message]);
        assert_eq!(run.stdout.trim(), code.to_string());
        assert_eq!(column(&run, "trace", "ranges", "count"), ["3"]);
        assert_eq!(names(&run.directory), ["app", "link", "picture.svg", "trace"]);
    }
}

#[test]
fn a_gzipped_file_is_overwritten_only_if_it_is_a_trace() {
    let run = shell(
        "echo results | gzip > data.gz; $RM run -o data.gz true; echo $?; gunzip < data.gz
        $RM run -o a $APP ranges 1 &>/dev/null; gzip a; $RM run -o a.gz $APP ranges 2 &>/dev/null",
    );
    assert_eq!(run.stdout, "125\nresults\n");
    run.assert_warnings(&["data.gz is not a trace"]);
    assert_eq!(column(&run, "a.gz", "ranges", "count"), ["2"]);
}

#[test]
fn a_file_that_the_command_makes_is_not_overwritten_either() {
    let run = shell(
        "$RM run -o app sh -c 'echo built > app; $APP ranges 1' >/dev/null; echo $?; cat app",
    );
    assert_eq!(run.stdout, "125\nbuilt\n");
    assert_says(&run.stderr, &["app is not a trace", "The traces stay in"]);
}

#[test]
fn with_no_room_for_the_output_the_summary_and_the_parts_remain() {
    let record = "sh -c 'ulimit -Sf unlimited; $APP ranges 1000 >/dev/null'";
    for (options, cause) in [
        ("", "cannot write the merged trace: File too large"),
        ("-o a.pftrace", "cannot write a.pftrace: File too large"),
        ("-o /dev/full", "cannot write /dev/full: No space left"),
    ] {
        let run = shell(&format!(
            "(ulimit -Sf 4; $RM run {options} {record}; echo $?); ls rangemark-parts-* | wc -l
            $RM merge rangemark-parts-* -o later"
        ));
        assert_eq!(run.stdout, "125\n1\n");
        assert_says(&run.stderr, &["2,000 events", cause, "`rangemark report "]);
        assert_eq!(names(&run.directory), ["later", "PARTS"]);
        assert_eq!(column(&run, "later", "ranges", "count"), ["1000"]);
    }
}

#[test]
fn a_merge_that_fails_halfway_leaves_every_process_among_the_parts() {
    let run = shell(
        r#"(ulimit -Sf 70; $RM run sh -c 'ulimit -Sf unlimited
            for n in 1000 1001 1002; do $APP ranges $n; done >/dev/null'; echo $?)
        ls rangemark-parts-* | wc -l; $RM merge rangemark-parts-* -o later 2>&1"#,
    );
    assert_eq!(run.stdout, "125\n2\nMerged 3 processes into later.\n");
    assert_eq!(column(&run, "later", "ranges", "count"), ["3003"]);
}

#[test]
fn a_merge_that_is_killed_leaves_a_cut_copy_that_does_no_harm() {
    let run = shell(
        "RANGEMARK_TRACE=parts $APP ranges 1000 >/dev/null; $RM merge parts -o whole 2>/dev/null
        head -c 9000 whole > parts/merged.pftrace; $RM merge parts -o later",
    );
    assert!(!run.stderr.contains("cut off"), "{}", run.stderr);
    assert_eq!(cli::report(&run.directory.path().join("later"), &[])["incomplete"], false);
    assert_eq!(column(&run, "later", "ranges", "count"), ["1000"]);
}

#[test]
fn several_processes_are_merged_on_a_disk_that_has_no_room_for_two_copies() {
    let run = shell(
        r#"mkdir disk; unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=16m none disk &&
            $RM run -o disk/a sh -c "for n in 1 2 3 4 5 6; do $APP ranges 60000; done" && cp disk/a .'"#,
    );
    assert!(run.directory.path().join("a").metadata().unwrap().len() > 8 << 20);
    assert_eq!(column(&run, "a", "ranges", "count"), ["360000"]);
}

#[test]
fn a_process_that_outlives_the_command_is_named_and_loses_nothing() {
    let run = shell(
        r#"mkfifo begun go done
        $RM run -o a.pftrace sh -c '($APP wait >begun <go; echo >done) & read line <begun' &
        exec 3>go; wait; echo >&3; read line <done; $RM merge rangemark-parts-* -o later"#,
    );
    assert_says(&run.stderr, &["the command left recording (pid ", "The traces stay in"]);
    assert_eq!(column(&run, "a.pftrace", "ranges", "name"), ["waiting"]);
    assert_eq!(column(&run, "later", "ranges", "name"), ["waiting", "woken"]);
}

#[test]
fn so_is_one_that_has_yet_to_record() {
    let run = shell(
        r#"mkfifo go done
        $RM run sh -c '(read line <go; $APP ranges 2; echo >done) &'
        echo >go; read line <done; $RM merge rangemark-parts-* -o later 2>/dev/null"#,
    );
    run.assert_warnings(&["nothing was recorded", "still running. If it records anything"]);
    assert_eq!(column(&run, "later", "ranges", "count"), ["2"]);
}

#[test]
fn a_rank_of_another_host_is_not_taken_for_the_process_with_its_pid_here() {
    // The trace is swapped for a copy with another boot id, while its pid stays in use.
    let run = shell(
        r#"mkfifo begun go done
        export BOOT=$(cat /proc/sys/kernel/random/boot_id)
        $RM run -o a.pftrace bash -c '($APP wait >begun <go; echo >done) & read line <begun
            LC_ALL=C sed -i "s/$BOOT/${BOOT//?/0}/" $RANGEMARK_TRACE/*' &
        exec 3>go; wait; echo >&3; read line <done"#,
    );
    assert_says(&run.stderr, &["a process that the command started is still running"]);
    assert!(!run.stderr.contains("the command left"), "{}", run.stderr);
}

#[test]
fn a_child_of_the_shell_is_not_taken_for_one_of_the_commands() {
    let run = shell("exec $RM run $APP ranges 1 > >(cat)");
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn a_large_trace_of_one_process_is_saved_with_no_second_copy() {
    let program = probe(&["ranges", "1600000"]);
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", r#""$0" "$@" && ls -i "$RANGEMARK_TRACE"/*"#])
        .arg(program.get_program())
        .args(program.get_args());
    let mut run = cli::command(&["run", "-o", "a.pftrace", "--"]);
    let run = Scenario::new().command(run.arg(shell.get_program()).args(shell.get_args()));
    let path = run.directory.path().join("a.pftrace");
    let inode = std::os::unix::fs::MetadataExt::ino(&path.metadata().unwrap());
    assert_eq!(run.stdout.split_whitespace().nth_back(1), Some(&*inode.to_string()));
    assert_eq!(cli::names(&run.directory), ["a.pftrace"]);
    let report = cli::report(&path, &[]);
    assert_eq!(
        (&report["processes"][0]["events"], &report["incomplete"]),
        (&3_200_000.into(), &false.into())
    );
}
