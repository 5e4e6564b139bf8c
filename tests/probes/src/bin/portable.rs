//! Scenes that use only std, so that they run on every platform. The first argument picks one.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io, thread};

use rangemark::{Annotator, Domain, Event, counter, mark, range, start};

struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller vouches for it.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(pointer, layout) };
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Print;

/// Held by a thread that is stuck inside the annotator.
static LOCK: Mutex<()> = Mutex::new(());

impl Annotator for Print {
    fn push(&self, event: &Event<'_>) {
        println!("push {}", event.name());
    }

    fn pop(&self, _: &'static Domain) {
        println!("pop");
    }

    fn mark(&self, event: &Event<'_>) {
        println!("mark {}", event.name());
        if event.name() == "stuck" {
            let _held = LOCK.lock();
            thread::sleep(Duration::MAX);
        }
    }

    fn name_thread(&self, name: &str) {
        println!("thread {name}");
    }

    fn thread_exit(&self) {
        println!("thread exit");
    }

    fn flush(&self) {
        let _held = LOCK.lock();
        println!("flush");
    }
}

fn main() {
    let scene = std::env::args().nth(1).unwrap();
    match &*scene {
        "unnoticed" => {
            unnoticed();
            thread::spawn(unnoticed).join().unwrap();
            println!("{}", rangemark::status());
        }
        "return" | "exit" | "exit-while-stuck" => ending(&scene),
        "work" => work(),
        "killed" => {
            #[cfg(windows)]
            windows::end_on_ctrl_c();
            until_stopped(|| fs::write("ready", "").unwrap());
        }
        #[cfg(windows)]
        "terminated" => until_stopped(windows::terminate),
        #[cfg(windows)]
        "plug-in" => thread::spawn(windows::plug_in).join().unwrap(),
        #[cfg(windows)]
        "stderr-closed" => windows::stderr_closed(),
        _ => panic!("no such scene"),
    }
}

/// Annotations, the first included, change no error code and allocate nothing.
fn unnoticed() {
    let error = fs::File::open("no such file").unwrap_err().raw_os_error();
    let allocations = ALLOCATIONS.load(Relaxed);
    for i in 0..3000 {
        let _range = range!(fields: [i = i], "range {}", i % 2);
        let _interval = start!("interval");
        counter!("counter", i);
        assert_eq!(io::Error::last_os_error().raw_os_error(), error);
    }
    assert_eq!(ALLOCATIONS.load(Relaxed), allocations);
}

/// A thread ends with a range in a thread-local, and then the process ends.
fn ending(how: &str) {
    struct Late(Option<rangemark::Range>);
    impl Drop for Late {
        fn drop(&mut self) {
            mark!("in a destructor");
        }
    }
    thread_local!(static LATE: RefCell<Late> = const { RefCell::new(Late(None)) });
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn handler() {
        mark!("in an exit handler");
    }

    if how == "return" {
        // SAFETY: the handler is a plain function.
        unsafe { atexit(handler) };
    }
    rangemark::install(Print).unwrap();
    mark!("first");
    let worker = thread::Builder::new().name("a worker with a long name, é".into());
    let keep = || LATE.with_borrow_mut(|late| late.0 = Some(range!("kept")));
    worker.spawn(keep).unwrap().join().unwrap();
    if how == "exit-while-stuck" {
        thread::spawn(|| mark!("stuck"));
        while LOCK.try_lock().is_ok() {
            thread::yield_now();
        }
    }
    if how != "return" {
        std::process::exit(3);
    }
}

/// Enough events on enough threads for a trace to grow several times, and a range of known length.
fn work() {
    let _all = range!("all é");
    let worker = |index| {
        rangemark::name_thread(&format!("worker {index}"));
        (0..20_000).for_each(|i| drop(range!(fields: [i = i], "step")));
    };
    thread::scope(|scope| (0..3).for_each(|index| _ = scope.spawn(move || worker(index))));
    counter!("depth", 3);
    let outside = std::time::Instant::now();
    let sleep = range!("sleep");
    thread::sleep(Duration::from_millis(200));
    drop(sleep);
    println!("{}", outside.elapsed().as_nanos());
}

/// Goes on annotating until the process is ended, which `stop` sees to.
fn until_stopped(stop: fn()) {
    let _open = range!("open");
    (0..1000).for_each(|_| drop(range!("done")));
    // Wine can deadlock if one thread terminates the process while another maps memory.
    stop();
    loop {
        (0..100).for_each(|_| drop(range!("more")));
        thread::sleep(Duration::from_micros(100));
    }
}

#[cfg(windows)]
mod windows {
    use std::ffi::c_char;
    use std::os::windows::io::AsRawHandle;
    use std::{fs, io};

    use rangemark::range;

    type Call = extern "C" fn(extern "C" fn());

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn TerminateProcess(process: isize, code: u32) -> i32;
        safe fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, add: i32) -> i32;
        safe fn CloseHandle(handle: usize) -> i32;
        safe fn LoadLibraryA(path: *const c_char) -> usize;
        safe fn GetProcAddress(library: usize, name: *const c_char) -> Option<Call>;
        safe fn FreeLibrary(library: usize) -> i32;
    }

    pub(crate) fn terminate() {
        TerminateProcess(-1, 0xC000_0005);
    }

    /// Windows ends a program with `STATUS_CONTROL_C_EXIT`. Some versions of Wine end it with zero.
    pub(crate) fn end_on_ctrl_c() {
        extern "system" fn end(_: u32) -> i32 {
            std::process::exit(0xC000_013A_u32 as i32)
        }
        assert_ne!(SetConsoleCtrlHandler(end, 1), 0);
    }

    /// A DLL with its own rangemark is used, and then freed before the thread ends.
    pub(crate) fn plug_in() {
        extern "C" fn inner() {
            drop(range!("inner"));
        }
        let _outer = range!("outer");
        let library = LoadLibraryA(c"second_copy.dll".as_ptr());
        GetProcAddress(library, c"second_copy_call".as_ptr()).unwrap()(inner);
        FreeLibrary(library);
    }

    /// A file gets the handle that stderr had, and then there is cause for a warning.
    pub(crate) fn stderr_closed() {
        let stderr = io::stderr().as_raw_handle();
        CloseHandle(stderr.addr());
        let files = [(); 20].map(|()| fs::File::create("data").unwrap());
        assert!(files.iter().any(|file| file.as_raw_handle() == stderr));
        rangemark::pop();
        assert_eq!((rangemark::status().misuses(), fs::read("data").unwrap().len()), (1, 0));
    }
}
