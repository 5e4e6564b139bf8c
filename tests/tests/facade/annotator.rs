//! What a backend in another crate is told, and what it can ask for.
#![allow(unsafe_code)]

use std::cell::Cell;

use rangemark::source::{self, Annotation};
use rangemark::{Annotator, Domain, Event, Fields, InstallError, mark, range, start, status};
use rangemark_tests::{Log, Scenario};

/// Prints its calls.
#[derive(Default)]
struct Print {
    yields: bool,
    hides_fields: bool,
}

impl Annotator for Print {
    fn push(&self, event: &Event) {
        println!("push {} {:?}", event.name(), event.fields());
    }
    fn pop(&self, _: &Domain) {
        println!("pop");
    }
    fn pop_with(&self, _: &Domain, fields: &Fields) {
        println!("pop {fields:?}");
    }
    fn start(&self, event: &Event) -> u64 {
        println!("start {} {:?}", event.name(), event.fields());
        7
    }
    fn end_with(&self, _: &Domain, id: u64, fields: &Fields) {
        println!("end {id} {fields:?}");
    }
    fn mark(&self, event: &Event) {
        let at = event.location().map(|at| (at.file(), at.module()));
        println!(
            "mark {:?} {:?} {at:?}",
            event.name_c_str(),
            event.site().map(|site| site.index())
        );
    }
    fn name_thread(&self, _: &str) {}
    fn capture_start(&self) {
        println!("capture start");
    }
    fn capture_stop(&self) {
        println!("capture stop");
    }
    fn thread_exit(&self) {
        println!("thread exit");
    }
    fn flush(&self) {
        println!("flush");
    }
    fn name(&self) -> &str {
        "print"
    }
    fn shows_fields(&self) -> bool {
        !self.hides_fields
    }
    fn yields_to_claims(&self) -> bool {
        self.yields
    }
}

fn install() {
    rangemark::install(Print::default()).unwrap();
}

#[track_caller]
fn check(printed: &str, expected: &[&str]) {
    assert_eq!(printed.lines().collect::<Vec<_>>(), [expected, &["flush"]].concat());
}

#[test]
fn an_event_has_its_site_and_its_location() {
    struct Lines;
    impl Annotator for Lines {
        fn push(&self, event: &Event) {
            assert_eq!(event.location().unwrap().line().to_string(), event.name());
        }
        fn pop(&self, _: &Domain) {}
        fn mark(&self, _: &Event) {}
        fn name_thread(&self, _: &str) {}
    }
    let run = Scenario::new().run(|| {
        install();
        for number in 0..2 {
            mark!("same");
            mark!("same");
            mark!("number {number}");
        }
        Annotation::at(source::site(source::domain(""), "same").unwrap()).mark();
        rangemark::install(Lines).unwrap();
        std::mem::forget(range!("{}", line!()));
    });
    let here = r#"Some(("tests/tests/facade/annotator.rs", "facade::annotator"))"#;
    let lines: Vec<_> = run.stdout.lines().map(|line| line.replace(here, "here")).collect();
    let literals = [r#"mark "same" Some(1) here"#, r#"mark "same" Some(2) here"#];
    assert_eq!(lines[..3], [literals[0], literals[1], r#"mark "number 0" None here"#]);
    assert_eq!(lines[3..5], literals);
    assert_eq!(lines[6], r#"mark "same" Some(0) None"#);
    run.assert_warnings(&[]);
}

#[test]
fn fields_come_with_the_start_and_late_ones_with_the_end() {
    let run = Scenario::new().run(|| {
        install();
        let (path, r#type) = (String::from("/a\0"), 1.5f32);
        let outer = range!(fields: [id = 777u64, path, r#type, "cache.hit" = false], "outer");
        rangemark::push("pushed");
        outer.record("status", 200);
        let inner = range!("inner");
        inner.record("n", -1);
        outer.record("status", format_args!("{}", 500));
        drop(inner);
        rangemark::pop();
        drop(range!("plain"));
        drop(outer);

        let request = start!(fields: [path = std::path::Path::new(&path[..2])], "request");
        std::thread::scope(|scope| scope.spawn(|| request.record("a", true)).join().unwrap());
        request.record("b", 'c');
    });
    check(
        &run.stdout.replace("thread exit\n", ""),
        &[
            r#"push outer {"id": U64(777), "path": Text("/a�"), "type": F64(1.5), "cache.hit": Bool(false)}"#,
            "push pushed {}",
            "push inner {}",
            r#"pop {"n": I64(-1)}"#,
            "pop",
            "push plain {}",
            "pop",
            r#"pop {"status": Text("500")}"#,
            r#"start request {"path": Text("/a")}"#,
            r#"end 7 {"a": Bool(true), "b": Text("c")}"#,
        ],
    );
    run.assert_warnings(&[]);
}

#[test]
fn fields_are_capped_and_a_huge_value_stops_being_formatted() {
    let run = Scenario::new().run(|| {
        install();
        let pieces = Cell::new(0);
        let endless = std::fmt::from_fn(|f| {
            loop {
                pieces.set(pieces.get() + 1);
                f.write_str("é")?;
            }
        });
        let add = |fields: &mut Fields| {
            fields.add("long", format_args!("x{endless}"));
            (1..20).for_each(|number| fields.add(&number.to_string(), number));
        };
        Annotation::new("many").fields(&add).push();
        assert_eq!((pieces.get(), status().misuses()), (128, 4));
    });
    let start = format!(r#"push many {{"long": Text("x{}"), "1": I64(1), "#, "é".repeat(127));
    assert!(run.stdout.starts_with(&start), "{}", run.stdout);
    assert!(run.stdout.ends_with("\"15\": I64(15)}\nflush\n"), "{}", run.stdout);
    run.assert_warnings(&["more than 16 fields on an event: \"16\" is left out"]);
}

#[test]
fn fields_are_evaluated_only_if_a_listener_can_show_them() {
    for (variable, value) in [("HIDE", "1"), ("RANGEMARK_FIELDS", " Off ")] {
        let run = Scenario::new().roctx().env(variable, value).run(|| {
            let hides_fields = std::env::var_os("HIDE").is_some();
            rangemark::install(Print { hides_fields, ..Print::default() }).unwrap();
            let mut count = 0;
            range!(fields: [n = { count += 1; count }], "a").record("late", 1);
            assert_eq!(count, 0);
        });
        check(&run.stdout, &["push a {}", "pop"]);
        assert_eq!(run.events("roctx"), ["push a", "pop"]);
    }
}

#[test]
fn windows_nest_threads_end_and_the_last_flush_follows_the_exit_handlers() {
    extern "C" fn at_exit() {
        drop(range!("at exit"));
    }
    let run = Scenario::new().run(|| {
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(at_exit) };
        install();
        let (outer, inner) = (rangemark::capture(), rangemark::capture());
        drop(outer);
        std::thread::spawn(|| drop((range!("a"), inner))).join().unwrap();
        rangemark::flush();
    });
    let first = ["capture start", "push a {}", "pop", "capture stop", "thread exit", "flush"];
    check(&run.stdout, &[&first[..], &["push at exit {}", "pop"]].concat());
}

#[test]
fn a_forked_child_that_never_annotates_does_not_flush_what_its_parent_buffered() {
    let run = Scenario::new().run(|| {
        install();
        // SAFETY: the child only exits.
        match unsafe { libc::fork() } {
            0 => std::process::exit(0),
            // SAFETY: the status is optional.
            child => _ = unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) },
        }
    });
    check(&run.stdout, &[]);
}

#[test]
fn an_annotator_has_a_name_and_may_yield_to_claims() {
    let run = Scenario::new().run(|| {
        rangemark::install(Print { yields: true, ..Print::default() }).unwrap();
        Log::install("log");
        assert!(status().to_string().contains("\n  print     on: the program installed it"));
        let _open = range!("open");
        let _claim = rangemark::claim("other");
        drop(range!("claimed"));
        assert!(!status().is_on("print") && status().is_on("custom"));
        assert!(status().to_string().contains("print     off: \"other\" holds a claim"));
    });
    check(&run.stdout, &["push open {}", "pop"]);
    assert_eq!(run.events("log"), ["push open", "push claimed", "pop", "pop"]);
}

#[test]
fn sixteen_annotators_listen_beside_the_built_in_backends() {
    let run = Scenario::new().nvtx().roctx().run(|| {
        (0..16).for_each(|_| Log::install("custom"));
        assert_eq!(rangemark::install(rangemark::Noop), Err(InstallError::TooMany));
        let (a, b) = (start!("a"), start!("b"));
        drop((range!("r"), a, b));
    });
    let events = ["start a", "start b", "push r", "pop", "end a", "end b"];
    assert_eq!(run.events("custom"), events.map(|event| [event; 16]).as_flattened());
    assert_eq!([run.events("nvtx"), run.events("roctx")], [events; 2]);
}

#[test]
fn a_thread_that_rust_did_not_start_has_the_kernels_name() {
    extern "C" fn work(_: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: the name is a C string of at most 15 bytes.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"from C".as_ptr()) };
        mark!("m");
        std::ptr::null_mut()
    }
    let run = Scenario::new().run(|| {
        Log::install("log");
        let (mut thread, none) = (0, std::ptr::null_mut());
        // SAFETY: the place for the thread is writable, and the rest is optional.
        unsafe { libc::pthread_create(&mut thread, std::ptr::null(), work, none) };
        // SAFETY: the thread exists.
        unsafe { libc::pthread_join(thread, std::ptr::null_mut()) };
    });
    assert_eq!(run.calls("log"), ["thread from C", "mark m"]);
}
