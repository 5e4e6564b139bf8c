//! Traces that were cut or damaged give all that can be read, and never pass for whole.

use std::fs;
use std::path::Path;

use rangemark_tests::recording::{Recorded, probe, record, scenario};
use rangemark_tests::{Writer, cli};
use serde_json::Value;

fn report_of(bytes: &[u8], beside: &Path) -> Value {
    let path = beside.with_file_name("changed");
    fs::write(&path, bytes).unwrap();
    cli::report(&path, &[])
}

#[test]
fn a_file_that_is_cut_between_any_two_chunks_is_incomplete() {
    let recorded = record(&["ranges", "1500"]);
    for path in [recorded.file(), cli::merge(&recorded.traces)] {
        let bytes = fs::read(&path).unwrap();
        let starts_chunk = |&at: &usize| matches!(bytes[at..], [0x72, ..10, 0x08, ..]);
        let cuts: Vec<_> = (1600..bytes.len()).filter(starts_chunk).collect();
        assert!(cuts.len() > 8);
        for cut in cuts {
            assert_eq!(report_of(&bytes[..cut], &recorded.traces)["cut_off"], true, "at {cut}");
        }
    }
}

#[test]
fn a_little_damage_costs_little() {
    for keep in ["first", "last"] {
        let scenario = scenario().env("RANGEMARK_TRACE_KEEP", keep);
        let recorded = Recorded::by(scenario, &mut probe(&["ranges", "3000"]));
        for path in [recorded.file(), cli::merge(&recorded.traces)] {
            let good = fs::read(&path).unwrap();
            let (before, after) = good.split_at(good.len() / 3);
            for bytes in [
                [&good[..], &[0; 4096]].concat(),
                [&good[..], b"\n\n\xff"].concat(),
                [before, &vec![0; after.len()]].concat(),
                [before, &[0xff], after].concat(),
                [before, &[0; 9000], &after[9000..]].concat(),
            ] {
                let report = report_of(&bytes, &recorded.traces);
                assert_eq!(report["incomplete"], true, "{keep}");
                assert_eq!(cli::rows(&report, "ranges", &["path", "count"]), ["step 3000"]);
                let merged = cli::merge(&recorded.traces.with_file_name("changed"));
                assert_eq!(cli::report(&merged, &[])["gaps"], report["gaps"]);
            }
        }
    }
}

#[test]
fn each_copy_of_a_live_flight_recorder_can_be_read() {
    let directory = tempfile::tempdir().unwrap();
    let traces = directory.path().join("traces");
    fs::write(directory.path().join("done"), [0; 24]).unwrap();
    let mut program = probe(&["busy"]);
    program.env("RANGEMARK_TRACE", &traces).env("RANGEMARK_TRACE_KEEP", "last");
    let mut writer =
        Writer::spawn(program.env("RANGEMARK_TRACE_LIMIT", "300kB").current_dir(&directory));
    let size = || Some(fs::read_dir(&traces).ok()?.next()?.ok()?.metadata().ok()?.len());
    writer.wait_until(|| size() > Some(200_000));
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..30 {
        // A slow copy has its start from one moment, and its end from a later one.
        let [early, late] = [(); 2].map(|()| {
            std::thread::sleep(std::time::Duration::from_millis(2));
            fs::read(&cli::files(&traces)[0]).unwrap()
        });
        let at = random.usize(20_000..early.len());
        let report = report_of(&[&early[..at], &late[at..]].concat(), &traces);
        assert!(cli::figure(&report, "plain", "count") > 0.0);
    }
}
