//! Kills a busy program at seeded moments, after stopping one of its threads or truncating its trace.
//! The variable `KILLS` says how often in each mode.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rangemark_tests::perfetto::Timeline;
use rangemark_tests::recording::{assert_is_protobuf, probe};
use rangemark_tests::{Writer, cli};

/// The last stays under its limit, and so is counted from its timeline.
const MODES: [(&str, u64); 4] =
    [("first", 500_000), ("last", 500_000), ("totals", 500_000), ("first", 1 << 30)];

struct Busy {
    writer: Writer,
    directory: PathBuf,
}

/// How many ranges each of the program's threads has closed.
fn counts(directory: &Path) -> Vec<u64> {
    let bytes = fs::read(directory.join("done")).unwrap();
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}

impl Busy {
    /// Starts it with 4 GB of addresses, and a minute of processor time.
    fn start(directory: &Path, (keep, limit): (&str, u64)) -> Self {
        fs::write(directory.join("done"), [0; 24]).unwrap();
        let mut program = Command::new("/bin/sh");
        program.args(["-c", "ulimit -v 4000000; ulimit -t 60; exec \"$0\" busy"]);
        program.arg(probe(&[]).get_program()).env_clear().env("RANGEMARK_TRACE", "traces");
        program.env("RANGEMARK_TRACE_KEEP", keep).env("RANGEMARK_TRACE_LIMIT", limit.to_string());
        let writer = Writer::spawn(program.current_dir(directory).stderr(Stdio::null()));
        Self { writer, directory: directory.to_owned() }
    }

    /// Waits until each of these threads has closed `more` ranges.
    fn wait_for(&mut self, threads: &[usize], more: u64) {
        let before = counts(&self.directory);
        self.writer.wait_until(|| {
            let now = counts(&self.directory);
            threads.iter().all(|&thread| now[thread] >= before[thread] + more)
        });
    }

    /// Stops the first or the second of the threads that it began with.
    fn stop(&self, thread: usize) {
        let pid = self.writer.id();
        let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
        let tid = tasks.flatten().nth(thread + 1).unwrap().file_name();
        let tid: u32 = tid.to_str().unwrap().parse().unwrap();
        // SAFETY: the call takes only numbers.
        assert_eq!(unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, libc::SIGUSR1) }, 0);
    }
}

#[test]
#[ignore = "needs perfetto"]
fn a_kill_at_any_moment_leaves_exact_totals_or_says_what_is_missing() {
    let kills: usize = std::env::var("KILLS").map_or(20, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..kills * MODES.len() {
        let (directory, mode) = (tempfile::tempdir().unwrap(), MODES[round % MODES.len()]);
        let (traces, mut busy) =
            (directory.path().join("traces"), Busy::start(directory.path(), mode));
        busy.wait_for(&[0, 1, 2], 1);
        // The second thread's long names fill the file.
        busy.wait_for(&[1], if round % 8 < 3 { 400 } else { 0 });
        let (file, mishap) = (cli::files(&traces).remove(0), random.u8(..4));
        if mishap == 0 {
            let thread = random.usize(..2);
            busy.stop(thread);
            busy.wait_for(&[1 - thread], 400);
        } else if mishap == 1 {
            File::options().write(true).open(&file).unwrap().set_len(random.u64(..1500)).unwrap();
            busy.writer.wait_until(|| cli::files(&traces).len() > 1);
            busy.wait_for(&[0, 1, 2], 2);
        }
        std::thread::sleep(Duration::from_micros(random.u64(..3000)));
        busy.writer.kill();
        if mishap == 1 {
            assert_eq!(cli::report(&traces, &[])["incomplete"], true, "round {round}");
            continue;
        }

        assert_is_protobuf(&file);
        let bytes = fs::read(&file).unwrap();
        assert!(bytes.len() as u64 <= mode.1);
        let report = cli::report(&file, &["--flat"]);
        assert_eq!(report["incomplete"], false, "round {round}: {}", report["gaps"]);
        for (name, done) in ["plain", "long", "churn"].into_iter().zip(counts(directory.path())) {
            let rows = report["ranges"].as_array().unwrap().iter();
            let rows = rows.filter(|row| row["name"].as_str().unwrap().trim_end() == name);
            let finished = rows
                .map(|row| row["count"].as_u64().unwrap() - row["unfinished"].as_u64().unwrap());
            // The kill may fall between a range's end and the program's own count.
            let finished: u64 = finished.sum();
            assert!(
                (done..=done + 1).contains(&finished),
                "round {round}, {name}: {finished} of {done}"
            );
        }
        if round < 8 {
            let timeline = Timeline::import(&file);
            if mode.1 == 1 << 30 {
                timeline.assert_report_agrees(&file);
            }
        }
        if mishap == 2 {
            // The end of a file may be room that nobody has used.
            fs::write(&file, &bytes[..random.usize(1536..bytes.len() / 2).next_multiple_of(64)])
                .unwrap();
            assert_eq!(cli::report(&file, &[])["incomplete"], true, "round {round}");
        }
    }
}
