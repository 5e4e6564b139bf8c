//! Programs that are hard on a recorder.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::thread;

use rangemark::{Category, Domain, counter, mark, range, source, start};

use crate::{shapes, system};

pub(crate) fn exit(way: &str) {
    rangemark::push("open");
    drop(range!("closed"));
    mark!("last");
    match way {
        "return" => {}
        "exit" => process::exit(3),
        "panic" => panic!("as asked"),
        "abort" => process::abort(),
        "term" => _ = unsafe { libc::raise(libc::SIGTERM) },
        _ => _ = unsafe { libc::raise(libc::SIGKILL) },
    }
}

/// Records until it is killed. The file `done` holds how many ranges each thread has closed.
/// SIGUSR1 stops a thread for good.
pub(crate) fn busy() {
    extern "C" fn stop(_: libc::c_int) {
        loop {
            unsafe { libc::pause() };
        }
    }
    unsafe { libc::signal(libc::SIGUSR1, stop as *const () as usize) };
    let file = File::options().read(true).write(true).open("done").unwrap();
    let done = unsafe { &*system::shared::<[AtomicU64; 3]>(file.as_raw_fd()) };
    let [plain, long, churn] = done;
    let repeat = |done: &AtomicU64, work: fn(u64)| loop {
        work(done.load(Relaxed));
        done.fetch_add(1, SeqCst);
    };
    thread::scope(|scope| {
        scope.spawn(|| repeat(plain, |_| drop(range!("plain"))));
        // Long names make the file grow often.
        scope.spawn(|| {
            repeat(long, |n| drop(range!(payload: n, "long{:1$}", "", n as usize % 7 * 500)))
        });
        repeat(churn, |_| thread::spawn(|| drop(range!("churn"))).join().unwrap());
    });
}

/// Forks inside a range while another thread records. A `raw` fork runs no handlers.
pub(crate) fn fork(raw: bool) {
    static STOP: AtomicBool = AtomicBool::new(false);
    let other = thread::spawn(|| {
        while !STOP.load(Relaxed) {
            drop(range!("other"));
            thread::yield_now();
        }
    });
    for _ in 0..5 {
        let (around, started) = (range!("around"), start!("started"));
        drop(range!("work"));
        let pid = match raw {
            true => unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) as i32 },
            false => unsafe { libc::fork() },
        };
        drop(range!("work"));
        drop((started, around));
        if pid == 0 {
            mark!("child");
            unsafe { libc::_exit(0) };
        }
        println!("{pid}");
        system::wait(pid);
    }
    STOP.store(true, Relaxed);
    other.join().unwrap();
}

/// Moves away, puts a file of its own on every descriptor, and becomes another program.
pub(crate) fn daemon() {
    rangemark::push("before exec");
    assert_eq!(File::open(".").unwrap().as_raw_fd(), 3, "the lowest descriptor is the program's");
    fs::create_dir("elsewhere").unwrap();
    std::env::set_current_dir("elsewhere").unwrap();
    (3..100).for_each(|fd| _ = unsafe { libc::close(fd) });
    let own: Vec<_> = (3..100)
        .map(|_| File::options().create(true).read(true).append(true).open("own").unwrap())
        .collect();
    (0..5000).for_each(|_| drop(range!("closed all")));
    assert!(own.iter().all(|file| file.metadata().unwrap().len() == 0));
    std::env::set_current_dir("..").unwrap();
    panic!("{}", Command::new(std::env::current_exe().unwrap()).args(["ranges", "2"]).exec());
}

pub(crate) fn rlimit(bytes: u32) {
    let limit = libc::rlimit { rlim_cur: bytes.into(), rlim_max: bytes.into() };
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
    // With a limit of zero, printing would be the end.
    if bytes == 0 { mark!("nowhere to go") } else { shapes::ranges(10_000) }
}

/// Takes each of the recorder's slow ways, and checks that the program could not tell.
pub(crate) fn unnoticed() {
    static DOMAIN: Domain = Domain::new("domain");
    static CATEGORY: Category = Category::new(1, "category");
    let before = system::ALLOCATIONS.load(Relaxed);
    unsafe { *libc::__errno_location() = 1234 };
    source::name_process("process");
    rangemark::name_device(1, "device");
    for number in 0..5000 {
        let _range = range!(domain: DOMAIN, category: CATEGORY, "range {number}");
        let _interval = start!("interval");
        counter!("counter", number);
    }
    let (errno, after) = (unsafe { *libc::__errno_location() }, system::ALLOCATIONS.load(Relaxed));
    assert_eq!((errno, after - before), (1234, 0), "errno, and allocations");
}

pub(crate) fn unmappable() {
    system::CANNOT_MAP.store(true, Relaxed);
    (0..2000).for_each(|_| drop(range!("step")));
    exit("kill");
}

/// Fills some ten of the largest chunks.
pub(crate) fn slow_disk() {
    system::SLOW_DISK.store(true, Relaxed);
    (0..250_000).for_each(|_| drop(range!("step")));
}

/// Annotates while another thread is stuck in making the file.
pub(crate) fn stalled() {
    assert!(source::enabled());
    system::STALL.store(true, Relaxed);
    let first = thread::spawn(|| mark!("first"));
    while !system::STALLED.load(Relaxed) {
        shapes::sleep(1);
    }
    thread::spawn(|| (0..3).for_each(|_| mark!("lost"))).join().unwrap();
    system::STALL.store(false, Relaxed);
    first.join().unwrap();
}

/// Records while a thread of low priority is in the middle of an append, and so holds the kernel's lock.
pub(crate) fn low_priority() {
    drop(range!("normal"));
    let low = thread::spawn(|| {
        unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) };
        (0..20_000).for_each(|_| drop(range!("low")));
        system::STALL_LOW.store(true, Relaxed);
        while system::STALL_LOW.load(Relaxed) {
            drop(range!("low"));
        }
    });
    while !system::STALLED.load(Relaxed) {
        shapes::sleep(1);
    }
    (0..2000).for_each(|_| drop(range!("normal")));
    system::STALL_LOW.store(false, Relaxed);
    low.join().unwrap();
    println!("appended {} times", system::APPENDS.load(Relaxed));
}

/// Nests ranges of this copy of rangemark and of the one in `library`, as tightly as it can.
pub(crate) fn copies(library: &str) {
    extern "C" fn innermost() {
        drop(range!("first again"));
    }
    let library = unsafe { libc::dlopen(CString::new(library).unwrap().as_ptr(), libc::RTLD_NOW) };
    let find = |name: &std::ffi::CStr| unsafe { libc::dlsym(library, name.as_ptr()) };
    let name: extern "C" fn() = unsafe { std::mem::transmute(find(c"second_copy_name")) };
    let call: extern "C" fn(extern "C" fn()) =
        unsafe { std::mem::transmute(find(c"second_copy_call")) };
    name();
    for round in 0..20_000 {
        let _first = range!("first");
        call(innermost);
        if round % 5000 == 0 {
            shapes::sleep(15);
        }
    }
}
