//! Names, and the syntax of the macros that make them.

use std::fmt;

use rangemark::source::{self, Annotation};
use rangemark::{Category, Color, Domain, annotate, counter, mark, range, start};
use rangemark_tests::{Log, Scenario};

static D: Domain = Domain::new("d");
static IO: Category = Category::new(7, "io");

#[test]
fn awkward_names_arrive_clean_and_are_never_skipped() {
    let run = Scenario::new().nvtx().roctx().run(|| {
        Log::install("custom");
        let huge = "é".repeat(500_000);
        for name in ["a\0b", "", "\"q\" %s {}", "two\nlines", "🦀", &huge] {
            rangemark::push(name);
            rangemark::pop();
        }
        drop(range!("x{huge}"));
        drop(range!("lit\0eral {{}}"));
        drop(Annotation::new(b"bad \xFF\xC3").range());
        drop(Annotation::from_c_str(c"bad \xFF").range());
    });
    let (cut, odd) = ("é".repeat(2048), format!("x{}", "é".repeat(2047)));
    let names = [
        "a�b",
        "",
        "\"q\" %s {}",
        "two\\nlines",
        "🦀",
        &cut,
        &odd,
        "lit�eral {}",
        "bad ��",
        "bad �",
    ];
    let events = names.map(|name| [format!("push {name}"), "pop".into()]).concat();
    for listener in ["nvtx", "roctx", "custom"] {
        assert_eq!(run.events(listener), events);
    }
    run.assert_warnings(&[]);
}

#[test]
fn domain_category_and_thread_names_are_cleaned_too() {
    static ODD: Domain = Domain::new("d\0");
    static KIND: Category = Category::new(1, "c\0");
    let run = Scenario::new().nvtx().run(|| {
        rangemark::name_thread("t\0");
        rangemark::name_device(1, "g\0");
        Annotation::new("m").domain(&ODD).category(&KIND).mark();
    });
    let calls =
        ["thread t�", "device 1 g�", "domain d�", "category d�@1 c�", "mark d�@m category=1"];
    assert_eq!(run.calls("nvtx"), calls);
}

#[test]
fn one_call_site_can_have_many_names() {
    #[annotate("solve<{}>", std::any::type_name::<T>())]
    fn solve<T>() {}

    let run = Scenario::new().nvtx().run(|| {
        for name in ["a", "b"] {
            mark!("{name}");
        }
        solve::<u8>();
        solve::<f32>();
    });
    let events = ["mark a", "mark b", "push solve<u8>", "pop", "push solve<f32>", "pop"];
    assert_eq!(run.events("nvtx"), events);
}

#[test]
fn options_come_in_any_order() {
    let run = Scenario::new().nvtx().run(|| {
        let (i, color) = (1, Color::rgb(0x123456));
        mark!(payload: i, category: IO, color: color, domain: D, "a {}", i + 1,);
        mark!(color: Color::argb(0x80FF0000), "b {x:>3}", x = i);
        mark!(concat!("c", "d"),);
        drop(start!(category: IO, "e"));
        counter!("f {i}", 2,);
        counter!(domain: D, color: color, "g {} {y}", i, y = 5, i + 2);
    });
    let events = [
        "mark d@a 2 color=FF123456 category=7 payload=i32:1",
        "mark b   1 color=80FF0000",
        "mark cd",
        "start e category=7",
        "end e",
        "mark f 1 payload=i32:2",
        "mark d@g 1 5 color=FF123456 payload=i32:3",
    ];
    assert_eq!(run.events("nvtx"), events);
}

#[test]
fn nothing_is_evaluated_unless_a_backend_gets_it() {
    fn loud<T>(value: T) -> T {
        print!("evaluated ");
        value
    }
    let listening = Scenario::new().nvtx();
    for (scenario, printed) in [
        (Scenario::new(), ""),
        (listening.clone().env("RANGEMARK_FILTER", "-d"), ""),
        (listening.clone().env("PAUSE", "1"), ""),
        (listening.clone().env("RAJA_CALIPER", "1"), ""),
        (listening, "evaluated evaluated formatted evaluated evaluated "),
    ] {
        let run = scenario.run(|| {
            if std::env::var_os("PAUSE").is_some() {
                rangemark::pause();
            }
            let captured = fmt::from_fn(|_| {
                print!("formatted ");
                Ok(())
            });
            let _a = range!(domain: D, "{}", loud(1));
            let _b = start!(domain: D, color: loud(Color::RED), "b");
            let _c = range!(domain: D, "{captured}");
            mark!(domain: D, payload: loud(1), "d");
            counter!(domain: D, "e", loud(1));
            println!();
        });
        assert_eq!(run.stdout, format!("{printed}\n"));
    }
}

#[test]
fn run_time_sites_and_descriptions_reach_a_backend() {
    let run = Scenario::new().nvtx().run(|| {
        rangemark::name_thread("t");
        Log::install("custom");
        assert_eq!((source::domain("d"), source::category(Some(7), "io")), (&D, Some(&IO)));
        let site = source::site(&D, "s").unwrap();
        assert!(std::ptr::eq(site, source::site(source::domain("d"), "s").unwrap()));
        drop(Annotation::at(site).range());
        // The string was registered in another domain, so it goes as text.
        Annotation::at(site).domain(source::domain("")).color(source::color("Teal")).mark();
        Annotation::new("m").color(source::color("tea")).mark();
        source::name_process("p");
        source::name_other_thread(1, "o");
        source::metadata("k", "v");
    });
    let (teal, white) = ("mark s color=FF008080", "mark m color=FFFFFFFF");
    let nvtx = [
        "thread t",
        "domain d",
        "register s",
        "push d@s #",
        "pop d",
        teal,
        white,
        "other thread o",
    ];
    assert_eq!(run.calls("nvtx"), nvtx);
    let custom = [
        "thread t",
        "push d@s",
        "pop d",
        teal,
        white,
        "process p",
        "other thread o",
        "metadata k=v",
    ];
    assert_eq!(run.calls("custom"), custom);
    run.assert_warnings(&["unknown colour: \"tea\""]);
}

#[test]
fn interned_names_stop_at_their_caps() {
    let run = Scenario::new().nvtx().run(|| {
        let names = |count| (0..count).map(|i: u32| i.to_string());
        assert_eq!(names(1100).filter(|name| !source::domain(name).is_default()).count(), 1024);
        assert_eq!(names(4200).filter_map(|name| source::category(None, &name)).count(), 4096);
        assert_eq!(names(66000).filter_map(|name| source::site(&D, &name)).count(), 65536);
        assert_eq!(source::domain("7").name(), "7");
        drop(range!(domain: D, category: IO, "still sent"));
    });
    assert_eq!(run.events("nvtx"), ["push still sent", "pop"]);
    run.assert_warnings(&["the domain \"1024\" becomes the default domain"]);
}
