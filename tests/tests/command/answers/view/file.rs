//! The file that is written, and the browser that is started.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rangemark_tests::{assert_says, cli, recording};

use super::{Desk, MS, Script, training};

fn sections(page: &str) -> Vec<&str> {
    page.split("<section id=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect()
}

#[test]
fn the_page_goes_beside_the_trace_and_only_without_a_name_is_it_opened() {
    let desk = Desk::with([training(1)]);
    // The browser outlives the command, and the pipe to `cat` stays open until it has ended.
    desk.put("browser", b"#!/bin/sh\necho \"$1\" >&3\n");
    let view = |environment: &str, line: &str| {
        let set_up = "chmod +x browser; unset BROWSER DISPLAY WAYLAND_DISPLAY WSL_DISTRO_NAME";
        desk.shell(&format!("{set_up}; {environment}; rangemark view {line} 3>&1 | cat"))
    };
    let run = view("export BROWSER=./browser", "t/0.pftrace");
    let page = desk.path("t/0.rangemark.html").canonicalize().unwrap();
    assert_eq!(run.stdout.trim(), page.to_str().unwrap());
    assert_eq!(run.stderr, "Wrote t/0.rangemark.html; opening it.\n");
    assert_eq!(fs::metadata(page).unwrap().permissions().mode() & 0o777, 0o600);

    let run = view("export BROWSER=./browser", "t -o named.html");
    assert_eq!([run.stdout, run.stderr], ["", "Wrote named.html: open it in a browser.\n"]);
    assert_eq!(view("true", "t/").stderr, "Wrote t.rangemark.html: open it in a browser.\n");
    assert_says(&view("true", "- < t/0.pftrace").stderr, &["Wrote rangemark.html"]);
    let run = view("export BROWSER=./absent", "t");
    assert_says(&run.stderr, &["cannot start a browser", "open it in a browser"]);
}

#[test]
fn bad_input_gets_a_message_and_no_page() {
    let desk = Desk::with([training(1)]);
    desk.put("notes.txt", b"no trace");
    for (line, words) in [
        ("absent", "absent"),
        ("notes.txt", "notes.txt"),
        ("t -o page.pftrace", "-o names the page"),
        ("t -o absent/page.html", "cannot write absent/page.html"),
        ("t --steps 41..", "has only 40 steps"),
    ] {
        let run = desk.shell(&format!("rangemark view {line}"));
        assert_eq!(run.status.code(), Some(1), "{line}");
        assert_says(&run.stderr, &[words]);
        assert_eq!(cli::names(desk.path(".")), ["notes.txt", "t"]);
    }
}

#[test]
fn a_section_with_nothing_to_show_is_absent() {
    let page = Desk::with([training(1)]).view("");
    assert_eq!(sections(&page), ["findings", "steps", "tree", "timeline"]);
    let page = Desk::with([Script::new(0).mark("done").clone()]).view("");
    assert_eq!(sections(&page), ["timeline", "tables"]);
    let page = Desk::with([Script::new(0)]).view("");
    assert_eq!(sections(&page), [""; 0]);
    assert_says(&page, &["There are no ranges, marks or counters"]);

    let totals = recording::scenario().env("RANGEMARK_TRACE_KEEP", "totals");
    let run = totals.run(|| drop(rangemark::range!("only")));
    let desk = Desk(run.directory);
    desk.table("mv traces t");
    assert_eq!(sections(&desk.view("")), ["tree"]);
}

#[test]
fn an_incomplete_trace_says_so_first() {
    let desk = Desk::with([Script::new(0).range("solve", MS).drop_events(12).clone()]);
    let page = desk.view("");
    let (_, body) = page.split_once("<main").unwrap();
    assert_says(body.split_once("<h1>").unwrap().0, &["role=\"alert\"", "12 events"]);
    let run = desk.shell("rangemark diff t t --format html");
    assert_eq!(run.status.code(), Some(2));
    assert_says(run.stdout.split_once("<h1>").unwrap().0, &["Cannot tell what changed."]);
}

#[test]
fn the_svg_has_the_program_the_times_and_the_shares() {
    let desk = Desk::with([training(1)]);
    desk.table("rangemark flame t --steady -o out.svg");
    let words = [">app: time in ranges<", "Only the steady steps.", ">solve · 312 ms · 63.7%<"];
    assert_says(&desk.read("out.svg"), &words);
}

#[test]
fn threads_and_processes_past_the_limits_are_counted() {
    let processes = (0..20).map(|number| {
        let mut script = Script::new(number);
        (0..18).for_each(|_| _ = script.thread().range("work", MS));
        script
    });
    let words = ["The timeline leaves out 4 processes.", "The timeline leaves out 32 calls."];
    assert_says(&Desk::with(processes).view(""), &words);
}
