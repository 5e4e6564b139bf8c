//! Annotations never hurt their host, wherever they are made.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rangemark::{Annotator, Domain, Event, mark, range};
use rangemark_tests::{Log, Scenario, build};

/// Runs `code` in a forked child, and waits for it to succeed.
fn in_child(code: fn()) {
    // SAFETY: the child runs only annotations.
    let child = unsafe { libc::fork() };
    if child == 0 {
        code();
        // SAFETY: this has no precondition.
        unsafe { libc::_exit(0) };
    }
    let mut status = -1;
    // SAFETY: `status` is writable.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
}

/// Has the NVTX tool call `hook` while it starts.
fn hook_start_up(hook: extern "C" fn()) {
    // SAFETY: no other thread is reading the environment.
    unsafe { std::env::set_var("STANDIN_HOOK", (hook as usize).to_string()) };
}

#[test]
fn in_destructors_and_exit_handlers() {
    struct Late;
    impl Drop for Late {
        fn drop(&mut self) {
            let _range = range!("thread-local {}", 1);
        }
    }
    thread_local!(static LATE: Late = const { Late });
    extern "C" fn key_destructor(_: *mut libc::c_void) {
        rangemark::pop();
        mark!("key");
    }
    extern "C" fn at_exit() {
        let _range = range!("atexit");
    }

    let run = Scenario::new().nvtx().run(|| {
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(at_exit) };
        let thread = std::thread::spawn(|| {
            LATE.with(|_| ());
            rangemark::push("thread");
            let mut key = 0;
            // SAFETY: `key` is writable.
            unsafe { libc::pthread_key_create(&mut key, Some(key_destructor)) };
            // SAFETY: the key exists.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        });
        thread.join().unwrap();
    });
    let events =
        ["push thread", "push thread-local 1", "pop", "pop", "mark key", "push atexit", "pop"];
    assert_eq!(run.events("nvtx"), events);
    run.assert_warnings(&[]);
}

#[test]
fn in_a_name_that_annotates_fails_or_panics() {
    struct Recursive;
    impl fmt::Display for Recursive {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            let _range = range!("{self}");
            rangemark::pop();
            f.write_str("recursive")
        }
    }
    let run = Scenario::new().nvtx().run(|| {
        let fails = fmt::from_fn(|_| Err(fmt::Error));
        let panics = fmt::from_fn(|_| std::panic::resume_unwind(Box::new(())));
        let _a = range!("{Recursive}");
        let _b = range!("b{fails}");
        let _c = range!("c{panics}");
    });
    assert_eq!(run.events("nvtx"), ["push recursive", "push b", "push c", "pop", "pop", "pop"]);
    run.assert_warnings(&["panic in an annotator or while formatting a name"]);
}

#[test]
fn in_a_backend_that_annotates_and_panics() {
    struct Unruly;
    impl Annotator for Unruly {
        fn push(&self, _: &Event) {
            let _range = range!("inner");
            rangemark::push("inner");
            assert!(rangemark::status().is_on("custom"));
        }
        fn pop(&self, _: &Domain) {
            rangemark::pop();
            std::panic::resume_unwind(Box::new(()));
        }
        fn mark(&self, _: &Event) {}
        fn name_thread(&self, name: &str) {
            rangemark::name_thread(name);
        }
    }
    let run = Scenario::new().run(|| {
        rangemark::install(Unruly).unwrap();
        Log::install("log");
        rangemark::push("a");
        drop(range!("b"));
        rangemark::pop();
        assert_eq!(rangemark::status().misuses(), 2);
    });
    assert_eq!(run.events("log"), ["push a", "push b", "pop", "pop"]);
    run.assert_warnings(&["panic in an annotator"]);
}

#[test]
fn while_start_up_is_re_entered_or_waits_for_a_thread_that_annotates() {
    extern "C" fn hook() {
        drop(range!("same thread"));
        assert!(rangemark::status().to_string().contains("still starting"));
        std::thread::spawn(|| drop(range!("other thread"))).join().unwrap();
    }
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "hook").run(|| {
        hook_start_up(hook);
        drop(range!("first"));
    });
    assert_eq!(run.events("nvtx"), ["push first", "pop"]);
}

#[test]
fn in_a_child_forked_during_start_up() {
    static STARTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn hook() {
        STARTING.store(true, SeqCst);
        while STARTING.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let run = Scenario::new().nvtx().roctx().env("STANDIN_NVTX", "hook").run(|| {
        hook_start_up(hook);
        let starter = std::thread::spawn(|| mark!("parent"));
        while !STARTING.load(SeqCst) {
            std::thread::yield_now();
        }
        in_child(|| {
            mark!("child");
            assert!(rangemark::status().to_string().contains("a fork interrupted its start-up"));
        });
        STARTING.store(false, SeqCst);
        starter.join().unwrap();
    });
    assert_eq!(run.events("roctx"), ["mark child", "mark parent"]);
    assert_eq!(run.events("nvtx"), ["mark parent"]);
}

#[test]
fn a_source_that_asks_during_a_slow_start_up_is_told_of_the_listener() {
    static STARTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn hook() {
        STARTING.store(true, SeqCst);
        std::thread::sleep(Duration::from_millis(2500));
    }
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "hook").run(|| {
        hook_start_up(hook);
        std::thread::spawn(rangemark::status);
        while !STARTING.load(SeqCst) {
            std::thread::yield_now();
        }
        rangemark::source::when_enabled(|| mark!("told"));
    });
    assert_eq!(run.events("nvtx"), ["mark told"]);
}

#[test]
fn a_source_does_not_wait_for_ever_for_a_start_up_that_waits_for_it() {
    static STARTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn hook() {
        STARTING.store(true, SeqCst);
        while STARTING.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let run = Scenario::new().nvtx().env("STANDIN_NVTX", "hook").run(|| {
        hook_start_up(hook);
        let starter = std::thread::spawn(rangemark::status);
        while !STARTING.load(SeqCst) {
            std::thread::yield_now();
        }
        rangemark::source::when_enabled(|| mark!("told"));
        mark!("dropped");
        STARTING.store(false, SeqCst);
        starter.join().unwrap();
    });
    assert_eq!(run.events("nvtx"), ["mark told"]);
    run.assert_warnings(&["start-up took over two seconds: annotations are dropped"]);
}

#[test]
fn errno_survives_start_up_annotators_and_warnings() {
    struct Failing;
    impl Annotator for Failing {
        fn push(&self, _: &Event) {
            assert!(std::fs::read("/no/such/file").is_err());
        }
        fn pop(&self, _: &Domain) {}
        fn mark(&self, _: &Event) {}
        fn name_thread(&self, _: &str) {}
    }
    let run = Scenario::new().env("NVTX_INJECTION64_PATH", "/no/such/tool.so").run(|| {
        assert!(std::fs::read("/").is_err());
        rangemark::install(Failing).unwrap();
        drop(range!("first"));
        rangemark::pop();
        assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EISDIR));
    });
    run.assert_warnings(&["cannot load", "pop without"]);
}

#[test]
fn in_a_plug_in_that_is_closed_before_its_thread_ends() {
    let plug_in = || {
        let arguments =
            ["--package", "rangemark-probes", "--example", "plug_in", "--features", "nvtx"];
        build::artifact(&arguments, "debug/examples/libplug_in.so")
    };
    let run = Scenario::new().nvtx().env_built("PLUG_IN", plug_in).run(|| {
        let thread = std::thread::spawn(|| {
            let path = std::ffi::CString::new(std::env::var("PLUG_IN").unwrap()).unwrap();
            // SAFETY: the path is a C string.
            let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
            // SAFETY: the handle is open.
            let work = unsafe { libc::dlsym(library, c"work".as_ptr()) };
            // SAFETY: the plug-in gives the function this type.
            let work = unsafe { std::mem::transmute::<*mut libc::c_void, extern "C" fn()>(work) };
            work();
            // SAFETY: nothing of the plug-in is used afterwards.
            unsafe { libc::dlclose(library) };
        });
        thread.join().unwrap();
    });
    assert_eq!(run.events("nvtx"), ["push in the plug-in", "pop"]);
}
