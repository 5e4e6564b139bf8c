//! What `run` and the recorder do for Kokkos, CUDA and workers with no MPI.

use rangemark_tests::recording::probe;
use rangemark_tests::{Scenario, cli, prefix};

use super::{assert_says, column, script, shell};

#[test]
fn a_worker_has_its_launchers_rank() {
    let slurm = "SLURM_JOB_ID=9 SLURM_PROCID=1 SLURM_NTASKS=2";
    for (variables, expected) in [
        ("RANK=2 WORLD_SIZE=4".to_owned(), "2 4"),
        (format!("{slurm} SLURM_STEP_ID=0"), "1 2"),
        (format!("{slurm} SLURM_STEP_ID=0 RANK=5 WORLD_SIZE=8"), "5 8"),
        (format!("{slurm} SLURM_STEP_ID=0 PMI_RANK=3 PMI_SIZE=6"), "3 6"),
        (format!("{slurm} SLURM_STEP_ID=0 FLUX_TASK_RANK=6 FLUX_JOB_SIZE=7"), "6 7"),
        (format!("{slurm} SLURM_STEP_ID=4294967290"), "null "),
        // A batch script, a job of one, and variables that mean something else.
        (slurm.to_owned(), "null "),
        ("RANK=0 WORLD_SIZE=1".to_owned(), "null "),
        ("RANK=2".to_owned(), "null "),
        ("RANK=4 WORLD_SIZE=4".to_owned(), "null "),
        ("RANK=captain WORLD_SIZE=4".to_owned(), "null "),
    ] {
        let mut command = probe(&["ranges", "1"]);
        command.envs(variables.split(' ').map(|pair| pair.split_once('=').unwrap()));
        let run = Scenario::new().env("RANGEMARK_TRACE", "traces").command(&mut command);
        let process = &cli::report(&run.directory.path().join("traces"), &[])["processes"][0];
        let size = process["metadata"]["size"].as_str().unwrap_or_default();
        assert_eq!(format!("{} {size}", process["rank"]), expected, "{variables}");
    }
}

#[test]
fn the_summary_of_a_cuda_program_says_whose_times_it_has() {
    for (metadata, is_said) in
        [("cuda loaded", true), ("cuda loaded cuda.cupti 130000", false), ("other 1", false)]
    {
        let run = shell(&format!("$RM run $APP metadata {metadata}"));
        let mentions = ["the host's", "--cuda"].map(|part| run.stderr.contains(part));
        assert_eq!(mentions, [is_said; 2], "{}", run.stderr);
    }
}

/// Each program is a file with the names of the variables that its Kokkos reads.
#[test]
fn only_an_old_kokkos_gets_the_old_variable() {
    let set_up = r#"printf '\377KOKKOS_PROFILE_LIBRARY\0' > old; mkdir lib; cp old lib/libkokkoscore.so
        printf '\377KOKKOS_PROFILE_LIBRARY\0KOKKOS_TOOLS_LIBS\0' > new; chmod +x old new
        printf '#!/bin/sh\nsrun "./old" input\n' > job; export LD_LIBRARY_PATH=$PWD/lib"#;
    let show = "sh -c 'echo ${KOKKOS_TOOLS_LIBS##*/},${KOKKOS_PROFILE_LIBRARY##*/}'";
    for (words, old) in [
        ("./new", ""),
        ("./old", "librangemark.so"),
        ("./new job", "librangemark.so"),
        ("", "librangemark.so"),
    ] {
        let mut command = script(&format!("{set_up}; $RM run --kokkos {show} {words}"));
        let run = Scenario::new().command(command.env("RM", prefix::path().join("bin/rangemark")));
        assert_eq!(run.stdout.trim(), format!("librangemark.so,{old}"), "{words}");
        assert_says(&run.stderr, &["older than 3.7, also set KOKKOS_PROFILE_LIBRARY="]);
    }
}

#[test]
fn a_run_with_other_events_still_says_that_kokkos_sent_none() {
    let mut command = script("$RM run --kokkos -o a.pftrace $APP ranges 2");
    let run = Scenario::new().command(command.env("RM", prefix::path().join("bin/rangemark")));
    assert_says(&run.stderr, &["no Kokkos events were recorded"]);
    assert_eq!(column(&run, "a.pftrace", "ranges", "count"), ["2"]);
}
