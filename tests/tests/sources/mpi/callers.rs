//! Each language and binding gives each call once.

use rangemark_tests::build;

use super::launch::{
    BOTH, MPICH, alone, as_expected, on_each_rank, ranges, read, unchanged, watched,
};

#[test]
#[ignore = "needs openmpi, mpich"]
fn ignored_and_refused_arguments_change_nothing() {
    for mpi in BOTH {
        as_expected(mpi, "odd_arguments.c");
    }
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn a_cpp_exception_closes_the_range() {
    for mpi in BOTH {
        as_expected(mpi, "throwing.cpp");
    }
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn fortran_calls_appear_once_in_each_binding() {
    for mpi in BOTH {
        for (flags, init) in [
            // mpif.h has no interfaces, so the types of a call's buffers seem to disagree.
            (&["-DHEADER", "-fallow-argument-mismatch", "-w"][..], "MPI_Init"),
            (&["-DMODULE"], "MPI_Init_thread"),
            (&["-DF08"], "MPI_Init"),
        ] {
            let run = alone(watched(), mpi.launcher(2).arg(mpi.compile("caller.F90", flags)));
            let expected = on_each_rank(|_| {
                format!(
                    "{init}, MPI_Irecv 16, MPI_Test, MPI_Barrier 0, MPI_Send 12, MPI_Waitall,
                    MPI_Barrier, MPI_Allgather 8, MPI_Alltoallw 8, MPI_File_open, MPI_File_close,
                    MPI_Win_allocate, MPI_Win_free, MPI_Send 4, MPI_Finalize"
                )
            });
            assert_eq!(ranges(&run), expected, "{mpi:?} {flags:?}");
        }
    }
}

#[test]
#[ignore = "needs openmpi, mpich, mpi4py"]
fn mpi4py_works_with_and_without_large_counts() {
    for mpi in BOTH {
        let script = build::root().join("tests/mpi/caller.py");
        let run = unchanged(mpi, &[mpi.tool("mpi4py").as_ref(), &script]);
        let expected = on_each_rank(|rank| {
            let own = 4 + 8 * rank;
            format!(
                "MPI_Init_thread, MPI_Sendrecv 12, MPI_Allreduce 32, MPI_Gatherv {own},
                MPI_Scatterv {own}, MPI_Allgatherv {own}, MPI_Alltoallv 16, MPI_Alltoallv 16,
                MPI_Reduce_scatter {own}, MPI_Alltoallw 8, MPI_Cart_create,
                MPI_Neighbor_alltoallv 16, MPI_Neighbor_alltoallw 8, MPI_Send_init 2147483648,
                MPI_Finalize"
            )
        });
        assert_eq!(ranges(&run), expected, "{mpi:?}");
        assert_eq!(read(&run, "results.0").ends_with("]\n"), mpi == MPICH, "which one refuses");
    }
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn a_blocked_thread_hides_no_call_of_another() {
    for mpi in BOTH {
        let mut expected = vec![(String::new(), vec!["MPI_Recv 8".to_owned()]); 2];
        let main = "MPI_Init_thread, MPI_Barrier 0, MPI_Send 4, MPI_Finalize";
        expected.extend(on_each_rank(|_| main.into()));
        assert_eq!(ranges(&mpi.scene(watched(), 2, &["threads"])), expected, "{mpi:?}");
    }
}

#[test]
#[ignore = "needs mpich"]
fn a_program_with_only_sessions_gets_its_rank_from_the_launcher() {
    let run = MPICH.scene(watched(), 2, &["session"]);
    assert_eq!(ranges(&run), on_each_rank(|_| "MPI_Bcast 4, MPI_Comm_free".into()));
}

#[test]
#[ignore = "needs openmpi, mpich"]
fn a_polling_loop_leaves_few_events() {
    let range = |name: &str| vec![format!("push {name}"), "pop".into()];
    let streak = |left_out| {
        let mut events = vec![range("MPI_Test"); 8].concat();
        events.extend(["start polling".into(), "end polling".into()]);
        events.push(format!("mark polls left out payload=u64:{left_out}"));
        events
    };
    let expected = [
        range("MPI_Init"),
        range("MPI_Irecv payload=u64:4"),
        streak(9993),
        range("MPI_Barrier payload=u64:0"),
        streak(9992),
        range("MPI_Send payload=u64:4"),
        range("MPI_Wait"),
        range("MPI_Finalize"),
    ];
    for mpi in BOTH {
        let shorten = |event: &String| {
            let noise = ["MPI@", " color=FFFFAA00 category=999"];
            noise.iter().fold(event.replace("pop MPI", "pop"), |text, part| text.replace(part, ""))
        };
        let events = mpi.scene(watched(), 1, &["polling"]).events("nvtx");
        assert!(events.len() < 1000, "{}", events.len());
        // A thread that is held up between two polls seems to have worked there, and begins a new range.
        let shown = events.iter().map(shorten).collect::<Vec<_>>().join(",");
        let mut pieces = Vec::from_iter(shown.split(",start polling,end polling"));
        pieces.retain(|piece| !piece.is_empty());
        assert_eq!(
            pieces.join(",start polling,end polling"),
            expected.concat().join(","),
            "{mpi:?}"
        );
    }
}
