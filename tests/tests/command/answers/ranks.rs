//! The table of ranks and the pairs, from traces whose calls have no fields to match them by.

use super::script::Script;
use super::{Desk, MS, assert_says};

/// Ranks with no ranges of their own, which work for these milliseconds and then meet.
fn job(work: &[u64]) -> Vec<Script> {
    let longest = work.iter().max().unwrap();
    let ranks = (0..).zip(work).map(|(rank, own)| {
        let mut script = Script::rank(rank, work.len() as u64);
        script.range("MPI_Init", 300 * MS).wait(own * MS);
        script.range("MPI_Allreduce", (longest - own) * MS).range("MPI_Finalize", 50 * MS);
        script
    });
    ranks.collect()
}

#[test]
fn each_rank_has_its_time_in_mpi_and_outside_and_the_slow_one_is_named() {
    let desk = Desk::with(job(&[20, 100, 30]));
    let keys = "rank wall_ns init_ns finalize_ns mpi_ns outside_ns mpi_share";
    let expected = [
        "0 450000000 300000000 50000000 80000000 20000000 0.8",
        "1 450000000 300000000 50000000 0 100000000 0.0",
        "2 450000000 300000000 50000000 70000000 30000000 0.7",
    ];
    assert_eq!(desk.rows("rangemark report t", "rank_times", keys), expected);
    assert_eq!(desk.json("rangemark report t")["awaited_rank"], 1);
    let parts = [
        "(outside these ranges) 150 ms 50.0 ms 150 ms 11.1%",
        "rank 0 450 ms 350 ms 20.0 ms 80.0 ms 80.0%",
        "always for rank 1, which spends 100 ms outside any range",
    ];
    assert_says(&desk.table("rangemark report t"), &parts);
    desk.table("rangemark flame t -o out.svg");
    assert_says(&desk.read("out.svg"), &["<title>(outside these ranges) · 50.0 ms · "]);
}

#[test]
fn nobody_is_blamed_whom_nobody_waits_for() {
    let verdict = |ranks| Desk::with(ranks).table("rangemark report t");
    assert_says(&verdict(job(&[100, 104, 98])), &["!wait for", "!uneven"]);
    let mut ranks = job(&[100, 100]);
    ranks[0].wait(500 * MS).mark("results written");
    assert_says(&verdict(ranks), &["!wait for", "!uneven"]);
    let mut ranks = job(&[50, 100]);
    ranks[0].wait(500 * MS).mark("results written");
    assert_says(&verdict(ranks), &["!for rank 0"]);
}

#[test]
fn a_loop_of_polls_is_time_in_mpi() {
    let mut ranks = [0, 1].map(|rank| Script::rank(rank, 2));
    ranks[0].range("MPI_Irecv", 0).wait(10 * MS).interval("polling", 90 * MS);
    ranks[1].range("MPI_Irecv", 0).wait(100 * MS).range("MPI_Send", 0);
    assert_says(&Desk::with(ranks).table("rangemark report t"), &["90.0 ms 90.0%"]);
}

#[test]
fn a_rank_is_as_slow_as_its_busiest_thread() {
    let mut ranks = [0, 1].map(|rank| Script::rank(rank, 2));
    ranks[0].range("kernel", 20 * MS).range("MPI_Barrier", 20 * MS);
    ranks[1].range("kernel", 2 * MS).wait(38 * MS).range("MPI_Barrier", 0);
    for (rank, time) in [(0, 20), (0, 20), (0, 20), (1, 2), (1, 2), (1, 40)] {
        ranks[rank].thread().range("kernel", time * MS);
    }
    let desk = Desk::with(ranks);
    let parts = ["40.0 ms rank 1 33%"];
    assert_says(&desk.table("rangemark report t"), &parts);
    let keys = "name max_ns slowest_rank thread_max_ns thread_slowest_rank";
    assert_eq!(desk.rows("rangemark report t", "ranks", keys)[0], "kernel 80000000 0 40000000 1");
}

#[test]
fn incomplete_ranks_get_no_verdict() {
    let mut ranks = job(&[20, 100, 30]);
    ranks[0].drop_events(5);
    let desk = Desk::with(ranks);
    assert_says(&desk.table("rangemark report t"), &["no verdict", "!wait for", "!imbalance"]);
    let report = desk.json("rangemark report t");
    assert!(report["awaited_rank"].is_null() && report["incomplete"] == true);
}

#[test]
fn of_many_ranks_the_table_has_both_ends() {
    let work: Vec<_> = (0..2000)
        .map(|rank| [(1234, 90), (77, 1)].iter().find(|odd| odd.0 == rank).map_or(40, |odd| odd.1))
        .collect();
    let desk = Desk::with(job(&work));
    let table = desk.table("rangemark report t");
    assert!(table.lines().count() <= 56, "{table}");
    assert_says(&table, &["for rank 1234", "rank 1234 440 ms", "… 1,990 more", "rank 77 440 ms"]);
    assert_eq!(desk.rows("rangemark report t", "rank_times", "rank").len(), 2000);
}

#[test]
fn pairs_count_each_message_once_and_the_busiest_come_first() {
    let mut ranks = [0, 1, 2].map(|rank| Script::rank(rank, 3));
    for (from, to, bytes) in [(0, 1, 10), (0, 1, 20), (2, 0, 500), (1, 0, 1)] {
        ranks[from]
            .push_with("MPI_Send", &[("peer", to as u64), ("bytes", bytes), ("sent", 1)])
            .pop();
        ranks[to].push("MPI_Recv").pop_with(&[("peer", from as u64), ("bytes", bytes)]);
    }
    let desk = Desk::with(ranks);
    let pairs = desk.rows("rangemark report t", "pairs", "rank peer count bytes");
    assert_eq!(pairs, ["2 0 1 500", "0 1 2 30", "1 0 1 1"]);
    assert_eq!(
        desk.rows("rangemark report t", "ranges", "name bytes"),
        ["MPI_Send 531", "MPI_Recv 531"]
    );
    assert_says(&desk.table("rangemark report t"), &["rank 0 → 1 2 30 B 15 B"]);
}

#[test]
fn a_rank_that_hangs_waits_for_as_long_as_the_others_go_on() {
    let mut ranks = [0, 1].map(|rank| Script::rank(rank, 2));
    ranks[0].range("MPI_Init", MS).range("work", 4000 * MS).push("MPI_Barrier");
    ranks[1].range("MPI_Init", MS).push("MPI_Recv");
    // This one is no part of the job, and may have ended long ago.
    let other = Script::new(9).push("left open").clone();
    let desk = Desk::with(ranks.into_iter().chain([other]));
    assert_says(
        &desk.table("rangemark report t"),
        &["The job hung for 4.00 s", "rank 0 waiting in MPI_Barrier; rank 1 waiting in MPI_Recv"],
    );
    desk.table("rangemark merge t -o merged");
    for line in ["rangemark report t", "rangemark report merged"] {
        let rows = desk.rows(line, "ranges", "name unfinished unfinished_ns");
        let open: Vec<_> = rows.iter().filter(|row| !row.ends_with(" 0 0")).collect();
        assert_eq!(open, ["MPI_Recv 1 4000000000", "MPI_Barrier 1 0", "left open 1 0"]);
    }
}

#[test]
fn workers_with_no_mpi_are_compared_and_their_helpers_are_no_ranks() {
    let worker = |number, rank, name, time| {
        Script::new(number)
            .metadata("rank", rank)
            .metadata("size", 2)
            .range(name, time * MS)
            .clone()
    };
    let desk =
        Desk::with([worker(0, 0, "load", 5), worker(1, 0, "step", 50), worker(2, 1, "step", 90)]);
    assert_eq!(desk.rows("rangemark report t", "processes", "rank"), ["null", "0", "1"]);
    let parts = ["rank 1, which spends 90.0 ms in \"step\"", "!several runs", "!in MPI"];
    assert_says(&desk.table("rangemark report t"), &parts);
}
