//! Who waits for whom, in jobs with a planted cause.

use serde_json::Value;

use super::job::Job;
use super::script::Script;
use super::{Desk, MS, assert_says};

fn ms(time: &Value) -> u64 {
    (time.as_u64().unwrap() + MS / 2) / MS
}

/// Checks the first finding's kind, rank, name and cost in milliseconds, and some of its words.
#[track_caller]
fn assert_first(desk: &Desk, expected: &str, words: &[&str]) -> Value {
    let report = desk.json("rangemark report t");
    let first = &report["findings"][0];
    assert!(!first.is_null(), "{}", report["waits"]);
    let found =
        format!("{} {} {} {}", first["kind"], first["rank"], first["name"], ms(&first["cost_ns"]));
    assert_eq!(found.replace('"', ""), expected, "{first}");
    assert_says(first["text"].as_str().unwrap(), words);
    report
}

fn computing(time: impl Fn(usize, usize) -> u64) -> Job {
    Job::of_steps(4, |job, step| {
        (0..4).for_each(|rank| job.work(rank, "compute", time(rank, step)));
    })
}

#[test]
fn one_slow_rank_is_named_and_its_gain_is_what_balancing_it_gives() {
    let desk = computing(|rank, _| if rank == 2 { 50 } else { 10 }).end();
    let words = [
        "wait for 60% of the steady steps",
        "always for rank 2, which spends 1.00 s in \"compute\" where the others spend 200 ms",
    ];
    let report = assert_first(&desk, "waiting 2 compute 800", &words);
    assert_eq!((&report["awaited_rank"], ms(&report["waits"][0]["caused_ns"])), (&2.into(), 2400));
    let rows = desk.rows("rangemark report t", "rank_times", "waiting_ns transfer_ns");
    assert_eq!(rows[1..3], ["800000000 20000", "0 20000"]);
    assert_says(
        &desk.table("rangemark report t"),
        &["efficiency is 40%: load balance 40%, times communication efficiency 100%"],
    );
    assert_eq!(
        desk.rows("rangemark report t --steps 3..4", "rank_times", "waiting_ns")[0],
        "80000000"
    );
}

#[test]
fn a_balanced_job_has_no_finding() {
    let report =
        computing(|rank, step| 50 + ((rank + step) % 3) as u64).end().json("rangemark report t");
    assert_eq!(
        (&report["findings"], &report["awaited_rank"]),
        (&Value::Array(Vec::new()), &Value::Null)
    );
}

#[test]
fn ranks_in_turn_one_stall_and_work_in_series_are_told_apart() {
    let rotating = computing(|rank, step| if step % 4 == rank { 50 } else { 10 });
    assert_first(&rotating.end(), "waiting null compute 800", &["take turns"]);
    let stall = computing(|rank, step| if (rank, step) == (1, 9) { 210 } else { 10 });
    assert_first(
        &stall.end(),
        "waiting 1 compute 200",
        &["one stall of rank 1: 210 ms in \"compute\", at 90.0 ms"],
    );
    let series = Job::of_steps(4, |job, _| {
        for rank in 0..4 {
            job.work(rank, "sweep", 10);
            (rank < 3).then(|| job.message(rank, rank + 1, 8));
        }
    });
    assert_first(&series.end(), "waiting null sweep 600", &["work in series"]);
}

#[test]
fn work_that_is_hidden_in_a_wait_is_no_cause_and_bounds_the_gain() {
    let job = Job::of_steps(4, |job, _| {
        job.work(0, "prepare", 30);
        job.work(3, "overlapped", 38);
        for rank in 0..3 {
            (rank > 0).then(|| job.work(rank, "relay", 10));
            job.message(rank, rank + 1, 8);
        }
    });
    let report = assert_first(&job.end(), "waiting 0 prepare 240", &["most others spend none"]);
    assert_says(&report["waits"].to_string(), &["!overlapped"]);
}

#[test]
fn a_delay_is_followed_through_the_ranks_that_pass_it_on() {
    // Only neighbours exchange messages, and every rank also does work that is even.
    let mut job = Job::new(1000);
    for _ in 0..12 {
        for rank in 0..1000 {
            job.work(rank, "refine", if rank == 500 { 90 } else { 10 });
            job.work(rank, "smooth", 100);
        }
        (0..999).for_each(|rank| job.message(rank, rank + 1, 8));
    }
    let report = job.end().json("rangemark report t");
    let first = &report["waits"][0];
    assert_eq!((&first["rank"], &first["name"]), (&500.into(), &"refine".into()));
    assert!(
        ms(&report["waits"][1]["caused_ns"]) < ms(&first["caused_ns"]) / 100,
        "{}",
        report["waits"]
    );
}

#[test]
fn a_step_that_only_an_mpi_call_marks_lasts_until_the_next() {
    let mut job = Job::new(2);
    for _ in 0..20 {
        (0..2).for_each(|rank| job.work(rank, "", 9));
        job.collective("MPI_Allreduce", 0..2, 7, MS);
    }
    let line =
        "20 steps of \"MPI_Allreduce\". A steady step takes 10.0 ms: \"MPI_Allreduce\" 1.00 ms.";
    assert_says(&job.end().table("rangemark report t"), &[line]);
}

#[test]
fn a_late_receiver_and_a_late_member_of_a_communicator_are_causes() {
    let job = Job::of_steps(2, |job, _| {
        job.work(1, "unpack", 20);
        job.message(0, 1, 1 << 20);
        (0..2).for_each(|rank| job.work(rank, "solve", 20));
    });
    assert_first(&job.end(), "waiting 1 unpack 400", &[]);
    let job = Job::of_steps(4, |job, _| {
        (0..4).for_each(|rank| job.work(rank, "solve", [10, 10, 10, 30][rank]));
        job.collective("MPI_Allreduce", 0..2, 7, 1000);
        job.collective("MPI_Allreduce", 2..4, 8, 1000);
    });
    assert_first(&job.end(), "waiting 3 solve 400", &[]);
}

#[test]
fn receives_are_matched_in_the_order_in_which_they_were_posted() {
    let mut job = Job::new(2);
    let sent = [("peer", 1), ("tag", 5), ("bytes", 8), ("sent", 1)];
    job.call(0, "MPI_Send", [&sent, &[]], 0);
    job.work(0, "second", 100);
    let second = job.call(0, "MPI_Send", [&sent, &[]], 0);
    for number in [1, 2] {
        job.call(
            1,
            "MPI_Irecv",
            [&[("source", 0), ("recvtag", 5), ("bytes", 0), ("receive", number)], &[]],
            0,
        );
    }
    for number in [2, 1] {
        job.call(
            1,
            "MPI_Wait",
            [&[], &[("peer", 0), ("tag", 5), ("bytes", 8), ("receive", number)]],
            second,
        );
    }
    assert_eq!(ms(&job.end().json("rangemark report t")["rank_times"][1]["waiting_ns"]), 100);
}

#[test]
fn time_outside_any_range_is_placed_by_the_calls_around_it() {
    let mut job = Job::new(3);
    for _ in 0..10 {
        (0..3).for_each(|rank| job.work(rank, "", 10));
        job.collective("MPI_Bcast", 0..3, 0, 1000);
        (0..3).for_each(|rank| job.work(rank, "", [5, 25, 5][rank]));
        job.collective("MPI_Allreduce", 0..3, 0, 1000);
    }
    let report = job.end().json("rangemark report t");
    assert_says(
        report["findings"][0]["text"].as_str().unwrap(),
        &["rank 1", "(most between MPI_Bcast and MPI_Allreduce)"],
    );
    assert_eq!(
        (&report["waits"][0]["name"], &report["waits"][0]["after"]),
        (&Value::Null, &"MPI_Bcast".into())
    );
}

#[test]
fn transfer_and_files_are_no_waiting() {
    for (call, time, expected) in [
        ("MPI_Alltoall", 30, "transfer null MPI_Alltoall 600"),
        ("MPI_File_write_all", 30, "file_io null MPI_File_write_all 600"),
        ("MPI_Alltoall", 2, ""),
    ] {
        let job = Job::of_steps(4, |job, _| {
            (0..4).for_each(|rank| job.work(rank, "compute", 10));
            job.collective(call, 0..4, 0, time * MS);
        });
        match expected {
            "" => assert!(job.end().rows("rangemark report t", "findings", "kind").is_empty()),
            _ => _ = assert_first(&job.end(), expected, &["takes 75% of the steady steps"]),
        }
    }
}

#[test]
fn hosts_whose_clocks_nothing_lines_up_give_no_cause() {
    let mut job = computing(|rank, _| if rank == 2 { 50 } else { 10 });
    job.ranks[3].host = ("other", 7 * MS);
    let report = assert_first(&job.end(), "no_verdict null null 0", &["clocks are too uncertain"]);
    assert!(
        report["waits"] == Value::Array(Vec::new())
            && report["rank_times"][0]["waiting_ns"].is_null()
    );

    let mut job = Job::of_steps(2, |job, _| {
        (0..2).for_each(|rank| job.work(rank, "compute", [10, 50][rank]));
        job.barrier();
    });
    job.ranks[1].host = ("other", 5000 * MS);
    assert_eq!(
        job.end().rows("rangemark report t", "findings", "kind rank cost_ns"),
        ["waiting 1 800000000"]
    );
}

#[test]
fn a_hang_names_who_waits_for_whom() {
    let hung = |last: fn(&mut Script) -> &mut Script| {
        let mut job = Job::new(4);
        job.ranks[0].push_with("MPI_Recv", &[("peer", 3), ("tag", 7)]);
        (1..3).for_each(|rank| _ = job.ranks[rank].push_with("MPI_Barrier", &[("comm_size", 4)]));
        last(job.ranks[3].range("work", 5000 * MS));
        Desk::with(job.ranks)
    };
    let others = "rank 0 waiting in MPI_Recv for rank 3 (tag 7); ranks 1-2 waiting in MPI_Barrier for ranks 0,3";
    let words = ["with rank 3 outside MPI, in \"write\"; ", others, "Look at what rank 3 does."];
    assert_first(&hung(|rank| rank.push("write")), "hang 3 write 5000", &words);
    let waits = hung(|rank| {
        rank.push_with("MPI_Irecv", &[("source", 0), ("bytes", 0), ("receive", 1)])
            .pop()
            .push("MPI_Wait")
    });
    assert_first(
        &waits,
        "hang null null 5000",
        &["rank 3 waiting in MPI_Wait for rank 0", "deadlock"],
    );
}

#[test]
fn without_mpi_no_rank_is_named_for_where_it_waits() {
    let job = |slow: u64| {
        Desk::with((0..3).map(|rank| {
            let mut script = Script::new(rank);
            script.metadata("rank", rank).metadata("size", 3);
            for _ in 0..30 {
                let load = if rank == 2 { slow } else { 5 };
                script
                    .wait(load * MS)
                    .range("forward", 10 * MS)
                    .range("backward", (20 + slow - load) * MS);
            }
            script
        }))
    };
    let report = job(50).json("rangemark report t");
    assert_eq!(
        (&report["findings"][0]["rank"], &report["findings"][0]["name"]),
        (&2.into(), &Value::Null)
    );
    assert_says(&report["findings"].to_string(), &["always for rank 2", "outside any range"]);
    assert!(job(5).rows("rangemark report t", "findings", "kind").is_empty());
}
