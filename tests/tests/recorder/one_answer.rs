//! The totals give the tree that the timeline gives, on random programs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use rangemark::source::{self, Annotation, DeviceWork, Role, Task};
use rangemark::{Parent, current};
use rangemark_tests::cli;
use rangemark_tests::recording::{self, report};

static WORKS: Mutex<Vec<DeviceWork>> = Mutex::new(Vec::new());

/// Annotates at random. Every thread states its parent, since totals cannot infer one.
fn act(random: &mut Rng, depth: u32, tasks: &mut Vec<Task>, parents: &mut Vec<Parent>) {
    static LAUNCHES: AtomicU64 = AtomicU64::new(1);
    for _ in 0..random.u32(1..if depth < 5 { 5 } else { 2 }) {
        let name = ["a", "b", "c"][random.usize(..3)];
        let choice = if depth < 5 { random.u32(..10) } else { 9 };
        let mut inside =
            |random: &mut Rng, tasks: &mut Vec<Task>| act(random, depth + 1, tasks, parents);
        match choice {
            0..3 => {
                let _range = Annotation::new(name).range();
                inside(random, tasks);
            }
            3 => {
                let domain = source::domain(["nccl", "blas"][random.usize(..2)]);
                let _range = Annotation::new(name).domain(domain).start_stacked();
                inside(random, tasks);
            }
            4 => {
                let parent = current();
                std::thread::scope(|scope| {
                    scope.spawn(|| {
                        let _inside = parent.enter();
                        inside(random, tasks);
                    });
                });
            }
            5 | 6 => {
                let name = ["fetch", "store"][random.usize(..2)];
                let known = (random.bool() && !tasks.is_empty())
                    .then(|| tasks.swap_remove(random.usize(..tasks.len())));
                let mut task = known.unwrap_or_else(|| Annotation::new(name).task(current()));
                let poll = task.poll();
                inside(random, tasks);
                drop(poll);
                tasks.extend(random.bool().then_some(task));
            }
            7 => parents.push(current()),
            8 => {
                let _inside = random.choice(parents.iter()).map(|parent| parent.enter());
                act(random, depth + 1, tasks, parents);
            }
            _ => {
                let id = LAUNCHES.fetch_add(1, Relaxed);
                Annotation::new("launch").role(Role::Kernel).launch(id);
                let now = rangemark_os::clock::boot_time();
                let mut work = DeviceWork::new(0, 7, now..now + random.u64(1..1000), id);
                if let Some(range) = random.choice(parents.iter()).filter(|_| random.bool()) {
                    work.captured = [range.into_raw(), 0];
                }
                WORKS.lock().unwrap().push(work);
            }
        }
    }
}

#[test]
fn threads_tasks_domains_and_launches_give_one_tree() {
    for seed in 0..30 {
        let [timeline, totals] = ["first", "totals"].map(|keep| {
            let scenario = recording::scenario().env("SEED", seed.to_string());
            let run = scenario.env("RANGEMARK_TRACE_KEEP", keep).run(|| {
                let mut random = Rng::with_seed(std::env::var("SEED").unwrap().parse().unwrap());
                // As under `run --cuda`, the work comes from a thread that does nothing else.
                rangemark::name_thread("gpu");
                let program = std::thread::spawn(move || {
                    let _main = rangemark::range!("main");
                    act(&mut random, 0, &mut Vec::new(), &mut Vec::new());
                });
                program.join().unwrap();
                for work in WORKS.lock().unwrap().drain(..) {
                    Annotation::new("kernel").role(Role::Kernel).device_work(work);
                }
            });
            run.assert_warnings(&[]);
            let keys = [
                "path",
                "domain",
                "count",
                "unfinished",
                "polls",
                "gpu_ns",
                "gpu_self_ns",
                "kernels",
            ];
            cli::sorted_rows(&report(&run, &[]), "ranges", &keys)
        });
        let lacks = |one: &[String], other: &[String]| {
            Vec::from_iter(other.iter().filter(|row| !one.contains(row)).cloned())
        };
        assert_eq!(lacks(&totals, &timeline), lacks(&timeline, &totals), "seed {seed}");
    }
}
