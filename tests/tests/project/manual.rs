//! The manual holds together, and its tutorial does what it says. `tests/src/docs.rs` runs the
//! manual's Rust examples.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rangemark_tests::{Scenario, assert_says, build, cli};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(build::root().join(path)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let mut files = [cli::files(&build::root().join("docs")), cli::files(build::root())].concat();
    files.retain(|file| file.extension().is_some_and(|it| it == "md"));
    files
}

/// The page's text outside its blocks of code.
fn prose(page: &Path) -> String {
    read(page).split("```").step_by(2).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let all = page.split("```").skip(1).step_by(2);
    all.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn links(page: &Path) -> Vec<String> {
    let target = |rest: &str| Some(rest.split_once(')')?.0.to_owned());
    prose(page).split("](").skip(1).filter_map(target).collect()
}

/// Whether the page has a heading for which GitHub makes this anchor.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    prose(page).lines().filter(|line| line.starts_with('#')).any(|line| {
        let words = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.chars().filter(|&it| it.is_alphanumeric() || "-_".contains(it)).eq(anchor.chars())
    })
}

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in links(&page).iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || has_anchor(&target, anchor)) {
                broken.push(format!("{}: {link}", page.file_name().unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let linked = links(&build::root().join("README.md"));
    let mut pages = pages();
    pages.retain(|page| page.parent().unwrap().ends_with("docs"));
    assert!(pages.len() > 10);
    pages.retain(|page| !linked.iter().any(|link| page.ends_with(link)));
    assert!(pages.is_empty(), "{pages:#?}");
}

#[test]
fn the_tutorial_quotes_its_program() {
    let (page, program) = (read("docs/tutorial.md"), read("examples/src/bin/orders.rs"));
    assert!(!blocks(&page, "rust").is_empty());
    for block in blocks(&page, "rust") {
        assert!(program.contains(block), "the program lacks:\n{block}");
    }
}

#[test]
fn the_tutorial_goes_from_a_finding_through_the_fix_to_the_gate() {
    let page = read("docs/tutorial.md");
    let [build, record, look_closer, fix, record_both, gate] = blocks(&page, "sh")[..] else {
        panic!("this test must run each of the tutorial's commands");
    };
    // Debug builds stand in for the release builds that it asks for.
    assert_says(build, &["--package rangemark-examples", "--bin orders"]);
    let orders = build::artifact(&["--package=rangemark-examples", "--bin=orders"], "debug/orders");
    let places = [&*orders, cli::path()].map(|it| it.parent().unwrap().display().to_string());
    let path = format!("{}:{}", places.join(":"), env::var("PATH").unwrap());
    let directory = tempfile::tempdir().unwrap();
    let follow = |commands: &str, code: i32| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", commands]).env("PATH", &path).current_dir(&directory);
        let run = Scenario::new().may_fail().command(&mut shell);
        assert_eq!(run.status.code(), Some(code), "{commands}{}{}", run.stdout, run.stderr);
        run
    };

    // A load that comes or goes in the midst of a run can hide the drift.
    let mut runs = (0..10).map(|_| follow(record, 0));
    let slow = runs.find(|run| run.stderr.contains("- The steps get slower")).expect("no drift");
    assert_says(&slow.stderr, &["100 steps of \"batch\"", "to see which range grows"]);
    assert_says(&follow(look_closer, 0).stdout, &["Only steps 76 to 100.", "drop_repeats 25"]);

    let fixed = follow(fix, 0);
    assert!(fixed.stdout.starts_with(&slow.stdout), "the fix must not change the result");
    let times = ["slow", "fixed"].map(|name| {
        let report = cli::report(&directory.path().join(format!("{name}.pftrace")), &[]);
        cli::figure(&report, "batch/drop_repeats", "p50_ns")
    });
    // The list makes some thousand comparisons for each order, and the set about one.
    assert!(times[0] > 3.0 * times[1], "{times:?}");

    follow(record_both, 0);
    assert_says(&follow(gate, 1).stdout, &["Failed:", "\"batch > drop_repeats\" takes"]);
}
