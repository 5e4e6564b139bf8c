//! Each message is counted once on each side, with its peer, its tag and the bytes that moved.

use rangemark_tests::perfetto::select;
use rangemark_tests::{Run, build, cli, prefix};

use super::launch::{BOTH, MPICH, Mpi, alone, recording};

/// The ranges and marks of two ranks, as in `Recv 1:7 8` for peer 1, tag 7 and 8 bytes, and with `>`
/// before the peer on the sending side. Those that depend on timing or are in every run are left out, as are
/// the ends of arrows.
fn events(run: &Run) -> [Vec<String>; 2] {
    let field = |name| format!("extract_arg(s.arg_set_id, 'debug.{name}')");
    let [peer, tag, bytes, sent] = ["peer", "tag", "bytes", "sent"].map(field);
    let text = format!(
        "replace(s.name, 'MPI_', '') || ifnull(' ' || iif({sent}, '>', '') || ifnull({peer}, '?')
            || ':' || {tag}, '') || ifnull(' ' || {bytes}, '')"
    );
    let slices = "slice s join thread_track t on t.id = s.track_id join thread using (utid)
        join process p using (upid) where s.name not glob 'MPI_Init*'
        and s.name not in ('MPI_Finalize', 'MPI_Test', 'polls left out', 'sent', 'received') order by s.ts, s.id";
    let trace = cli::merge(&run.directory.path().join("traces"));
    let [rows] = select(&trace, [(&["p.name", &text], slices)]);
    ["MPI Rank 0", "MPI Rank 1"]
        .map(|rank| rows.iter().filter(|row| row[0] == rank).map(|row| row[1].clone()).collect())
}

/// In `expected`, `@` stands for the other rank.
#[track_caller]
fn check(mpis: &[Mpi], source: &str, flags: &[&str], part: &str, expected: &str) {
    let on_rank = |rank: u32| -> Vec<_> {
        expected
            .split(',')
            .map(|event| event.trim().replace('@', &(1 - rank).to_string()))
            .collect()
    };
    for mpi in mpis {
        let run = alone(recording(), mpi.launcher(2).arg(mpi.compile(source, flags)).arg(part));
        assert_eq!(events(&run), [0, 1].map(on_rank), "{mpi:?} {flags:?}");
    }
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn a_blocking_receive_has_what_came_and_not_what_fits() {
    let expected = "Bsend >@:1 1, Recv @:1 1, Bsend >@:2 2, Recv @:2 2,
        Sendrecv >@:3 3, message received @:3 3, Bsend >@:4 4, Sendrecv @:4 4,
        Bsend >@:5 5, Mprobe, Mrecv @:5 5, Bsend, Recv";
    check(&BOTH, "messages.c", &[], "blocking", expected);
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn a_receive_counts_at_the_call_that_completes_it() {
    let expected = "Irecv 0, Irecv 0, Isend >@:1 1, Bsend >@:2 2,
        Waitall, message received @:1 1, message received @:2 2,
        Irecv 0, Irecv 0, Bsend >@:4 4, Waitany @:4 4, Barrier, Bsend >@:3 3, Waitsome @:3 3,
        Irecv 0, Irecv 0, Cancel, Wait, Barrier, Bsend >@:6 6, message received @:6 6";
    check(&BOTH, "messages.c", &[], "waits", expected);
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn a_persistent_request_counts_each_time_that_it_is_started() {
    let expected = "Recv_init 0, Send_init 0, Startall >@:7 7, Waitall @:7 7,
        Start, Start >@:7 7, Waitall @:7 7, Waitall, Issend >@:8 8, Recv @:8 8, Wait";
    check(&BOTH, "messages.c", &[], "persistent", expected);
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn a_receive_still_counts_after_an_exception_from_a_call_that_was_given_it() {
    let expected = "Irecv 0, Send >@:1 1, Wait @:1 1, Recv_init 0, Start, Send >@:2 2, Wait @:2 2,
        Irecv 0, Testall, Send >@:3 3, Wait @:3 3";
    check(&BOTH, "retried.cpp", &[], "", expected);
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn no_receive_is_lost_among_hundreds_of_requests() {
    let loops = ["Irecv 0,", "Bsend >@:1 1, Wait @:1 1,", "Bsend >@:2 2, Mprobe,", "Mrecv @:2 2,"];
    let loops = loops.map(|events| events.repeat(300)).concat();
    check(&BOTH, "messages.c", &[], "crowd", &format!("Irecv 0, {loops} Bsend >@:3 3, Wait @:3 3"));
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn a_peer_is_a_rank_of_the_world_on_any_communicator() {
    let expected = "Comm_split, Bsend >@:1 1, Mprobe, Imrecv 0, Wait @:1 1,
        Irecv 0, Bsend >@:2 2, Comm_free, Wait @:2 2,
        Comm_split, Bsend >@:3 3, Recv @:3 3, Bsend >?:4 0,
        Intercomm_create, Bsend >@:5 5, Recv @:5 5";
    check(&BOTH, "messages.c", &[], "communicators", expected);
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn fortran_has_the_same_fields_and_can_pause() {
    let expected = "Irecv 0, Irecv 0, Send >@:2 8, Waitany @:2 8, Barrier,
        Irecv 0, Send >@:1 4, Send >@:3 12, Waitall, message received @:1 4, message received @:3 12,
        Sendrecv >@:4 16, message received @:4 16";
    for binding in ["-DMODULE", "-DF08"] {
        check(&BOTH, "messages.F90", &[binding], "", expected);
    }
    check(&[MPICH], "messages.F90", &["-DF08", "-DLARGE"], "", expected);
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn threads_do_not_mix_up_their_requests() {
    for mpi in BOTH {
        for (rank, events) in
            events(&mpi.scene(recording(), 2, &["busy threads"])).iter().enumerate()
        {
            let count = |event: String| events.iter().filter(|other| **other == event).count();
            let counts = [format!("Send >{rank}:0 4"), format!("Wait {rank}:0 4")].map(count);
            assert_eq!(counts, [800, 800], "{mpi:?}");
        }
    }
}

#[test]
#[ignore = "needs mpich"]
fn the_report_says_when_the_pairs_are_of_part_of_the_run() {
    let run = MPICH.scene(recording().env("RANGEMARK_TRACE_LIMIT", "100kB"), 2, &["busy threads"]);
    let report = build::output(cli::command(&["report"]).arg(run.directory.path().join("traces")));
    assert!(report.contains("pairs of ranks have only the timeline's messages"), "{report}");
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn pcontrol_pauses_and_resumes() {
    for mpi in BOTH {
        let run = mpi.scene(recording(), 1, &["control"]);
        let report =
            build::output(cli::command(&["report"]).arg(run.directory.path().join("traces")));
        assert!(report.contains("MPI_Pcontrol paused"), "{report}");
        let [events, _] = events(&run);
        assert_eq!(events, ["Send >0:3 4", "Wait 0:3 4"], "{mpi:?}");
    }
}

#[test]
#[ignore = "needs openmpi, mpich, perfetto"]
fn on_standby_a_window_has_the_messages_of_requests_that_were_made_before_it() {
    let library = prefix::library();
    for mpi in BOTH {
        let standby = recording().env("RANGEMARK_STANDBY", "1");
        let [events, _] = events(&mpi.scene(standby, 1, &["windows", library.to_str().unwrap()]));
        assert_eq!(
            events,
            ["Start >0:1 4", "Wait 0:1 4", "Irecv 0", "Recv 0:3 4", "Wait"],
            "{mpi:?}"
        );
    }
}
