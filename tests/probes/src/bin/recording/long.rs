//! Programs that outlast their trace's limit, or wait on standby.

use std::io::{BufRead, stdin};
use std::sync::Barrier;
use std::thread;

use rangemark::source::{self, Annotation};
use rangemark::{counter, mark, range, start};

use crate::ranks::mpi;
use crate::{shapes, system};

/// Every kind of annotation in each of `steps`, and a last phase.
pub(crate) fn phases(steps: u32) {
    source::metadata("early", "yes");
    let setup = range!("setup");
    for step in 0..steps {
        let _step = range!("step {step}");
        (0..3).for_each(|layer| drop(range!("layer {layer}")));
        let receive = mpi("MPI_Recv").payload(1000).range();
        receive.record("bytes", 8);
        drop(receive);
        let wait = mpi("MPI_Waitall").range();
        (0..2).for_each(|_| mpi("message").fields(&|fields| fields.add("bytes", 3)).mark());
        drop((wait, start!("request")));
        counter!("depth", step % 10);
    }
    drop(setup);
    source::metadata("late", "yes");
    rangemark::name_thread("renamed");
    let _solve = range!("solve");
    shapes::sleep(20);
}

/// Names that never repeat, with and without numbers, and then one that matters.
pub(crate) fn unique(count: u32) {
    let letters = |number: u32| format!("{number:x}").replace(char::is_numeric, "z");
    for number in 0..count {
        let _outer = range!("request {number} of {}", letters(number));
        mark!("item {number}");
    }
    rangemark::push("checkpoint");
    rangemark::pop();
}

/// One thread falls silent inside its ranges. The main one goes on, and is killed inside its own.
pub(crate) fn stuck() {
    let barrier = Barrier::new(2);
    thread::scope(|scope| {
        let quiet = thread::Builder::new().name("quiet".into());
        let work = || {
            let _serve = range!("serve");
            (0..20_000).for_each(|_| drop(range!("poll")));
            let _lock = mpi("lock").range();
            barrier.wait();
            thread::park();
        };
        quiet.spawn_scoped(scope, work).unwrap();
        barrier.wait();
        let _solve = range!("solve");
        (0..100).for_each(|number| drop((range!("step {number}"), start!("request {number}"))));
        let _open = (range!("step {}", 100), start!("request {}", 100));
        let _stacked = Annotation::new("ring").domain(source::domain("NCCL")).start_stacked();
        for cell in 0..100_000 {
            let _cell = range!("cell");
            counter!("cells", cell);
        }
        mark!("last words");
        unsafe { libc::raise(libc::SIGKILL) };
    });
}

/// Threads that start once the file is full, and all wait inside a range.
pub(crate) fn latecomers(threads: u32) {
    let flood = || (0..1_000_000).for_each(|_| drop(range!("busy")));
    flood();
    let barrier = Barrier::new(threads as usize + 1);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                let _waiting = range!("waiting");
                (0..2).for_each(|_| _ = barrier.wait());
            });
        }
        barrier.wait();
        flood();
        barrier.wait();
    });
}

/// Ranges that one thread starts and another ends.
pub(crate) fn handed_over(count: u32) {
    let (send, receive) = std::sync::mpsc::sync_channel(8);
    let ender = thread::spawn(|| receive.into_iter().for_each(drop));
    (0..count).for_each(|_| send.send(start!("job")).unwrap());
    drop(send);
    ender.join().unwrap();
}

/// Does what each line of the input says, and answers with how often an argument was evaluated.
pub(crate) fn obey() {
    let (mut evaluated, mut ranges, mut windows) = (0, Vec::new(), Vec::new());
    let mut evaluate = || {
        evaluated += 1;
        evaluated
    };
    println!("{}", source::enabled());
    for line in stdin().lock().lines().map(Result::unwrap) {
        let mut count = 0;
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("push", name) => ranges.push((range!("{name}"), start!("started {name}"))),
            ("pop", _) => drop(ranges.pop()),
            ("mark", name) => mark!(payload: { count = evaluate(); 1 }, "{name}"),
            ("flood", _) => (0..100_000).for_each(|_| drop(range!("flood"))),
            ("capture", _) => windows.push(rangemark::capture()),
            ("release", _) => drop(windows.pop()),
            // The child carries on, and the parent only waits.
            ("fork", _) => match unsafe { libc::fork() } {
                0 => {}
                child => return system::wait(child),
            },
            _ => panic!("no order {line}"),
        }
        println!("{count}");
    }
}

/// Makes its first annotation in the child of a `vfork`, and prints its own pid.
pub(crate) fn vfork() {
    extern "C" fn child(_: *mut libc::c_void) -> libc::c_int {
        mark!("child");
        0
    }
    let mut stack = vec![0u128; 1 << 16];
    let (top, flags) = (stack.as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_VFORK);
    let none = std::ptr::null_mut::<libc::c_void>();
    system::wait(unsafe { libc::clone(child, top.cast(), flags | libc::SIGCHLD, none) });
    shapes::ranges(3000);
    println!("{}", std::process::id());
}

/// Records much, and then prints the size of the trace's largest mapping. First it limits its address
/// space if `constraint` is 1, and has new pages locked if that is 2.
pub(crate) fn mapped(constraint: u32) {
    let limit = libc::rlimit { rlim_cur: 1 << 40, rlim_max: 1 << 40 };
    match constraint {
        1 => assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0),
        #[cfg(target_os = "linux")]
        2 => assert_eq!(unsafe { libc::mlockall(libc::MCL_FUTURE) }, 0),
        _ => {}
    }
    (0..200_000).for_each(|_| drop(range!("step")));
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let sizes = maps.lines().filter(|line| line.ends_with(".pftrace")).map(|line| {
        let mut ends = line.split(['-', ' ']).map(|end| u64::from_str_radix(end, 16).unwrap());
        ends.next().unwrap().abs_diff(ends.next().unwrap())
    });
    println!("{}", sizes.max().unwrap());
}

/// Launches inside a range, from a thread with none, and outside any; the work is reported late.
pub(crate) fn launches(steps: u32) {
    let work = |launch: u64, name: &str, time: u64| {
        let start = 1_000_000 * launch;
        Annotation::new(name).device_work(source::DeviceWork::new(
            0,
            7,
            start..start + time,
            launch,
        ));
    };
    let launch = |id| Annotation::new("launch").launch(id);
    for first in (0..u64::from(steps)).map(|step| 4 * step + 1) {
        let step = range!("step");
        let forward = range!("forward");
        launch(first);
        drop(forward);
        let backward = range!("backward");
        thread::scope(|scope| drop(scope.spawn(|| launch(first + 1))));
        drop(backward);
        // As NCCL's ranges are, when they come through NVTX.
        let reduce = Annotation::new("reduce").domain(source::domain("NCCL")).start_stacked();
        launch(first + 3);
        drop((reduce, step));
        launch(first + 2);
        work(first, "gemm", 100);
        work(first + 1, "gradient", 200);
        work(first + 2, "stray", 400);
        work(first + 3, "ring", 800);
    }
}
