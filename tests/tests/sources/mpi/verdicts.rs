//! What the report concludes from real jobs.

use std::process::Command;

use rangemark_tests::perfetto::select;
use rangemark_tests::{Run, Scenario, assert_says, build, cli, prefix};
use serde_json::Value;

use super::launch::{BOTH, Mpi, OPEN_MPI, alone};

fn report(run: &Run) -> Value {
    cli::report(&run.directory.path().join("trace.pftrace"), &[])
}

/// Runs Debian's LAMMPS with this part of the box on rank 0, and checks each rank's time in MPI
/// against the table that LAMMPS prints. Gives the summary.
fn lammps(cut: &str) -> String {
    let mut launcher = OPEN_MPI.launcher(2);
    launcher.args(["lmp", "-log", "none", "-var", "cut", cut, "-in"]);
    launcher.arg(build::root().join("tests/mpi/melt.lammps"));
    let run = alone(Scenario::new(), &mut prefix::run("--mpi", &launcher));
    let line = |start| run.stdout.lines().find_map(|line| line.strip_prefix(start)).unwrap();
    let numbers = |start| -> Vec<f64> {
        line(start).split([' ', '|']).filter_map(|word| word.parse().ok()).collect()
    };
    // Its columns are the least, the mean and the most of the ranks. Both sections wait.
    let (whole, talk, output) = (numbers("Loop time")[0], numbers("Comm  "), numbers("Output  "));

    let report = report(&run);
    let seconds = |rank: &Value, key| rank[key].as_f64().unwrap() / 1e9;
    let mut ranks = report["rank_times"].as_array().unwrap().clone();
    ranks.sort_by_key(|rank| rank["mpi_ns"].as_u64());
    for (rank, column) in ranks.iter().zip([0, 2]) {
        let (mpi, outside) = (seconds(rank, "mpi_ns"), seconds(rank, "outside_ns"));
        // LAMMPS counts the packing of messages too, and does not count its own start.
        let slack = 0.1 * whole + (mpi + outside - whole);
        let gap = (mpi - talk[column] - output[column]).abs();
        assert!(mpi + outside >= whole && gap < slack, "{}{}", run.stdout, run.stderr);
    }
    assert!(run.stderr.contains("(outside these ranges)"), "{}", run.stderr);
    run.stderr
}

#[test]
#[ignore = "needs openmpi, lammps"]
fn lammps_agrees_on_its_time_in_mpi_and_the_rank_with_the_most_atoms_is_named() {
    lammps("0.5");
    for (cut, verdict) in [("0.1", "always for rank 1"), ("0.9", "always for rank 0")] {
        let summary = lammps(cut);
        assert!(summary.contains(verdict), "{summary}");
    }
}

#[test]
#[ignore = "needs openmpi"]
fn a_deadlock_lasts_until_the_job_is_ended_and_its_messages_are_counted() {
    let launcher = OPEN_MPI.launcher(2);
    // The time limit starts once both ranks are stuck, however slow this machine is.
    let script = "touch said; \"$@\" > said & until [ $(wc -l < said) = 2 ]; do sleep 0.01; done
        sleep 2; kill $!; wait $!";
    let mut job = Command::new("sh");
    job.args(["-c", script, "sh"]).arg(launcher.get_program()).args(launcher.get_args());
    job.arg(OPEN_MPI.compile("stuck.c", &[]));
    let report = report(&alone(Scenario::new().may_fail(), &mut prefix::run("--mpi", &job)));

    let rows = report["ranges"].as_array().unwrap();
    let find = |name| rows.iter().find(|row| row["name"] == name).unwrap();
    for row in ["MPI_Recv", "MPI_Barrier"].map(find) {
        assert!(
            row["unfinished"] == 1 && row["unfinished_ns"].as_u64() > Some(1_000_000_000),
            "{row}"
        );
    }
    let bytes = ["MPI_Send", "MPI_Recv", "MPI_Start", "MPI_Wait"].map(|name| &find(name)["bytes"]);
    assert_eq!(bytes, [80, 80, 50_000, 50_000].map(Value::from).each_ref());
    let pairs = cli::rows(&report, "pairs", &["rank", "peer", "count", "bytes"]);
    assert_eq!(pairs, ["1 0 10 50000", "0 1 10 80"]);
    let who =
        "rank 1 waiting in MPI_Recv for rank 0 (tag 3); rank 0 waiting in MPI_Barrier for rank 1";
    assert_says(report["findings"][0]["text"].as_str().unwrap(), &[who, "deadlock"]);
}

/// Runs a case of `causes.c` on three ranks.
fn planted(mpi: Mpi, case: &str) -> Run {
    let mut launcher = mpi.launcher(3);
    launcher
        .arg(mpi.compile("causes.c", &["-ldl"]))
        .args([case.as_ref(), prefix::library().as_os_str()]);
    alone(Scenario::new(), &mut prefix::run("--mpi", &launcher))
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn each_way_to_wait_leads_to_the_rank_and_the_range_that_were_late() {
    let cases = [
        "wildcard",
        "persistent",
        "probe",
        "polling",
        "large send",
        "communicator",
        "non-blocking collective",
    ];
    for (mpi, case) in BOTH.into_iter().flat_map(|mpi| cases.map(|case| (mpi, case))) {
        let report = report(&planted(mpi, case));
        let causes = cli::rows(&report, "waits", &["rank", "name"]);
        assert_eq!(
            causes.first().map(String::as_str),
            Some("2 late"),
            "{mpi:?}, {case}: {}",
            report["findings"]
        );
        // Rank 1 has no part in the case's own call, and waits only for rank 0.
        let [waiting, mpi_ns, polling] = ["waiting_ns", "mpi_ns", "polling_ns"]
            .map(|key| report["rank_times"][0][key].as_u64().unwrap());
        assert!(waiting > (mpi_ns + polling) / 2, "{mpi:?}, {case}: {}", report["rank_times"]);
    }
}

#[test]
#[ignore = "needs mpich"]
fn work_between_probes_is_not_time_in_mpi() {
    let report = report(&planted(BOTH[1], "probing"));
    assert_eq!(cli::rows(&report, "rank_times", &["polling_ns"]), ["0"; 3]);
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn perfetto_has_an_arrow_from_each_send_to_its_receive() {
    let bytes = |slice| format!("extract_arg({slice}.arg_set_id, 'debug.bytes')");
    let columns = ["send.name", &bytes("send"), "receive.name", &bytes("receive")];
    // Where a message is known only at the end of its call, the arrow meets an instant inside that.
    let flows = "flow join slice tail on tail.id = slice_out join slice tip on tip.id = slice_in
        join slice send on send.id = iif(tail.name = 'sent', tail.parent_id, tail.id)
        join slice receive on receive.id = iif(tip.name = 'received', tip.parent_id, tip.id)";
    let flows = &*format!("{flows} order by {}", columns[1]);
    for mpi in BOTH {
        let trace = planted(mpi, "arrows").directory;
        let [rows] = select(&trace.path().join("trace.pftrace"), [(&columns, flows)]);
        let expected = [
            "MPI_Send 1 MPI_Wait 1",
            "MPI_Send 2 MPI_Wait 2",
            "MPI_Isend 3 MPI_Recv 3",
            "MPI_Isend 4 MPI_Recv 4",
            "MPI_Start 5 message received 5",
            "MPI_Send 6 message received 6",
        ];
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.join(" "))), expected, "{mpi:?}");
    }
}
