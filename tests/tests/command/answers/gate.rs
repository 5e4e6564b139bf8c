//! Whether the gate says that a program got slower exactly when it did.

use fastrand::Rng;

use super::script::Script;
use super::{Desk, MS, assert_says};

/// `main`, with a call of `work` for each of these `times`.
fn calls(times: impl IntoIterator<Item = u64>) -> Script {
    let mut script = Script::new(0);
    times.into_iter().fold(script.push("main"), |script, time| script.range("work", time)).pop();
    script
}

/// The exit code and the output of the gate, at 10%. Each run is one or more processes.
fn gate_on(before: &[Vec<Script>], after: &[Vec<Script>], options: &str) -> (i32, String) {
    let desk = Desk::new();
    for (side, runs) in [("a", before), ("b", after)] {
        for (run, processes) in runs.iter().enumerate() {
            for (place, process) in processes.iter().enumerate() {
                desk.put(&format!("{side}{run}/{place}.pftrace"), &process.bytes());
            }
        }
    }
    let run = desk.shell(&format!("rangemark diff a* --vs b* --fail-above 10% {options}"));
    (run.status.code().unwrap(), run.stdout + &run.stderr)
}

#[track_caller]
fn assert_gate(before: &Script, after: &Script, code: i32, words: &[&str]) {
    let (found, text) = gate_on(&[vec![before.clone()]], &[vec![after.clone()]], "");
    assert_eq!(found, code, "{text}");
    assert_says(&text, words);
}

#[test]
fn a_benchmark_with_a_fixed_time_is_judged_by_its_typical_call() {
    let benchmark = |time: u64| {
        let mut script = Script::new(0);
        (0..1200 * MS / (time + MS / 2))
            .fold(&mut script, |it, _| it.range("work", time).range("check", MS / 2));
        script
    };
    assert_gate(
        &benchmark(2 * MS),
        &benchmark(6 * MS),
        1,
        &["\"work\" takes 200.0% longer in a typical call"],
    );
    assert_gate(&benchmark(8 * MS), &benchmark(2 * MS), 0, &[]);
}

#[test]
fn more_calls_fail_if_they_lengthen_the_run_and_fewer_larger_ones_pass() {
    assert_gate(&calls([MS; 100]), &calls([MS; 130]), 1, &["\"main > work\" takes 30.0% longer:"]);
    assert_gate(&calls([MS; 100]), &calls([3 * MS; 20]), 0, &[]);
}

#[test]
fn a_slower_tail_fails_and_a_stall_or_two_do_not() {
    let every = |nth: u64, slow: u64| {
        calls((1..=400).map(move |call| if call % nth == 0 { slow } else { MS }))
    };
    assert_gate(&every(1, MS), &every(10, 8 * MS), 1, &[]);
    assert_gate(&every(1, MS), &every(200, 40 * MS), 0, &[]);
    assert_gate(&every(1, MS), &every(400, 2000 * MS), 2, &["Give each side more runs"]);
    // In run after run, a stall is the program's own.
    let runs = |script: Script| vec![vec![script]; 3];
    assert_eq!(gate_on(&runs(every(1, MS)), &runs(every(400, 100 * MS)), "").0, 1);
}

#[test]
fn stalls_in_every_range_of_one_run_may_be_the_machines() {
    let run = |stalls: [u64; 2]| {
        let mut script = Script::new(0);
        for step in 0..200 {
            let time = |row: usize| MS + if step % 10 == 5 * row { stalls[row] * MS } else { 0 };
            script.push("step").range("load", time(0)).range("solve", time(1)).pop();
        }
        script
    };
    assert_gate(&run([0, 0]), &run([8, 8]), 2, &["Give each side more runs"]);
    assert_gate(&run([0, 0]), &run([0, 8]), 1, &["solve"]);
    assert_eq!(gate_on(&vec![vec![run([0, 0])]; 3], &vec![vec![run([8, 8])]; 3], "").0, 1);
    // Load that comes and goes has hit most of the later runs, and one of the earlier.
    let runs = |stalls: [u64; 5]| stalls.map(|stall| vec![run([stall; 2])]);
    assert_ne!(gate_on(&runs([0, 0, 3, 0, 0]), &runs([3, 0, 3, 3, 0]), "").0, 1);
}

#[test]
fn calls_that_differ_by_design_are_no_noise() {
    let ramp = |percent: u64| calls((1..=20).map(move |call| call * call * percent * MS / 100));
    assert_gate(&ramp(100), &ramp(100), 0, &[]);
    assert_gate(&ramp(100), &ramp(115), 1, &[]);
}

#[test]
fn other_numbers_of_threads_or_ranks_are_judged_by_the_run() {
    // Each call is a third slower for the contention.
    let pool = |threads: u64, calls: u64| {
        let mut script = Script::new(0);
        for _ in 0..threads {
            (0..calls).fold(script.thread(), |thread, _| {
                thread.range("work", if threads > 1 { 4 * MS } else { 3 * MS })
            });
        }
        script
    };
    assert_gate(&pool(1, 400), &pool(4, 100), 0, &[]);
    assert_gate(&pool(4, 100), &pool(1, 400), 1, &[]);
    assert_gate(&pool(1, 400), &pool(4, 300), 0, &[]);
    assert_gate(&pool(4, 300), &pool(1, 400), 1, &["for each call that it gets done"]);

    let job = |size: u64| {
        let rank = |rank| {
            let mut script = Script::rank(rank, size);
            (0..20).fold(&mut script, |it, _| {
                it.range("solve", 80 * MS / size).range("MPI_Allreduce", size * MS / 2)
            });
            script
        };
        [Vec::from_iter((0..size).map(rank))]
    };
    assert_eq!([gate_on(&job(4), &job(8), "").0, gate_on(&job(8), &job(4), "").0], [0, 1]);
}

#[test]
fn steady_steps_are_compared_whatever_the_warm_up() {
    let run = |cold: usize, time: u64| {
        [vec![calls((0..20).map(|step| if step < cold { 150 * MS } else { time * MS }))]]
    };
    assert_eq!(gate_on(&run(5, 20), &run(1, 20), "--steady").0, 0);
    assert_eq!(gate_on(&run(1, 20), &run(5, 23), "--steady").0, 1);
}

/// Five runs on a machine where others hold up as many as 40% of the calls, and slow all by up to 4%.
fn loaded(random: &mut Rng, percent: u64) -> Vec<Vec<Script>> {
    let run = |_| {
        let (load, pace) = (random.f64() * 0.4, random.u64(1000..1040));
        let call = |_| {
            MS * percent / 100 * (pace + random.u64(..60)) / 1000
                + if random.f64() < load { random.u64(MS..12 * MS) } else { 0 }
        };
        vec![calls((0..200).map(call))]
    };
    (0..5).map(run).collect()
}

#[test]
fn on_a_loaded_machine_five_runs_a_side_err_at_most_once_in_twenty() {
    let mut random = Rng::with_seed(33);
    let mut errors = |percent, right| {
        let codes = (0..40)
            .map(|_| gate_on(&loaded(&mut random, 100), &loaded(&mut random, percent), "").0);
        codes.filter(|&code| code != right).count()
    };
    let (false_alarms, misses) = (errors(100, 0), errors(115, 1));
    assert!(
        false_alarms <= 2 && misses <= 2,
        "{false_alarms} false alarms and {misses} misses in 40"
    );
}

#[test]
fn too_much_noise_is_cannot_tell() {
    let runs = |times: [u64; 5]| times.map(|time| vec![calls([time * MS; 30])]);
    let (code, text) = gate_on(&runs([10, 25, 14, 30, 19]), &runs([22, 11, 33, 16, 27]), "");
    assert_eq!(code, 2, "{text}");
    assert_says(&text, &["Before, the median of 5 runs", "noise alone may make that"]);
    assert_eq!(gate_on(&runs([10, 25, 14, 30, 19]), &runs([92, 81, 103, 86, 97]), "").0, 1);
    assert_says(&Desk::new().shell("rangemark diff a b c").stderr, &["BEFORE... --vs AFTER..."]);
}
