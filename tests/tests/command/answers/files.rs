//! Traces as users keep them: gzipped, piped, among other files, or still being written.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use flate2::Compression;
use flate2::write::GzEncoder;
use rangemark_tests::recording::probe;
use rangemark_tests::{Scenario, Writer, cli};

use super::script::Script;
use super::{Desk, MS, assert_says};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn process(number: u64) -> Script {
    let mut script = Script::new(number);
    (0..200)
        .for_each(|step| _ = script.push("step").range("inner", step * step).pop().mark("done"));
    script
}

#[test]
fn gzipped_and_piped_traces_read_like_plain_ones() {
    let desk = Desk::with([0, 1, 2].map(process));
    for number in 0..3 {
        desk.put(&format!("z/{number}.pftrace.gz"), &gzip(&process(number).bytes()));
    }
    let expected = desk.json("rangemark report t");
    for line in [
        "rangemark report z",
        "rangemark report z/*",
        "cat t/* | rangemark report -",
        "cat z/* | rangemark report -",
        "cat z/0* | rangemark report /dev/stdin t/1* z/2*",
        "rangemark merge z -o /dev/stdout | rangemark report -",
    ] {
        assert_eq!(desk.json(line), expected, "{line}");
    }
    assert_says(&desk.table("cat t/* | rangemark diff z - --fail-above 0"), &["Passed"]);
    desk.shell("yes | rangemark report -")
        .assert_warnings(&["standard input is not a rangemark trace"]);
    desk.shell("rangemark report - -").assert_warnings(&["only once"]);
    desk.shell("TMPDIR=/missing rangemark report z/0*").assert_warnings(&["into /missing (TMPDIR"]);
}

#[test]
fn a_thousand_gzipped_ranks_need_few_descriptors() {
    let desk = Desk::new();
    for rank in 0..1000 {
        desk.put(
            &format!("z/{rank}.pftrace.gz"),
            &gzip(&Script::rank(rank, 1000).mark("here").bytes()),
        );
    }
    let line = "ulimit -n 16; RAYON_NUM_THREADS=4 rangemark report z";
    assert_eq!(desk.rows(line, "marks", "count"), ["1000"]);
}

#[test]
fn a_gzip_stream_that_is_cut_off_or_changed_is_never_taken_for_whole() {
    let (desk, packed) = (Desk::new(), gzip(&process(0).bytes()));
    desk.put("cut", &packed[..packed.len() / 2]);
    desk.put("no trailer", &packed[..packed.len() - 8]);
    for (name, is_all) in [("cut", false), ("'no trailer'", true)] {
        let report = desk.json(&format!("rangemark report {name}"));
        assert!(report["cut_off"] == true && (report["marks"][0]["count"] == 200) == is_all);
    }
    desk.put("whole", &packed);
    let (expected, mut random) = (desk.json("rangemark report whole"), fastrand::Rng::with_seed(6));
    for round in 0..100 {
        let mut bytes = packed.clone();
        match random.u8(..4) {
            0 => bytes.truncate(random.usize(..bytes.len())),
            1 => drop(bytes.remove(random.usize(..packed.len()))),
            _ => bytes[random.usize(..packed.len())] ^= 1 << random.u8(..8),
        }
        desk.put("changed", &bytes);
        let run = desk.shell("rangemark report changed --format json");
        match serde_json::from_str::<serde_json::Value>(&run.stdout) {
            Ok(report) => {
                assert!(report == expected || report["incomplete"] == true, "round {round}");
            }
            Err(_) => {
                assert!(run.status.code() == Some(1) && run.stderr.contains("error: "), "{run:?}");
            }
        }
    }
}

#[test]
fn a_gzip_that_unpacks_without_end_is_refused_early() {
    let desk = Desk::new();
    let mut packed = GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(&[0x7a, 0].repeat(1 << 20)).unwrap();
    desk.put("bomb", &[gzip(&process(0).bytes()), packed.finish().unwrap().repeat(1000)].concat());
    // The shell counts in blocks of 512 or 1024 bytes.
    desk.shell("ulimit -f 400000; rangemark report bomb")
        .assert_warnings(&["over 400 times its size"]);
}

#[test]
fn no_mutation_of_a_trace_crashes_diff() {
    let mut script = Script::rank(0, 1);
    for step in 0..20 {
        script.push(&format!("step {step}")).interval("reply", MS);
        script
            .push_with("MPI_Send", &[("peer", 0), ("bytes", 8), ("sent", 1)])
            .wait(MS)
            .pop()
            .pop();
    }
    let (desk, good) = (Desk::new(), script.thread().push("open").bytes());
    desk.put("good", &good);
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(12), [0; 3]);
    for round in 0..200 {
        let mut bytes = good.clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..bytes.len() - 10);
            match random.u8(..4) {
                0 => bytes[at..][..random.usize(..10)].fill(0xff),
                _ => bytes[at] ^= 1 << random.u8(..7),
            }
        }
        desk.put("bad", &if round % 3 == 0 { gzip(&bytes) } else { bytes });
        let files = ["good bad", "bad good", "bad bad"][random.usize(..3)];
        let options =
            ["--format markdown", "--format csv --from 3ms", "--flame f.svg", "--under 'step #'"];
        let run =
            desk.shell(&format!("rangemark diff {files} --fail-above 0 {}", options[round % 4]));
        let Some(code @ 0..=2) = run.status.code() else { panic!("round {round}: {}", run.stderr) };
        outcomes[code as usize] += 1;
    }
    assert!(outcomes[0] > 0 && outcomes[2] > 0, "{outcomes:?}");
}

#[test]
fn a_stray_file_in_a_directory_is_named_and_skipped() {
    let desk = Desk::with([process(0)]);
    let expected = desk.json("rangemark report t");
    desk.put("t/._0.pftrace", b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X");
    desk.put("t/notes.pftrace.gz", &gzip(b"some words"));
    desk.table("mkdir t/folder.pftrace && mkfifo t/pipe.pftrace");
    assert_eq!(desk.json("rangemark report t"), expected);
    desk.shell("rangemark report t").assert_warnings(&[
        "t/._0.pftrace is not a rangemark trace; skipping it",
        "t/folder.pftrace is not a regular file",
        "t/notes.pftrace.gz is not a rangemark trace",
        "t/pipe.pftrace is not a regular file",
    ]);
}

#[test]
fn without_a_trace_that_cannot_be_read_every_result_is_marked_incomplete() {
    let good = process(1).bytes();
    let changed = |at: usize, to: &[u8]| [&good[..at], to, &good[at + to.len()..]].concat();
    let mut packed = gzip(&good);
    *packed.last_mut().unwrap() ^= 1;
    let bad =
        [changed(0, b"junk"), changed(2000, &[0; 50]), changed(18, &[99]), packed, Vec::new()];
    for bytes in bad.iter().map(Some).chain([None]) {
        let desk = Desk::with([process(0)]);
        match bytes {
            Some(bytes) => desk.put("t/bad.pftrace", bytes),
            None => std::os::unix::fs::symlink("gone", desk.path("t/bad.pftrace")).unwrap(),
        }
        for line in ["rangemark merge t -o merged", "rangemark flame t -o out.svg"] {
            let run = desk.shell(line);
            assert!(run.status.success(), "{}", run.stderr);
            assert_says(&run.stderr, &["t/bad.pftrace", "the result is incomplete"]);
        }
        assert_says(&desk.read("out.svg"), &["Incomplete"]);
        assert_says(&desk.table("rangemark report t"), &["These figures are incomplete."]);
        assert_says(&desk.shell("rangemark report t --format csv").stdout, &[" incomplete,A "]);
        let report = desk.json("rangemark report merged");
        // A damaged file adds what can be read of it.
        let marks = report["marks"][0]["count"].as_u64().unwrap();
        assert!(report["incomplete"] == true && (200..=400).contains(&marks), "{report}");
    }
}

#[test]
fn flame_and_merge_warn_of_dropped_events() {
    let desk = Desk::with([process(0).drop_events(7).clone()]);
    for line in ["rangemark flame t -o out.svg", "rangemark merge t -o out.pftrace"] {
        assert_says(&desk.shell(line).stderr, &["The recorder dropped at least 7 events."]);
    }
}

#[test]
fn a_trace_that_is_being_written_reads_as_what_is_there_so_far() {
    let mut random = fastrand::Rng::with_seed(15);
    for round in 0..30 {
        let desk = Desk::new();
        let mut writer = probe(&["sprint"]);
        writer.env("RANGEMARK_TRACE", desk.path("t")).stdout(Stdio::null());
        let mut writer = Writer::spawn(&mut writer);
        let wanted = random.u64(10_000..200_000);
        let size = || Some(fs::read_dir(desk.path("t")).ok()?.next()?.ok()?.metadata().ok()?.len());
        writer.wait_until(|| size() >= Some(wanted));
        let mut report = cli::command(&["report", "--format=json"]);
        let run = Scenario::new().command(report.arg(desk.path("t")));
        assert_eq!(run.stderr, "", "round {round}");
        let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        let mut paths = cli::rows(&report, "ranges", &["path"]);
        paths.retain(|path| path != "outer" && path != "outer/inner");
        assert_eq!((paths, &report["cut_off"]), (vec![], &false.into()), "round {round}");
        assert_says(&report["gaps"].to_string(), &["1 process had not ended"]);
    }
}

#[test]
fn the_open_ranges_of_a_run_that_was_killed_last_until_it_ended() {
    let desk = Desk::new();
    let probe = probe(&[]).get_program().to_str().unwrap().to_owned();
    // The time limit starts once the range is open, however slow this machine is.
    let line = format!(
        "rangemark run -o hung.pftrace -- sh -c '{probe} hang > ready & \
         until [ -s ready ]; do sleep 0.01; done; sleep 0.5; kill $!; wait $!'"
    );
    assert_says(&desk.shell(&line).stderr, &["timed up to the end of the run"]);
    let report = desk.json("rangemark report hung.pftrace");
    assert!(report["ranges"][0]["unfinished_ns"].as_u64().unwrap() >= 500 * MS, "{report}");
    let run = desk.shell("rangemark diff hung.pftrace hung.pftrace --fail-above 10%");
    assert!(run.status.code() == Some(2) && run.stdout.contains("a signal or a time limit"));
}
